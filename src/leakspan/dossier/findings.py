"""What a run found, as it is stored: the figures of the report's first page, and what `check` needs."""

import datetime
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from leakspan.core.guarantee import Guarantee
from leakspan.core.stored import jsonable, read_stored, write_stored
from leakspan.dossier.kinds.interface import Description
from leakspan.dossier.kinds.registry import AnyKind, all_kinds, kind_of
from leakspan.dossier.layout import FINDINGS, Place
from leakspan.dossier.parts import Finding, Part, ReleasePlan
from leakspan.dossier.plan import Plan, by_name, plan_class
from leakspan.dossier.verdicts import ReleaseVerdict, Total, holds_back, judge
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.extract import figures
from leakspan.ledger.statement import Statement
from leakspan.report.words import Language
from leakspan.tables.toml import validated

_KIND = "dossier"
_FORMAT_WITH_PERIODS = _FORMAT_WITH_THRESHOLDS = 2


class LedgerFinding(Part):
    """The ledger after the run. The guarantee is the cap; what was spent is a gauge.

    If the ledger was renewed, `cap` covers all its periods, and `renewal` gives the current one.
    """

    cap: Guarantee
    spent_epsilon: float
    spent_delta: float
    head: str
    renewal: Renewal | None = None


def ledger_finding(statement: Statement) -> LedgerFinding:
    spent = figures(statement.spent)
    return LedgerFinding(
        cap=statement.guarantee,
        spent_epsilon=spent["epsilon"],
        spent_delta=spent["delta"],
        head=statement.head,
        renewal=statement.renewal,
    )


class Findings(Part):
    """What every dossier states. `_findings_class` adds a field for each kind, such as `tables`.

    Each of those maps a release's name to what was found about it. A rehearsal has no `ledger`, and neither
    has a plan in which nothing has a price. `missed` has the thresholds that each release missed, by its key.
    """

    version: str
    created: datetime.date
    language: Language
    rehearsal: bool
    plan: Plan
    facts: dict[str, Any]
    ledger: LedgerFinding | None
    missed: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    def releases(self) -> Iterator[tuple[Place, Finding]]:
        for kind in all_kinds():
            for name, finding in getattr(self, kind.key).items():
                held_back = holds_back(self.missed.get(Place(kind.key, name).key, ()))
                yield Place(kind.key, name, finding.withheld or held_back), finding

    def described(self) -> Iterator[tuple[Place, Description]]:
        """Each release in words, for the officer."""
        for place, finding in self.releases():
            yield place, kind_of(place.kind).describe(self.plan.wanted(place), finding)

    @property
    def total(self) -> Total | None:
        """In a rehearsal, what the plan's budget would guarantee. None if no release has an ε."""
        if self.ledger is not None:
            return Total(self.ledger.cap, fixed=True)
        budget = self.plan.budget
        if budget is None or not self.plan.adds_noise:
            return None
        return Total(Guarantee(budget.epsilon, budget.delta, budget.adjacency, "person", True), fixed=False)

    def verdicts(self) -> tuple[ReleaseVerdict, ...]:
        """Each release against the plan's thresholds, worked out from what was found."""
        plan, total, paid = self.plan, self.total, self.ledger is not None
        return tuple(
            judge(place, plan.wanted(place), described.standing, plan.thresholds, total, paid=paid)
            for place, described in self.described()
        )

    def kinds(self) -> Counter[AnyKind]:
        """The kinds that are present, and how many releases each has."""
        return Counter(kind_of(place.kind) for place, _ in self.releases())

    @property
    def withheld(self) -> tuple[str, ...]:
        return tuple(place.name for place, _ in self.releases() if place.withheld)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find by name a class that was made at run time."""
        return findings_from, (dict(self),)


@cache
def _findings_class(kinds: tuple[AnyKind, ...]) -> type[Findings]:
    fields: dict[str, Any] = {kind.key.value: (by_name(kind.found), {}) for kind in kinds}
    return create_model("Findings", __base__=Findings, plan=(plan_class(kinds), ...), **fields)


def findings_from(content: Mapping[str, Any]) -> Findings:
    return _findings_class(all_kinds()).model_validate(content)


def write_findings(findings: Findings, folder: Path) -> None:
    """Write the oldest format that holds these releases, so that older readers can open it."""
    version = max(kind.format for kind in findings.kinds())
    for place, finding in findings.releases():
        version = max(version, finding.stored_format, findings.plan.wanted(place).stored_format)
    body = jsonable(findings.model_dump(by_alias=True))
    if _keep_stated(findings, body):
        version = max(version, _FORMAT_WITH_THRESHOLDS)
    if findings.ledger is not None and findings.ledger.renewal is not None:
        version = max(version, _FORMAT_WITH_PERIODS)
    elif findings.ledger is not None:
        del body["ledger"]["renewal"]
    for kind in all_kinds():
        if kind.format > version:
            del body[kind.key], body["plan"][kind.key]
    write_stored(folder / FINDINGS, _KIND, version, {"findings": body}, force=True)


def _keep_stated(findings: Findings, body: dict[str, Any]) -> bool:
    """Leave out the recipients, purposes and thresholds that are not stated, and say whether any is.

    Format 1 has none of these keys, but for the plan's own purpose.
    """
    plan = body["plan"]
    plan["thresholds"] = jsonable(findings.plan.thresholds.stated(without=set()))
    optional = [(body, "missed"), (plan, "thresholds"), (plan, "recipient")]
    for place, _ in findings.releases():
        optional += [(plan[place.kind][place.name], key) for key in ReleasePlan.model_fields]
    for part, key in optional:
        if not part[key]:
            del part[key]
    return any(key in part for part, key in optional)


def read_findings(folder: Path) -> Findings:
    content = read_stored(
        folder / FINDINGS, _KIND, max(_FORMAT_WITH_PERIODS, *(kind.format for kind in all_kinds()))
    )
    return validated(content.get("findings", {}), _findings_class(all_kinds()), source=FINDINGS)
