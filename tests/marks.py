"""Sharing the cases of one test between `make test` and `make test-slow`."""

import pytest


def slow_but(cases, *quick):
    """A test's `cases`, all marked slow but those that are, or begin with, one of `quick`."""
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    assert set(quick) <= {row[0] for row in rows}
    return [pytest.param(*row, marks=() if row[0] in quick else pytest.mark.slow) for row in rows]
