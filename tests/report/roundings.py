"""A case for each view, built by hand, that says which of its figures are lower bounds.

Every other figure that a view rounds in a direction must go up. So a new case gives each lower bound the
value `LOW` (or lists it in `floors`), and each upper bound any other value, such as `HIGH`.
"""

import dataclasses
import enum
import shutil
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl

from leakspan import Adjacency, Guarantee
from leakspan.accounting import Steps, TradeOff
from leakspan.accounting.accountant import Accounting, Epsilons
from leakspan.anonymise.measures import Disclosure, Measures
from leakspan.app.figures import amount, one_in
from leakspan.audit import AuditVerdict
from leakspan.audit.synthetic.floor import GameFloor, GenerationFloor
from leakspan.audit.synthetic.inference import RowInference, SecretRisk
from leakspan.core.guarantee import Evidence, Span
from leakspan.dossier import Thresholds
from leakspan.dossier.findings import read_findings
from leakspan.dossier.kinds.algorithms.witness import witness_section
from leakspan.dossier.kinds.existing.finding import ExistingFinding
from leakspan.dossier.kinds.existing.words import describe_existing
from leakspan.dossier.kinds.synthetic.finding import SyntheticFinding
from leakspan.dossier.kinds.synthetic.words import describe_synthetic
from leakspan.dossier.pages.cards import public_pages
from leakspan.dossier.pages.report import report_section
from leakspan.generation import generate, preview_generation
from leakspan.ledger import Allowance, Charge, Cost, create_ledger
from leakspan.report.document import Section
from leakspan.statistics import preview_bulletin, preview_query
from leakspan.statistics.estimates import Estimate
from leakspan.synthesis.refuting.floor import RareOutput
from leakspan.training.storage import load_model

HIGH, LOW, DELTA, SHARE = 1.0001, 0.99999, 1.0001e-5, 0.50001
GUARANTEE = Guarantee(HIGH, DELTA, Adjacency.SUBSTITUTE, "person")
SPAN = Span(GUARANTEE, Evidence("attack", LOW, DELTA, Adjacency.SUBSTITUTE, 0.95, 100))
NOISE = 5.000009
ACCOUNTING = Accounting((Steps(1, NOISE, 1),), DELTA, Epsilons(HIGH, HIGH, HIGH))
SCORES = np.linspace(0, 1, 20)

# Views that show no bound. A view that is neither here nor in `CASES` fails the tests.
WITHOUT_BOUNDS = {"demo_files_view", "draft_view", "embedding_view", "prediction_view", "scan_view"}
WITHOUT_BOUNDS |= {"certificate_view", "comparison_view", "schema_view", "table_view"}
CASES = {}


@dataclass(frozen=True)
class Case:
    """`shown` are views or sections. Each of `ceilings` must be rounded up, and each of `floors` down."""

    shown: list
    ceilings: tuple = (HIGH,)
    floors: tuple = ()


def case(*view_names):
    """Register a function of the view and a folder that holds the stored dossier."""

    def register(function):
        CASES.update(dict.fromkeys(view_names, function))
        return function

    return register


def built(kind, /, **given):
    """A value of a type, with the simplest values in the fields that are not given."""
    origin = typing.get_origin(kind) or kind
    if origin in (types.UnionType, typing.Union):
        options = typing.get_args(kind)
        return None if type(None) in options else built(options[0])
    if dataclasses.is_dataclass(origin):
        value = object.__new__(origin)
        assert given.keys() <= {field.name for field in dataclasses.fields(origin)}
        for field in dataclasses.fields(origin):
            known = field.name in given
            object.__setattr__(value, field.name, given[field.name] if known else built(field.type))
        return value
    if isinstance(origin, enum.EnumType):
        return next(iter(origin))
    simplest = {bool: False, int: 3, float: SHARE, str: "x", tuple: (), dict: {}, Mapping: {}, Fraction: 1}
    return {**simplest, np.ndarray: SCORES}.get(origin)


def part(kind, name):
    """The type of a field, or of its items, so that no case depends on where a result's parts are defined."""
    found = next(field.type for field in dataclasses.fields(kind) if field.name == name)
    return (typing.get_args(found) or (found,))[0]


def taken_by(view):
    return next(iter(view.__annotations__.values()))


def unpack_dossier(folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "dossier/format_1.zip", folder)
    return folder / "dossier"


def measures(kind=Measures, **given):
    column = built(Disclosure, entropy_l=LOW, recursive_c=HIGH)
    return built(kind, rows=7, people=7, class_sizes={1: 1, 6: 1}, sensitive={"s": column}, **given)


@case("risk_view")
def risk(view, _):
    kind = taken_by(view)
    population, singling = built(part(kind, "population")), built(part(kind, "singling"), columns=("a",))
    return Case([view(measures(kind, k=1, population=population, singling=(singling,)))], floors=(LOW,))


@case("anonymise_view")
def anonymisation(view, _):
    kind = taken_by(view)
    points = (built(part(kind, "trade_off")),) * 2
    result = built(kind, before=measures(), after=measures(), lower_bound=LOW, trade_off=points)
    return Case([view(result)], (HIGH, SHARE), (LOW,))


@case("linkage_view")
def linkage(view, _):
    assert "about 100 times" in view(built(taken_by(view), expected_correct=100.9)).section.blocks[0].words.en
    return Case([view(built(taken_by(view), expected_correct=LOW))], (), (LOW,))


@case("ledger_view", "verified_view", "answer_view", "open_ledger_view", "entry_view")
def ledger(view, folder):
    book = create_ledger(
        folder.parent / f"{view.__name__}.db", epsilon=2.00009, delta=DELTA, adjacency="substitute"
    )
    book.release(Charge("statistics", "x", substitute=Cost(HIGH, 1e-6)), bytes)
    statement = book.statement()
    if view.__name__ == "entry_view":
        return Case([view(statement.entries[0])])
    if view.__name__ == "open_ledger_view":
        statement = book
    if view.__name__ == "answer_view":
        return Case([view(statement.entries[0], "out")])
    if view.__name__ == "verified_view":
        return Case([view(statement, against_head=True)])
    shown = view(statement)
    return Case([shown], floors=tuple(shown.json["envelopes"]["statistics"]["room"].values()))


@case("query_view", "preview_view", "attacked_view", "floor_view")
def query(view, _):
    schema = {"columns": {"age": {"role": "other", "type": "number", "bounds": [0, 99]}}}
    preview = preview_query(
        "SELECT COUNT(*) AS n FROM data", schema=schema, adjacency="add-remove", epsilon=HIGH
    )
    floor = types.SimpleNamespace(span=SPAN)
    if view.__name__ in ("attacked_view", "floor_view"):
        attacked = types.SimpleNamespace(preview=preview, floor=floor, result=None)
        return Case([view(floor if view.__name__ == "floor_view" else attacked)], floors=(LOW,))
    if view.__name__ == "preview_view":
        spent = Allowance(Fraction(HIGH), Fraction(DELTA))
        forecast = built(part(type(preview), "forecast"), spent=spent)
        return Case([view(replace(preview, forecast=forecast), floor)], (HIGH, DELTA), (LOW,))
    rows = ({"n": Estimate(5.0, 0.99, 11.01)},)
    shown = view(built(taken_by(view), rows=rows, guarantee=GUARANTEE, preview=preview), floor)
    assert shown.section.blocks[1].rows[0][1].en == "0 to 12"
    return Case([shown], (HIGH, DELTA), (LOW,))


@case("bulletin_view", "bulletin_preview_view", "bulletin_floor_view")
def bulletin(view, _):
    schema = {"columns": {"age": {"role": "other", "type": "number", "bounds": [0, 99]}}}
    asked = {"schema": schema, "adjacency": "add-remove", "epsilon": HIGH, "delta": DELTA}
    preview = preview_bulletin({"all": "SELECT COUNT(*) AS n FROM data"}, **asked)
    floor = types.SimpleNamespace(span=SPAN)
    if view.__name__ == "bulletin_floor_view":
        return Case([view(floor)], floors=(LOW,))
    result = preview
    if view.__name__ == "bulletin_view":
        kind = taken_by(view)
        result = built(kind, answer=built(part(kind, "answer")), guarantee=GUARANTEE, preview=preview)
    return Case([view(result, floor)], (HIGH, DELTA), (LOW,))


@case("synthetic_view", "generation_preview_view", "generation_floor_view", "row_inference_view")
def synthetic(view, _):
    request = {"schema": {"columns": {"a": {"values": [1, 2]}}}, "epsilon": HIGH, "adjacency": "substitute"}
    floor = GenerationFloor(SPAN, {"rows": GameFloor(3, LOW, LOW)}, {})
    if view.__name__ == "row_inference_view":
        public = {"rows": 1, "measured": (), "made_up": (), "fits": True, "histories": False}
        private = {"one_way_error": 0, "two_way_error": 0, "guessed": {"a": {"risk": 0, "high": SHARE}}}
        describe_synthetic(None, SyntheticFinding(span=Span(GUARANTEE), entry=1, **public, **private))
        return Case([view(RowInference((built(SecretRisk, high=SHARE),), twin=True))], (SHARE,), (1,))
    if view.__name__ == "synthetic_view":
        return Case([view(generate(pl.DataFrame({"a": [1]}), **request, seed=0), None, floor)], floors=(LOW,))
    shown = (
        view(floor)
        if view.__name__ == "generation_floor_view"
        else view(preview_generation(**request), floor)
    )
    return Case([shown], floors=(LOW,))


@case("accounting_view")
def accounting(view, _):
    return Case([view(ACCOUNTING, [0.1])])


@case("calibration_view")
def calibration(view, _):
    """The noise that is advised goes up: with less, the target would be missed."""
    return Case([view(built(taken_by(view), noise_multiplier=NOISE, accounting=ACCOUNTING))], (HIGH, NOISE))


@case("engine_view")
def engine(view, _):
    return Case([view(built(taken_by(view), accounting=ACCOUNTING, guarantee=GUARANTEE))], (HIGH, DELTA))


@case("model_view", "training_view")
def model(view, folder):
    """The noise that was added goes down: the model had at least that much."""
    result = replace(load_model(folder / "release/models/credit"), guarantee=GUARANTEE, accounting=ACCOUNTING)
    if view.__name__ == "training_view":
        result = built(taken_by(view), model=result)
    return Case([view(result)], (HIGH, DELTA), (NOISE,))


@case("scorecard_view", "export_view", "scorecard_audit_view")
def scorecard(view, _):
    if view.__name__ == "export_view":
        return Case([view(built(taken_by(view), guarantee=GUARANTEE, points=pl.DataFrame()))], (HIGH, DELTA))
    if view.__name__ == "scorecard_audit_view":
        verdict = built(AuditVerdict, strict_bound=LOW, curve_bound=LOW)
        found = built(
            taken_by(view), span=SPAN, verdict=verdict, accounting=ACCOUNTING, scores=(SCORES, SCORES)
        )
        return Case([view(found)], (HIGH,), (LOW,))
    stored = load_model(Path(__file__).parents[1] / "training/model_format_2")
    return Case([view(replace(stored, guarantee=GUARANTEE, accounting=ACCOUNTING))], (HIGH, DELTA), (NOISE,))


@case("membership_view", "attribute_view")
def inference(view, _):
    unmeasured = {
        "fingerprints": {},
        "max_auc": 1,
        "tables_differ": False,
        "stored_rows": None,
        "refutes": False,
    }
    auc = {"value": 0.5, "low": 0.4, "high": 0.6}
    existing = describe_existing(None, ExistingFinding(auc=auc, claimed=ACCOUNTING, **unmeasured))
    kind = taken_by(view)
    setting = built(part(kind, "setting"), guarantee=GUARANTEE, accounting=ACCOUNTING, classes=("a", "b"))
    attack, values = built(part(kind, "attacks")), {"values": ("a", "b")}
    if view.__name__ == "membership_view":
        scores = {"member_scores": SCORES, "non_member_scores": SCORES}
        attack, values = replace(attack, true_positive_rates={0.01: attack.auc}, **scores), {}
    return Case(
        [view(built(kind, attacks=(attack,), setting=setting, **values)), Section(existing.protects, [])],
        (HIGH, DELTA),
    )


@case("verdict_view")
def verdict(view, _):
    return Case([view(built(AuditVerdict, strict_bound=LOW, curve_bound=LOW, success_rate=LOW))], (), (LOW,))


@case("trade_off_view")
def curve(view, _):
    shown = TradeOff(np.array([HIGH]), np.array([DELTA]))
    misses = tuple(float(shown(rate)) for rate in (0.001, 0.01, 0.05, 0.1, 0.5))
    return Case([view(shown)], (shown.best_accuracy,), misses)


@case("audit_view")
def audit(view, _):
    kind = taken_by(view)
    attack = part(kind, "audits")
    verdict = built(part(attack, "verdict"), strict_bound=LOW, curve_bound=LOW, success_rate=LOW)
    audits = (built(attack, verdict=verdict, side0=SCORES, side1=SCORES),)
    result = built(kind, audits=audits, accounting=ACCOUNTING, model_accounting=ACCOUNTING, one_run=True)
    return Case([view(result)], floors=(LOW,))


@case("claim_audit_view")
def claim_audit(view, _):
    found = built(taken_by(view), claim=2, bounds={"outlier": LOW}, reach=LOW)
    return Case([view(found)], (), (LOW,))


@case("witness_section")
def computed_witness(*_):
    return Case([witness_section(SPAN.floor, RareOutput((1,), (0,), "[0]"))], (), (LOW,))


@case("verification_view")
def verification(view, _):
    kind = taken_by(view)
    witness = built(part(kind, "witness"), first_at_least=LOW, second_at_most=SHARE, output="1")
    result = built(kind, verdict=part(kind, "verdict").REFUTED, witness=witness)
    return Case([view(result)], (SHARE,), (LOW, witness.loss))


@case("function_release_view")
def function_release(view, _):
    return Case([view(built(taken_by(view), guarantee=SPAN.ceiling, output=None))], (SPAN.ceiling.epsilon,))


@case("synthesis_view")
def synthesis(view, _):
    """Its guarantee is a formula, so nothing is rounded."""
    return Case([view(built(taken_by(view), verdict=part(taken_by(view), "verdict").UNKNOWN))], ())


@case("probe_view")
def probe(view, _):
    witness = built(part(taken_by(view), "witness"), event=(), trials=100, likelier_count=70, rarer_count=20)
    shown = view(built(taken_by(view), evidence=SPAN.floor, witness=witness, raised=0))
    limits = shown.json["test"]
    return Case([shown], (limits["second_at_most"],), (LOW, limits["first_at_least"], SPAN.floor.confidence))


@case("priced_view")
def priced(view, _):
    kind = taken_by(view)
    quotes = (built(part(kind, "quotes"), kind="statistics", guarantee=GUARANTEE),)
    verdicts = (built(part(kind, "verdicts"), ceiling=SHARE, changes={}),)
    spent = Allowance(Fraction("2.0001"), Fraction("2.0001e-6"))
    return Case(
        [view(built(kind, quotes=quotes, verdicts=verdicts, cap=GUARANTEE, spent=spent))],
        (HIGH, SHARE, 2.0001, 2.0001e-6),
    )


@case("dossier_view", "checked_view", "dossier_pages")
def dossier(view, folder):
    findings = read_findings(folder)
    private = {
        kind: {name: each.model_copy(update={"span": SPAN}) for name, each in getattr(findings, kind).items()}
        for kind in ("statistics", "models", "algorithms")
    }
    book = findings.ledger.model_copy(update={"cap": GUARANTEE})
    # A looser β and t part the table's floor from its ceiling, so that each can be told by its value.
    table = findings.tables["contractor"]
    loose = {name: replace(column, beta=99.0, t=0.9) for name, column in table.after.sensitive.items()}
    table = table.model_copy(update={"after": replace(table.after, sensitive=loose)})
    private["tables"] = {"contractor": table}
    strict = Thresholds(max_risk=0.1, max_epsilon=1, max_total_epsilon=1, min_usefulness=1)
    plan = findings.plan.model_copy(update={"thresholds": strict})
    findings = findings.model_copy(update={**private, "ledger": book, "plan": plan})
    ceilings, floors = (HIGH, DELTA, 1 / table.after.k), (LOW, table.found_before, table.found_after)
    verdicts = findings.verdicts()
    ceilings += tuple(each.ceiling for each in verdicts)
    floors += tuple(each.usefulness_share for each in verdicts if each.usefulness_share is not None)
    if view is None or view.__name__ == "checked_view":
        floors += tuple(each.floor for each in verdicts)
    if view is not None:
        located = {"folder": folder} if view.__name__ == "dossier_view" else {}
        return Case([view(built(taken_by(view), findings=findings, **located))], ceilings, floors)
    details = {place.name: [Section("", [])] for place, _ in findings.releases()}
    pages = [report_section(findings, details, None), *public_pages(findings, folder).values()]
    noise = [steps.noise_multiplier for steps in findings.models["credit"].accounting.schedule]
    return Case(pages, ceilings, (*floors, *noise))


@case("app_figures")
def app_figures(view, folder):
    return Case([amount(HIGH), one_in(3)], (HIGH, 1 / 3))
