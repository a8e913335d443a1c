"""What is stored about a private query."""

from leakspan.dossier.parts import PrivateFinding
from leakspan.statistics.cuts import Cut


class StatisticsFinding(PrivateFinding):
    """`half_widths` give, for each figure, the median over the rows of half its interval.

    Of its `figures`, so many are `too_noisy` to use. Dossiers of 0.1.0 do not count them, and have no `cut`.
    """

    half_widths: dict[str, float]
    figures: int | None = None
    too_noisy: int = 0
    cut: Cut | None = None

    @property
    def stored_format(self) -> int:
        return 1 if self.figures is None else 2
