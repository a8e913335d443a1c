"""`check`: whether a dossier is whole, and its figures follow from its contents. It needs no data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path

from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.files import PathLike
from leakspan.core.progress import announce
from leakspan.core.results import Result
from leakspan.dossier.checking.faults import Fault, paid_answer, require, require_same
from leakspan.dossier.checking.pages import check_pages, is_untagged
from leakspan.dossier.findings import Findings, ledger_finding, read_findings
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.registry import all_kinds, kind_of
from leakspan.dossier.layout import DATA_SHEET, FINDINGS, LEDGER_EXTRACT, REPORT, Kind, Place
from leakspan.dossier.manifest import (
    MANIFEST,
    altered_files,
    dossier_files,
    file_hash,
    is_ordinary,
    listed_hashes,
    litter,
    reference_of,
)
from leakspan.dossier.parts import Finding, PrivateFinding
from leakspan.dossier.plan import Plan
from leakspan.dossier.verdicts import ReleaseVerdict
from leakspan.ledger.extract import read_extract

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


class Topic(StrEnum):
    """What is checked in every dossier. The check of a release has its kind as its topic."""

    DIGEST = "digest"
    REFERENCE = "reference"
    FILES = "files"
    FINDINGS = "findings"
    LEDGER = "ledger"
    THRESHOLDS = "thresholds"
    PAGES = "pages"


@dataclass(frozen=True)
class Check:
    """One check of a file or a release. It passed if there is no `fault`."""

    topic: Topic | Kind
    subject: str
    fault: str | None = None


@dataclass(frozen=True)
class Checked(Result):
    """What `check` found in the dossier whose digest is `digest`.

    `checks` lists each check with its fault, if any. `rehearsal` says that the dossier was made with a seed.
    `by_rows_only` names the tables whose people cannot be told apart in the release, so that k counted rows.
    `findings` are what was checked, if they could be read. `ignored` are a file browser's own files.
    `untagged_pages` says that leakspan 0.1.0 wrote the pages, so that only some figures could be compared.
    `reference` is the code on the officer's page, worked out from the files.

    `passed` says that the dossier is whole and true. A true dossier may report a miss: `verdicts` holds each
    release against the plan's thresholds, worked out again, and is empty unless the findings were sound.
    """

    digest: str
    checks: tuple[Check, ...]
    rehearsal: bool = False
    by_rows_only: tuple[str, ...] = ()
    findings: Findings | None = field(default=None, repr=False)
    ignored: tuple[str, ...] = ()
    untagged_pages: bool = False
    reference: str = ""

    @property
    def faults(self) -> tuple[Check, ...]:
        return tuple(each for each in self.checks if each.fault is not None)

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def verdicts(self) -> tuple[ReleaseVerdict, ...]:
        return self.findings.verdicts() if self.findings is not None and self.sound else ()

    @property
    def sound(self) -> bool:
        """Only a page is at fault, if anything is: the findings can be relied on."""
        return all(each.topic is Topic.PAGES for each in self.faults)


def check(dossier: PathLike, *, expect: str | None = None) -> Checked:
    """Check the folder `dossier` and, if `expect` is given, that this is its digest. Nothing in it is run.

    `expect` may also be the reference on the officer's page, which covers every file but the pages.
    Whoever can alter a dossier can also rebuild its manifest, and so its digest. The other checks then
    catch each figure that can be worked out without the data; only `expect` vouches for the rest.

    Example:

        >>> checked = check("dossier", expect=digest)
        >>> print(checked.passed, checked.faults)
    """
    folder = Path(dossier)
    if not (folder / MANIFEST).is_file() and not (folder / FINDINGS).is_file():
        raise InputError(f"{dossier} holds no {MANIFEST}. Give the folder that `leakspan run` wrote.")
    wanted = None if expect is None else _parsed_digest(expect)
    try:
        require(is_ordinary(folder / MANIFEST), f"{MANIFEST} is missing, or is no ordinary file.")
        digest = file_hash(folder / MANIFEST)
        altered = [Check(Topic.FILES, name, f"{name} {change}.") for name, change in altered_files(folder)]
    except Exception as error:
        return Checked("", (Check(Topic.FILES, MANIFEST, _described(error)),))
    checks = altered or [Check(Topic.FILES, MANIFEST)]
    reference = reference_of(listed_hashes(folder))
    if wanted == reference:
        checks.insert(0, Check(Topic.REFERENCE, MANIFEST))
    elif wanted is not None:
        fault = (
            None if wanted == digest else f"The digest is {digest}, not {wanted}: this is another dossier."
        )
        checks.insert(0, Check(Topic.DIGEST, MANIFEST, fault))
    if altered:
        return Checked(digest, tuple(checks))
    try:
        findings = read_findings(folder)
    except Exception as error:
        return Checked(digest, (*checks, Check(Topic.FINDINGS, FINDINGS, _described(error))))
    by_rows = tuple(place.name for place, finding in findings.releases() if not finding.counts_people)
    checks += _contents(folder, findings)
    ignored, untagged = litter(folder), is_untagged(folder)
    return Checked(digest, tuple(checks), findings.rehearsal, by_rows, findings, ignored, untagged, reference)


def _parsed_digest(written: str) -> str:
    found = _DIGEST.fullmatch(written.strip().lower())
    if found is None:
        raise InputError(f"A digest is 64 hexadecimal digits, as `leakspan run` prints it, not {written!r}.")
    return found[1]


def _contents(folder: Path, findings: Findings) -> Iterator[Check]:
    yield _tried(Topic.FINDINGS, FINDINGS, partial(_check_outline, folder, findings))
    statement = None
    if findings.ledger is not None:
        try:
            statement = read_extract(folder / LEDGER_EXTRACT)
            require_same("ledger", vars(findings.ledger), vars(ledger_finding(statement)))
        except Exception as error:
            yield Check(Topic.LEDGER, LEDGER_EXTRACT, _described(error))
            return
        yield Check(Topic.LEDGER, LEDGER_EXTRACT)
    opened = OpenedDossier(folder, findings.facts, findings.rehearsal, statement)
    for place, finding in findings.releases():
        announce(f"Checking {place.key}")
        yield _tried(place.kind, place.key, partial(_check_release, opened, findings.plan, place, finding))
    if findings.plan.thresholds or findings.missed:
        yield _tried(Topic.THRESHOLDS, FINDINGS, partial(_check_verdicts, findings))
    yield _tried(Topic.PAGES, REPORT, partial(check_pages, folder, findings))


def _check_release(dossier: OpenedDossier, plan: Plan, place: Place, finding: Finding) -> None:
    """Whatever its kind checks, a release that states an ε must have been charged for it."""
    require(place.name in getattr(plan, place.kind), f"The plan does not ask for {place.key}.")
    kind_of(place.kind).check(dossier, place, plan.wanted(place), finding)
    if isinstance(finding, PrivateFinding) and dossier.statement is not None:
        paid_answer(dossier.folder, place, finding, dossier.statement)


def _check_verdicts(findings: Findings) -> None:
    """The stored misses say where each release was put, so they must be those that the figures give."""
    missed = {verdict.key: verdict.missed for verdict in findings.verdicts() if verdict.missed}
    for key in sorted(missed.keys() | findings.missed.keys()):
        require_same(f"missed.{key}", list(findings.missed.get(key, ())), list(missed.get(key, ())))


def _check_outline(folder: Path, findings: Findings) -> None:
    for key in (kind.key for kind in all_kinds()):
        require_same(key, sorted(getattr(findings, key)), sorted(getattr(findings.plan, key)))
    private = [finding for _, finding in findings.releases() if isinstance(finding, PrivateFinding)]
    budget = findings.plan.budget
    for ceiling in (finding.span.ceiling for finding in private):
        require_same("rehearsal", findings.rehearsal, ceiling.rehearsal)
        require_same("plan.budget.adjacency", budget and budget.adjacency, ceiling.adjacency)
    if findings.ledger is not None:
        cap = (findings.ledger.renewal or findings.ledger).cap
        require_same("plan.budget", budget and (budget.epsilon, budget.delta), (cap.epsilon, cap.delta))
    require(findings.ledger is not None or findings.rehearsal or not private, "No ledger was charged.")
    allowed = {
        DATA_SHEET,
        *(
            f"{place.release}/{file}"
            for place, finding in findings.releases()
            for file in (*kind_of(place.kind).files, *finding.more_files)
        ),
    }
    for name in dossier_files(folder):
        require(name in allowed or not name.startswith("release/"), f"{name} is no part of any release.")
    for place, finding in findings.releases():
        beaten = f"An attack on {place.name} did better than its guarantee allows, and it was withheld."
        require(not finding.withheld, beaten)


def _tried(topic: Topic | Kind, subject: str, attempt: Callable[[], None]) -> Check:
    try:
        attempt()
    except Exception as error:
        return Check(topic, subject, _described(error))
    return Check(topic, subject)


def _described(error: Exception) -> str:
    """A forged file can break any reader in any way, and all of it counts as a fault of that file."""
    return str(error) if isinstance(error, Fault | LeakspanError) else f"It cannot be read ({error!r})."
