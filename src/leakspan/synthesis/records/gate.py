"""The decorator of a function of records, or of one that selects.

Claim: the decorated function is (`epsilon`, `delta`)-differentially private, whatever its body does. The body
runs in the sandbox, so it cannot look inside the `People` or `Scores` that stand for its data. It can only
ask them for noisy answers, out of one budget, and compute on those.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.ledger.accidents import is_accident
from leakspan.mechanisms.bounding import Bounding, person_limits
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.records.guessed import check_types, texts_in
from leakspan.synthesis.records.people import People
from leakspan.synthesis.records.reading import ByPerson, check_header, read_people
from leakspan.synthesis.records.sandbox import isolated, plain, silenced
from leakspan.synthesis.records.scores import Scores
from leakspan.synthesis.records.spending import Spending
from leakspan.synthesis.runtime import exact_number

_ONE_ITEM = "The number of people can be public only under substitution, with one item a person."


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
            held = {name: given[name] for name in private}
            public = {name: plain(value) for name, value in given.items() if name not in private}
            body = isolated(function)()
            data: People | Scores
            if kind is Differ.RECORD:
                check_header(given[private[0]], [*columns, *filter(None, [person])])
                if is_counted and isinstance(given[private[0]], ByPerson):
                    raise InputError(_ONE_ITEM)
                with silenced():
                    people = read_people(held, person)
                used = [value for name, value in body.__globals__.items() if name != "__builtins__"]
                check_types(people, held, set(texts_in([body, used, public])))
                data = People(people, as_adjacency(adjacency or ""), limits, is_counted, spending)
            else:
                data = Scores(given[private[0]], kind, reach, grain, spending)
            given.update(public | dict.fromkeys(private, data))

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
