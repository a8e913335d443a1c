"""What a release hands to the sampler, on real neighbouring tables, against what is charged."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from leakspan import Adjacency
from leakspan.audit import attack_bulletin
from leakspan.audit.queries.bulletin import shift_between
from leakspan.core.randomness import Rehearsal
from leakspan.mechanisms.sensitivity import Reach
from leakspan.statistics import bulletin, preview_bulletin
from leakspan.statistics.bulletins import gaussian, residuals
from leakspan.statistics.bulletins.gaussian import rho_budget
from leakspan.statistics.bulletins.measuring import Tables
from leakspan.statistics.bulletins.residuals import Design, centred, subsets
from leakspan.statistics.bulletins.survey import Survey

COLUMNS = {
    "a": {"values": ["0", "1"]},
    "b": {"values": ["0", "1"]},
    "c": {"values": ["0", "1", "2"]},
    "x": {"bounds": [-2, 5], "step": 1},
}
PAIRS = {
    f"{one}{two}": f"SELECT {one}, {two}, FIGURE AS f FROM data GROUP BY ALL"
    for one, two in itertools.combinations("abc", 2)
}
LAYOUT = {"id": pl.String, "a": pl.String, "b": pl.String, "c": pl.String, "x": pl.Float64}
every_adjacency = pytest.mark.parametrize("adjacency", Adjacency)


def priced(figure, adjacency, person=None, **more):
    statements = {name: sql.replace("FIGURE", figure) for name, sql in PAIRS.items()}
    schema = {"columns": COLUMNS} | ({"person": person} if person else {})
    return preview_bulletin(statements, schema=schema, adjacency=adjacency, epsilon=1, delta=1e-6, **more)


def measured(preview, rows):
    tables = Tables(pl.DataFrame([("other", "0", "1", "2", 1.0), *rows], LAYOUT, orient="row"))
    return [tables.read(joint.plan, joint.unnoised) for joint in preview.mechanism.planned.joints.values()]


@given(
    st.lists(st.integers(1, 3), min_size=1, max_size=4),
    st.randoms(),
    st.sampled_from([(0, 1), (-2, 5), (-1, 0)]),
)
@settings(max_examples=30, deadline=None)
def test_the_price_is_that_of_the_worst_pair_of_rows(sizes, random, ends):
    every = subsets(sizes, tuple(range(len(sizes))))
    design = Design(
        tuple(sizes), {axes: Fraction(random.randint(1, 50) ** 2) for axes in every if random.random() < 0.7}
    )

    def vector(cell):
        parts = [np.zeros(1)]
        for axes, precision in design.precisions.items():
            shape = [sizes[key] for key in axes]
            table = np.zeros((*(size + 1 for size in shape), 1), int)
            table[tuple(cell[key] for key in axes)] = 1
            parts.append(centred(table, shape).ravel() * math.sqrt(precision) / math.prod(shape))
        return np.concatenate(parts)

    # The last value of each key stands for a missing cell.
    cells = itertools.product(*(range(size + 1) for size in sizes))
    rows = np.array([weight * vector(cell) for cell in cells for weight in ends]) / max(map(abs, ends))
    lengths = (rows**2).sum(axis=1)
    worst = (lengths[:, None] + lengths - 2 * rows @ rows.T).max()
    assert float(design.rho(Reach(*ends), Adjacency.ADD_REMOVE)) == pytest.approx(lengths.max() / 2)
    assert float(design.rho(Reach(*ends), Adjacency.SUBSTITUTE)) == pytest.approx(
        max(worst, lengths.max()) / 2, abs=1e-4
    )


def test_rows_that_differ_on_every_key_are_not_the_worst(monkeypatch):
    design = Design((2, 2), {(0, 1): Fraction(8), (0,): Fraction(1), (1,): Fraction(1)})
    assert float(design.rho(Reach(0, 1), Adjacency.SUBSTITUTE)) == pytest.approx(5)  # With both keys, 2.
    monkeypatch.setattr(residuals, "_MOST_KEYS_ENUMERATED", 1)
    assert replace(design).rho(Reach(0, 1), Adjacency.SUBSTITUTE) == 6


@every_adjacency
@pytest.mark.parametrize("figure", ["COUNT(*)", "SUM(x)", "AVG(x)"])
def test_a_person_with_many_rows_reaches_the_price_and_never_passes_it(figure, adjacency):
    preview = priced(figure, adjacency, "id", max_groups=2, max_rows=2)
    cells = [("0", "0", "0"), ("1", "1", "1"), ("1", "0", "1"), ("1", "1", "0"), ("1", "0", "0")]
    ends = [9.0] if figure == "COUNT(*)" else [9.0, -9.0]
    people = [[("target", *cell, x)] * 9 for cell in cells for x in ends]
    people.append([("target", "0", None, "other", math.nan), *(each[0] for each in people)])
    nobody, sides = measured(preview, []), [measured(preview, rows) for rows in people]
    worst = {
        Adjacency.ADD_REMOVE: max(shift_between(nobody, each) for each in sides),
        Adjacency.SUBSTITUTE: max(
            shift_between(*pair) for pair in itertools.combinations([nobody, *sides], 2)
        ),
    }
    mechanism = preview.mechanism
    for neighbours, shift in worst.items():
        charged = preview.charge.under(neighbours).rho - mechanism.rho_for_cut
        assert 0.99 * charged < shift**2 / 2 <= charged


@every_adjacency
@pytest.mark.parametrize("joined", [False, True])
def test_all_the_noise_drawn_in_a_run_with_choices_costs_no_more_than_the_charge(
    adjacency, joined, monkeypatch
):
    """Both tables get the first one's noisy answers, so that both make the same choices."""
    random = np.random.default_rng(0)
    rows = [
        (str(at // 3), *map(str, random.integers(2, size=3)), float(random.integers(90)))
        for at in range(3000)
    ]
    schema = {"person": "id", "columns": COLUMNS | {"x": {"bounds": [0, 10**6], "step": 1}}}
    statements = {name: sql.replace("FIGURE", "COUNT(*) AS n, AVG(x)") for name, sql in PAIRS.items()}
    if joined:
        statements["joined"] = "SELECT COUNT(*) AS n FROM data JOIN (SELECT DISTINCT id FROM data) USING (id)"
    old = [("target", "1", "0", "1", 0.0)] * 2 if adjacency is Adjacency.SUBSTITUTE else []
    runs, answers, draw = [], [], gaussian.Unnoised.noisy

    def replayed(exact, source):
        runs[-1][len(runs[-1])] = exact
        if len(runs) == 1:
            answers.append(draw(exact, source))
        return answers[len(runs[-1]) - 1]

    monkeypatch.setattr(gaussian.Unnoised, "noisy", replayed)
    for target in (old, [("target", "0", "0", "0", 1e9)] * 50):
        runs.append({})
        table = pl.DataFrame(rows + target, LAYOUT, orient="row")
        options = {"choose_limits": True, "choose_bounds": True, "seed": 1, "fit_check": False}
        result = bulletin(
            table, statements, schema=schema, adjacency=adjacency, epsilon=8, delta=1e-6, **options
        )
    assert (result.answer.limits.max_rows, result.answer.bounds[0].chosen) == (3, True)
    rho, charged = shift_between(runs[:1], runs[1:]) ** 2 / 2, result.preview.charge.under(adjacency).rho
    assert (0.99 if adjacency is Adjacency.ADD_REMOVE else 0.5) * charged < rho <= charged


@every_adjacency
def test_what_is_measured_apart_shares_the_same_budget(adjacency):
    statements = {
        "counts": "SELECT a, COUNT(*), MEDIAN(x), COUNT(DISTINCT id) FROM data GROUP BY a",
        "free": "SELECT t, COUNT(*) AS n FROM data GROUP BY t",
        "again": "SELECT t, SUM(x) AS total FROM data GROUP BY t",
    }
    schema = {"person": "id", "columns": COLUMNS | {"t": {"type": "text"}}}
    preview = preview_bulletin(
        statements, schema=schema, adjacency=adjacency, epsilon=1, delta=1e-6, max_groups=2
    )
    mechanism, cost = preview.mechanism, preview.charge.under(adjacency)
    assert 0.999 * cost.rho < mechanism.planned.rho(adjacency) + mechanism.rho_for_cut <= cost.rho
    assert (
        sum(part.selection.delta for part in mechanism.planned.apart.values() if part.selection)
        == cost.rho_delta
    )
    assert cost.rho == rho_budget(cost.epsilon, cost.delta - cost.rho_delta, all_gaussian=False)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-9), (2, 1e-6), (15, 1e-3)])
def test_the_budget_lies_just_under_the_gaussian_curve(epsilon, delta):
    shift = math.sqrt(2 * rho_budget(Fraction(epsilon), Fraction(delta), all_gaussian=True))
    reached = norm.cdf(shift / 2 - epsilon / shift) - math.exp(epsilon) * norm.cdf(
        -shift / 2 - epsilon / shift
    )
    assert 0.99 * delta < reached < 0.9995 * delta


def test_a_huge_epsilon_does_not_lean_on_the_gaussian_curve():
    asked = Fraction(60), Fraction(1, 10**6)
    assert rho_budget(*asked, all_gaussian=True) == rho_budget(*asked, all_gaussian=False)


def test_too_few_people_choose_no_limit():
    assert Survey(Adjacency.ADD_REMOVE, Rehearsal(1)).limit({500: 20}, Fraction(1, 1000)) is None


@pytest.mark.slow
@every_adjacency
def test_the_attack_comes_close_to_the_ceiling_and_catches_too_little_noise(adjacency, monkeypatch):
    statements = {name: sql.replace("FIGURE", "COUNT(*)") for name, sql in PAIRS.items()}
    asked = {"schema": {"columns": COLUMNS}, "adjacency": adjacency, "epsilon": 8, "delta": 1e-6}
    floor = attack_bulletin(preview_bulletin(statements, **asked), trials=3000, seed=1).span.floor
    assert 6 < floor.epsilon <= 8
    honest = Design.rho
    monkeypatch.setattr(Design, "rho", lambda *given: honest(*given) / 2)
    assert attack_bulletin(preview_bulletin(statements, **asked), trials=3000, seed=1).span.contradicted


@pytest.mark.slow
def test_a_bulletin_of_quantiles_has_a_floor():
    floor = attack_bulletin(priced("MEDIAN(x)", "add-remove"), trials=100, seed=1).span.floor
    assert (floor.trials, floor.condition) == (100, None)
