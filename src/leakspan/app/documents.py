"""Changing a few keys of a TOML file, and nothing else: its order, its spelling and every comment stay."""

import copy
import difflib
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, TypeAlias

import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AbstractTable, Array, InlineTable, Item, Table, Whitespace

from leakspan.app.refusal import Refusal
from leakspan.report.words import say

Key: TypeAlias = tuple[str, ...]
Changes: TypeAlias = Mapping[Key, object]

_WIDEST_ARRAY = 80
# `[tables.contractor]` has a heading of its own. What lies deeper is written on one line.
_DEEPEST_HEADING = 2


def changed(content: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    """The content with each key set, or removed where its value is None."""
    result = copy.deepcopy(dict(content))
    for key, value in changes.items():
        _change(result, key, value, plain=True)
    return result


def edited(text: str, changes: Changes, draft: str = "") -> str:
    """`changed`, on the text of a file. The result is read back, so a slip can never reach the disk.

    Only a comment that stands in the `draft` too may go with its key.
    """
    wanted = changed(tomllib.loads(text), changes)
    try:
        document = tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
        drafted = set(_comments(tomlkit.parse(draft)))
        comments = Counter(each for each in _comments(document) if each not in drafted)
        for key, value in changes.items():
            _change(document, key, value, plain=False)
        result = document.as_string()
        lost = comments - Counter(_comments(tomlkit.parse(result)))
        for attempt in (_in_place(text, result, lost), "\n".join([result, *lost.elements(), ""])):
            if _reads_as(attempt, wanted):
                return attempt
    except (TOMLKitError, ValueError):
        pass
    raise Refusal(
        say(
            "The file is laid out in a way that the app cannot change safely. Edit it as text.",
            "L'application ne sait pas modifier sans risque un fichier ainsi disposé. Modifiez son texte.",
        )
    )


def _reads_as(text: str, wanted: Mapping[str, Any]) -> bool:
    try:
        return tomllib.loads(text) == wanted
    except ValueError:
        return False


def _change(table: MutableMapping[str, Any], key: Key, value: object, *, plain: bool, depth: int = 1) -> None:
    """A table that a removal leaves empty goes too, unless it is a release or a column."""
    name, *rest = key
    if value is None and name not in table:
        return
    if rest and name in table:
        _change(table[name], tuple(rest), value, plain=plain, depth=depth + 1)
        if not table[name] and depth != _DEEPEST_HEADING:
            table.pop(name, None)
    elif value is None:
        del table[name]
    else:
        for inner in reversed(rest):
            value = {inner: value}
        if name not in table or table[name] != value:
            inline = isinstance(table, InlineTable) or (
                depth > _DEEPEST_HEADING and isinstance(value, Mapping)
            )
            table[name] = copy.deepcopy(value) if plain else _item(value, depth, inline=inline)


def _item(value: Any, depth: int, *, inline: bool) -> Item:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table() if inline else tomlkit.table()
        for name, inner in value.items():
            table[name] = _item(
                inner, depth + 1, inline=inline or (depth >= _DEEPEST_HEADING and isinstance(inner, Mapping))
            )
        return table
    if isinstance(value, str) and "\n" in value and not inline and value.replace("\n", "").isprintable():
        return tomlkit.value(f'"""\n{_escaped(value)}"""')
    item: Item = tomlkit.item(value)
    if isinstance(item, Array) and len(item.as_string()) > _WIDEST_ARRAY:
        item.multiline(True)
    return item


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('""', '"\\"').removesuffix('"') + '\\"' * text.endswith('"')


def _comments(part: Container | Item) -> Iterator[str]:
    # The `tables` of [tables.a] is not written, but has that heading's comment too.
    is_unwritten = isinstance(part, Whitespace) or (isinstance(part, Table) and part.is_super_table())
    if isinstance(part, Item) and not is_unwritten and part.trivia.comment:
        yield part.trivia.comment.strip()
    if isinstance(part, Container):
        for _, item in part.body:
            yield from _comments(item)
    elif isinstance(part, AbstractTable):
        yield from _comments(part.value)
    elif isinstance(part, Array):
        for item in part._iter_items():
            yield from _comments(item)


def _in_place(before: str, after: str, lost: Counter[str]) -> str:
    """The comments that went with a removed key or table, each on a line of its own where it stood."""
    old, new, left = before.split("\n"), after.split("\n"), lost.copy()
    lines: list[str] = []
    for change, start, stop, first, last in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        for line in () if change == "equal" else old[start:stop]:
            if comment := max((each for each in +left if line.rstrip().endswith(each)), key=len, default=""):
                left[comment] -= 1
                lines.append(comment)
        lines += new[first:last]
    return "\n".join([*lines, *left.elements()])
