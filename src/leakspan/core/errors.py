"""Errors that say what went wrong, why, and what to do next."""

import difflib
import importlib
import json
from collections.abc import Iterable, Mapping
from types import ModuleType

from leakspan.core.options import Option, parts, spelt

_MOST_NAMES_LISTED = 12


class LeakspanError(Exception):
    """Any failure that leakspan can explain. The message is meant for the user.

    `options` holds the Python keywords that the error is about, so that a form can show it beside its field.
    `place` says where in a plan it arose. A message names an option with `core.options.option`, or is said
    to be `about` one. To quote one error in another, use its `template`, which still holds its options.
    """

    exit_status = 2
    template = ""
    place: tuple[str, ...] = ()
    _about: tuple[str, ...] = ()
    _plan_keys: Mapping[str, str] = {}

    def __init__(self, *args: object, about: str | None = None) -> None:
        super().__init__(*args)
        self._about = (about,) if about is not None and about.isidentifier() else ()
        self.reword(super().__str__())

    def __str__(self) -> str:
        return spelt(self.template, self._as_plan_key)

    @property
    def options(self) -> tuple[str, ...]:
        named = (part.keyword for part in parts(self.template) if isinstance(part, Option))
        return tuple(dict.fromkeys((*self._about, *named)))

    def reword(self, template: str) -> None:
        """Change the message, and keep the error's type and data."""
        self.template = template
        self.args = (str(self),)

    def locate(self, place: tuple[str, ...], plan_keys: Mapping[str, str]) -> None:
        """Say that the error arose at `place` in a plan. `plan_keys` gives "`key`" for a keyword."""
        self.place, self._plan_keys = (*place, *self.place), {**plan_keys, **self._plan_keys}
        self.reword(": ".join([*place, self.template]))

    def _as_plan_key(self, named: Option) -> str | None:
        key = self._plan_keys.get(named.keyword)
        if key is None or not isinstance(named.value, str | int | float | list):
            return key
        name, _, remark = key[1:].partition("`")
        return f"`{name} = {json.dumps(named.value)}`{remark}"


class InputError(LeakspanError, ValueError):
    """A file, an argument or a request that cannot be used."""


class PrivacyError(LeakspanError):
    """A privacy claim failed or cannot be met."""

    exit_status = 1


class MissingExtra(LeakspanError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'{error.name or module} is not installed. In the leakspan folder, run: pip install ".[{extra}]"'
        ) from error


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest valid spelling, or else lists the valid ones."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(repr(candidate) for candidate in names[:_MOST_NAMES_LISTED])
    more = len(names) - _MOST_NAMES_LISTED
    return f"Choose from {listed}{f' and {more} more' if more > 0 else ''}." if names else "There are none."
