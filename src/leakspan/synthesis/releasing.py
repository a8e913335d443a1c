"""One call of a synthesised function, charged to a ledger."""

import inspect
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.options import option
from leakspan.core.randomness import randomness
from leakspan.core.results import Result
from leakspan.core.rounding import exact
from leakspan.core.stored import dumps
from leakspan.ledger.accidents import is_accident
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.ledger.costs import Charge, Cost, Envelope
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate
from leakspan.synthesis.runtime import converted, drawing_from

_ANSWER_FORMAT = 1


@dataclass(frozen=True)
class FunctionRelease(Result):
    """The `output` of the private `function` of this name, in JSON's types, and its `guarantee`.

    `entry` is the ledger's entry that paid, and `replayed` says that the ledger already held the answer.
    If the ledger was renewed, `renewal` has its current period's cap and the total of all periods.
    If the function failed on its noisy values, `raised` names the error, `output` is None, and `answers`
    holds those that the gate had given it.
    """

    function: str
    output: Any
    guarantee: Guarantee
    entry: int | None = None
    replayed: bool = False
    renewal: Renewal | None = None
    raised: str | None = None
    answers: Sequence[Mapping[str, Any]] = ()


def release(
    function: Callable[..., Any],
    certificate: Certificate,
    given: inspect.BoundArguments,
    ledger: PathLike | Ledger | None,
    adjacency: Adjacency | str | None,
    request_id: str | None,
    seed: int | None,
) -> FunctionRelease:
    if ledger is None and seed is None:
        raise InputError(
            f"A release must be charged: give a {option('ledger')}. To rehearse without one, give a "
            f"{option('seed')}."
        )
    book, source = None if ledger is None else open_ledger(ledger), randomness(seed)
    under = _adjacency(certificate, adjacency, None if book is None else book.adjacency)
    given.apply_defaults()
    private = certificate.private.split(",")
    public = {name: value for name, value in given.arguments.items() if name not in private}
    epsilon = checks.positive("epsilon", public["epsilon"])
    delta = checks.share("delta", public.get("delta", 0) if certificate.gate else 0, one=False)
    given.arguments.update({"epsilon": epsilon} | ({"delta": delta} if delta else {}))
    guarantee = Guarantee(epsilon, delta, under, "person", source.rehearsal)
    with drawing_from(source):
        run = _prepared(function, certificate, given)

    def answer() -> bytes:
        with drawing_from(source):
            return dumps({"kind": "function output", "format": _ANSWER_FORMAT, **outcome(run)}).encode()

    def released(stored: bytes, **paid: Any) -> FunctionRelease:
        found = {key: value for key, value in json.loads(stored).items() if key not in ("kind", "format")}
        return FunctionRelease(certificate.function, guarantee=guarantee, **found, **paid)

    if book is None:
        return released(answer())
    # These keys are a stored format: a retry is known by them.
    details = {"kind": "function", "program_sha256": certificate.source_sha256, "arguments": public}
    charge = Charge(
        Envelope.STATISTICS,
        certificate.function,
        *costs(certificate, guarantee),
        details=details,
        rehearsal=source.rehearsal,
    )
    receipt = resuming(book).release(charge, answer, request_id)
    return released(
        receipt.answer, entry=receipt.entry, replayed=receipt.replayed, renewal=book.statement().renewal
    )


def outcome(run: Callable[[], Any]) -> dict[str, Any]:
    """The keys of a paid answer. An error that noise caused is an answer too, and keeps what was paid for.

    The guarantee covers the kind of an error and the gate's answers. The error's text is left out.
    """
    try:
        return json.loads(dumps({"output": as_data(run())}))  # type: ignore[no-any-return]
    except Exception as error:
        if is_accident(error):
            raise
        return {"output": None, "raised": type(error).__name__, "answers": getattr(run, "answers", [])}


def deferred(function: Callable[..., Any], *positional: Any, **named: Any) -> Callable[[], Any]:
    """The call, still to be made. A gate checks and copies its arguments now."""
    if hasattr(function, "prepared"):
        return function.prepared(*positional, **named)  # type: ignore[no-any-return]
    return lambda: function(*positional, **named)


def costs(certificate: Certificate, guarantee: Guarantee) -> tuple[Cost | None, Cost | None]:
    """Under add/remove, and under substitution.

    A substitution is a removal and an addition: that costs 2ε, and (1 + e^ε)·δ. The gate's sensitivities for
    a substitution cover an addition too, unless the number of people is public.
    """
    epsilon, delta = exact(guarantee.epsilon), exact(guarantee.delta)
    own = Cost(epsilon, delta)
    if guarantee.adjacency is Adjacency.SUBSTITUTE:
        hides_size = certificate.differ is Differ.RECORD and (certificate.gate or {}).get("size") != "public"
        return own if hides_size else None, own
    twice = delta * (1 + 3 ** math.ceil(epsilon)) if delta else delta
    return own, Cost(2 * epsilon, twice) if twice < 1 else None


def as_data(output: Any) -> Any:
    return list(output) if isinstance(output, Iterator | set | frozenset) else output


def _adjacency(
    certificate: Certificate, stated: Adjacency | str | None, of_ledger: Adjacency | None
) -> Adjacency:
    """For figures, only the caller knows which change of a table moves them as the proof assumes."""
    own = (certificate.gate or {}).get("adjacency") or stated
    if own is None:
        raise InputError(
            f"Say under which {option('adjacency')} one person changes {certificate.private} no more than "
            "was proved."
        )
    under = as_adjacency(own)
    for other in (as_adjacency(each) for each in (stated, of_ledger) if each is not None):
        if other is not under:
            raise InputError(
                f"The function is private under {under} adjacency, not {other}. Synthesise it for that."
            )
    if under is Adjacency.SUBSTITUTE and certificate.differ is Differ.MONOTONE:
        raise InputError(
            f"A substitution moves figures both ways. Synthesise with {option('differ', 'all')}."
        )
    return under


def _prepared(
    function: Callable[..., Any], certificate: Certificate, given: inspect.BoundArguments
) -> Callable[[], Any]:
    """Find mistakes in the arguments before the charge, with a call on no data."""
    blank = dict(given.arguments)
    if certificate.gate is None:
        for name, kind in (certificate.takes or {}).items():
            blank[name] = given.arguments[name] = converted(name, given.arguments[name], kind)
        data = blank[certificate.private]
        blank[certificate.private] = [0] * len(data) if isinstance(data, list) else 0
    else:
        for name in certificate.private.split(","):
            data = given.arguments[name]
            blank[name] = (
                []
                if certificate.differ is Differ.RECORD
                else dict.fromkeys(data, 0)
                if isinstance(data, Mapping)
                else [0]
            )
    run = deferred(function, *given.args, **given.kwargs)
    trial = inspect.BoundArguments(given.signature, blank)
    try:
        with drawing_from(randomness(0)):
            dumps(as_data(function(*trial.args, **trial.kwargs)))
    except TypeError as error:
        raise InputError(f"{certificate.function} fails on these public arguments: {error}") from error
    except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
        # Blank data may fail where real data would not.
        if isinstance(error, InputError):
            raise
    return run
