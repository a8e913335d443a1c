"""`run`: from a plan to a dossier."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leakspan import __version__
from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.files import PathLike, check_output_folder, output_folder
from leakspan.core.progress import announce
from leakspan.core.results import Result
from leakspan.dossier.account import account_of, stated_ledger
from leakspan.dossier.figures import write_pages
from leakspan.dossier.findings import Findings, findings_from, ledger_finding, write_findings
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Release, Workspace
from leakspan.dossier.kinds.registry import all_kinds, kind_of
from leakspan.dossier.layout import FINDINGS, LEDGER_EXTRACT, REPORT, Place
from leakspan.dossier.manifest import ADDED, altered_files, file_hashes, reference_of, seal
from leakspan.dossier.mistakes import named
from leakspan.dossier.pages.cards import public_pages
from leakspan.dossier.pages.phrases import miss_words
from leakspan.dossier.pages.report import report_section
from leakspan.dossier.parts import Finding, PrivateFinding
from leakspan.dossier.plan import Plan
from leakspan.dossier.preparing import PricedPlan, price_plan, verdict_on
from leakspan.dossier.verdicts import ReleaseVerdict, holds_back
from leakspan.ledger.accidents import saying_what_is_kept
from leakspan.ledger.book import Ledger, is_connection_string, resuming
from leakspan.ledger.extract import write_extract
from leakspan.ledger.statement import Statement
from leakspan.report.words import Language, spoken
from leakspan.training.storage import schema_facts

_KEPT = "The ledger {ledger} keeps every charge and answer so far, for the next run."

_MOST_MISSES_NAMED = 10


class ThresholdsMissed(PrivacyError):
    """A run stopped before it spent anything, because releases miss the plan's thresholds.

    `verdicts` has one for each of those releases.
    """

    verdicts: tuple[ReleaseVerdict, ...] = ()


@dataclass(frozen=True)
class Dossier(Result):
    """A dossier that `run` wrote in `folder`.

    `digest` stands for every file in it: keep it apart, and give it to `check`. `findings` holds the plan
    and what was found, by kind and then by name, as in `findings.tables["contractor"]`. `ledger` names the
    ledger that paid, if any, and `new_ledger` says that it did not exist before this run.
    """

    folder: Path
    digest: str
    findings: Findings
    ledger: str | None = None
    new_ledger: bool = False

    @property
    def verdicts(self) -> tuple[ReleaseVerdict, ...]:
        """Each release against the plan's thresholds."""
        return self.findings.verdicts()


def run(
    plan: PathLike,
    *,
    out: PathLike,
    language: Language | str = Language.EN,
    seed: int | None = None,
    force: bool = False,
    fit_check: bool = True,
    no_person: bool = False,
) -> Dossier:
    """Make every release of the TOML file `plan`, attack each, and write the dossier to the folder `out`.

    The whole plan is checked and priced first. The ledger keeps each answer with its charge, so running
    the plan again, after an interruption or in another language, pays only for what changed.

    If a release can be seen to miss the plan's thresholds, a run that would spend raises `ThresholdsMissed`
    instead. Any other miss is in the dossier's `verdicts`.

    - `language` is that of the pages: "en" or "fr".
    - `seed` makes it a rehearsal: nothing is charged, and nothing in it may be released.
    - `force` replaces a dossier that is already at `out`.
    - `fit_check`, if False, skips the check that the table fits its schema before any charge.
    - `no_person` states that each row is a different person, though a key repeats.

    Example:

        >>> dossier = run("plan.toml", out="dossier")
        >>> print(dossier.digest)
    """
    language = checks.choice("language", language, Language)
    check_dossier_output(out, force=force)
    while True:
        priced = price_plan(plan, seed=seed, fit_check=fit_check, no_person=no_person)
        if priced.spends:
            _require_met(plan, priced.verdicts)
        account = priced.account if seed is None else None
        ledger = None if account is None else _opened(Path(plan), priced.setting)
        # Of two first runs at once, one names the table's edition. The other prices again, under that name.
        if ledger is None or _keep_receipts(Path(plan), priced.setting, ledger):
            break
    kept = None if ledger is None else _KEPT.format(ledger=ledger.name)
    with saying_what_is_kept(kept), output_folder(out, force=force, marker=FINDINGS) as folder:
        outcomes, verdicts = {}, []
        for number, release in enumerate(priced.releases, 1):
            announce(f"Making and attacking {release.place.key} ({number} of {len(priced.releases)})")
            with named(plan, release.place.key):
                priced.setting.require_same_table()
                outcomes[release.place], verdict = _make(release, priced, folder, ledger)
            verdicts.append(verdict)
            if priced.spends and not any(each.price for each in priced.releases[:number]):
                # A table is measured again from its file, and may come out worse than was foreseen.
                _require_met(plan, [verdict])
            if ledger is not None:
                _keep_receipts(Path(plan), priced.setting, ledger)

        announce("Writing the report")
        statement = None if ledger is None else ledger.statement()
        if statement is not None:
            _require_paid(priced.releases, statement)
            write_extract(statement, folder / LEDGER_EXTRACT)
        found = {place: each.finding for place, each in outcomes.items()}
        findings = _findings(priced, found, verdicts, statement, language)
        write_findings(findings, folder)
        details = {place.name: each.details for place, each in outcomes.items()}
        report = report_section(findings, details, statement, reference_of(file_hashes(folder)))
        write_pages(folder, {REPORT: report, **public_pages(findings, folder)}, language)
        digest = seal(folder)
    if account is None:
        return Dossier(Path(out), digest, findings)
    return Dossier(Path(out), digest, findings, account.name, new_ledger=account.statement is None)


def _require_met(plan: PathLike, verdicts: Sequence[ReleaseVerdict]) -> None:
    misses = tuple(verdict for verdict in verdicts if verdict.meets is False)
    if not misses:
        return
    lines = [f"{each.key}: {spoken(miss_words(each), Language.EN)}" for each in misses[:_MOST_MISSES_NAMED]]
    if len(misses) > len(lines):
        lines.append(f"And {len(misses) - len(lines):,} more.")
    error = ThresholdsMissed(
        "\n".join([f"{plan}: The plan misses its [thresholds]. Nothing was spent.", *lines])
    )
    error.verdicts = misses
    raise error


def _opened(plan: Path, context: RunContext) -> Ledger | None:
    """The account is looked up afresh: another run may have paid while this one was being priced."""
    with named(plan, "budget"):
        account = account_of(plan, context)
        if account is None:
            return None
        announce(f"{'Starting a new' if account.statement is None else 'Using the'} ledger {account.name}")
        return resuming(account.opened())


def _keep_receipts(plan: Path, context: RunContext, ledger: Ledger) -> bool:
    stated = stated_ledger(plan, context.budget)
    with ledger.locked() as statement:
        return context.edition.keep(
            table=context.plan.table,
            ledger=ledger.name if is_connection_string(stated) else stated,
            head=statement.head if statement.paid else None,
        )


def check_dossier_output(out: PathLike, *, force: bool) -> None:
    """Replacing a dossier must not take with it a file that someone put there, such as a ledger."""
    folder = check_output_folder(out, force=force, marker=FINDINGS)
    if (folder / FINDINGS).exists():
        added = [name for name, change in altered_files(folder) if change == ADDED]
        if added:
            raise InputError(
                f"{out} also holds {added[0]}, which would be lost. Move it, or give another name."
            )


def _make(
    release: Release, priced: PricedPlan, folder: Path, ledger: Ledger | None
) -> tuple[Outcome, ReleaseVerdict]:
    """A release is made among the evidence, and moves out only if no attack or threshold holds it back."""
    context = priced.setting
    if release.price is not None and ledger is None and context.seed is None:
        raise PrivacyError("This release has a price, but there is neither a ledger to charge nor a seed.")
    place = release.place
    workspace = Workspace(
        folder / Place(place.kind, place.name, withheld=True).release, folder / place.evidence, ledger
    )
    workspace.release.mkdir(parents=True)
    outcome = release.make(workspace)
    if isinstance(outcome.finding, PrivateFinding) != (release.price is not None):
        raise PrivacyError("A release must state an ε if it has a price, and only then. This is a bug.")
    standing = kind_of(place.kind).describe(context.plan.wanted(place), outcome.finding).standing
    verdict = verdict_on(place, standing, context, priced.account, paid=ledger is not None)
    if not (outcome.finding.withheld or holds_back(verdict.missed)):
        (folder / place.release).parent.mkdir(parents=True, exist_ok=True)
        workspace.release.rename(folder / place.release)
        if not any(workspace.evidence.iterdir()):
            workspace.evidence.rmdir()
    return outcome, verdict


def _require_paid(releases: Sequence[Release], statement: Statement) -> None:
    """No dossier is written unless the ledger holds the answer of each release that has a price."""
    for release in releases:
        if release.price is not None and not statement.answered(release.price.request_id):
            raise PrivacyError(f"{release.place.key} was made without being charged. This is a bug.")


def _findings(
    priced: PricedPlan,
    found: Mapping[Place, Finding],
    verdicts: Sequence[ReleaseVerdict],
    statement: Statement | None,
    language: Language,
) -> Findings:
    by_kind = {
        kind.key.value: {place.name: finding for place, finding in found.items() if place.kind == kind.key}
        for kind in all_kinds()
    }
    return findings_from(
        {
            "version": __version__,
            "created": datetime.date.today(),
            "language": language,
            "rehearsal": priced.setting.seed is not None,
            "plan": _without_ledger(priced.setting.plan),
            "facts": schema_facts(priced.setting.schema)
            | ({"person": False} if priced.setting.schema.no_person else {}),
            "ledger": None if statement is None else ledger_finding(statement),
            "missed": {verdict.key: verdict.missed for verdict in verdicts if verdict.missed},
            **by_kind,
        }
    )


def _without_ledger(plan: Plan) -> Plan:
    """A ledger's URL may hold a password."""
    if plan.budget is None:
        return plan
    return plan.model_copy(update={"budget": plan.budget.model_copy(update={"ledger": None})})
