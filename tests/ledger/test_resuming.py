import errno

import pytest

from leakspan import InputError
from leakspan.ledger import BudgetExceeded, Charge, Cost, create_ledger, open_ledger
from leakspan.ledger.accidents import before_noise
from leakspan.ledger.book import resuming
from leakspan.ledger.store import Tables

WHOLE_CAP = Charge("statistics", "everything", substitute=Cost(1))


@pytest.fixture
def ledger(tmp_path):
    return resuming(create_ledger(tmp_path / "budget.db", epsilon=1, delta=0, adjacency="substitute"))


def raising(error):
    def produce():
        raise error

    return produce


def test_an_interrupted_charge_is_taken_over_by_the_same_request_alone(ledger):
    with pytest.raises(KeyboardInterrupt):
        ledger.release(WHOLE_CAP, raising(KeyboardInterrupt), "a")
    with pytest.raises(BudgetExceeded):
        ledger.release(WHOLE_CAP, lambda: b"other", "b")
    with pytest.raises(InputError, match="different request"):
        ledger.release(Charge("statistics", "something else", substitute=Cost(1)), lambda: b"other", "a")
    assert ledger.release(WHOLE_CAP, lambda: b"answer", "a").answer == b"answer"
    assert len(ledger.verify().paid) == 1


def test_a_charge_whose_release_failed_is_not_taken_over(ledger):
    with pytest.raises(OverflowError):
        ledger.release(WHOLE_CAP, raising(OverflowError), "a")
    with pytest.raises(BudgetExceeded):
        ledger.release(WHOLE_CAP, lambda: b"luckier", "a")


def test_two_runs_at_once_show_one_answer(ledger):
    def overtaken():
        assert ledger.release(WHOLE_CAP, lambda: b"quick", "a").answer == b"quick"
        return b"slow"

    assert ledger.release(WHOLE_CAP, overtaken, "a").answer == b"quick"
    assert len(ledger.verify().paid) == 1


@pytest.mark.parametrize("request_id", ["a", None])
@pytest.mark.parametrize(
    "accident",
    [
        raising(MemoryError),
        raising(OSError(errno.ENOSPC, "No space left on device")),
        lambda: before_noise(raising(InputError("The connection was lost."))),
    ],
)
def test_an_accident_leaves_the_charge_to_the_same_request(ledger, accident, request_id):
    with pytest.raises((MemoryError, InputError), match="takes that charge over"):
        ledger.release(WHOLE_CAP, accident, request_id)
    assert ledger.release(WHOLE_CAP, lambda: b"answer", request_id).answer == b"answer"
    assert [entry.status for entry in ledger.verify().entries] == ["answered"]


def test_a_charge_with_no_id_is_left_to_its_own_user_and_a_users_mechanism_takes_none_over(ledger):
    with pytest.raises(KeyboardInterrupt):
        ledger.release(WHOLE_CAP, raising(KeyboardInterrupt))
    for other in (resuming(open_ledger(ledger.name, who="a colleague")), open_ledger(ledger.name)):
        with pytest.raises(BudgetExceeded):
            other.release(WHOLE_CAP, lambda: b"other")


def test_two_runs_at_once_with_no_id_pay_for_each_answer_shown(ledger):
    half = Charge("statistics", "half", substitute=Cost(0.5))

    def overtaken(charge):
        assert ledger.release(charge, lambda: b"quick").answer == b"quick"
        return b"slow"

    quarter = Charge("statistics", "quarter", substitute=Cost(0.25))
    assert ledger.release(quarter, lambda: overtaken(quarter)).answer == b"slow"
    with pytest.raises(BudgetExceeded):
        ledger.release(half, lambda: overtaken(half))
    assert [ledger.answer(entry.number) for entry in ledger.verify().paid] == [b"quick", b"slow", b"quick"]


def test_the_slower_run_shows_nothing_of_its_own_failure(ledger):
    def overtaken():
        ledger.release(WHOLE_CAP, lambda: b"quick", "a")
        raise OverflowError

    assert ledger.release(WHOLE_CAP, overtaken, "a").answer == b"quick"


def test_the_slower_run_shows_no_answer_after_the_quicker_ones_failure(ledger):
    def overtaken():
        with pytest.raises(OverflowError):
            ledger.release(WHOLE_CAP, raising(OverflowError), "a")
        return b"luckier"

    with pytest.raises(InputError, match="Another run"):
        ledger.release(WHOLE_CAP, overtaken, "a")


@pytest.mark.parametrize("outcome", [lambda: b"unseen", raising(OverflowError)])
def test_an_outcome_that_cannot_be_recorded_is_not_shown(ledger, monkeypatch, outcome):
    def fill_the_disk():
        monkeypatch.setattr(Tables, "append", lambda *_: raising(OSError(errno.ENOSPC, "No space"))())
        return outcome()

    with pytest.raises(InputError, match=r"No space.* withheld"):
        ledger.release(WHOLE_CAP, fill_the_disk, "a")
    monkeypatch.undo()
    assert ledger.release(WHOLE_CAP, lambda: b"answer", "a").entry == 1
