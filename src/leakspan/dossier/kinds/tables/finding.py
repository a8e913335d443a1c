"""What is stored about an anonymised table."""

from enum import StrEnum

from pydantic import Field

from leakspan.anonymise.exposure import AsReleased
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.models import Method, Requirements
from leakspan.anonymise.roles import Roles
from leakspan.audit.linkage.attack import Linkage
from leakspan.dossier.kinds.tables.joining import ChildFinding, EarlierFinding, Joined
from leakspan.dossier.layout import child_file
from leakspan.dossier.parts import Finding, Name
from leakspan.tables.dialect import Dialect

_ROUNDING = 1e-6


class Way(StrEnum):
    """What a remedy does about the sensitive columns: nothing but larger groups, a `t`, or dropping them."""

    GROUPS = "groups"
    CLOSENESS = "closeness"
    DROPPING = "dropping"


class TableFinding(Finding):
    """`found_before` and `found_after` are the shares of the targets whose own row the attack picks.

    `dialect` is that of the released file. Dossiers that state none hold plain CSV. Those of 0.1.0
    have no `as_released`, and none of the fields after it.

    The last two are for a table that misses a threshold. `remedy_losses` has the loss under each remedy that
    was tried and works. `loss_by_k` is the loss without l and t, if they are what costs the usefulness.
    """

    roles: Roles
    required: Requirements
    method: Method
    before: Measures
    after: Measures
    loss: float
    suppressed_rows: int
    exposed_identifiers: tuple[str, ...]
    linked_by: tuple[str, ...]
    linkage: Linkage
    dialect: Dialect = Dialect()
    as_released: AsReleased | None = None
    gives_back: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    taken_for_french: tuple[str, ...] = ()
    children: dict[Name, ChildFinding] = Field(default_factory=dict)
    joined: Joined | None = None
    earlier: EarlierFinding | None = None
    remedy_losses: dict[Way, float] = Field(default_factory=dict)
    loss_by_k: float | None = None

    @property
    def more_files(self) -> tuple[str, ...]:
        return tuple(map(child_file, self.children))

    @property
    def several_rows(self) -> bool:
        """Some person has more than one row in the release."""
        return self.after.people != self.after.rows

    @property
    def found_before(self) -> float:
        before = self.linkage.before or self.linkage
        return before.expected_correct / (self.linkage.true_pairs or 1)

    @property
    def found_after(self) -> float:
        return self.linkage.expected_correct / (self.linkage.true_pairs or 1)

    @property
    def withheld(self) -> bool:
        """The attack picked the right row more than once in k times.

        Either it knew more than the quasi-identifiers, or its targets have many rows each.
        """
        return self.found_after * self.after.k > 1 + _ROUNDING

    @property
    def counts_people(self) -> bool:
        return self.roles.person in (None, *self.roles.released) or not self.several_rows
