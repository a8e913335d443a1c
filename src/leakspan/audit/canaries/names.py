"""The canaries by name. The command line imports this, so it stays light."""

from enum import StrEnum


class Canary(StrEnum):
    """How the attacker picks the record that differs. S1 to S5 are the scenarios of Pradhan et al."""

    WORST_CASE = "worst-case"
    """S1: no other record has a gradient. Needs no data and trains nothing."""

    GRADIENT = "gradient"
    """S2: the record's gradient is ±clip on the weight that moves least."""

    CRAFTED = "crafted"
    """S3: a real record against an input made to have the opposite gradient."""

    MISLABELLED = "mislabelled"
    """S4: a real record against itself with another label."""

    NATURAL = "natural"
    """S5: a real record against the real record whose gradient is most opposed."""

    SEARCHED = "searched"
    """As S4, on the record that pilot runs show to be most exposed."""

    OVERSIZED = "oversized"
    """An input far larger than any other, under two labels. Only clipping hides it."""

    OUTLIER = "outlier"
    """A real record against one far out in every column. Exposes what is fitted on the features."""

    STEERED = "steered"
    """Two invented records, whose gradients stay opposite along whole pilot trainings."""
