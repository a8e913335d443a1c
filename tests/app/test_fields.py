"""Numbers as people type them."""

import pytest

from leakspan import InputError
from leakspan.app.screens import fields
from leakspan.report.words import Language


@pytest.mark.parametrize(
    ("language", "typed", "expected"),
    [
        ("en", "20,000", 20000),
        ("en", "-1,234,567.5", -1234567.5),
        ("en", "1e-5", 1e-5),
        ("fr", "20\u202f000,5", 20000.5),
        ("fr", "1,500", 1.5),
        ("fr", "0.5", 0.5),
        *(("en", typed, None) for typed in ("1,5", "0,500", "30 45", "20,30,40", "inf", "five", "")),
        *(("fr", typed, None) for typed in ("30 45", "1,2,3", "1.000,5")),
    ],
)
def test_a_number_is_read_as_it_was_meant_or_refused(monkeypatch, language, typed, expected):
    monkeypatch.setattr(fields, "language", lambda: Language(language))
    if expected is None:
        with pytest.raises(InputError, match="Enter a number"):
            fields.number(typed)
    else:
        assert fields.number(typed) == expected == fields.number(fields.written(float(expected)))
