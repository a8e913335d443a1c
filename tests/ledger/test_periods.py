import json
import sqlite3
from contextlib import closing
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakspan.core.errors import InputError
from leakspan.ledger import (
    Allowance,
    BudgetExceeded,
    Charge,
    Cost,
    LedgerDamaged,
    create_ledger,
    export_ledger,
    open_ledger,
    renew_ledger,
    verify_ledger,
)
from leakspan.ledger.accounts import open_accounts
from leakspan.ledger.book import resuming
from leakspan.ledger.chain import canonical, link_after
from leakspan.ledger.statement import replay
from leakspan.ledger.terms import make_terms
from leakspan.report import to_json


def charge(epsilon, envelope="statistics"):
    return Charge(envelope, "q", Cost(epsilon), Cost(2 * epsilon))


@pytest.fixture
def path(tmp_path):
    ledger = create_ledger(tmp_path / "l.db", epsilon=2, delta=1e-6, adjacency="add-remove")
    ledger.release(charge(1.5), bytes, "first answer")
    return tmp_path / "l.db"


def stored_format(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT format FROM leakspan_ledger").fetchone()[0]


def test_a_period_has_its_own_cap_and_the_guarantee_covers_them_all(path):
    opened_before = open_ledger(path)
    assert stored_format(path) == 1
    renew_ledger(path, epsilon=1, delta=2e-6, period="2027")
    opened_before.release(charge(1), bytes)
    with pytest.raises(BudgetExceeded, match="budget renew"):
        opened_before.release(charge(0.25), bytes)  # What the first period left is lost.
    assert opened_before.release(charge(1.5), bytes, "first answer").replayed

    shown = to_json(verify_ledger(path))
    assert (shown["guarantee"]["epsilon"], shown["guarantee"]["delta"]) == (3, 3e-6)
    assert shown["cap"] == {"epsilon": 1, "delta": 2e-6}
    spent = [(each["name"], each["spent"]["epsilon"]) for each in shown["periods"]]
    assert spent == [("first", 1.5), ("2027", 1)]
    assert stored_format(path) == 2


def test_an_extract_is_format_2_only_after_a_renewal(path):
    out = path.with_suffix(".json")
    export_ledger(path, out=out)
    assert json.loads(out.read_text())["format"] == 1
    renew_ledger(path, epsilon=1, delta=0, period="2027")
    export_ledger(path, out=out, force=True)
    content = json.loads(out.read_text())
    assert (content["format"], verify_ledger(out).guarantee.epsilon) == (2, 3)
    out.write_text(json.dumps(content | {"total": content["cap"]}))
    with pytest.raises(LedgerDamaged, match="total"):
        verify_ledger(out)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"period": "first"}, "already has"),
        ({"period": " "}, "some text"),
        ({"delta": 0.9999995}, "1 or more"),
    ],
)
def test_a_bad_renewal_changes_nothing(path, asked, cause):
    head = verify_ledger(path).head
    with pytest.raises(InputError, match=cause):
        renew_ledger(path, **{"epsilon": 1, "delta": 0, "period": "2027"} | asked)
    assert (verify_ledger(path).head, stored_format(path)) == (head, 1)


def test_envelopes_keep_their_shares(tmp_path):
    sizes = {"training": (3, 1e-6)}
    ledger = create_ledger(tmp_path / "l.db", epsilon=4, delta=2e-6, adjacency="substitute", envelopes=sizes)
    envelopes = renew_ledger(ledger, epsilon=2, delta=4e-6, period="next").terms.envelopes
    assert envelopes["training"] == Allowance(Fraction(3, 2), Fraction(2, 10**6))


def test_a_closed_period_does_not_pay_for_a_retry(path):
    def interrupted():
        raise MemoryError

    with pytest.raises(MemoryError):
        resuming(open_ledger(path)).release(charge(0.5), interrupted, "cut short")
    ledger = resuming(renew_ledger(path, epsilon=1, delta=0, period="2027"))
    ledger.release(charge(0.5), bytes, "cut short")
    assert ledger.statement().spent.epsilon == 0.5


@pytest.mark.parametrize(
    ("old", "new"),
    [('"add-remove"', '"substitute"'), ('"2027"', '"first"'), ('"epsilon":"1/2"', '"epsilon":"3/2"')],
)
def test_a_chain_with_rebuilt_hashes_cannot_change_the_terms_or_pass_a_cap(path, old, new):
    ledger = renew_ledger(path, epsilon=1, delta=0, period="2027")
    ledger.release(charge(0.5), bytes)
    links = list(ledger.statement().links)
    forged = links[:3]
    for link in links[3:]:
        forged.append(link_after(forged[-1].digest, canonical(json.loads(link.text.replace(old, new)))))
    assert forged != links
    with pytest.raises(LedgerDamaged, match=r"entry [34]"):
        replay("forged", forged)


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(0, 3), st.booleans()), max_size=25))
def test_adding_charges_at_once_equals_adding_them_in_turn(asked):
    terms = make_terms(epsilon=3, delta=1e-5, adjacency="add-remove", envelopes={"training": (1, 3e-6)})
    charges = [
        Charge("training" if training else "statistics", "q", Cost(Fraction(epsilon, 97), delta * 1e-7))
        for epsilon, delta, training in asked
    ]
    accounts = open_accounts(terms)
    try:
        for each in charges:
            accounts = accounts.after(each)
    except BudgetExceeded:
        accounts = None
    assert open_accounts(terms).after_all(charges) == accounts
