"""A ledger's chain as one JSON file, which can be checked without the database. It holds no answers."""

import json
import os
from typing import Any

from leakspan.core import limits
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, write_text
from leakspan.core.stored import dumps, jsonable, read_stored
from leakspan.ledger.amounts import Allowance, printed_above
from leakspan.ledger.book import Ledger, LedgerSource, is_extract_name, open_ledger
from leakspan.ledger.chain import FIRST_FORMAT, FORMAT, Link, canonical
from leakspan.ledger.statement import Statement, check_head, damaged, replay

_KIND = "ledger extract"


def write_extract(statement: Statement, path: PathLike, *, force: bool = False) -> None:
    chain = [{"record": json.loads(link.text), "hash": link.digest} for link in statement.links]
    version = FIRST_FORMAT if statement.renewal is None else FORMAT
    text = dumps({"kind": _KIND, "format": version, **_summary(statement), "chain": chain}, ascii_only=True)
    limits.STORED_FILE_BYTES.check(len(text), "This ledger is too large for an extract; copy its database.")
    write_text(path, text, force=force)


def read_extract(path: PathLike, head: str | None = None) -> Statement:
    """The statement in an extract, after checking every hash, every charge and the stated totals."""
    content, source = read_stored(path, _KIND, FORMAT), os.fspath(path)
    try:
        links = [Link(canonical(link["record"]), link["hash"]) for link in content["chain"]]
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise damaged(source, "its chain cannot be read") from error
    statement = replay(source, links)
    for name, derived in _summary(statement).items():
        if content.get(name) != derived:
            raise damaged(source, f"its {name!r} is not what its entries give")
    check_head(source, statement, head)
    return statement


def verify_ledger(source: LedgerSource, *, head: str | None = None) -> Statement:
    """Check every hash and charge of a ledger, and return its statement. Raises `LedgerDamaged`.

    `source` is a ledger, its file or URL, or its .json extract. `head` is a last hash that you noted
    earlier, which the chain must contain. Whoever can write to a ledger can also rebuild its hashes, or
    put back an older copy: only a head kept out of their reach reveals that.

    Example:

        >>> head = verify_ledger("budget.db").head
        >>> verify_ledger("budget.db", head=head)
    """
    if not isinstance(source, Ledger) and is_extract_name(source):
        return read_extract(source, head)
    return open_ledger(source).verify(head)


def export_ledger(
    source: LedgerSource, *, out: PathLike, head: str | None = None, force: bool = False
) -> Statement:
    """Check a ledger and write its extract: a JSON file of its entries, without the answers.

    `source` and `head` are as in `verify_ledger`. `out` is the file to write, which must end in .json.
    `force` replaces an existing one.

    Example:

        >>> export_ledger("budget.db", out="budget.json")
    """
    if not is_extract_name(out):
        raise InputError(f"An extract is a JSON file: its name must end in .json, unlike {out}.")
    statement = verify_ledger(source, head=head)
    write_extract(statement, out, force=force)
    return statement


def figures(allowance: Allowance) -> dict[str, float]:
    """An amount for JSON, rounded up."""
    return {"epsilon": printed_above(allowance.epsilon), "delta": printed_above(allowance.delta)}


def _summary(statement: Statement) -> dict[str, Any]:
    terms, renewal = statement.terms, statement.renewal
    return {
        "population": terms.population,
        "adjacency": jsonable(terms.adjacency),
        "unit": terms.unit,
        "cap": figures(terms.cap),
        "spent": figures(statement.spent),
        "head": statement.head,
        **({} if renewal is None else {"period": renewal.period, "total": figures(statement.total)}),
    }
