"""The known ways in which libraries of private statistics leak, one test each."""

import math
import multiprocessing
import warnings
from decimal import Decimal

import polars as pl
import pytest

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.randomness import Randomness
from leakspan.ledger import create_ledger, open_ledger
from leakspan.statistics import query
from leakspan.statistics.noising import add_noise
from leakspan.tables.engines.duck import DuckDB
from tests.statistics.samples import BY_PERSON, BY_ROW, before_noise, loans, priced, rehearse, values

LOANS = loans(200, 50)
COUNT = "SELECT COUNT(*) AS n FROM data"


def test_noise_is_whole_so_no_low_bit_betrays_the_input():
    mechanism = priced(
        "SELECT region, SUM(amount), VARIANCE(age), MEDIAN(age) FROM data GROUP BY 1"
    ).mechanism.parts[0]
    noisy = add_noise(mechanism, before_noise(LOANS, mechanism), Randomness())
    assert {type(part) for groups in noisy.parts.values() for parts in groups for part in parts} == {int}


def test_sums_are_exact_whatever_the_order_and_beyond_64_bits():
    schema = {"person": "id", "columns": {"x": {"bounds": [-5e9, 5e9], "step": 0.01}}}
    mechanism = priced("SELECT SUM(x) FROM data", schema, max_rows=1_000_000).mechanism.parts[0]
    table = pl.DataFrame({"id": range(4), "x": [Decimal(text) for text in ("5e9", "0.01", "-5e9", "0.02")]})
    assert [*before_noise(table, mechanism).totals.values()] == [[(3,)]]
    assert [*before_noise(table.reverse(), mechanism).totals.values()] == [[(3,)]]
    # Each row weighs 10¹² units, so ten million of them pass 2⁶³.
    heavy = priced("SELECT AVG(x) FROM data", {"columns": schema["columns"]}).mechanism.parts[0]
    rows = pl.select(x=pl.repeat(5e9, 10_000_000))
    assert [*before_noise(rows, heavy).totals.values()] == [[(0, 10**19)]]


def test_bounds_are_never_read_from_the_data():
    with pytest.raises(InputError, match="never read from the data"):
        rehearse(LOANS, "SELECT MEDIAN(score) FROM data")
    with pytest.raises(InputError, match="still a draft"):
        rehearse(LOANS, COUNT, {**BY_ROW, "drafted": True})


def test_keys_are_never_read_from_the_data_for_free(tmp_path, ledger):
    table = pl.DataFrame({"shop": ["common"] * 500 + ["one person's secret"]})
    sql = "SELECT shop, COUNT(*) FROM data GROUP BY 1"
    result = query(table, sql, schema=BY_ROW, ledger=ledger, epsilon=1)
    assert [row["shop"] for row in result.rows] == ["common"]
    assert result.guarantee.delta == 1e-6
    assert b"secret" not in (tmp_path / "budget.db").read_bytes()
    pure = create_ledger(tmp_path / "pure.db", epsilon=1, delta=0, adjacency="add-remove")
    with pytest.raises(InputError, match="not public"):
        query(table, sql, schema=BY_ROW, ledger=pure, epsilon=1)


def test_a_zero_key_does_not_show_the_sign_of_one_row():
    result = rehearse(
        pl.DataFrame({"score": [-0.0, 0.0, 0.0]}), "SELECT -1 * score, COUNT(*) FROM data GROUP BY 1"
    )
    assert repr(values(result)) == "[(0, 3)]"


def test_nothing_recorded_depends_on_the_size_of_the_table(ledger):
    for table in (LOANS, LOANS.clear()):
        query(table, "SELECT AVG(age) FROM data", schema=BY_PERSON, ledger=ledger, epsilon=1, fit_check=False)
    first, second = ledger.statement().entries
    assert first.charge == second.charge


@pytest.mark.parametrize("bad", [None, math.nan, math.inf, -math.inf, 1e300])
def test_a_bad_number_is_missing(bad):
    table = pl.DataFrame({"amount": [10.0, 30.0, bad]})
    result = rehearse(table, "SELECT COUNT(*), COUNT(amount), SUM(amount), AVG(amount) FROM data")
    assert values(result) == [pytest.approx((3, 2, 40, 20))]


def test_rows_with_no_person_are_dropped():
    table = pl.DataFrame({"customer": ["a", None, "", "  ", "b"]})
    assert values(rehearse(table, COUNT, BY_PERSON, max_rows=9)) == [(2,)]


def test_no_cell_causes_an_error_a_warning_or_a_log_line(tmp_path, capfd, caplog):
    path = tmp_path / "loans.csv"
    path.write_bytes(b'customer,age,amount\n1,20,0\n2,secret,1e999\n3,\xff\xfe,"open\n4\n5,1,2,3,4\n6,40,2\n')
    with warnings.catch_warnings(action="error"):
        result = rehearse(
            path, "SELECT SUM(age), MEDIAN(amount) FROM data WHERE COALESCE(age / amount, 1) > 0", BY_PERSON
        )
    assert values(result)[0][0] == 60
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_the_order_of_rows_does_not_show():
    sql = "SELECT shop, region, SUM(amount), MEDIAN(age) FROM data GROUP BY ALL"
    options = {"epsilon": 40, "max_groups": 2, "max_rows": 1}
    result = rehearse(LOANS, sql, BY_PERSON, **options)
    assert result.rows
    assert rehearse(LOANS.reverse(), sql, BY_PERSON, **options).rows == result.rows


def test_the_text_of_the_query_never_reaches_an_engine(monkeypatch):
    sent, render = [], DuckDB.render
    monkeypatch.setattr(DuckDB, "render", lambda *call: sent.append(render(*call)) or sent[-1])
    sql = "SELECT SUM(amount) AS alias /* remark */ FROM data WHERE shop = 'it''s; DROP' ORDER BY alias"
    rehearse(LOANS, sql)
    joined = (
        "WITH alias AS (SELECT customer, region, MAX(shop) || '); DROP' AS remark FROM data GROUP BY ALL) "
        "SELECT 'DROP', COUNT(*) FROM alias JOIN zones USING (region) WHERE remark <> amount"
    )
    zones = pl.DataFrame({"region": ["east"], "amount": ["'; DROP"]})
    rehearse(LOANS, joined, BY_PERSON, lookup={"zones": zones})
    assert len(sent) == 2
    words = ("amount", "alias", "remark", "DROP", "zones", "region")
    assert not any(word in statement for statement in sent for word in words)


def _draws(location):
    sql = "SELECT region, SUM(amount) FROM data GROUP BY 1"
    return [
        total
        for _, total in values(
            query(LOANS.clear(), sql, schema=BY_ROW, ledger=location, epsilon=1e-6, fit_check=False)
        )
    ]


def test_no_draw_is_shared_between_cells_or_runs(ledger):
    assert len({*_draws(ledger), *_draws(ledger)}) == 8


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_does_not_copy_the_noise():
    mechanism = priced("SELECT SUM(amount) FROM data", epsilon=1e-3).mechanism.parts[0]
    exact, forking = before_noise(LOANS, mechanism), multiprocessing.get_context("fork")
    add_noise(mechanism, exact, Randomness())
    drawn = forking.SimpleQueue()
    for _ in range(2):
        child = forking.Process(target=lambda: drawn.put(repr(add_noise(mechanism, exact, Randomness()))))
        child.start()
        child.join()
        assert child.exitcode == 0
    assert drawn.get() != drawn.get()


def test_a_seed_is_marked_and_never_charged(ledger, tmp_path):
    result = rehearse(LOANS, COUNT, out=tmp_path / "answer.csv")
    assert result.guarantee.rehearsal
    assert "rehearsal" in pl.read_csv(tmp_path / "answer.csv").columns
    with pytest.raises(PrivacyError, match="seed"):
        query(LOANS, COUNT, schema=BY_ROW, ledger=ledger, epsilon=1, seed=1)
    with pytest.raises(InputError, match="must be charged"):
        query(LOANS, COUNT, schema=BY_ROW, adjacency="add-remove", epsilon=1)


def test_figures_used_only_to_choose_rows_are_noisy_and_paid_for():
    sql = "SELECT region, COUNT(*) AS n FROM data GROUP BY 1"
    choosing = priced(f"{sql} HAVING SUM(age) > 5 ORDER BY MEDIAN(amount) LIMIT 1", BY_ROW)
    assert choosing.guarantee.epsilon == 1
    assert choosing.expected_errors["n"] > priced(sql, BY_ROW).expected_errors["n"]
    kept = {
        len(rehearse(LOANS.clear(), f"{sql} HAVING n > 0", epsilon=0.1, seed=seed).rows) for seed in range(4)
    }
    assert len(kept) > 1


def test_a_sum_does_not_assume_a_public_size():
    schema = {"columns": {"x": {"bounds": [100, 101], "step": 1}}}
    for adjacency in ("add-remove", "substitute"):
        (noise,) = priced("SELECT SUM(x) FROM data", schema, adjacency).mechanism.parts[0].noises.values()
        assert noise.scale == 101


def test_the_unit_and_the_adjacency_are_never_assumed(tmp_path, ledger):
    with pytest.raises(InputError, match="`adjacency`"):
        query(LOANS, COUNT, schema=BY_ROW, epsilon=1, seed=0)
    with pytest.raises(InputError, match="kept under add-remove"):
        query(LOANS, COUNT, schema=BY_ROW, epsilon=1, ledger=ledger, adjacency="substitute")
    homes = create_ledger(tmp_path / "homes.db", epsilon=1, delta=0, adjacency="substitute", unit="household")
    with pytest.raises((InputError, PrivacyError), match="household"):
        query(LOANS, COUNT, schema=BY_PERSON, epsilon=1, ledger=homes)


def test_the_budget_outlives_a_restart_and_a_retry_draws_no_new_noise(tmp_path):
    location = tmp_path / "small.db"
    create_ledger(location, epsilon=0.01, delta=0, adjacency="substitute")
    sql = "SELECT day, score > 0, AVG(amount) FROM data WHERE day = '2023-01-01' GROUP BY ALL"
    request = {"schema": BY_ROW, "ledger": location, "epsilon": 0.01}
    first = query(LOANS, sql, **request, request_id="march")
    again = query(LOANS.clear(), sql, **request, request_id="march")
    assert (again.rows, again.entry, again.replayed) == (first.rows, first.entry, True)
    with pytest.raises(PrivacyError):
        query(LOANS, sql, **request)
    with pytest.raises(InputError, match="different request"):
        query(LOANS, COUNT, **request, request_id="march")
    assert len(open_ledger(location).statement().paid) == 1


def test_one_cell_does_not_change_how_others_are_read(tmp_path):
    schema = {**BY_ROW, "file": {"separator": ";", "decimal": ",", "date_order": "mdy"}}
    path = tmp_path / "loans.csv"
    path.write_text("day;amount\n01/02/2023;1,5\n13/01/2023;2.5\n")
    sql = "SELECT MONTH(day), SUM(amount) FROM data GROUP BY 1 LIMIT 2"
    assert values(rehearse(path, sql, schema)) == [(1, 1.5), (2, 0)]


@pytest.mark.parametrize("keys", ["", "region,", "shop,"])
def test_a_table_with_no_rows_is_like_any_other(keys):
    sql = f"SELECT {keys} COUNT(*), STDDEV(amount), MEDIAN(age) FROM data GROUP BY ALL ORDER BY 1"
    result = rehearse(LOANS.clear(), sql, BY_PERSON, epsilon=1)
    assert result.to_frame().shape == {"": (1, 9), "region,": (4, 10), "shop,": (0, 10)}[keys]
