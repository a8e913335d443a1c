"""Checking and pricing a whole plan. Nothing is spent here, and nothing is written."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leakspan.core import checks
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Guarantee
from leakspan.core.progress import announce
from leakspan.dossier.account import Account, account_of
from leakspan.dossier.editions import edition_of
from leakspan.dossier.layout import Kind, Place
from leakspan.dossier.manifest import file_hash
from leakspan.dossier.mistakes import existing_file, named
from leakspan.dossier.plan import load_plan
from leakspan.dossier.releases.algorithms import prepare_algorithm
from leakspan.dossier.releases.models import prepare_model
from leakspan.dossier.releases.setting import Release, Setting
from leakspan.dossier.releases.statistics import prepare_statistics
from leakspan.dossier.releases.tables import prepare_table
from leakspan.ledger.amounts import Allowance
from leakspan.ledger.errors import BudgetExceeded
from leakspan.tables.detection.fit import check_fit, naming_the_dialect
from leakspan.tables.detection.people import check_no_person
from leakspan.tables.private import check_private
from leakspan.tables.schema import load_schema

_PREPARERS: dict[Kind, Callable[[Place, Any, Setting], Release]] = {
    Kind.TABLES: prepare_table,
    Kind.STATISTICS: prepare_statistics,
    Kind.MODELS: prepare_model,
    Kind.ALGORITHMS: prepare_algorithm,
}


@dataclass(frozen=True)
class Quote:
    """One release's price. A table has no `guarantee`. One that is `paid` comes from the ledger for free."""

    kind: Kind
    name: str
    guarantee: Guarantee | None
    paid: bool


@dataclass(frozen=True)
class PricedPlan:
    """A plan that is valid and fits its budget. `spent` is what the ledger would show after the run."""

    quotes: tuple[Quote, ...]
    cap: Guarantee | None
    spent: Allowance | None
    setting: Setting = field(repr=False)
    releases: tuple[Release, ...] = field(repr=False)
    account: Account | None = field(repr=False)


def price_plan(
    plan: PathLike, *, seed: int | None = None, fit_check: bool = True, no_person: bool = False
) -> PricedPlan:
    """Check every release of a plan, and that all of them fit its ledger. This is `run --dry-run`.

    The table must pass the fit check for the releases that are still to be drawn, unless `fit_check` is off.
    `no_person` stands for the schema's `person = false`.
    """
    file = Path(plan)
    setting = _setting(file, None if seed is None else checks.whole("seed", seed), fit_check, no_person)
    with named(file, "budget"):
        account = account_of(file, setting)
    releases = []
    for kind, prepare in _PREPARERS.items():
        for name, wanted in getattr(setting.plan, kind.value).items():
            place = Place(kind, name)
            announce(f"Preparing {place.key}")
            with named(file, place.key):
                releases.append(prepare(place, wanted, setting))
    quotes = tuple(_quote(release, account) for release in releases)
    if account is None:
        return PricedPlan(quotes, None, None, setting, tuple(releases), None)
    unpaid = [release for release, quote in zip(releases, quotes, strict=True) if not quote.paid]
    spent = _spent_after(file, account, unpaid)
    if fit_check:
        _check_fit(setting, releases, account)
    return PricedPlan(quotes, account.terms.guarantee, spent, setting, tuple(releases), account)


def _check_fit(setting: Setting, releases: Sequence[Release], account: Account) -> None:
    prices = [each.price for each in releases if each.price and not account.answered(each.price.request_id)]
    if prices:
        columns = [name for price in prices for name in price.columns]
        required = [name for price in prices for name in price.required]
        with named(setting.table):
            check_fit(setting.table, setting.schema, columns, required=required)


def _setting(file: Path, seed: int | None, fit_check: bool, no_person: bool) -> Setting:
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
    return Setting(plan, file.parent, schema, edition_of(file, file_hash(table)), seed)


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
