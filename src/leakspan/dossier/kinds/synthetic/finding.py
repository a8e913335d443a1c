"""What is stored about a synthetic table."""

from pydantic import Field

from leakspan.dossier.parts import Part, PrivateFinding
from leakspan.statistics.cuts import Cut
from leakspan.tables.date_formats import DateFormat


class Guessed(Part):
    """The risk that a secret is inferred from the rows, and its upper limit at 95 %."""

    risk: float
    high: float


class SyntheticFinding(PrivateFinding):
    """The fields down to `histories` are public. The others come from the data, and never leave.

    `histories` says that people had several rows. The errors are those of `compare`. `people_needed`
    is stated only if the table has fewer.
    """

    rows: int
    measured: tuple[tuple[str, ...], ...]
    made_up: tuple[str, ...]
    fits: bool
    date_formats: dict[str, DateFormat] = Field(default_factory=dict)
    histories: bool
    one_way_error: float
    two_way_error: float | None
    guessed: dict[str, Guessed]
    cut: Cut | None = None
    people_needed: int | None = None
