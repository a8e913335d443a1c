"""A kind of release that exists only in this file, taken from its plan to its check."""

import ast
import json
import pickle
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import pytest

from leakspan import dossier as package
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.guarantee import Guarantee, Span
from leakspan.core.randomness import randomness
from leakspan.dossier import check, init, price_plan, run, running
from leakspan.dossier.checking.faults import require_same
from leakspan.dossier.kinds import registry
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, ReleaseKind
from leakspan.dossier.kinds.words import NOT_MEASURED, describe_private, private_sheet_entry
from leakspan.dossier.layout import Kind, Place
from leakspan.dossier.manifest import seal
from leakspan.dossier.pages.views import checked_view, dossier_view, priced_view
from leakspan.dossier.parts import Positive, PrivateFinding, ReleasePlan
from leakspan.dossier.plan import load_plan
from leakspan.ledger import BudgetExceeded, Charge, Cost, Envelope, open_ledger
from leakspan.ledger.costs import charge_facts
from leakspan.mechanisms.noise import discrete_laplace
from leakspan.report.document import Paragraph, Section
from leakspan.report.html import page
from leakspan.report.words import Language, say
from leakspan.statistics import preview_query
from leakspan.tables.private import read_private
from leakspan.tables.schema import load_schema
from tests.dossier.parts import BUDGET

HEADCOUNT = "[headcounts.staff]\nepsilon = 1\n"


class HeadcountPlan(ReleasePlan):
    epsilon: Positive


class HeadcountFinding(PrivateFinding):
    people: int


@dataclass(frozen=True)
class Headcount:
    place: Place
    price: Price
    context: RunContext

    def make(self, workspace):
        noise = randomness(self.context.seed_for(self.place, "noise"))

        def answer():
            rows = read_private(self.context.table, self.context.schema, self.price.columns).height
            return b"%d" % (rows + discrete_laplace(1 / Fraction(self.price.guarantee.epsilon), 1, noise)[0])

        if workspace.ledger is None:
            entry, people = None, answer()
        else:
            receipt = workspace.ledger.release(self.price.charge, answer, self.price.request_id)
            entry, people = receipt.entry, receipt.answer
        workspace.keep_answer(entry)
        (workspace.release / "people.txt").write_bytes(people)
        span = Span(replace(self.price.guarantee, rehearsal=noise.rehearsal))
        finding = HeadcountFinding(span=span, entry=entry, people=int(people))
        return Outcome(finding, [Section("", [Paragraph("Heads were counted.")])])


def prepare(place, wanted, context):
    charge = Charge(Envelope.STATISTICS, "a headcount", Cost(wanted.epsilon), Cost(wanted.epsilon))
    guarantee = Guarantee(wanted.epsilon, 0.0, context.budget.adjacency, "person")
    price = Price(guarantee, charge, context.request_id(place, charge_facts(charge)), ["job"])
    return Headcount(place, price, context)


def check_headcount(dossier, place, wanted, found):
    require_same("people", found.people, int((dossier.folder / place.release / "people.txt").read_text()))


HEADCOUNTS = ReleaseKind(
    key=Kind("headcounts"),
    title=say("Headcount", "Effectif"),
    wanted=HeadcountPlan,
    found=HeadcountFinding,
    files=("people.txt",),
    envelope=Envelope.STATISTICS,
    prepare=prepare,
    check=check_headcount,
    checked="heads counted again",
    describe=lambda wanted, found: describe_private(
        found, usefulness=NOT_MEASURED, cost="A few heads.", untested="Hats.", inference="nothing about hats."
    ),
    sheet_entry=lambda wanted, found: private_sheet_entry(found, Paragraph("One noisy number.")),
    draft=lambda schema, label: f"\n{HEADCOUNT}",
    format=2,
)


@pytest.fixture
def register(monkeypatch):
    built_in = registry.KINDS
    return lambda kind=HEADCOUNTS: monkeypatch.setattr(registry, "KINDS", (*built_in, kind))


@pytest.fixture
def written(register, plan):
    register()
    return plan(BUDGET, HEADCOUNT)


def faults_after(edit, folder):
    file = folder / "evidence/findings.json"
    content = json.loads(file.read_text())
    edit(content["findings"])
    file.write_text(json.dumps(content))
    seal(folder)
    return " ".join(each.fault for each in check(folder).faults)


def shown(view):
    return page(view.section, Language.EN)


def test_a_new_kind_is_planned_charged_reported_and_checked(written, tmp_path):
    priced = price_plan(written)
    assert [(each.kind, each.guarantee.epsilon, each.paid) for each in priced.quotes] == [
        ("headcounts", 1, False)
    ]
    assert "Headcount" in shown(priced_view(priced))

    made = run(written, out=tmp_path / "dossier")
    people = made.findings.headcounts["staff"].people
    assert abs(people - 600) < 30
    assert (made.folder / "release/headcounts/staff/people.txt").read_text() == str(people)
    assert run(written, out=tmp_path / "again").findings.headcounts["staff"].people == people
    assert [entry.description for entry in open_ledger(made.ledger).statement().paid] == ["a headcount"]

    report = (made.folder / "report.html").read_text()
    for words in ("Headcount “staff”", "A few heads.", "Hats.", "nothing about hats.", "Heads were counted."):
        assert words in report
    assert "One noisy number." in (made.folder / "release/data-sheet.html").read_text()
    assert dossier_view(made).json["releases"][0]["guarantee"].epsilon == 1
    assert pickle.loads(pickle.dumps(made)) == made

    checked = check(made.folder, expect=made.digest)
    assert checked.faults == ()
    assert "heads counted again" in shown(checked_view(checked))
    miscounted = faults_after(lambda found: found["headcounts"]["staff"].update(people=-1), made.folder)
    assert "people is stated as -1" in miscounted


def test_a_new_kind_is_drafted_and_its_mistakes_are_named(written, plan, tmp_path):
    draft = init(written.with_name("applicants.csv"), out=tmp_path / "drafted.toml")
    assert load_plan(draft.plan).headcounts == {"staff": HeadcountPlan(epsilon=1)}
    with pytest.raises(InputError, match=r"headcounts\.staff\.epsilom is not a known key.*epsilon"):
        price_plan(plan(BUDGET, HEADCOUNT.replace("epsilon", "epsilom")))
    with pytest.raises(InputError, match=r"headcounts need a \[budget\]"):
        price_plan(plan(HEADCOUNT))
    with pytest.raises(BudgetExceeded, match="Over budget"):
        price_plan(plan(BUDGET, HEADCOUNT.replace("1", "40")))


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda found: found.update(ledger=None), "No ledger was charged"),
        (lambda found: found["headcounts"]["staff"].update(entry=None), "The ledger has no charge"),
    ],
)
def test_check_wants_a_charge_for_every_epsilon_though_the_kind_forgets_to(written, tmp_path, edit, fault):
    assert fault in faults_after(edit, run(written, out=tmp_path / "dossier").folder)


def test_a_price_is_refused_from_a_kind_that_claims_to_have_none(written, register, tmp_path):
    register(replace(HEADCOUNTS, envelope=None))
    with pytest.raises(PrivacyError, match="has a price"):
        run(written, out=tmp_path / "dossier")
    assert not (tmp_path / "dossier").exists()


def test_a_priced_release_needs_a_ledger_or_a_seed(written, monkeypatch, tmp_path):
    monkeypatch.setattr(running, "account_of", lambda *arguments: None)
    with pytest.raises(PrivacyError, match="neither a ledger to charge nor a seed"):
        run(written, out=tmp_path / "dossier")
    assert check(run(written, out=tmp_path / "dossier", seed=1).folder).rehearsal


def test_a_release_that_skips_its_charge_is_not_written(written, monkeypatch, tmp_path):
    make = Headcount.make
    monkeypatch.setattr(
        Headcount, "make", lambda self, workspace: make(self, replace(workspace, ledger=None))
    )
    with pytest.raises(PrivacyError, match="without being charged"):
        run(written, out=tmp_path / "dossier")
    assert not (tmp_path / "dossier").exists()


def test_a_dossier_takes_a_newer_format_only_if_it_holds_a_newer_kind(written, register, tmp_path):
    def stored(name):
        return json.loads((run(written, out=tmp_path / name).folder / "evidence/findings.json").read_text())

    assert stored("newer")["format"] == 2
    older = replace(HEADCOUNTS, format=1)
    register(older)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "KINDS", (*registry.KINDS, replace(HEADCOUNTS, key=Kind("later"))))
        content = stored("older")
    assert content["format"] == 1
    assert "later" not in {*content["findings"], *content["findings"]["plan"]}


def test_a_request_id_takes_no_dataclass(written):
    priced = price_plan(written)
    (release,) = priced.releases
    with pytest.raises(TypeError, match="fields of Charge"):
        priced.setting.request_id(release.place, {"charges": [release.price.charge]})


def test_only_the_registry_imports_a_kind():
    root = Path(package.__file__).parent
    folders = tuple(f"leakspan.dossier.kinds.{kind.key}." for kind in registry.KINDS)
    importers = {
        file.relative_to(root).as_posix()
        for pattern in ("*.py", "pages/*.py", "checking/*.py", "kinds/*.py")
        for file in root.glob(pattern)
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(folders)
    }
    assert importers == {"kinds/registry.py"}


def test_init_counts_people_where_it_drafts_a_person(tmp_path):
    rows = (
        f"{person},{'AB'[person % 2]},{person * 7 + visit}" for person in range(100) for visit in range(3)
    )
    (tmp_path / "visits.csv").write_text("\n".join(["patient_id,ward,cost", *rows]))
    draft = init(tmp_path / "visits.csv", out=tmp_path / "plan.toml")
    sql = load_plan(draft.plan).statistics["counts"].sql
    assert 'COUNT(DISTINCT "patient_id") AS people' in sql
    draft.schema.write_text(draft.schema.read_text().replace("drafted = true", ""))
    preview = preview_query(sql, schema=load_schema(draft.schema), epsilon=1, adjacency="add-remove")
    assert preview.guarantee.epsilon == 1
