"""What a run found, as it is stored: the figures of the report's first page, and what `check` needs."""

import datetime
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import create_model

from leakspan.core.guarantee import Guarantee
from leakspan.core.stored import jsonable, read_stored, write_stored
from leakspan.dossier.kinds.interface import Description
from leakspan.dossier.kinds.registry import AnyKind, all_kinds, kind_of
from leakspan.dossier.layout import FINDINGS, Place
from leakspan.dossier.parts import Finding, Part
from leakspan.dossier.plan import Plan, by_name, plan_class
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.extract import figures
from leakspan.ledger.statement import Statement
from leakspan.report.words import Language
from leakspan.tables.toml import validated

_KIND = "dossier"
_FORMAT_WITH_PERIODS = 2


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
    has a plan in which nothing has a price.
    """

    version: str
    created: datetime.date
    language: Language
    rehearsal: bool
    plan: Plan
    facts: dict[str, Any]
    ledger: LedgerFinding | None

    def releases(self) -> Iterator[tuple[Place, Finding]]:
        for kind in all_kinds():
            for name, finding in getattr(self, kind.key).items():
                yield Place(kind.key, name, finding.withheld), finding

    def described(self) -> Iterator[tuple[Place, Description]]:
        """Each release in words, for the officer."""
        for place, finding in self.releases():
            yield place, kind_of(place.kind).describe(self.plan.wanted(place), finding, self.plan.budget)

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
    if findings.ledger is not None and findings.ledger.renewal is not None:
        version = max(version, _FORMAT_WITH_PERIODS)
    elif findings.ledger is not None:
        del body["ledger"]["renewal"]
    for kind in all_kinds():
        if kind.format > version:
            del body[kind.key], body["plan"][kind.key]
    write_stored(folder / FINDINGS, _KIND, version, {"findings": body}, force=True)


def read_findings(folder: Path) -> Findings:
    content = read_stored(
        folder / FINDINGS, _KIND, max(_FORMAT_WITH_PERIODS, *(kind.format for kind in all_kinds()))
    )
    return validated(content.get("findings", {}), _findings_class(all_kinds()), source=FINDINGS)
