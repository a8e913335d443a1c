"""Checking and pricing a whole plan. Nothing is spent here, and nothing is written."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Guarantee
from leakspan.core.progress import announce
from leakspan.core.results import Result
from leakspan.dossier.account import Account, account_of
from leakspan.dossier.editions import edition_of
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Release, Standing
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.kinds.words import private_standing
from leakspan.dossier.layout import Kind, Place
from leakspan.dossier.manifest import table_hash
from leakspan.dossier.mistakes import existing_file, named
from leakspan.dossier.parts import Part
from leakspan.dossier.plan import load_plan
from leakspan.dossier.verdicts import ReleaseVerdict, Total, judge
from leakspan.ledger.amounts import Allowance
from leakspan.ledger.errors import BudgetExceeded
from leakspan.ledger.statement import Status
from leakspan.tables.detection.fit import check_fit, naming_the_dialect
from leakspan.tables.detection.people import check_no_person
from leakspan.tables.private import check_private
from leakspan.tables.schema import load_schema


@dataclass(frozen=True)
class Quote:
    """The price of the release `name`, of the kind `kind`.

    `guarantee` is None if it has no ε, as a table. One that is `paid` comes from the ledger for free.
    """

    kind: Kind
    name: str
    guarantee: Guarantee | None
    paid: bool


@dataclass(frozen=True)
class PricedPlan(Result):
    """A plan that is valid and fits its budget.

    `quotes` has the price of each release. `cap` is the ledger's guarantee, and `spent` what the ledger would
    show after the run; both are None if no release has an ε. `setting`, `releases` and `account` are what
    `run` goes on from: the plan with its files, the prepared releases, and the ledger. `verdicts` holds each
    release against the plan's thresholds, as far as that can be known before it is made.
    """

    quotes: tuple[Quote, ...]
    cap: Guarantee | None
    spent: Allowance | None
    setting: RunContext = field(repr=False)
    releases: tuple[Release, ...] = field(repr=False)
    account: Account | None = field(repr=False)
    verdicts: tuple[ReleaseVerdict, ...] = ()

    @property
    def spends(self) -> bool:
        """A run would charge the ledger."""
        unpaid = any(quote.guarantee is not None and not quote.paid for quote in self.quotes)
        return unpaid and self.setting.seed is None


def price_plan(
    plan: PathLike, *, seed: int | None = None, fit_check: bool = True, no_person: bool = False
) -> PricedPlan:
    """Check every release of the TOML file `plan`, and that together they fit its ledger.

    This is `run --dry-run`: it spends nothing and writes nothing. A missed threshold is no error here: it
    shows in the result's `verdicts`.

    - `seed` prices a rehearsal, which ignores what the ledger has spent.
    - `fit_check`, if False, skips the check that the table fits its schema.
    - `no_person` states that each row is a different person, as `person = false` in the schema does.

    Example:

        >>> for quote in price_plan("plan.toml").quotes:
        ...     print(quote.name, quote.guarantee, quote.paid)
    """
    return price_releases(Path(plan), lambda place: True, seed=seed, fit_check=fit_check, no_person=no_person)


def price_releases(
    file: Path,
    chosen: Callable[[Place], bool],
    *,
    seed: int | None = None,
    fit_check: bool = True,
    no_person: bool = False,
) -> PricedPlan:
    """`price_plan`, for the releases that are `chosen` alone. `run` never goes on from a part of a plan."""
    context = _run_context(file, None if seed is None else checks.whole("seed", seed), fit_check, no_person)
    with named(file, "budget"):
        account = account_of(file, context)
    if account is not None and account.statement is not None:
        charged = (each.request_id for each in account.statement.paid if each.status is not Status.FAILED)
        context = replace(context, paid=frozenset(filter(None, charged)), answers=account.answers)
    releases = []
    for place, wanted in (each for each in context.plan.releases() if chosen(each[0])):
        announce(f"Preparing {place.key}")
        with named(file, place.key):
            releases.append(_as_paid(_prepared(place, wanted, context), wanted, context, account))
    quotes = tuple(_quote(release, account) for release in releases)
    verdicts = tuple(
        verdict_on(release.place, _foreseen(release), context, account, paid=quote.paid)
        for release, quote in zip(releases, quotes, strict=True)
    )
    if account is None:
        return PricedPlan(quotes, None, None, context, tuple(releases), None, verdicts)
    unpaid = [release for release, quote in zip(releases, quotes, strict=True) if not quote.paid]
    spent = _spent_after(file, account, unpaid)
    if fit_check:
        _check_fit(context, releases, account)
    return PricedPlan(quotes, account.terms.guarantee, spent, context, tuple(releases), account, verdicts)


def verdict_on(
    place: Place, standing: Standing, context: RunContext, account: Account | None, *, paid: bool
) -> ReleaseVerdict:
    total = None
    if account is not None:
        total = Total((account.statement or account.terms).guarantee, fixed=account.statement is not None)
    return judge(place, context.plan.wanted(place), standing, context.plan.thresholds, total, paid=paid)


def _foreseen(release: Release) -> Standing:
    if release.price is not None:
        return private_standing(release.price.guarantee)
    foresee = kind_of(release.place.kind).foresee
    return Standing(None, None, "") if foresee is None else foresee(release)


def _prepared(place: Place, wanted: Part, context: RunContext) -> Release:
    """The ledger is opened, and the table checked, for kinds that name an envelope. So a price must match."""
    kind = kind_of(place.kind)
    release = kind.prepare(place, wanted, context)
    if release.price is not None and release.price.charge.envelope is not kind.envelope:
        raise PrivacyError(
            f"This release has a price in the {release.price.charge.envelope} envelope, which its kind does "
            "not charge. This is a bug in leakspan. Nothing was spent."
        )
    return release


def _as_paid(release: Release, wanted: Part, context: RunContext, account: Account | None) -> Release:
    """A default δ follows from the cap. An answer from a period with another cap keeps its δ, and is free."""
    if release.price is None or account is None or account.statement is None:
        return release
    if account.paid(release.price.request_id) or getattr(wanted, "delta", None) is not None:
        return release
    caps = dict.fromkeys(period.cap for period in reversed(account.statement.periods))
    for cap in list(caps)[1:]:
        budget = context.budget.model_copy(update={"epsilon": float(cap.epsilon), "delta": float(cap.delta)})
        then = replace(context, plan=context.plan.model_copy(update={"budget": budget}))
        with suppress(InputError):  # That cap could not have paid for it.
            earlier = _prepared(release.place, wanted, then)
            if earlier.price is not None and account.answered(earlier.price.request_id):
                return earlier
    return release


def _check_fit(context: RunContext, releases: Sequence[Release], account: Account) -> None:
    prices = [each.price for each in releases if each.price and not account.answered(each.price.request_id)]
    if prices:
        columns = [name for price in prices for name in price.columns]
        required = [name for price in prices for name in price.required]
        with named(context.table):
            check_fit(context.table, context.schema, columns, required=required)
            for price in prices:
                price.fits()
    for price in prices:
        for table, schema, read in price.also:
            with named(table):
                check_fit(table, schema, read)
        if price.test is not None:
            # Test rows are in no release, so it does not matter whose they are.
            no_person = context.schema.person is None
            with named(price.test):
                check_fit(
                    price.test, context.schema, price.columns, required=price.required, no_person=no_person
                )


def _run_context(file: Path, seed: int | None, fit_check: bool, no_person: bool) -> RunContext:
    plan = load_plan(file)
    with named(file):
        schema_file = existing_file("schema", file.parent, plan.schema_file)
        table = existing_file("table", file.parent, plan.table)
    schema = load_schema(schema_file)
    check_no_person(schema.person, no_person)
    schema = schema.model_copy(update={"no_person": schema.no_person or no_person})
    with named(schema_file):
        schema.require_checked()
    if plan.adds_noise:
        with named(schema_file, "columns"), naming_the_dialect(table, schema) if fit_check else nullcontext():
            check_private(table, schema, list(schema.columns))
    if plan.adds_noise and schema.person is not None:
        with named(schema_file, "person"):
            check_private(table, schema, [schema.person])
    return RunContext(plan, file.parent, schema, edition_of(file, table_hash(table)), seed)


def _quote(release: Release, account: Account | None) -> Quote:
    place, price = release.place, release.price
    if price is None or account is None:
        return Quote(place.kind, place.name, None, paid=False)
    return Quote(place.kind, place.name, price.guarantee, account.paid(price.request_id))


def _spent_after(file: Path, account: Account, unpaid: Sequence[Release]) -> Allowance:
    charges = {release.place.key: release.price.charge for release in unpaid if release.price}
    forecast = account.would_fit(charges.values())
    if forecast.refused is not None:
        key = list(charges)[forecast.refused]
        reason = account.why_refused(charges[key], forecast)
        raise BudgetExceeded(f"{file}: {key}: {reason} Nothing was spent.")
    return forecast.spent
