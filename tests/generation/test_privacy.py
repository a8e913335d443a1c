"""The price of a synthetic table, and that nothing reaches its rows but noisy answers."""

import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from leakspan import Adjacency, PrivacyError
from leakspan.audit.synthetic.questions import Exact, Recorder
from leakspan.core.randomness import Rehearsal
from leakspan.generation import generate, preview_generation, release
from leakspan.generation.curator import Curator, bounded
from leakspan.generation.views import View

SCHEMA = {
    "person": "id",
    "rules": ["start <= end"],
    "columns": {
        "start": {"bounds": [0, 9]},
        "end": {"bounds": [0, 9], "step": 1},
        "pay": {"bounds": [0, 100_000], "step": 1},
        "job": {"values": ["a", "b", "c"]},
        "town": {"type": "postcode"},
    },
}


def people(count, seed=0):
    random = np.random.default_rng(seed)
    start = random.integers(0, 5, count)
    return pl.DataFrame(
        {
            "id": [f"p{at}" for at in range(count)],
            "start": start * 1.0,
            "end": start + random.integers(0, 5, count) * 1.0,
            "pay": random.lognormal(8, 1, count).round(),
            "job": random.choice(["a", "b", "c"], count),
            "town": random.choice(["75001", "69002"], count),
        }
    )


def mechanism_of(adjacency="substitute", **options):
    return preview_generation(schema=SCHEMA, epsilon=8, adjacency=adjacency, **options).mechanism


@pytest.fixture(scope="module")
def recorded():
    mechanism = mechanism_of(max_rows=2, target="job")
    recorder = Recorder(Curator(people(2000), mechanism.layout, mechanism.allowance, Rehearsal(0)))
    release.synthesised(mechanism, None, Rehearsal(1), curator=recorder)
    return mechanism, recorder.questions


def test_a_run_spends_its_allowance_and_no_more(recorded):
    mechanism, questions = recorded
    sigmas = [q.arguments[2 if q.method == "keys" else -1] for q in questions if q.method[0] in "kht"]
    weights = [q.arguments[-1] for q in questions if q.method == "choose"]
    assert sum(sigma**-2 for sigma in sigmas) == pytest.approx(mechanism.allowance.measuring, rel=1e-9)
    assert sum(weight**2 for weight in weights) == pytest.approx(mechanism.allowance.choosing, rel=1e-9)


ROW = st.tuples(
    *[st.none() | st.floats(-20, 20)] * 2,
    st.none() | st.floats(-1e300, 1e300),
    st.sampled_from(["a", "c", "z", None]),
    st.sampled_from(["75001", "75999", "1", None]),
)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(ROW, max_size=4), st.lists(ROW, max_size=4))
def test_every_question_of_a_real_run_has_the_sensitivity_that_was_priced(recorded, hers, his):
    mechanism, questions = recorded
    others = people(30)

    def curator(rows):
        extra = pl.DataFrame([("her", *row) for row in rows], others.schema, orient="row")
        return Exact(pl.concat([others, extra]), mechanism.layout, mechanism.allowance, Rehearsal(0))

    known = curator([]), curator(hers), curator(his)
    for question in (each for each in questions if each.method != "keys"):
        without, first, second = (question.put_to(each) for each in known)
        if question.method == "choose":
            allowed, step = np.isfinite(without), 2 * question.arguments[-1] * (1 + 1e-9)
            assert np.ptp(first[allowed] - without[allowed]) <= 2 * step
            assert np.ptp(first[allowed] - second[allowed]) <= 4 * step
        elif question.method != "put_in_bins":
            assert np.linalg.norm(first - without) <= 2 + 1e-9
            assert np.linalg.norm(first - second) <= 2 * math.sqrt(2) + 1e-9


def test_choices_among_tied_candidates_have_the_odds_that_were_priced(recorded):
    """A false alarm has probability 1e-4. Twice or half the weight is rejected."""
    mechanism, questions = recorded
    ballot = next(each for each in questions if each.method == "choose").arguments[0]
    lavish = type(mechanism.allowance)(1, 1e9, 0, 2)
    real, exact = (kind(people(30), mechanism.layout, lavish, Rehearsal(2)) for kind in (Curator, Exact))
    for curator in (real, exact):
        next(each for each in questions if each.method == "put_in_bins").put_to(curator)
    importance = np.zeros(len(ballot.expected), np.int64)
    importance[:2] = 1024
    errors = exact._scores(ballot, importance) // 1024
    # The first leads by 2, as if they had been tied before one row was added.
    tied = type(ballot)(
        ballot.candidates, ballot.guesses, ballot.expected + errors - 2 * np.eye(len(errors), dtype=int)[0]
    )
    firsts = sum(real.choose(tied, importance, 0.5) == 0 for _ in range(1500))
    fits = [stats.binomtest(firsts, 1500, 1 / (1 + math.exp(-gap))).pvalue > 1e-4 for gap in (0.5, 1, 2)]
    assert fits == [False, True, False]


@pytest.mark.parametrize("gap", [0.01, 0.3, 2, 20])
def test_a_choice_is_within_its_gaussian_curve(gap):
    shifts = np.linspace(0, gap, 201)
    corners = stats.norm.ppf(stats.logistic.cdf(shifts)) + stats.norm.ppf(stats.logistic.cdf(gap - shifts))
    assert corners.max() <= gap * math.sqrt(math.pi / 8)


@pytest.mark.parametrize(
    ("adjacency", "epsilon", "rows"), [*itertools.product(Adjacency, [0.01, 1, 100], [1, 5])]
)
def test_the_charge_covers_the_allowance_under_both_adjacencies(adjacency, epsilon, rows):
    preview = preview_generation(
        schema=SCHEMA, epsilon=epsilon, delta=1e-5, adjacency=adjacency, max_rows=rows
    )
    allowance = preview.mechanism.allowance
    for each, distance, spread in ((Adjacency.ADD_REMOVE, 1, 2), (Adjacency.SUBSTITUTE, 2, 4)):
        cost = preview.charge.under(each)
        shift = rows * math.sqrt(
            distance * allowance.measuring + math.pi / 8 * spread**2 * allowance.choosing
        )
        at = float(cost.epsilon) - 2 * allowance.key_delta
        delta = stats.norm.cdf(shift / 2 - at / shift) - math.exp(
            at + stats.norm.logcdf(-shift / 2 - at / shift)
        )
        assert 0.99e-5 < delta + allowance.key_delta <= cost.delta
        assert cost.rho >= shift**2 / 2
        assert cost.rho_delta > allowance.key_delta


def test_the_curator_refuses_what_was_not_paid_for():
    mechanism = mechanism_of()
    curator = Curator(people(10), mechanism.layout, mechanism.allowance, Rehearsal(0))
    with pytest.raises(PrivacyError, match="features"):
        curator.table([0], [View(np.array([[256, 1]]), np.array([0]))], 100.0)
    with pytest.raises(PrivacyError, match="more of the data"):
        curator.histogram(
            "job", lambda values: np.zeros(len(values), int), 1, 0.999 * mechanism.allowance.measuring**-0.5
        )


def test_a_value_that_one_person_holds_passes_no_more_often_than_delta():
    """20,000 people with a value each, and δ = 0.01: 200 may pass, and 260 have probability below 1e-4."""
    mechanism = mechanism_of()
    table = people(20_000).with_columns(town=pl.col("id"))
    curator = Curator(table, mechanism.layout, type(mechanism.allowance)(1, 1, 0.01, 1), Rehearsal(0))
    assert 100 < len(curator.keys("town", lambda values: values, 20.0, 0.01)) < 260


def test_a_person_counts_for_a_few_of_her_rows_and_nobody_for_none():
    table = pl.DataFrame({"id": ["a"] * 9 + ["b", None], "x": range(11)})
    kept = [bounded(table, "id", 2, Rehearsal(seed)) for seed in range(40)]
    assert {tuple(each["id"].sort()) for each in kept} == {("a", "a", "b")}
    assert set(pl.concat(kept)["x"]) == set(range(10))


def test_replayed_answers_give_the_same_file_whatever_the_table(tmp_path, monkeypatch):
    """If a bound, a value, a type or a number of rows came from the data, the files would differ."""
    recorders = []

    def recording(*arguments):
        recorders.append(Recorder(Curator(*arguments)))
        return recorders[0]

    class Replaying:
        def __init__(self, *arguments):
            Curator(*arguments)
            self.answers = iter(recorders[0].questions)

        def __getattr__(self, method):
            return lambda *arguments: next(self.answers).answer

    people(2000).write_csv(tmp_path / "first.csv")
    (tmp_path / "second.csv").write_text(
        'id,start,end,pay,job,town\nx,0.123,oops,1e99,"z;\ty",\r\n,,3\ny,1,2,3,4,5,6\n'
    )
    for name, curator in (("first", recording), ("second", Replaying)):
        monkeypatch.setattr(release, "Curator", curator)
        options = {
            "adjacency": "substitute",
            "seed": 3,
            "fit_check": False,
            "out": tmp_path / f"{name}.out.csv",
        }
        generate(tmp_path / f"{name}.csv", schema=SCHEMA, epsilon=8, **options)
    first, second = ((tmp_path / f"{name}.out.csv").read_bytes() for name in ("first", "second"))
    assert first == second
    assert 1900 < first.count(b"\n") < 2100


@pytest.mark.parametrize("name", ["table.dta", "folder"])
@pytest.mark.parametrize("with_her", [False, True])
def test_one_row_does_not_decide_the_headings(name, with_her, tmp_path):
    """Her long note makes its column a strL in Stata, and hers is the only part of a folder with a note."""
    path, hers = tmp_path / name, {"note": ["w" * 3000], "age": [3]}
    if name == "folder":
        path.mkdir()
        pl.DataFrame({"age": [1] * 20}).write_parquet(path / "1.parquet")
        if with_her:
            pl.DataFrame(hers).write_parquet(path / "0.parquet")
    else:
        table = pd.DataFrame({"age": [1] * 20, "note": "x"})
        pd.concat([table, *[pd.DataFrame(hers)] * with_her]).to_stata(path, version=118, write_index=False)
    schema = {"person": False, "columns": {"age": {"bounds": [0, 9]}, "note": {"type": "text"}}}
    made = generate(path, schema=schema, epsilon=1, adjacency="substitute", seed=0)
    assert made.to_frame().columns == ["age", "note"]
