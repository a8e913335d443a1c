import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from leakspan import InputError, PrivacyError
from leakspan.core.limits import Limit
from leakspan.ledger import BudgetExceeded, Charge, Cost, limits, open_ledger
from tests.ledger.tools import charge, never, new_ledger, run_sql


def statuses(location):
    return [entry.status for entry in open_ledger(location).verify().entries]


def test_the_debit_is_committed_before_the_data_is_read(location):
    def produce():
        return str(open_ledger(location).statement().spent.epsilon).encode()

    assert new_ledger(location).release(charge(0.3), produce).answer == b"3/10"


def test_the_budget_outlives_the_process_and_refusals_are_recorded(location):
    new_ledger(location, who="analyst one").release(charge(0.7), lambda: b"a")
    ledger = open_ledger(location, who="analyst two")
    with pytest.raises(
        BudgetExceeded, match=r"needs ε = 0.4, δ = 0, .* room for ε = 0.3, δ = 0 \(add-remove"
    ):
        ledger.release(charge(0.4), never)
    with pytest.raises(PrivacyError, match="rehearsal"):
        ledger.release(charge(0.1, rehearsal=True), never)
    with pytest.raises(PrivacyError, match="different units"):
        ledger.release(charge(0.1, unit="row"), never)
    ledger.record_refusal("SELECT * FROM data", "Raw rows are not statistics.")
    statement = open_ledger(location).statement()
    assert [(entry.who, entry.status) for entry in statement.entries] == [
        ("analyst one", "answered"),
        *[("analyst two", "refused")] * 4,
    ]
    assert statement.entries[-1].reason == "Raw rows are not statistics."
    assert statement.spent.epsilon == Fraction(7, 10)


def test_a_retry_is_free_even_when_nothing_is_left(location):
    request = charge(1, details={"bounds": (0, 0.1), "scale": Fraction(1, 3), "cap": float("inf")})
    first = new_ledger(location).release(request, lambda: b"noisy", "monthly")
    again = open_ledger(location).release(request, never, "monthly")
    assert (again.answer, again.entry, again.head) == (b"noisy", first.entry, first.head)
    assert (first.replayed, again.replayed) == (False, True)
    assert open_ledger(location).statement().answered("monthly")


@pytest.mark.parametrize("other", [charge(0.2), charge(0.1, details={"where": "age > 40"})])
def test_an_id_cannot_be_reused_for_another_request(location, other):
    ledger = new_ledger(location)
    ledger.release(charge(0.1), lambda: b"a", "monthly")
    with pytest.raises(InputError, match="different request, in entry 1"):
        ledger.release(other, never, "monthly")
    assert statuses(location) == ["answered", "refused"]


def test_requests_without_an_id_are_never_retries(location):
    ledger = new_ledger(location)
    assert [ledger.release(charge(0.1), draw).answer for draw in (lambda: b"a", lambda: b"")] == [b"a", b""]


def test_a_failure_is_not_refunded_and_its_retry_pays_again(location):
    def fail():
        raise RuntimeError("a cell of the data")

    ledger = new_ledger(location)
    with pytest.raises(RuntimeError):
        ledger.release(charge(0.4), fail, "monthly")
    assert not ledger.statement().answered("monthly")
    assert not ledger.release(charge(0.4), lambda: b"a", "monthly").replayed
    statement = ledger.statement()
    assert (statuses(location), statement.spent.epsilon) == (["failed", "answered"], Fraction(8, 10))
    assert not any("a cell" in link.text for link in statement.links)


def test_a_stored_answer_is_read_back_by_its_entry(location):
    ledger = new_ledger(location)
    receipt = ledger.release(charge(0.1), lambda: b"noisy")
    assert open_ledger(location).answer(receipt.entry) == b"noisy"
    with pytest.raises(InputError, match="no answer for entry 0"):
        ledger.answer(0)


def test_a_cap_made_of_the_costs_themselves_fits_them(location):
    cost = Cost(Fraction(1000, 3001), Fraction(1, 3_000_000))
    envelopes = {"training": (cost.epsilon, cost.delta)}
    ledger = new_ledger(location, 2 * cost.epsilon, 2 * cost.delta, envelopes=envelopes)
    for envelope in ("statistics", "training"):
        ledger.release(Charge(envelope, "all of it", cost), lambda: b"a")
    assert open_ledger(location).statement().spent == ledger.terms.cap


def test_a_forecast_spends_nothing(location):
    ledger = new_ledger(location)
    ledger.release(charge(0.5), lambda: b"a")
    before = ledger.statement()
    assert before.would_fit([charge(0.25)] * 3).refused == 2
    assert ledger.statement() == before


def test_an_answer_can_hold_a_model(location):
    weights = os.urandom(20 * 2**20)
    training = charge(1, 1e-6, envelope="training")
    new_ledger(location, 2, 1e-6, envelopes={"training": (1, 1e-6)}).release(
        training, lambda: weights, "model"
    )
    assert open_ledger(location).release(training, never, "model").answer == weights


def test_any_text_is_stored_as_it_is(location):
    text = "'); DROP TABLE leakspan_entries; -- %s ? \0 \udc80 é 客"
    new_ledger(location, population=text).release(Charge("statistics", text, Cost(1)), lambda: b"a", text)
    statement = open_ledger(location).verify()
    assert {
        statement.terms.population,
        statement.entries[0].description,
        statement.entries[0].request_id,
    } == {text}


def test_force_replaces_only_a_ledger_that_has_charged_nothing(location):
    new_ledger(location)
    with pytest.raises(InputError, match="pass `force=True`"):
        new_ledger(location, 2)
    new_ledger(location, 2, force=True).release(charge(2), lambda: b"a")
    with pytest.raises(InputError, match="holds charges"):
        new_ledger(location, 3, force=True)
    assert open_ledger(location).terms.cap.epsilon == 2


def test_a_missing_ledger_is_not_created_by_opening_it(location, tmp_path):
    with pytest.raises(InputError, match="budget init"):
        open_ledger(location)
    assert not list(tmp_path.iterdir())


def test_a_newer_format_is_refused(location):
    new_ledger(location)
    run_sql(location, "UPDATE leakspan_ledger SET format = 99")
    with pytest.raises(InputError, match="Upgrade leakspan"):
        open_ledger(location)


def test_other_files_are_left_alone(tmp_path):
    table, database = tmp_path / "people.csv", tmp_path / "other.db"
    table.write_text("name,age\n" * 100)
    run_sql(str(database), "CREATE TABLE people (age INTEGER)")
    for path in (table, database):
        content = path.read_bytes()
        with pytest.raises(InputError, match="not a leakspan ledger"):
            new_ledger(path, force=True)
        assert path.read_bytes() == content
    with pytest.raises(InputError, match="folder"):
        new_ledger(tmp_path)


@pytest.mark.parametrize("name", ["new folder/é?mode=ro#%41.db", ":memory:", "file:x"])
def test_a_path_is_only_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_ledger(name)
    assert open_ledger(tmp_path / name).terms.cap.epsilon == 1


def test_threads_and_copies_share_one_budget(location):
    ledger = new_ledger(location)

    def granted(shared):
        try:
            return bool(shared.release(charge(0.1), lambda: b"a"))
        except BudgetExceeded:
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(granted, [ledger, pickle.loads(pickle.dumps(ledger))] * 8)) == 10


def test_limits_are_refused_and_leave_a_sound_ledger(tmp_path, monkeypatch):
    location = tmp_path / "budget.db"
    ledger = new_ledger(location)
    monkeypatch.setattr(limits, "ANSWER_BYTES", Limit(3, "bytes in an answer"))
    monkeypatch.setattr(limits, "REQUESTS", Limit(1, "requests"))
    attempts = [
        ("bytes in the description", charge(0.1, details={"keys": "k" * 2**22}), None),
        ("request id", charge(0.1), "x" * 1001),
        ("request id", charge(0.1), ""),
        ("bytes in an answer", charge(0.1), None),
        ("requests", charge(0.1), None),
    ]
    for message, request, request_id in attempts:
        with pytest.raises(InputError, match=message):
            ledger.release(request, lambda: b"four", request_id)
    assert statuses(location) == ["failed"]
