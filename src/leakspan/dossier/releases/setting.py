"""What every release of a plan is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from leakspan.core.errors import InputError
from leakspan.core.guarantee import Guarantee
from leakspan.core.randomness import simulator
from leakspan.dossier.editions import Edition
from leakspan.dossier.findings import Finding
from leakspan.dossier.layout import ANSWER, Place
from leakspan.dossier.manifest import file_hash
from leakspan.dossier.mistakes import existing_file
from leakspan.dossier.plan import Budget, Plan
from leakspan.ledger.book import Ledger
from leakspan.ledger.costs import Charge
from leakspan.report.document import Section
from leakspan.tables.schema import Schema
from leakspan.training.storage import schema_facts


@dataclass(frozen=True)
class Setting:
    """A plan with its files found. With a `seed`, the whole run is a rehearsal."""

    plan: Plan
    folder: Path
    schema: Schema
    edition: Edition
    seed: int | None

    @property
    def table(self) -> Path:
        return self.folder / self.plan.table

    @property
    def budget(self) -> Budget:
        if self.plan.budget is None:
            raise InputError("This release needs a [budget].")
        return self.plan.budget

    def file(self, key: str, name: str) -> Path:
        """The file that the plan names under `key`."""
        return existing_file(key, self.folder, name)

    def require_same_table(self) -> None:
        """An answer is kept under the table's edition, so it must not come from a later state of it."""
        if not self.table.is_file() or file_hash(self.table) != self.edition.table_hash:
            raise InputError(
                f"{self.table} changed during the run. Run the plan on a copy that stays as it is."
            )

    def seed_for(self, place: Place, purpose: str) -> int | None:
        return None if self.seed is None else int(simulator(self.seed, place.key, purpose).integers(2**48))

    def request_id(self, place: Place, *facts: object) -> str:
        return self.edition.request_id(
            place.key, Path(self.plan.table).name, schema_facts(self.schema), *facts
        )


@dataclass(frozen=True)
class Price:
    """`columns` are those that the release reads; it leaves out a row that lacks one of the `required`."""

    guarantee: Guarantee
    charge: Charge
    request_id: str
    columns: Sequence[str]
    required: Sequence[str] = ()


@dataclass(frozen=True)
class Desk:
    """The folders that one release writes in, and the ledger that it charges: none in a rehearsal."""

    release: Path
    evidence: Path
    ledger: Ledger | None

    def keep_answer(self, entry: int | None) -> None:
        """Keep the bytes that the ledger's chain has the hash of, which tie the release to its charge."""
        if self.ledger is not None and entry is not None:
            (self.evidence / ANSWER).write_bytes(self.ledger.answer(entry))


@dataclass(frozen=True)
class Made:
    finding: Finding
    details: Sequence[Section]


class Release(Protocol):
    """A release that has been checked and priced. Nothing has been spent on it yet."""

    @property
    def place(self) -> Place: ...

    @property
    def price(self) -> Price | None: ...

    def make(self, desk: Desk) -> Made: ...
