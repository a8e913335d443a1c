"""The decorator of a function of records, or of one that selects.

Claim: the decorated function is (`epsilon`, `delta`)-differentially private, whatever its body does. The body
runs in the sandbox, so it cannot look inside the `People` or `Scores` that stand for its data. It can only
ask them for noisy answers, out of one budget, and compute on those.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from fractions import Fraction
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.ledger.accidents import is_accident
from leakspan.mechanisms.bounding import Bounding, person_limits
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.records.people import People, Row
from leakspan.synthesis.records.sandbox import isolated, plain, silenced
from leakspan.synthesis.records.scores import Scores
from leakspan.synthesis.records.spending import Spending
from leakspan.synthesis.runtime import exact_number

_ONE_ITEM = "The number of people can be public only under substitution, with one item a person."


class ByPerson(list[list[Any]]):
    """A private argument whose items are already told apart: it holds a list of them for each person."""


def gated(
    *,
    private: Sequence[str],
    differ: str,
    adjacency: str | None = None,
    size: str = "private",
    person: str | None = None,
    max_groups: int = 1,
    max_rows: int = 1,
    columns: Sequence[str] = (),
    sensitivity: str = "1",
    step: str = "1",
    decision: Callable[..., Any] | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Let a function see its data only through noisy answers. `synthesise` writes this decorator.

    - `private`: the parameters that hold the data.
    - `differ`: "record" if each holds one item a person; else how the figures of the only one can move.
    - `adjacency`: for records, "add-remove" or "substitute".
    - `size`: "public" if the number of people is not protected, which only substitution allows.
    - `person`: the key of a row that tells people apart.
    - `max_groups`, `max_rows`: the most keys that a person counts in, and the most rows in each.
    - `columns`: those that a frame must have. Without them, everybody would add zero and nothing be said.
    - `sensitivity`, `step`: for figures, how far one can move, and the grid that they are rounded to.
    - `decision`: a proved function of counts or sums, for the body to call.

    Example:

        >>> @gated(private=["ages"], differ="record", adjacency="add-remove")
        ... def seniors(ages, *, epsilon):
        ...     return ages.count(lambda age: age >= 65)
    """
    kind, reach, grain = checks.choice("differ", differ, Differ), Fraction(sensitivity), Fraction(step)
    is_counted = size == "public"
    limits = person_limits(max_groups, max_rows, has_person=True)
    if (
        isinstance(private, str)
        or not private
        or min(reach, grain) <= 0
        or (kind != "record" and private[1:])
    ):
        raise InputError("This decorator was changed. Synthesise again.")
    if is_counted and (adjacency != Adjacency.SUBSTITUTE or person is not None or limits != Bounding()):
        raise InputError(_ONE_ITEM)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        def prepared(*positional: Any, **named: Any) -> Callable[[], Any]:
            """Check and copy all the arguments. Only what this returns draws noise."""
            bound = signature.bind(*positional, **named)
            bound.apply_defaults()
            given = bound.arguments
            epsilon, delta = (
                Fraction(exact_number(name, given.get(name, 0))) for name in ("epsilon", "delta")
            )
            if epsilon <= 0 or not 0 <= delta < 1:
                raise InputError("epsilon must be above 0, and delta from 0 to below 1.")
            spending = Spending(epsilon, delta, decision)
            data: People | Scores
            if kind is Differ.RECORD:
                _check_header(given[private[0]], [*columns, *filter(None, [person])])
                if is_counted and isinstance(given[private[0]], ByPerson):
                    raise InputError(_ONE_ITEM)
                with silenced():
                    people = _people({name: given[name] for name in private}, person)
                data = People(people, as_adjacency(adjacency or ""), limits, is_counted, spending)
            else:
                data = Scores(given[private[0]], kind, reach, grain, spending)
            given.update({name: data if name in private else plain(value) for name, value in given.items()})
            body = isolated(function)()

            def run() -> Any:
                try:
                    result = body(*bound.args, **bound.kwargs)
                    result = iter(plain(list(result))) if hasattr(result, "__next__") else plain(result)
                    for mistake in spending.mistakes:
                        raise mistake
                    return result
                except Exception as error:
                    # A ledger retries an accident for free, and the body can cause one once it has answers.
                    if is_accident(error):
                        raise InputError("The function asked for more memory than there is.") from None
                    raise

            vars(run)["answers"] = spending.answers
            return run

        @functools.wraps(function)
        def checked(*positional: Any, **named: Any) -> Any:
            return prepared(*positional, **named)()

        vars(checked)["prepared"] = prepared
        return checked

    return decorate


def _people(columns: Mapping[str, Any], person: str | None) -> list[list[Row]]:
    """The rows of each person. A row of nobody is dropped, since it could be anyone's."""
    if all(isinstance(values, ByPerson) for values in columns.values()):
        own = (dict(zip(columns, lists, strict=True)) for lists in zip(*columns.values(), strict=True))
        return [rows for lists in own if (rows := _rows(lists))]
    rows = _rows(columns)
    if person is None:
        return [[row] for row in rows]
    kinds = {type(item) for row in rows for item in row} - {type(None)}
    if kinds and dict not in kinds:
        raise InputError(f"{' and '.join(columns)} must hold rows, with the key {person!r}.")
    people: dict[str, list[Row]] = {}
    for row in rows:
        owner = next((item.get(person) for item in row if isinstance(item, dict)), None)
        if owner is not None:
            people.setdefault(str(owner), []).append(row)
    return list(people.values())


def _rows(columns: Mapping[str, Any]) -> list[Row]:
    """No item raises: one that cannot be read is None."""
    listed = [[_item(item) for item in _items(name, values)] for name, values in columns.items()]
    if len(set(map(len, listed))) > 1:
        raise InputError(f"{' and '.join(columns)} must be of one length: one item for each person.")
    return list(zip(*listed, strict=True))


def _check_header(frame: Any, wanted: Sequence[str]) -> None:
    header = list(getattr(frame, "column_names", getattr(frame, "columns", wanted)))
    for name in (name for name in wanted if name not in header):
        raise InputError(f"The frame has no column {name!r}. {suggestion(name, map(str, header))}")


def _items(name: str, values: Any) -> Iterable[Any]:
    """Frames are read cell by cell: as a whole, they fail on one person's date beyond 9999."""
    if type(values) is list:
        return values
    if hasattr(values, "columns") and hasattr(values, "iloc"):
        cells = [_items(name, values.iloc[:, place]) for place in range(len(values.columns))]
        return (dict(zip(values.columns, row, strict=True)) for row in zip(*cells, strict=True))
    if hasattr(values, "iloc"):
        array = values.array
        found = [None] * len(array)
        for place in range(len(array)):
            with contextlib.suppress(Exception):
                found[place] = _item(array[place])
        return found
    values = values.to_arrow() if hasattr(values, "to_arrow") else values
    if hasattr(values, "column_names"):
        rows = zip(*values.columns, strict=True)
        return (dict(zip(values.column_names, map(_item, row), strict=True)) for row in rows)
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a frame, or a list with one item for each person.")
    return values


def _item(item: Any) -> Any:
    with contextlib.suppress(Exception):
        return plain(item, cell=True)
    return None
