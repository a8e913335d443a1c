"""Which figures are too noisy to use. The rule sees noisy values only, so a mark costs nothing."""

from leakspan.statistics.estimates import Estimate

MARK = "*"


def too_noisy(figure: Estimate) -> bool:
    """Whether the interval reaches further from the value than half of that value."""
    return max(figure.high - figure.value, figure.value - figure.low) > abs(figure.value) / 2
