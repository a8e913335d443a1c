"""Treatments, weights, levels, other forms of hierarchy, countries and ordered codes."""

import datetime
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import Infeasible, anonymise
from leakspan.anonymise.labels import members_of
from leakspan.dossier import check, run

KEY = b"sixteen or more bytes"


def treat(cells, rule):
    frame = pl.DataFrame({"q": 0, "x": cells}).with_row_index("row")
    result = anonymise(frame, k=1, qi="q", keep=["x", "row"], treat={"x": rule})
    return result.table.sort("row")["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "rule", "expected"),
    [
        ([149, 150, -49, None], "round:100", [100, 200, 0, None]),
        ([0.15, 0.34], "round:0.1", [0.2, 0.3]),
        ([-5, 7, 9000, None], "clamp:0,5000", [0, 7, 5000, None]),
        ([-5, 9000], "clamp:,90", [-5, 90]),
        ([17, 18, 29, 30, None], "bands:18,30", ["<18", "18-29", "18-29", ">=30", None]),
        ([1.5, 2.0], "bands:1,2", ["[1, 2)", ">=2"]),
        ([149, 9000], ["clamp:0,240", "round:100"], [100, 200]),
    ],
)
def test_numbers_are_treated(cells, rule, expected):
    assert treat(cells, rule) == expected


@pytest.mark.parametrize(
    "rule",
    [
        "round",
        "round:0",
        "round:nan",
        "clamp:5,1",
        "clamp:1",
        "bands:3,2",
        "group:a|b",
        "group:{a|a}",
        "group:{a|}",
        "blur:1",
        "shift:3",
        "days-since:q",
    ],
)
def test_a_bad_treatment_is_refused_by_its_column(rule):
    with pytest.raises(InputError, match="'x'"):
        treat([1, 2], rule)


def stays():
    admitted = [datetime.date(2020, 1, 1) + datetime.timedelta(row) for row in range(400)]
    left = [day + datetime.timedelta(row % 7) for row, day in enumerate(admitted)]
    return pl.DataFrame({"who": [*range(200)] * 2, "q": 0, "row": range(400), "in": admitted, "out": left})


def test_all_the_dates_of_a_person_move_together_and_the_key_repeats_it():
    def moves(rules, **extra):
        request = {"k": 1, "qi": "q", "keep": ["row", "in", "out"], "person": "who", "treat": rules}
        return anonymise(stays(), **request, **extra).table.sort("row")

    rules = {"in": "shift:3", "out": "shift:3"}
    moved = moves(rules, key=KEY)
    days = [(moved[name] - stays()[name]).dt.total_days().to_list() for name in ("in", "out")]
    assert days[0] == days[1] == days[0][:200] * 2
    assert set(days[0]) == {-3, -2, -1, 1, 2, 3}
    assert moves(rules, key=KEY).equals(moved)
    assert not moves(rules).equals(moved)
    assert moves({"in": "shift:3", "out": "days-since:in"})["out"].to_list() == [
        row % 7 for row in range(400)
    ]
    with pytest.raises(InputError, match="same number of days"):
        moves({"in": "shift:3", "out": "shift:4"})


def test_a_treated_cell_is_not_written_as_it_was_typed(cli, tmp_path):
    (tmp_path / "t.csv").write_text("age,pay\n31,1234.50\n32,1290.00\n58,9999.99\n59,8000.01\n")
    printed = cli(
        *("anonymise", tmp_path / "t.csv", "-k", 2, "--qi", "age", "--sensitive", "pay", "--json"),
        *(
            "--treat",
            "pay=clamp:,5000",
            "--treat",
            "pay=round:1000",
            "--levels",
            "age=2:",
            "--weight-of",
            "age=2",
        ),
        *("--out", tmp_path / "out.csv"),
    ).json
    assert sorted(pl.read_csv(tmp_path / "out.csv")["pay"]) == [1000, 1000, 5000, 5000]
    assert printed["levels"]["age"] >= 2
    assert {"k": 2, "unique_people": 0, "by_column": {"pay": 0}}.items() <= printed["as_released"].items()


@pytest.mark.parametrize("seed", range(4))
def test_the_steered_search_finds_what_trying_every_node_does(seed):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame({name: random.integers(8, size=90) for name in "abc"})
    lines = [[value, f"h{value // 2}", f"q{value // 4}", "*"] for value in range(8)]
    weights = dict(zip("abc", random.integers(1, 9, 3).tolist(), strict=True))
    ranges = {"a": (1, 3), "b": (0, 2), "c": (0, 3)}

    def score(node):
        classes = frame.select(pl.col(name) // 2**level for name, level in node.items())
        lost = classes.select(pl.len().over("a", "b", "c") < 4).to_series().sum() / 90
        losses = {name: lost + (1 - lost) * (2**level - 1) / 7 for name, level in node.items()}
        return (
            math.inf
            if lost > 0.1
            else math.prod(max(weights.values()) + weights[n] * losses[n] for n in node)
        )

    nodes = itertools.product(*(range(low, high + 1) for low, high in ranges.values()))
    result = anonymise(
        frame,
        k=4,
        qi=[*"abc"],
        suppress=0.1,
        hierarchies=dict.fromkeys("abc", lines),
        weight_of=weights,
        levels=ranges,
    )
    assert score(result.levels) == pytest.approx(min(score(dict(zip("abc", n, strict=True))) for n in nodes))
    assert (result.nodes, result.optimal) == (36, True)
    assert all(low <= result.levels[name] <= high for name, (low, high) in ranges.items())


@pytest.mark.parametrize("labels", ["ranges", "means"])
def test_a_weight_keeps_more_of_its_column_in_local_recoding(labels):
    frame = pl.DataFrame(np.random.default_rng(0).integers(1000, size=(400, 2)), schema=["a", "b"])
    losses = anonymise(
        frame, k=5, qi=["a", "b"], method="local", labels=labels, weight_of={"a": 25}
    ).column_losses
    assert 3 * losses["a"] < losses["b"]


def test_steering_that_cannot_apply_is_refused():
    frame = pl.DataFrame({"a": range(30)})
    for request, words in [
        ({"levels": {"b": 1}}, "'b' is not one"),
        ({"levels": {"a": 40}}, "has levels 0 to"),
        ({"levels": {"a": (2, 1)}}, "greatest level"),
        ({"levels": {"a": 1}, "method": "local"}, "no levels"),
        ({"weight_of": {"a": 0}}, "weight of 'a'"),
        ({"weight_of": {"a": 2}, "metric": "discernibility"}, "no weights"),
    ]:
        with pytest.raises(InputError, match=words):
            anonymise(frame, k=2, qi="a", **request)
    with pytest.raises(Infeasible, match="allow higher"):
        anonymise(frame, k=2, qi="a", levels={"a": 0})


BANDS = {"age": [21, 25, 44, 48], "band": ["<30", "<30", ">=30", ">=30"], "top": ["*"] * 4}


@pytest.mark.parametrize(
    "source",
    [
        pl.DataFrame(BANDS),
        pd.DataFrame(BANDS),
        dict(zip(BANDS["age"], BANDS["band"], strict=True)),
        [30],
        [23, 30, 46],
    ],
)
def test_a_hierarchy_is_a_frame_a_mapping_or_cut_points(source):
    result = anonymise(pl.DataFrame({"age": BANDS["age"]}), k=2, qi="age", hierarchies={"age": source})
    assert sorted(result.table["age"]) == BANDS["band"]
    assert result.hierarchies["age"].has_root


def test_a_plan_steers_too_and_its_check_agrees(tmp_path):
    table = stays().with_columns(q=pl.col("row") % 50, pay=pl.col("row") * 1.25, job=pl.col("row") % 3)
    table.write_csv(tmp_path / "t.csv")
    table.select("row", "q", "in").write_csv(tmp_path / "outside.csv")
    (tmp_path / "s.toml").write_text("person = false\n[columns]\n")
    (tmp_path / "plan.toml").write_text(
        'table = "t.csv"\nschema = "s.toml"\n[tables.out]\nk = 5\nqi = ["q", "in", "job"]\nkeep = ["out"]\n'
        'sensitive = ["pay"]\ndrop = ["who", "row"]\noutside = "outside.csv"\nidentity = ["row"]\n'
        'treat = { in = "shift:9", out = "days-since:in", pay = "bands:100,200" }\nweight_of = { q = 2 }\n'
        'levels = { q = [1, 1] }\nhierarchies = { q = [10, 30], job = { 0 = "x", 1 = "x", 2 = "y" } }\n'
    )
    folder = run(tmp_path / "plan.toml", out=tmp_path / "dossier").folder
    checked = check(folder)
    released = pl.read_csv(folder / "release/tables/out/table.csv")
    assert checked.faults == ()
    assert checked.findings.tables["out"].found_after > 0
    assert (set(released["q"]), set(released["out"])) == ({"<10", "10-29", ">=30"}, set(range(7)))
    assert set(released["pay"]) == {"<100", "[100, 200)", ">=200"}


def test_texas_is_not_in_france():
    frame = pl.DataFrame({"zip": ["75001", "77002", "78003", "13001", "84001", "06001"]})
    schema = {"country": "US", "columns": {"zip": {"type": "postcode", "role": "quasi"}}}
    for stated in ({"qi": "zip", "country": "us"}, {"schema": schema}):
        result = anonymise(frame, k=3, suppress=0.5, levels={"zip": (0, 4)}, **stated)
        assert (set(result.table["zip"]), result.taken_for_french) == ({"7****"}, ())
    unstated = anonymise(frame, k=3, qi="zip")
    assert ("Île-de-France" in unstated.table["zip"], unstated.taken_for_french) == (True, ("zip",))
    assert anonymise(frame, k=3, qi="zip", country="FR").taken_for_french == ()


@pytest.mark.parametrize(
    "scale",
    [
        [str(code) for code in range(1, 13)],
        ["<18", "18-29", "30-44", "45-59", "60+"],
        ["Jan", "Feb", "Mar", "Apr", "May"],
        ["low", "medium", "high", "very high"],
    ],
)
def test_ordered_codes_are_merged_with_their_neighbours(scale):
    cells = [value for at, value in enumerate([*scale, "N"]) for _ in range(9 if at % 2 else 1)]
    schema = {"columns": {"x": {"role": "quasi", "type": "category"}}}
    levels = anonymise(pl.DataFrame({"x": cells}), k=1, schema=schema).hierarchies["x"].levels
    merged = [members for level in levels for label in level if (members := members_of(label))]
    assert merged
    for members in merged:
        assert members == scale[scale.index(members[0]) :][: len(members)]


def test_values_are_grouped_under_a_label_that_lists_them():
    rules = ["group:{a|b\\|c}", "group:{d|e}"]
    assert treat(["a", "b|c", "d", "f", None], rules) == ["{a|b\\|c}", "{a|b\\|c}", "{d|e}", "f", None]


def test_a_member_of_a_group_that_no_cell_holds_is_reported(caplog):
    treat(["HIV", "Hépatite"], "group:{hiv|hepatite}")
    assert "No cell" not in caplog.text
    assert treat(["HIV", "hepatitis"], "group:{HIV|hepatits}") == ["{HIV|hepatits}", "hepatitis"]
    assert "No cell of 'x' is 'hepatits'" in caplog.text


def test_a_group_takes_every_spelling_of_its_values():
    assert treat(["HIV", "hiv", "Hépatite", "flu"], ["group:{HIV | hepatite}"]) == [
        *["{HIV | hepatite}"] * 3,
        "flu",
    ]


@pytest.mark.parametrize("hidden", [["HIV", "hiv"], ["HIV", "unknown"]])
def test_a_group_adds_no_diversity_to_a_class_that_gives_its_value_away(hidden):
    table = pl.DataFrame({"town": ["x", "x", "y", "y"], "ill": [*hidden, "flu", "cold"]})
    treat = {"ill": ["group:{HIV|AIDS}", "group:{unknown|?}"]}
    result = anonymise(table, k=2, qi="town", sensitive="ill", treat=treat, no_person=True)
    assert result.after.sensitive["ill"].distinct_l == 1


@pytest.mark.parametrize("method", ["local", "optimal"])
def test_a_group_that_is_merged_further_stays_one_list_that_the_attack_understands(tmp_path, method):
    jobs = ["clerk", "nurse", "cook", *["miner"] * 4, *["pilot"] * 4]
    pl.DataFrame({"job": jobs}).write_csv(tmp_path / "table.csv")
    (tmp_path / "schema.toml").write_text('[columns]\njob = { role = "quasi", type = "category" }')
    (tmp_path / "plan.toml").write_text(
        f'table = "table.csv"\nschema = "schema.toml"\n[tables.t]\nk = 3\nmethod = "{method}"\n'
        'suppress = 0.0\ntreat = { job = "group:{clerk|nurse}" }'
    )
    dossier = run(tmp_path / "plan.toml", out=tmp_path / "dossier")
    written = pl.read_csv(dossier.folder / "release/tables/t/table.csv")["job"]
    (merged,) = {label for label in written if "nurse" in label}
    # A level of the hierarchy halves the four values, and so takes in one more.
    assert set(members_of(merged)) == {"clerk", "cook", "nurse", *(["miner"] if method == "optimal" else [])}
    assert dossier.findings.tables["t"].linkage.matched == len(jobs)
    assert check(dossier.folder).passed
