"""The upper bounds that the app prints itself. Each is rounded up."""

from fractions import Fraction

from leakspan.core.rounding import exact
from leakspan.ledger.amounts import printed_above
from leakspan.report.words import Text, percent_up, up


def amount(epsilon: float | Fraction) -> Text:
    """An ε that is spent, or would be."""
    return up(printed_above(exact(epsilon)))


def one_in(k: int) -> Text:
    return percent_up(1 / k)
