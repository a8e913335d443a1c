import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.dossier.demo_data import population
from leakspan.tables import Dialect, draft_schema, read_private, scan, write_table
from leakspan.tables.detection import identifiers
from leakspan.tables.dialect import DateOrder

# Specimen numbers, which belong to nobody.
IBAN, CARD, NIR = "FR76 3000 6000 0112 3456 7890 189", "4111 1111 1111 1111", "2 69 05 49 588 157 80"
CORSICAN_NIR = "185072A123456" + f"{97 - 1850719123456 % 97:02}"


@pytest.fixture(scope="module")
def applicants():
    return population(437).applicants


def found(name, cells):
    finding = identifiers.find_identifier(pl.Series(name, cells))
    return finding and finding.kind


@pytest.mark.parametrize(
    ("check", "number"),
    [
        (identifiers.is_iban, IBAN),
        (identifiers.is_iban, "GB82WEST12345698765432"),
        (identifiers.is_card_number, CARD),
        (identifiers.is_card_number, "378282246310005"),
        (identifiers.is_social_security_number, NIR),
        (identifiers.is_social_security_number, CORSICAN_NIR),
    ],
)
def test_a_checksum_accepts_its_number_and_rejects_every_slip_of_one_digit(check, number):
    assert check(number)
    digits = [at for at, char in enumerate(number) if char.isdigit()]
    slips = {number[:at] + digit + number[at + 1 :] for at in digits for digit in "0123456789"} - {number}
    assert not any(map(check, slips))


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("zoé.martin@example.org", "email"),
        ("06 39 98 12 34", "phone"),
        ("0639981234", "phone"),
        ("+33 (0)6 39 98 12 34", "phone"),
        ("(202) 555-0143", "phone"),
        (IBAN, "iban"),
        ("BE68 5390 0754 7034", "iban"),
        (CARD, "card"),
        (NIR, "social-security"),
        (CORSICAN_NIR, "social-security"),
    ],
)
def test_an_identifier_is_found_alone_and_in_one_cell_of_free_text(cell, kind):
    assert found("x", [cell]) == kind
    notes = pl.Series("notes", ["nothing to report"] * 99 + [f"Asked us to use {cell} from now on."])
    assert identifiers.find_identifier(notes) == identifiers.Finding(kind, cells=1)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["Marie Durand", "DUPONT Jean", "Mme Okafor", "Wei Zhang"], "name"),
        ("NomClient", ["Okafor", "Zhang"], "name"),
        ("x", ["12 rue des Lilas", "3 bis avenue Foch"], "address"),
        ("x", [int(NIR.replace(" ", ""))], "social-security"),
        ("Téléphone", ["639981234", "639981235"], "phone"),
        ("N° client", [17, 4, 4], "key"),
        ("nom_commune", ["Nancy", "Saint Denis"], None),
        ("x", ["Saint Denis", "Saint Pierre", "Lyon"], None),
        ("own_telephone", ["yes", "none"], None),
        ("phone", ["yes", "no"] * 5, None),
        ("x", ["2021-2022", "01.02.2020", "0.0123456789", "1 234 567"], None),
    ],
)
def test_names_and_values_decide_together(name, cells, kind):
    assert found(name, cells) == kind


def test_order_numbers_that_pass_a_checksum_by_chance_are_no_cards():
    numbers = np.random.default_rng(0).integers(4 * 10**15, 5 * 10**15, 500).astype(str)
    assert any(map(identifiers.is_card_number, numbers))
    assert found("orders", [f"order {number}" for number in numbers]) is None


def test_roles_and_types_are_guessed_from_french_names(applicants):
    french = {
        "birth_date": "Né(e) le",
        "sex": "Sexe",
        "postcode": "CP",
        "income": "RevenuAnnuel",
        "name": "x",
    }
    columns = scan(applicants.rename(french)).columns
    assert [(columns[name].role, columns[name].type) for name in french.values()] == [
        ("quasi", "date"),
        ("quasi", "category"),
        ("quasi", "postcode"),
        ("quasi", "number"),
        ("identifier", "text"),
    ]


def test_a_draft_gives_no_exact_figure_and_lists_no_identifier(applicants, tmp_path):
    schema = draft_schema(applicants, out=tmp_path / "draft.toml")
    assert (schema.drafted, schema.people, schema.person) == (True, 400, "customer_id")
    for name, column in schema.columns.items():
        if column.bounds:
            low, high = column.bounds
            assert low < applicants[name].min() or low == 0
            assert high > applicants[name].max()
    assert [schema.column(name).step for name in ("income", "account_balance")] == [1, 0.01]
    assert schema.column("default").values == ("no", "yes")
    assert applicants["name"][0] not in (tmp_path / "draft.toml").read_text()


@pytest.mark.parametrize(
    ("name", "dialect"),
    [
        ("t.csv", Dialect(separator=";", decimal=",", encoding="cp1252", date_order=DateOrder.DMY)),
        ("t.tsv.gz", Dialect(encoding="utf-16", header=False)),
        ("t.xlsx", None),
        ("t.jsonl", None),
        ("t.parquet", None),
    ],
)
def test_a_draft_lets_a_private_release_read_what_the_owner_saw(applicants, tmp_path, name, dialect):
    table = applicants.head(40).rename({"job": 'a "b".c'})
    write_table(table, tmp_path / name, dialect=dialect)
    schema = draft_schema(tmp_path / name)
    assert read_private(tmp_path / name, schema, list(schema.columns)).rows() == table.rows()
    assert scan(tmp_path / name, schema=schema).problems == ()


def test_the_owner_learns_what_a_private_release_would_replace(cli, tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,age,sex,notes,x\n1,34,F,,1\n2,old,f,a@example.org,1\n,140,M,,1\n4,NA,M,,1\n"
    )
    (tmp_path / "s.toml").write_text(
        'person = "id"\n[columns]\nage.bounds = [18, 100]\nsex.values = ["F", "M"]\nnotes = {}\npay = {}'
    )
    arguments = ("scan", tmp_path / "t.csv", "--schema", tmp_path / "s.toml")
    problems = cli(*arguments, "--json").json["problems"]
    assert {(p["departure"], p["column"], p["first_row"], *p["examples"]) for p in problems} == {
        ("absent-column", "pay", None),
        ("undescribed-column", "x", None),
        ("unstated-identifier", "notes", None),
        ("bad-cell", "age", 2, "old"),
        ("out-of-bounds", "age", 3, "140"),
        ("no-person", "id", 3),
    }
    assert "hors des bornes" in cli(*arguments, "--lang", "fr").out


def test_a_total_row_that_a_private_release_would_count_is_reported(tmp_path):
    (tmp_path / "t.csv").write_text("who,pay\na,1\nb,2\nTotal,3\n")
    (problem,) = scan(tmp_path / "t.csv", schema={"columns": {"who": {}, "pay": {"bounds": [0, 9]}}}).problems
    assert (problem.departure, problem.count) == ("row-count", 3)


def test_the_command_prints_its_keys_and_overwrites_no_schema(cli, tmp_path):
    (tmp_path / "t.csv").write_text("age;<b>x</b>\n34;1.234\n51;2.000\n")
    arguments = ("scan", tmp_path / "t.csv", "--draft", tmp_path / "s.toml")
    ambiguous = cli(*arguments)
    assert (ambiguous.status, "--decimal" in ambiguous.err) == (2, True)
    assert not (tmp_path / "s.toml").exists()
    printed = cli(*arguments, "--decimal", ",", "--json", "--report", tmp_path / "page.html").json
    assert printed["rows"] == 2
    assert {"role": "quasi", "type": "number"}.items() <= printed["columns"]["age"].items()
    assert "<b>x</b>" not in (tmp_path / "page.html").read_text()
    with pytest.raises(InputError, match="already exists"):
        scan(tmp_path / "t.csv", draft=tmp_path / "s.toml")


def test_a_table_passes_its_own_draft_and_its_missing_codes_are_no_bad_cells():
    frame = pl.DataFrame(
        {
            "income": ["N" if row % 9 == 0 else f"{row * 50}.0" for row in range(90)],
            "diagnosis": ["flu", "cold", "unknown"] * 30,
        }
    )
    found = scan(frame, schema=draft_schema(frame))
    assert found.problems == ()
    assert [column.missing for column in found.columns.values()] == [10, 30]

    schema = {"columns": {"age": {"bounds": [0, 99], "missing": [-9, "N"]}}}
    (problem,) = scan(pl.DataFrame({"age": ["N", "-9.0", "40", "old", "-9"]}), schema=schema).problems
    assert (problem.count, problem.first_row, problem.examples) == (1, 4, ("old",))


@pytest.mark.parametrize(
    "values", [("-9", "-1", "1", "2", "2.5", "10", "N"), ("A2", "A10", "B1"), ("0-9", "5-9", "10-19", "100+")]
)
def test_a_draft_lists_codes_in_the_order_of_their_numbers(values):
    assert draft_schema(pl.DataFrame({"grade": values[::-1] * 20})).columns["grade"].values == values


@pytest.mark.parametrize("form", ["Name{0} Fam{0}", "user_{0}", "Ng{0}, Wei (Jr.)", "नाम{0}"])
def test_a_heading_that_says_name_is_believed_though_the_names_hold_digits(form):
    cells = [form.format(row % 40) for row in range(120)]
    assert found("name", cells) == identifiers.IdentifierKind.NAME
    assert found("product name", cells) is None
