"""What is stored about a bulletin."""

from leakspan.dossier.parts import PrivateFinding
from leakspan.statistics.bulletins.results import Limits
from leakspan.statistics.cuts import Cut


class BulletinFinding(PrivateFinding):
    """`statements` is the text that was run, and `limits` what one person was cut down to.

    Of its `figures`, so many were marked as `too_noisy`. All of this is public, but for the `cut`.
    """

    statements: str
    tables: int
    figures: int
    too_noisy: int
    limits: Limits | None
    cut: Cut | None = None
