from fractions import Fraction

import pytest

from leakspan.ledger import BudgetExceeded, Charge, Cost, create_ledger, open_ledger
from leakspan.ledger.privacy_filter import largest_rho
from tests.ledger.tools import charge, never, run_sql

TERMS = ("--epsilon", 4, "--delta", 2e-6, "--adjacency", "substitute")


@pytest.fixture
def ledger(cli, tmp_path):
    location = tmp_path / "customers.db"
    assert cli("budget", "init", location, *TERMS, "--envelope", "training=3,1e-6").status == 0
    opened = open_ledger(location)
    opened.release(charge(0.05), lambda: b"a")
    opened.release(Charge("statistics", "<script>alert(1)</script>", None, Cost(0.2)), lambda: b"b")
    with pytest.raises(BudgetExceeded):
        opened.release(charge(5), never)
    opened.record_refusal("SELECT * FROM data", "Raw rows.")
    return location


def test_show_gives_the_cap_the_gauge_and_both_columns(cli, ledger):
    shown = cli("budget", "show", ledger, "--json").json
    assert shown["cap"] == {"epsilon": 4, "delta": 2e-6}
    assert shown["spent"] == {"epsilon": 0.3, "delta": 0}
    assert shown["envelopes"]["statistics"]["room"]["epsilon"] == 0.7
    assert shown["summed"]["add_remove"]["epsilon"] == "inf"
    assert [entry["status"] for entry in shown["entries"]] == ["answered"] * 2 + ["refused"] * 2
    assert shown["entries"][0]["cost"]["add_remove"] == {"epsilon": 0.05, "delta": 0}
    assert "“customers”" in cli("budget", "show", ledger).out


@pytest.mark.parametrize(("language", "word"), [("en", "refused"), ("fr", "refusée")])
def test_the_page_keeps_a_request_as_text(cli, ledger, tmp_path, language, word):
    page = tmp_path / "budget.html"
    assert word in cli("budget", "show", ledger, "--report", page, "--lang", language).out
    assert "&lt;script&gt;" in page.read_text()
    assert "<script>" not in page.read_text()


def test_verify_and_export(cli, ledger, tmp_path):
    extract = tmp_path / "extract.json"
    head = cli("budget", "export", ledger, "--out", extract, "--json").json["head"]
    assert cli("budget", "export", ledger, "--out", extract).status == 2
    assert cli("budget", "export", ledger, "--out", ledger, "--force").status == 2
    assert "Nothing up to the head" in cli("budget", "verify", extract, "--head", head).out
    assert cli("budget", "verify", ledger, "--head", "0" * 64).status == 1
    run_sql(
        str(ledger), "UPDATE leakspan_entries SET record = replace(record, '1/5', '1/9') WHERE number = 3"
    )
    for name in ("show", "verify"):
        outcome = cli("budget", name, ledger)
        assert (outcome.status, outcome.out) == (1, "")
        assert "entry 3 does not match" in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--envelope", "trainnig=1,0"), "Did you mean 'training'"),
        (("--envelope", "training=1"), "training=3,1e-6"),
        (("--envelope", "training=1,0", "--envelope", "training=2,0"), "twice"),
        (("--envelope", "training=3,0", "--envelope", "statistics=2,0"), "passes the cap"),
        (("--envelope", "training=1,1e-5"), "passes the cap"),
        (("--epsilon", "nan"), "epsilon of the cap"),
        (("--epsilon", 0), "above 0"),
        (("--delta", 1), "below 1"),
        (("--population", " "), "population"),
    ],
)
def test_bad_terms_create_nothing(cli, tmp_path, flags, message):
    outcome = cli("budget", "init", tmp_path / "budget.db", *TERMS, *flags)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err


def test_an_envelope_with_only_crumbs_left_is_called_used_up(cli, tmp_path):
    book = create_ledger(tmp_path / "l.db", epsilon=2, delta=3e-6, adjacency="substitute")
    book.release(Charge("statistics", "small", None, Cost(0.01)), bytes)
    assert "used up" not in cli("budget", "show", book.name).out
    rest = largest_rho(Fraction(2), Fraction(1, 10**6)) - Cost(0.01).rho - Fraction(1, 10**9)
    book.release(Charge("statistics", "the rest", None, Cost(2, 1e-6, rest, Fraction(0))), bytes)
    (line,) = (
        row for row in cli("budget", "show", book.name).out.splitlines() if row.startswith("statistics")
    )
    assert line.strip().endswith("none: it is used up")
    room = cli("budget", "show", book.name, "--json").json["envelopes"]["statistics"]["room"]
    assert 4.47e-5 < room["epsilon"] <= 2e-9**0.5
    with pytest.raises(BudgetExceeded, match=r"is used up .*budget renew"):
        book.release(Charge("statistics", "more", None, Cost(0.01)), never)
