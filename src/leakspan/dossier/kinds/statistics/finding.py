"""What is stored about a private query."""

from leakspan.dossier.parts import PrivateFinding


class StatisticsFinding(PrivateFinding):
    """`half_widths` give, for each figure, the median over the rows of half its interval."""

    half_widths: dict[str, float]
