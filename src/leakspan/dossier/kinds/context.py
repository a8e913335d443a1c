"""What a release is given when it is prepared, and how its request to the ledger is named."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from leakspan.core.errors import InputError
from leakspan.core.randomness import simulator
from leakspan.dossier.editions import Edition
from leakspan.dossier.layout import Place
from leakspan.dossier.manifest import table_hash
from leakspan.dossier.mistakes import existing_file
from leakspan.dossier.parts import Budget
from leakspan.tables.schema import Schema
from leakspan.training.storage import schema_facts

if TYPE_CHECKING:
    from leakspan.dossier.plan import Plan


@dataclass(frozen=True)
class RunContext:
    """A plan with its files found. With a `seed`, the whole run is a rehearsal.

    `paid` has the ids of the requests that the ledger has been charged for. `answers` gives those that it
    holds for a release's key.
    """

    plan: "Plan"
    folder: Path
    schema: Schema
    edition: Edition
    seed: int | None
    paid: frozenset[str] = frozenset()
    answers: Callable[[str], Iterable[bytes]] | None = field(default=None, repr=False)

    @property
    def table(self) -> Path:
        return self.folder / self.plan.table

    @property
    def budget(self) -> Budget:
        if self.plan.budget is None:
            raise InputError("This release needs a [budget].")
        return self.plan.budget

    def require_delta(self, otherwise: str = "") -> None:
        """For a release with Gaussian noise. `otherwise` says what can be had with δ = 0."""
        if not self.budget.delta:
            raise InputError(
                "Its noise is Gaussian, so it needs a δ above 0, and [budget] has delta = 0. Raise that, to "
                "1e-6 for example. If the ledger exists already, first open a period with the new cap: "
                f"`leakspan budget renew`. {otherwise}".strip()
            )

    def file(self, key: str, name: str) -> Path:
        """The file that the plan names under `key`."""
        return existing_file(key, self.folder, name)

    def require_same_table(self) -> None:
        """The ledger files each answer under the table as it was priced, so the table must not change."""
        if table_hash(self.table) != self.edition.table_hash:
            raise InputError(
                f"{self.table} changed during the run. Run the plan on a copy that stays as it is."
            )

    def seed_for(self, place: Place, purpose: str) -> int | None:
        return None if self.seed is None else int(simulator(self.seed, place.key, purpose).integers(2**48))

    def request_id(self, place: Place, *facts: object) -> str:
        """The name under which the ledger keeps an answer. `facts` are all else that shapes that answer.

        They are hashed in order, as JSON, so their spelling is a stored format: change it, and paid plans
        pay again. Give plain values and dictionaries with listed keys, never a dataclass.
        """
        _require_plain(facts)
        return self.edition.request_id(
            place.key, Path(self.plan.table).name, schema_facts(self.schema), *facts
        )


def _require_plain(fact: object) -> None:
    if dataclasses.is_dataclass(fact):
        raise TypeError(f"A request id would depend on the fields of {type(fact).__name__}. List its keys.")
    if isinstance(fact, Mapping | list | tuple):
        for each in fact.values() if isinstance(fact, Mapping) else fact:
            _require_plain(each)
