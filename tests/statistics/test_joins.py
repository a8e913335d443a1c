"""Every construct keeps to its sensitivity on every engine, and joins work from commands and plans."""

import datetime
import json
import math
import shutil

import polars as pl
import pytest

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.dossier import check, price_plan, run, write_answer
from leakspan.statistics import query
from leakspan.tables.engines.sources import PostgresTable
from tests.statistics.samples import (
    BY_PERSON,
    BY_ROW,
    OTHERS,
    ZONES,
    before_noise,
    cards,
    loans,
    priced,
    rehearse,
)
from tests.statistics.test_engines import comparable
from tests.statistics.test_sensitivity import assert_within_sensitivity

JOINED = (
    "SELECT zone, SUM(spend) AS spend FROM data JOIN cards ON holder = "
    "customer JOIN zones USING (region) GROUP BY 1"
)
CONSTRUCTS = {
    "subtotals, shares and filters": (
        "SELECT region, COUNT_IF(age < 40) / (SELECT COUNT(*) FROM data), COUNT_IF(age >= 40), SUM(amount) "
        "FILTER (WHERE age < 40), AVG(amount) FILTER (WHERE age >= 40) FROM data GROUP BY ROLLUP (region) "
        "UNION ALL SELECT 'cards', COUNT(*), 0, 0, 0 FROM cards"
    ),
    "dates": (
        "SELECT DATE_TRUNC('week', day + INTERVAL 1 MONTH) > day + score, STRFTIME(day, '%y/%m'), "
        "AVG(EXTRACT(DOW FROM day - 1)), AVG(day - DATE '2022-01-01') FROM data GROUP BY ALL"
    ),
    "text and maths": (
        "SELECT UPPER(REPLACE(shop, '0', 'é')) || RIGHT(TRIM(LOWER(shop)), 2) || FLOOR(score) % 3, "
        "SUM(LEAST(GREATEST(COALESCE(LN(score), 0) + COALESCE(SQRT(score), 0) + COALESCE(EXP(score), 0) "
        "+ COALESCE(LOG(score), 0) + LENGTH(shop), 0), 99)), COUNT(CAST(FLOOR(score) AS TEXT)) FROM data "
        "GROUP BY 1"
    ),
    "joins and subqueries": (
        "WITH each_one AS (SELECT customer, COUNT(*) AS n, SUM(amount) AS total, AVG(age) AS mean, "
        "MAX(shop) AS "
        "top, MIN(score) AS low FROM data GROUP BY 1) SELECT zone, SUM(spend * rate), COUNT_IF(total > n AND "
        "top <> shop OR low < mean) FROM data JOIN each_one USING (customer) LEFT JOIN cards ON holder = "
        "customer JOIN zones USING (region) WHERE customer IN (SELECT holder FROM cards) GROUP BY 1"
    ),
}


def neighbours():
    """With and without customer 0, who has too many rows in each table, and every kind of bad cell."""
    table, held = loans(160, 4), cards(40, 4)
    strange = [math.nan, math.inf, -1e300, 1e-320, 0.0, -0.0, -1.0, 1e30, -1e30, 1e-30, 700.0, -800.0] * 3
    days = [datetime.date.min, datetime.date.max, datetime.date(2024, 1, 31), None] * 9
    table = table.with_columns(
        table["customer"].scatter(range(40), 0).scatter([50, 51], None),
        table["shop"].scatter(range(36), ["Éß🙂", None, "x" * 3000] * 12),
        table["amount"].scatter(range(36), strange),
        table["score"].scatter(range(36), strange),
        table["day"].scatter(range(36), days),
    )
    without = table.filter(pl.col("customer").ne_missing(0)), held.filter(pl.col("holder") != "0")
    return without, (table, held)


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_a_person_moves_no_measure_beyond_its_sensitivity_on_any_engine(place, construct):
    composition = priced(CONSTRUCTS[construct], max_groups=2, max_rows=3, **OTHERS).mechanism
    tables = neighbours()
    placed = [tuple(map(place, pair)) for pair in tables]
    for part in composition.parts:
        sides = [before_noise(table, part, also={"cards": held}) for table, held in placed]
        assert comparable(sides[0]) != comparable(sides[1])
        assert_within_sensitivity(part, sides, Adjacency.ADD_REMOVE)
        table, held = tables[1]
        assert comparable(sides[1]) == comparable(before_noise(table, part, also={"cards": held}))


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_a_substituted_person_moves_no_measure_beyond_its_sensitivity(construct):
    (others, their_cards), (table, held) = neighbours()
    new = pl.concat([others, loans(60, 1, seed=5)]), pl.concat([their_cards, cards(9, 1)])
    for part in priced(CONSTRUCTS[construct], max_groups=2, max_rows=3, **OTHERS).mechanism.parts:
        sides = [before_noise(rows, part, also={"cards": each}) for rows, each in ((table, held), new)]
        assert_within_sensitivity(part, sides, Adjacency.SUBSTITUTE)


def test_a_persons_sum_does_not_depend_on_the_order_of_rows():
    """In doubles, 0.1 + 0.2 + 0.3 is above 0.6 and 0.3 + 0.2 + 0.1 is not."""
    table = pl.DataFrame({"customer": [1, 1, 1, 2, 2, 2], "amount": [0.1, 0.2, 0.3, 0.3, 0.2, 0.1]})
    sql = (
        "SELECT COUNT_IF(total = 0.6) AS n FROM (SELECT customer, SUM(amount) AS total FROM data GROUP BY 1)"
    )
    assert rehearse(table, sql, BY_PERSON).rows[0]["n"].value == 2


@pytest.mark.parametrize(
    ("also", "options", "reason"),
    [
        ({"cards": cards().with_columns(spend=pl.lit("much"))}, {}, "In the table cards.*fit check"),
        ({"cards": cards().drop("spend")}, {"fit_check": False}, "no column 'spend'"),
        ({"cards": PostgresTable("postgresql://unused", "cards")}, {}, "must lie in one place"),
        ({}, {}, "cards needs both"),
        ({"cards": cards()}, {"schema": BY_ROW}, "names no `person`"),
    ],
)
def test_a_wrong_second_table_costs_nothing(ledger, also, options, reason):
    with pytest.raises(InputError, match=f"(?s){reason}"):
        query(
            loans(), JOINED, **{"schema": BY_PERSON} | options, ledger=ledger, epsilon=1, also=also, **OTHERS
        )
    assert not ledger.statement().paid


def test_a_joined_answer_is_fetched_again_and_another_lookup_is_another_request(ledger, tmp_path):
    request = {"schema": BY_PERSON, "ledger": ledger, "epsilon": 1, "request_id": "zones", **OTHERS}
    first = query(loans(), JOINED, also={"cards": cards()}, **request)
    write_answer(ledger, first.entry, out=tmp_path / "answer.parquet")
    assert pl.read_parquet(tmp_path / "answer.parquet").equals(first.to_frame())
    with pytest.raises(InputError, match="belongs to a different request"):
        query(loans(), JOINED, also={"cards": cards()}, **request | {"lookup": {"zones": ZONES.head(2)}})


@pytest.fixture
def folder(tmp_path):
    loans(300, 100).select("customer", "region").write_csv(tmp_path / "loans.csv")
    cards(200, 100).write_csv(tmp_path / "cards.csv")
    ZONES.with_columns(code=pl.Series(["01", "02", "10"])).write_csv(tmp_path / "zones.csv")
    (tmp_path / "loans.toml").write_text(
        'person = "customer"\n[columns.region]\nvalues = ["north", "south", "east", "west"]'
    )
    (tmp_path / "cards.toml").write_text('person = "holder"\n[columns.spend]\nbounds = [0, 500]')
    (tmp_path / "plan.toml").write_text(
        'table = "loans.csv"\nschema = "loans.toml"\n[budget]\nepsilon = 9\ndelta = 0\nadjacency = '
        '"add-remove"\n'
        f'[statistics.spend]\nsql = "{JOINED}"\nepsilon = 1\nattack_trials = 100\nlookup.zones = '
        '"zones.csv"\n'
        'also.cards = "cards.csv"\nalso_schema.cards = "cards.toml"\n'
    )
    return tmp_path


def test_the_command_takes_other_tables(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    flags = (
        "--lookup zones=zones.csv --also cards=cards.csv --also-schema cards=cards.toml --schema loans.toml"
    )
    shown = cli(
        "query",
        "loans.csv",
        JOINED,
        *flags.split(),
        "--epsilon=1",
        "--adjacency=substitute",
        "--seed=0",
        "--json",
    )
    assert [row["zone"] for row in shown.json["rows"]] == ["cold", "warm"]


@pytest.mark.slow
def test_a_plan_joins_is_checked_without_its_tables_and_pays_anew_for_a_changed_one(folder, tmp_path_factory):
    plan, moved = folder / "plan.toml", tmp_path_factory.mktemp("elsewhere") / "dossier"
    shutil.move(run(plan, out=folder / "dossier").folder, moved)
    assert check(moved).faults == ()
    assert json.loads((moved / "evidence/findings.json").read_text())["format"] == 2
    assert price_plan(plan).quotes[0].paid
    cards(200, 100).with_columns(spend=pl.lit("much")).write_csv(folder / "cards.csv")
    assert not price_plan(plan, fit_check=False).quotes[0].paid
    with pytest.raises(InputError, match=r"(?s)cards\.csv.*fit check"):
        price_plan(plan)


def test_a_plan_joins_a_folder_of_parquet_files(folder):
    (folder / "parts").mkdir()
    pl.read_csv(folder / "cards.csv").write_parquet(folder / "parts/0.parquet")
    plan = folder / "plan.toml"
    plan.write_text(plan.read_text().replace('"cards.csv"', '"parts"'))
    assert check(run(plan, out=folder / "dossier").folder).faults == ()
    assert price_plan(plan).quotes[0].paid
    shutil.copy(folder / "parts/0.parquet", folder / "parts/1.parquet")
    assert not price_plan(plan).quotes[0].paid
