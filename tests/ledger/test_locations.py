import pytest

from leakspan.ledger.book import is_connection_string


@pytest.mark.parametrize(
    "path",
    [r"C:\Users\ann@bank.example\budget.db", "C:/Users/ann@bank/budget.db", r"\\?\d:\a@b.db", "ann@bank.db"],
)
def test_a_path_with_an_at_sign_is_no_url(path):
    assert not is_connection_string(path)


@pytest.mark.parametrize("text", ["u:secret@127.0.0.1/budget", r"BANK\ann:secret@127.0.0.1/budget"])
def test_a_password_before_an_at_sign_is_still_seen(text):
    assert is_connection_string(text)
