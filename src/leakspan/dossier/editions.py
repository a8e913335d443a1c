"""How a later run, of this plan or of a copy, finds the ledger and the answers that the first paid for."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.stored import dumps, read_stored, write_stored

_KIND, _FORMAT = "plan editions", 1
_SUFFIX = ".editions.json"


@dataclass(frozen=True)
class Receipts:
    """An editions file: the name of each state of the table, by its hash, and what the last run used.

    `table` and `ledger` are as the plan writes them. `head` is the digest of the ledger's last entry at that
    run, by which an older copy of the ledger is recognised. These three are optional in the file.
    """

    file: Path
    editions: Mapping[str, str]
    table: str | None = None
    ledger: str | None = None
    head: str | None = None


@dataclass(frozen=True)
class Edition:
    """A random name for one state of the table, kept in a file beside the plan.

    The same release of the same edition has the same request id, so the ledger answers it again for free.
    A changed table is a new edition, and pays anew. The ledger is shared and exported, so it gets this
    name and not the table's hash, with which someone could confirm a guess of the table.
    """

    file: Path
    table_hash: str
    name: str

    def request_id(self, release: str, *facts: object) -> str:
        """`facts` are all that shapes the answer. A change to any of them makes a new request."""
        return f"{release}-{hashlib.sha256(dumps([self.name, *facts]).encode()).hexdigest()[:24]}"

    def keep(self, *, table: str, ledger: str, head: str | None) -> bool:
        """Write this edition to the editions file. Call it before the first charge, under the ledger's lock.

        Return False, and write nothing, if another run has given the same table another name.
        """
        if _known_name(self.file, self.table_hash) not in (None, self.name):
            return False
        editions = {**read_receipts(self.file).editions, self.table_hash: self.name}
        if read_receipts(self.file) != Receipts(self.file, editions, table, ledger, head):
            body = {"editions": editions, "table": table, "ledger": ledger, "head": head}
            write_stored(self.file, _KIND, _FORMAT, body, force=True)
        return True


def release_of(request_id: str) -> str:
    return request_id.rpartition("-")[0]


def edition_of(plan: Path, table_hash: str) -> Edition:
    file = plan.with_suffix(_SUFFIX)
    return Edition(file, table_hash, _known_name(file, table_hash) or secrets.token_hex(16))


def read_receipts(file: Path) -> Receipts:
    """Read an editions file. A file that does not exist reads as one with no editions."""
    content = read_stored(file, _KIND, _FORMAT) if file.exists() else {"editions": {}}
    last = [content.get(key) for key in ("table", "ledger", "head")]
    if not isinstance(content.get("editions"), dict) or not all(isinstance(it, str | None) for it in last):
        raise InputError(
            f"{file} is damaged. Restore it; without it, the plan's releases are paid for again."
        )
    return Receipts(file, content["editions"], *last)


def receipts_in(folder: Path) -> Iterator[Receipts]:
    """The editions file of every plan in a folder. A damaged file is for its own plan to report."""
    for file in sorted(folder.glob(f"*{_SUFFIX}")):
        with suppress(InputError):
            yield read_receipts(file)


def _known_name(file: Path, table_hash: str) -> str | None:
    """A copied or renamed plan takes the name that its neighbour gave, and so gets the same answers."""
    found = (each.editions.get(table_hash) for each in (read_receipts(file), *receipts_in(file.parent)))
    return next(filter(None, found), None)
