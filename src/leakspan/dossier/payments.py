"""Signs, beside a plan or its table, that some ledger has already paid for releases from that table."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leakspan.core.errors import LeakspanError
from leakspan.core.files import PathLike
from leakspan.dossier.editions import receipts_in
from leakspan.dossier.manifest import table_hash
from leakspan.ledger.book import is_connection_string, open_ledger

LEDGER_SUFFIX = ".ledger.db"


@dataclass(frozen=True)
class Payment:
    """`evidence` is the file that shows it. `ledger` is as a plan in the folder would write it, if known."""

    evidence: Path
    ledger: str | None


def earlier_payments(folder: Path, table: Path, table_hash: str) -> Iterator[Payment]:
    """Look for earlier payments in the plan's `folder` and beside the `table`.

    An editions file counts if it has the table's hash or path, and a ledger if it has the table's name.
    """
    for place in {each.resolve(): each for each in (folder, table.parent)}.values():
        for receipts in receipts_in(place):
            same_file = receipts.table is not None and (place / receipts.table).resolve() == table.resolve()
            if same_file or table_hash in receipts.editions:
                ledger = receipts.ledger
                if ledger is not None and not is_connection_string(ledger):
                    ledger = path_from(folder, place / ledger)
                yield Payment(receipts.file, ledger)
        for file in sorted(place.glob(f"*{LEDGER_SUFFIX}")):
            with suppress(LeakspanError):
                statement = open_ledger(file).statement()
                if statement.paid and statement.terms.population == table.stem:
                    yield Payment(file, path_from(folder, file))


def ledger_for(folder: Path, table: Path, given: PathLike | None) -> str | None:
    """The ledger that is `given`, or else has paid for the table, as a plan in `folder` should write it."""
    if given is not None:
        return os.fspath(given) if is_connection_string(given) else path_from(folder, Path(given))
    payments = earlier_payments(folder, table, table_hash(table))
    return next(filter(None, (each.ledger for each in payments)), None)


def path_from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
