"""Options named in a message, so that each interface can spell them its own way.

Write `f"Add {option('method', 'local')}."`. Python then reads `method="local"`, and a command
`--method local`. An error does the spelling itself; any other text goes through `spelt` before it is shown.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeAlias

# A Unicode noncharacter: it is reserved for use inside a program, and `repr` escapes it in a user's text.
_MARK = "\ufdd0"

READING_OPTIONS = ("separator", "decimal", "encoding", "sheet", "header_row", "date_order")
_IRREGULAR_FLAGS = {
    "arguments": "arg",
    "canaries": "canary",
    "envelopes": "envelope",
    "hierarchies": "hierarchy",
    "trained": "from",
}


@dataclass(frozen=True)
class Option:
    """An option by its Python keyword, with the value that the message proposes, if any."""

    keyword: str
    value: object = None


Spelling: TypeAlias = Callable[[Option], str]


def option(keyword: str, value: object = None) -> str:
    """Text that stands for an option in a message. `value` is a JSON value; True for a switch."""
    return f"{_MARK}{json.dumps([keyword, value])}{_MARK}"


def as_keyword(named: Option) -> str:
    """The option as Python spells it."""
    if named.keyword == "spark":
        return "`SparkTable`"
    value = json.dumps(named.value) if isinstance(named.value, str | list | dict) else named.value
    written = named.keyword if value is None else f"{named.keyword}={value}"
    return f"`ReadOptions.{written}`" if named.keyword in READING_OPTIONS else f"`{written}`"


def as_flag(named: Option) -> str:
    """The option as a command spells it."""
    flag = _IRREGULAR_FLAGS.get(named.keyword, named.keyword).replace("_", "-")
    match named.value:
        case None | True:
            return f"--{flag}"
        case False:
            return f"--no-{flag}"
        case list(items):
            return f"--{flag} {','.join(map(str, items))}"
        case dict(pairs):
            listed = {
                name: ",".join(map(str, each)) if isinstance(each, list) else each
                for name, each in pairs.items()
            }
            return " ".join(f"--{flag} {name}={value}" for name, value in listed.items())
        case value:
            return f'--{flag} "{value}"' if " " in str(value) else f"--{flag} {value}"


_spelling: ContextVar[Spelling] = ContextVar("spelling of options", default=as_keyword)


@contextmanager
def spelling_options(spelling: Spelling) -> Iterator[None]:
    """Spell options this way in the messages that are shown inside this block."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def parts(message: str) -> list[str | Option]:
    """A message as its plain stretches and the options between them."""
    found: list[str | Option] = []
    for piece in message.split(_MARK):
        try:
            is_option = bool(found) and isinstance(found[-1], str) and piece.startswith('["')
            found.append(Option(*json.loads(piece)) if is_option else piece)
        except (ValueError, TypeError):  # A user's own text held the mark.
            found.append(piece)
    return found


def spelt(message: str, first: Callable[[Option], str | None] = lambda named: None) -> str:
    """`message` with its options spelt by `first` or, where that gives None, by the interface in use."""
    spelling = _spelling.get()
    return "".join(
        part if isinstance(part, str) else first(part) or spelling(part) for part in parts(message)
    )
