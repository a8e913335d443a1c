import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

from leakspan.anonymise import Infeasible, anonymise, lattice, search
from leakspan.tables.table import Table
from tests.anonymise import oracle
from tests.anonymise.adult import OPTIMA, levels_of, read_adult, request_of
from tests.marks import slow_but


@pytest.fixture(scope="module")
def adult(data):
    return read_adult(data)


@pytest.mark.parametrize("optimum", OPTIMA, ids=lambda optimum: optimum["id"])
def test_finds_the_reference_optima_of_adult(optimum, adult, data):
    result = anonymise(adult, **request_of(optimum, data))
    assert result.levels == levels_of(optimum)
    assert getattr(result, optimum["metric"]) == pytest.approx(float(optimum["metric_value"]), abs=1e-9)
    assert result.suppressed_rows == int(optimum["suppressed_rows"])
    assert result.allowed_suppressed_rows == int(optimum["max_suppressed_rows"])
    assert result.optimal
    assert result.lower_bound == pytest.approx(getattr(result, optimum["metric"]))


@pytest.fixture(scope="class")
def eager_pruning():
    """Small tables then take the paths of large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lattice, "_UNTESTED_COLUMNS", 0)
        patch.setattr(search, "_GREEDY_START_ABOVE_NODES", 20)
        yield


@pytest.mark.usefixtures("eager_pruning")
@pytest.mark.parametrize("cases", slow_but([60, 250], 60))
def test_agrees_with_exhaustive_search(cases):
    settings(max_examples=cases)(given(oracle.cases())(assert_optimal))()


def assert_optimal(case):
    rows, frame, request = case
    best = oracle.exhaustive_optimum(rows, request)
    if best is None:
        with pytest.raises(Infeasible):
            anonymise(Table(frame), **request)
        return
    score, _, levels, suppressed = best
    result = anonymise(Table(frame), **request)
    assert (tuple(result.levels.values()), result.suppressed_rows) == (levels, suppressed)
    if request["metric"] == "loss":
        assert result.loss == pytest.approx(float(score) ** (1 / len(levels)) - 1)
    else:
        assert result.discernibility == score


def test_a_finer_node_can_meet_entropy_where_the_coarser_fails():
    frame = pl.DataFrame({"q": ["p", "p", "r"], "s": ["x", "y", "x"]})
    request = {"k": 1, "qi": "q", "sensitive": "s", "l": 2, "l_kind": "entropy"}
    result = anonymise(frame, suppress=0.34, **request)
    assert (result.levels, result.suppressed_rows) == ({"q": 0}, 1)
    with pytest.raises(Infeasible, match=r"entropy l of 1\.88988"):
        anonymise(frame, suppress=0, **request)


def test_the_optimum_need_not_be_a_minimal_node():
    tree = [["a", "ab", "*"], ["b", "ab", "*"], *([f"v{i}", f"v{i}", "*"] for i in range(20))]
    frame = pl.DataFrame({"q": ["a", "b", "v0", "v0"]})
    result = anonymise(frame, k=2, qi="q", suppress=0.5, hierarchies={"q": tree})
    assert (result.levels, result.suppressed_rows) == ({"q": 1}, 0)


def test_the_suppression_limit_is_read_as_typed():
    frame = pl.DataFrame({"q": ["same"] * 71 + [f"alone {i}" for i in range(29)]})
    flat = [[value] for value in frame["q"].unique()]
    assert anonymise(frame, k=2, qi="q", suppress=0.29, hierarchies={"q": flat}).suppressed_rows == 29
    with pytest.raises(Infeasible, match="at most 28 rows"):
        anonymise(frame, k=2, qi="q", suppress=0.289, hierarchies={"q": flat})


@pytest.mark.parametrize("metric", ["loss", "discernibility"])
def test_a_search_cut_short_brackets_the_optimum(metric, monkeypatch):
    monkeypatch.setattr(search, "_GREEDY_START_ABOVE_NODES", 0)
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 12, (1500, 6)))
    request = {"k": 5, "qi": frame.columns, "metric": metric}
    best = getattr(anonymise(frame, **request), metric)
    for work in (0.01, 1, 3):
        result = anonymise(frame, work=work, **request)
        assert not result.optimal
        assert result.lower_bound <= best <= getattr(result, metric)
        assert result.after.k >= 5
    assert result.lower_bound > 0


def test_the_ordered_distance_over_many_values_agrees_with_its_definition():
    random = np.random.default_rng(1)
    frame = pl.DataFrame(
        {"key": [f"v{i}" for i in random.integers(0, 200, 800)], "s": random.permutation(800)}
    )
    rows = frame.with_row_index("person").to_dicts()
    request = {"k": 1, "sensitive": ["s"], "t": 0.2, "t_distance": "ordered"}
    groups = oracle.classes_of(rows, lambda row: row["key"])[:25]
    failing = {group[0]["key"] for group in groups if not oracle.passes(group, rows, request)}
    flat = {"key": [[value] for value in frame["key"].unique()]}
    result = anonymise(frame, qi="key", suppress=0.9, hierarchies=flat, **request)
    assert failing
    assert {group[0]["key"] for group in groups} - set(result.table["key"]) == failing


def test_more_columns_than_one_word_can_key():
    twins = np.random.default_rng(2).integers(0, 1000, (50, 14))
    frame = pl.DataFrame(np.repeat(twins, 2, axis=0))
    result = anonymise(frame, k=2, qi=frame.columns, suppress=0)
    assert (result.loss, result.after.classes, result.optimal) == (0, 50, True)
