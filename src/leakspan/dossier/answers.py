"""`budget answer`: a paid answer, from the ledger to the file that its command would have written."""

from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, output_file
from leakspan.core.guarantee import Guarantee
from leakspan.ledger.amounts import printed_above
from leakspan.ledger.book import LedgerSource, open_ledger
from leakspan.ledger.costs import Envelope
from leakspan.ledger.statement import Entry


def write_answer(
    ledger: LedgerSource, entry: int, *, out: PathLike, force: bool = False, rows: int | None = None
) -> Entry:
    """Write to `out` the answer that entry number `entry` of `ledger` paid for, and return that entry.

    It costs nothing, and needs no data. A query's answer becomes a table, in the format that `out` names,
    a bulletin its workbook, and a model its folder. Any other answer is written as it was stored. `force`
    replaces `out`. For a synthetic table, `rows` asks for another number of rows.

    Example:

        >>> write_answer("applicants.ledger.db", 2, out="counts.csv")
    """
    book = open_ledger(ledger)
    answer = book.answer(entry)
    (paid,) = (each for each in book.statement().paid if each.number == entry)
    if Path(out).is_file() and Path(book.name).is_file() and Path(out).samefile(book.name):
        raise InputError(f"{out} is the ledger itself, which would be lost. Give another name.")
    if paid.charge is None or not answer:
        raise InputError(f"Entry {entry} paid for a release that the ledger does not hold.")
    details = paid.charge.details
    if details.get("kind") == "synthetic table" or rows is not None:
        from leakspan.generation.release import more_rows

        more_rows(book, entry, rows=rows, out=out, force=force)
    elif details.get("kind") == "query":
        from leakspan.statistics.parsing import parse_query
        from leakspan.statistics.results import answer_frame, decode_answer, stored_headings
        from leakspan.tables.schema import load_schema
        from leakspan.tables.write import write_table

        schema = load_schema({"person": details["person"], "columns": details["columns"]})
        headings = stored_headings(answer) or parse_query(paid.description, schema).headings
        write_table(answer_frame(decode_answer(answer, headings), headings), out, force=force)
    elif details.get("kind") == "bulletin" and (cost := paid.charge.under(book.adjacency)) is not None:
        from leakspan.statistics.bulletins.notes import Language
        from leakspan.statistics.bulletins.results import decode_bulletin
        from leakspan.statistics.bulletins.workbook import write_workbook

        guarantee = Guarantee(
            printed_above(cost.epsilon), printed_above(cost.delta), book.adjacency, book.unit
        )
        renewal = book.statement().renewal
        write_workbook(decode_bulletin(answer), guarantee, renewal, out, Language.EN, force=force)
    elif paid.charge.envelope is Envelope.TRAINING and "recipe" in details:
        from leakspan.training.storage import model_from_bytes, save_model

        save_model(model_from_bytes(answer), out, force=force)
    else:
        with output_file(out, force=force) as scratch:
            scratch.write_bytes(answer)
    return paid
