import datetime
from collections import Counter

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import anonymise
from leakspan.audit.linkage import matching
from leakspan.audit.linkage.attack import link
from leakspan.dossier.demo_data import population
from tests.anonymise.adult import adult_hierarchies, read_adult

QI = ["birth_date", "sex", "postcode"]


@pytest.fixture(scope="module")
def bank():
    return population(600)


def candidates(labels, values, **request):
    return link(pl.DataFrame({"q": labels}), pl.DataFrame({"q": values}), on="q", **request).candidates


def test_labels_cover_values_where_equal_text_finds_nothing():
    assert candidates(["30-39", "30-39", ">=40"], [29, 30, 39, 40]) == {0: 1, 1: 1, 2: 2}
    assert candidates(["26***", "Bretagne", "Bretagne"], ["26200", "35000", "75001"]) == {0: 1, 1: 1, 2: 1}
    assert candidates(["01***", "Corse"], [1000, 20000, 10000]) == {0: 1, 1: 2}
    assert candidates(["{cook|nurse}", "cook"], ["cook", "nurse", "pilot"]) == {0: 1, 1: 1, 2: 1}
    days = [datetime.date(1990, 12, 31), datetime.date(1991, 1, 1)]
    assert candidates(["1990", "1990-12", "1985-1994"], days) == {1: 1, 3: 1}


def test_a_root_or_a_blank_matches_all():
    assert candidates(["*", None, "a"], ["a", "b", None]) == {2: 1, 3: 2}


def test_a_category_that_looks_like_a_label_is_itself():
    assert candidates(["<0", "0<=X<200"], ["<0", "0<=X<200"]) == {1: 2}


def test_a_tolerance_widens_numbers():
    assert candidates([30, 31, 40], [30, 42]) == {0: 1, 1: 1}
    assert candidates([30, 31, 40], [30, 42], tolerance={"q": 2}) == {1: 1, 2: 1}


def test_opaque_labels_raise_a_warning_until_a_hierarchy_explains_them():
    release, outside = pl.DataFrame({"q": ["care", "food"]}), pl.DataFrame({"q": ["nurse", "cook"]})
    assert link(release, outside, on="q").unread == ("q",)
    tree = [["nurse", "care", "*"], ["cook", "food", "*"]]
    found = link(release, outside, on="q", hierarchies={"q": tree})
    assert (found.unread, found.unique_matches) == ((), 2)


def test_agrees_with_a_check_of_every_pair_in_any_batches(monkeypatch):
    random = np.random.default_rng(0)
    lows = random.integers(0, 20, (80, 2))
    highs, people = lows + random.integers(1, 6, (80, 2)), random.integers(0, 25, (150, 2))
    release = pl.DataFrame(
        {
            name: [f"[{low}, {high}]" for low, high in zip(lows[:, j], highs[:, j], strict=True)]
            for j, name in enumerate("ab")
        }
    )
    inside = ((lows <= people[:, None]) & (people[:, None] <= highs)).all(axis=2)
    counts, own = inside.sum(axis=1), inside.diagonal()
    for most in (10**6, 40):
        monkeypatch.setattr(matching, "_MOST_PAIRS", most)
        pairs = pl.DataFrame({"row": range(80), "person": range(80)})
        found = link(release, pl.DataFrame(people, ["a", "b"]), on=["a", "b"], pairs=pairs)
        assert found.candidates == Counter(counts.tolist())
        assert found.expected_correct == pytest.approx((1 / counts[:80][own]).sum())


def test_lookalikes_outside_do_not_inflate_the_successes():
    found = link(pl.DataFrame({"q": ["a", "a"]}), pl.DataFrame({"q": ["a"] * 10}), on="q")
    assert (found.matched, found.expected_correct) == (10, 1)


def test_a_unique_match_can_be_wrong():
    release = pl.DataFrame({"who": ["p1", "p2"], "q": ["a", "b"]})
    outside = pl.DataFrame({"who": ["p1", "p3"], "q": ["a", "b"]})
    found = link(release, outside, on="q", identity="who")
    assert (found.unique_matches, found.correct_unique_matches, found.expected_correct) == (2, 1, 1)


def test_a_class_with_one_value_discloses_it():
    release = pl.DataFrame({"q": list("aabbcc"), "s": ["ill", "ill", "well", "well", "well", "tired"]})
    outside = pl.DataFrame({"q": list("aabcd")})
    pairs = pl.DataFrame({"row": [0, 2, 4], "person": [0, 2, 3]})
    learnt = link(release, outside, on="q", sensitive="s", pairs=pairs).sensitive["s"]
    assert (learnt.disclosed, learnt.uncommon, learnt.correct, learnt.commonest_share) == (3, 2, 2, 0.5)


@pytest.mark.parametrize(
    "style",
    [{}, {"suppress": 0}, {"method": "local"}, {"method": "local", "labels": "hierarchy"}],
    ids=str,
)
def test_everyone_is_found_in_a_written_release_and_never_alone(bank, tmp_path, style):
    original = bank.applicants.select(*QI, "default")
    made = anonymise(original, k=5, qi=QI, sensitive="default", out=tmp_path / "out.csv", **style)
    itself = link(tmp_path / "out.csv", original, on=QI)
    assert (itself.matched, itself.unread) == (made.table.height, ())
    assert min(set(itself.candidates) - {0}) >= 5

    found = link(tmp_path / "out.csv", bank.electoral_roll, on=QI, original=original, pairs=bank.pairs)
    assert found.before.correct_unique_matches > 0.95 * found.true_pairs
    assert found.unique_matches == 0
    assert 0 < found.expected_correct <= found.true_pairs / 5


def test_years_are_not_mistaken_for_spreadsheet_days(tmp_path):
    (tmp_path / "release.csv").write_text("birth_date,sex\n1990,F\n1991,F\n")
    outside = pl.DataFrame({"birth_date": [datetime.date(1990, 5, 1)]})
    assert link(tmp_path / "release.csv", outside, on="birth_date").unique_matches == 1


def test_means_are_matched_to_the_nearest():
    original = pl.DataFrame({"age": [20, 21, 60, 61, 63], "sex": list("fffff")})
    release = anonymise(original, k=2, qi=["age", "sex"], method="local", labels="means").table
    found = link(release, original, on=["age", "sex"])
    assert (found.means, found.candidates, found.expected_correct) == (("age",), {2: 2, 3: 3}, 2)


def test_adult_is_attacked_through_its_hierarchies(data):
    adult = read_adult(data)
    qi = adult.frame.columns
    trees = adult_hierarchies(data, qi)
    made = anonymise(adult, k=5, qi=qi, hierarchies=trees)
    rows = pl.DataFrame({"row": range(adult.frame.height), "person": range(adult.frame.height)})
    found = link(made.table, adult, on=qi, hierarchies=trees, original=adult, pairs=rows)
    assert (found.matched, found.expected_correct) == (made.after.rows, made.after.classes)
    assert found.before.unique_matches == made.before.unique_rows


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"on": ()}, "No column to match on"),
        ({"on": "s"}, "outside table has no column 's'"),
        ({"tolerance": {"qq": 1}}, "Did you mean 'q'"),
        ({"tolerance": {"q": 1}}, "holds text"),
        ({"pairs": pl.DataFrame({"row": [0], "person": [7]})}, "row 7 of the outside table"),
        ({"pairs": pl.DataFrame({"row": [0]})}, "two columns of row numbers"),
        ({"pairs": pl.DataFrame(), "identity": "q"}, "Give the truth once"),
    ],
)
def test_a_bad_request_names_its_cause(change, complaint):
    with pytest.raises(InputError, match=complaint):
        link(pl.DataFrame({"q": ["a"], "s": ["x"]}), pl.DataFrame({"q": ["a"]}), **{"on": "q", **change})


def each_row_is_her_own(table):
    return pl.DataFrame({"row": range(table.height), "person": range(table.height)})


def test_a_suppressed_person_is_not_found_in_the_rows_of_others():
    original = pl.DataFrame({"sex": list("fffff"), "job": ["cook"] * 4 + ["pilot"]})
    outside, pairs = original.tail(1), pl.DataFrame({"row": [4], "person": [0]})
    found = link(original.head(4), outside, on="sex", original=original, pairs=pairs)
    assert (found.matched, found.expected_correct) == (1, 0)


def test_opaque_labels_elsewhere_allow_no_more_successes_than_classes():
    original = pl.DataFrame({"sex": list("fffff"), "job": ["cook"] * 4 + ["pilot"]})
    release = pl.DataFrame({"sex": list("ffff"), "job": ["food"] * 4})
    found = link(release, original, on="sex", original=original, pairs=each_row_is_her_own(original))
    assert found.expected_correct == 1


def test_a_stale_value_that_leads_to_an_overlapping_class_is_no_success():
    original = pl.DataFrame({"age": [20, 30, 25, 40], "income": [1, 2, 3, 4]})
    release = original.with_columns(age=pl.Series(["20-30", "20-30", "25-40", "25-40"]))
    pairs = pl.DataFrame({"row": [1], "person": [0]})
    found = link(release, pl.DataFrame({"age": [31]}), on="age", original=original, pairs=pairs)
    assert (found.candidates, found.expected_correct) == ({2: 1}, 0)


def test_a_swapped_column_does_not_hide_the_successes():
    original = pl.DataFrame({"q": list("abc"), "income": [1, 2, 3]})
    release = original.with_columns(pl.col("income").reverse())
    found = link(release, original, on="q", original=original, pairs=each_row_is_her_own(original))
    assert found.correct_unique_matches == 3


def test_the_nearest_mean_is_a_success_only_if_it_is_her_own():
    original = pl.DataFrame({"age": [0, 9, 10, 11], "income": [1, 2, 3, 4]})
    release = original.with_columns(age=pl.Series([4.5, 4.5, 10.5, 10.5]))
    request = {"on": "age", "original": original, "pairs": each_row_is_her_own(original)}
    assert link(release, original, **request).expected_correct == 1.5
    assert link(release.drop("income"), original, **request).expected_correct == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_floor_on_means_is_never_above_what_the_attack_really_reached(seed):
    original = pl.DataFrame(np.random.default_rng(seed).integers(100, size=(400, 3)))
    request = {"qi": original.columns, "keep": "row", "method": "local", "labels": "means", "no_person": True}
    release = anonymise(original.with_row_index("row"), k=4, **request).table.sort("row").drop("row")
    attack = {"on": original.columns, "pairs": each_row_is_her_own(original)}
    reached = link(release, original, **attack).expected_correct
    assert reached / 3 < link(release, original, original=original, **attack).expected_correct <= reached


def test_a_tolerance_is_obeyed_on_numbers_with_more_decimals():
    assert candidates([10.25, 10.5, 90.75], [10, 50], tolerance={"q": 1}) == {0: 1, 2: 1}


def test_one_opaque_label_is_noticed_against_the_original():
    original = pl.DataFrame({"q": ["cook", "pilot", "nurse", "doctor"]})
    release = pl.DataFrame({"q": ["cook", "pilot", "care", "care"]})
    assert link(release, original, on="q", original=original).unread == ("q",)


def test_namesakes_in_the_truth_raise_a_warning(caplog):
    outside = pl.DataFrame({"who": ["p1", "p1"], "q": ["a", "b"]})
    link(outside.head(1), outside, on="q", identity="who")
    assert "2 outside people share their who" in caplog.text


def test_one_persons_other_rows_do_not_hide_a_value_that_everyone_holds():
    rows = [(n, "a", "HIV") for n in range(10)] + [(0, "a", f"other {n}") for n in range(20)]
    rows += [(n, "b", "flu" if n < 40 else "HIV") for n in range(10, 41)]
    table = pl.DataFrame(rows, schema=["id", "q", "illness"], orient="row")
    outside = pl.DataFrame({"id": [1, 10, 2], "q": ["a", "b", None]})
    request = {"on": "q", "sensitive": "illness", "identity": "id", "person": "id"}
    found = link(table, outside, **request).sensitive["illness"]
    assert (found.disclosed, found.uncommon, found.correct) == (1, 1, 1)
    keyless = link(table.drop("id"), outside, original=table, **request)
    assert (keyless.before.sensitive["illness"].disclosed, keyless.sensitive["illness"].disclosed) == (1, 0)
    with pytest.raises(InputError, match="no column 'key'"):
        link(table, outside, on="q", person="key")
