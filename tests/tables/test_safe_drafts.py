"""Whoever accepts every default of a draft gets a table in which nobody stands alone."""

import numpy as np
import polars as pl
import pytest
from stdnum import luhn
from stdnum.gb import nhs
from stdnum.nl import bsn
from stdnum.pl import pesel

from leakspan.dossier import check, init, run
from leakspan.dossier.demo_data import population
from leakspan.tables import draft_schema
from leakspan.tables.detection.identifiers import find_free_text, find_identifier

RANDOM = np.random.default_rng(0)


def passing(scheme, low, high):
    return [text for text in RANDOM.integers(low, high, 400).astype(str).tolist() if scheme.is_valid(text)]


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("536-90-4399", "social-security"),
        ("AB 12 34 56 C", "national-number"),
        ("943 476 5919", "national-number"),
        ("12345678Z", "national-number"),
        ("RSSMRA85T10A562S", "national-number"),
        ("020 7946 0018", "phone"),
        ("030 23125000", "phone"),
    ],
)
def test_foreign_identifiers_are_found_alone_and_in_text(cell, kind):
    for cells in ([cell], ["nothing"] * 20 + [f"She gave {cell} at the desk."]):
        assert find_identifier(pl.Series("x", cells)).kind == kind


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (passing(nhs, 4 * 10**9, 5 * 10**9), "national-number"),
        ([int(text) for text in passing(bsn, 10**8, 10**9)], "national-number"),
        (passing(pesel, 85031000000, 85032899999), "national-number"),
        ([2025550100 + 3 * number for number in range(30)], "phone"),
        (RANDOM.integers(10**8, 10**9, 200), None),
        (RANDOM.integers(10**9, 10**10, 200), None),
        ([int(text) for text in passing(luhn, 10**4, 10**5)], None),
    ],
)
def test_bare_digits_are_identifiers_only_if_the_whole_column_passes(cells, kind):
    found = find_identifier(pl.Series("x", cells))
    assert (found and found.kind) == kind


def test_first_and_last_hold_names_unless_they_are_answers():
    assert find_identifier(pl.Series("last", ["Okafor", "Zhang", "Kowalski"])).kind == "name"
    assert find_identifier(pl.Series("first", ["yes", "no"] * 20)) is None


def test_long_labels_are_no_free_text():
    labels = ["some college but no degree", "married with a spouse in the armed forces"] * 30
    assert find_free_text(pl.Series("x", [*labels, "a rare label"])) is None


def test_a_draft_lets_nothing_exact_leave():
    rows = 200
    schema = draft_schema(
        pl.DataFrame(
            {
                "v1": RANDOM.integers(9, size=rows),
                "salary": RANDOM.integers(20_000, 90_000, rows),
                "v2": [str(number) if number % 9 else "N" for number in RANDOM.integers(500, size=rows)],
                "diagnosis": ["flu"] * (rows - 1) + ["caught from Marie Durand"],
                "disease": ["HIV", "HIV", "hiv", "gout", "unknown"] * (rows // 5),
                "year": 2024,
            }
        )
    )
    assert list(schema.roles.values()) == ["quasi", "quasi", "quasi", "identifier", "sensitive", "other"]
    assert (schema.column("v2").type, schema.column("v2").missing) == ("number", ("N",))
    assert (schema.column("disease").values, schema.column("disease").missing) == (
        ("HIV", "gout"),
        ("unknown",),
    )


def test_a_draft_states_its_country():
    texas = [str(code) for code in range(75001, 75061)] * 2
    french = population(300).applicants["postcode"]
    tables = ({"zip": texas}, {"postcode": texas}, {"postcode": french})
    assert [draft_schema(pl.DataFrame(table)).country for table in tables] == ["US", "ZZ", "FR"]
    assert draft_schema(pl.DataFrame({"postcode": texas}), country="uk").country == "GB"


def test_the_drafted_table_keeps_the_amounts_and_leaves_nobody_alone(tmp_path):
    applicants = population(300).applicants
    applicants.write_csv(tmp_path / "t.csv")
    draft = init(tmp_path / "t.csv", out=tmp_path / "plan.toml")
    draft.schema.write_text(draft.schema.read_text().replace("\ndrafted = true", ""))
    draft.plan.write_text(draft.plan.read_text().partition("[statistics.")[0])
    folder = run(draft.plan, out=tmp_path / "dossier").folder
    released = pl.read_csv(folder / "release/tables/anonymised/table.csv", infer_schema_length=None)
    assert released.columns == applicants.columns[3:]
    assert released.drop("default", "overdrafts").group_by(pl.all()).len()["len"].min() >= 5
    assert released["income"].mean() == pytest.approx(applicants["income"].mean())
    assert check(folder).faults == ()


def test_the_attack_on_means_counts_only_those_whose_own_class_is_nearest(tmp_path):
    table = pl.DataFrame(np.random.default_rng(1).integers(1000, size=(300, 6)), schema=[*"abcdef"])
    table.with_columns(row=pl.int_range(300) * 0.5).write_csv(tmp_path / "t.csv")
    (tmp_path / "s.toml").write_text("person = false\n[columns]\n")
    (tmp_path / "plan.toml").write_text(
        f'table = "t.csv"\nschema = "s.toml"\n[tables.out]\nk = 5\nqi = {table.columns}\nkeep = ["row"]\n'
        'method = "local"\nlabels = "means"\n'
    )
    folder = run(tmp_path / "plan.toml", out=tmp_path / "dossier").folder
    means = (
        pl.read_csv(folder / "release/tables/out/table.csv", infer_schema_length=None)
        .sort("row")
        .drop("row")
        .to_numpy()
    )
    distances = (((table.to_numpy()[:, None] - means) / np.unique(means, axis=0).std(axis=0)) ** 2).sum(
        axis=2
    )
    nearest = distances == distances.min(axis=1, keepdims=True)
    assert not nearest.diagonal().all()
    finding = check(folder).findings.tables["out"]
    assert finding.found_after == pytest.approx((nearest.diagonal() / nearest.sum(axis=1)).mean())
    assert finding.found_before == 1


def test_notes_on_each_row_of_a_person_rare_notes_and_mistyped_amounts_do_not_leave():
    notes = [f"seen after a fall at home, stable since day {at}" for at in range(100)]
    frame = pl.DataFrame(
        {
            "diagnosis": notes * 3,
            "story": notes * 3,
            "reason": ["routine check"] * 299 + ["brought in by Maria Gomez"],
            "salary": [*map(str, range(20_000, 20_298)), ">100000", "50k"],
            "school": ["North School"] * 150 + ["South School"] * 149 + ["Lycée Jean Moulin"],
            "job": [f"maker of part {at}" for at in range(30)] * 10,
        }
    )
    schema = draft_schema(frame, no_person=True)
    assert [name for name, column in schema.columns.items() if column.role != "identifier"] == [
        "school",
        "job",
    ]


def test_numbers_under_unknown_headings_are_told_apart_by_their_values():
    random, rows = np.random.default_rng(1), 1000
    codes = random.choice([170, 770, 1070, 3291, 5790, 6991, 7860, 8191, 8680, 9470], rows)
    columns = {
        "long_serial": (random.choice(9 * 10**6, rows, replace=False) + 10**6, "identifier", "text"),
        "shuffled_serial": (random.permutation(3 * rows)[:rows] + 1, "identifier", "text"),
        "indp": (codes, "quasi", "category"),
        "occp": (
            np.where(codes == 170, "N", (codes + random.integers(0, 5, rows)).astype(str)),
            "quasi",
            "category",
        ),
        "spread": (np.exp(np.linspace(9, 15, rows)).astype(int), "quasi", "number"),
        "limits": (random.choice(np.arange(500, 20_000, 500), rows), "quasi", "number"),
        "gains": (np.where(codes > 9000, codes + random.integers(0, 9, rows) * 37, 0), "quasi", "number"),
        "opened": (random.integers(1950, 2020, rows), "quasi", "number"),
    }
    for name, (cells, role, kind) in columns.items():
        drafted = draft_schema(pl.DataFrame({name: cells}), no_person=True).columns[name]
        assert (name, drafted.role, drafted.type) == (name, role, kind)
