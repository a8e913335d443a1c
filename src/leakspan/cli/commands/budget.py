"""`leakspan budget`: create, renew, show, verify and export a ledger, and write out its answers."""

from pathlib import Path
from typing import Annotated

import typer

from leakspan.cli.shell import Common, shown
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import View

command = typer.Typer(
    help="Keep a privacy budget that outlives a run and a team can share.", no_args_is_help=True
)

Location = Annotated[str, typer.Argument(metavar="LEDGER", help="A SQLite file, or a postgresql:// URL.")]
Source = Annotated[
    str, typer.Argument(metavar="LEDGER", help="A SQLite file, a postgresql:// URL, or a .json extract.")
]
Envelopes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=EPS,DELTA",
        help="Set part of the cap aside for statistics or training. The other gets the rest.",
    ),
]
Head = Annotated[str | None, typer.Option(help="A head kept elsewhere, which the ledger must once have had.")]


@command.command()
@shown
def init(
    ledger: Location,
    epsilon: Annotated[float, typer.Option(help="The cap on ε, for all releases together.")],
    delta: Annotated[float, typer.Option(help="The cap on δ. With 0, the ledger adds up ε.")],
    adjacency: Annotated[Adjacency, typer.Option(help="The question that the cap protects.")],
    common: Common,
    envelope: Envelopes = None,
    population: Annotated[
        str | None, typer.Option(help="The people whom the cap protects. Default: the ledger's name.")
    ] = None,
    unit: Annotated[str, typer.Option(help="What every release must protect one of.")] = "person",
) -> View:
    """Create a ledger. Its cap and envelopes hold until it is renewed."""
    from leakspan.ledger.book import create_ledger
    from leakspan.report.views.ledger import ledger_view

    created = create_ledger(
        ledger,
        epsilon=epsilon,
        delta=delta,
        adjacency=adjacency,
        envelopes=_envelope_sizes(envelope or []),
        unit=unit,
        population=population,
        force=common.force,
    )
    return ledger_view(created.statement())


@command.command()
@shown
def renew(
    ledger: Location,
    epsilon: Annotated[float, typer.Option(help="The cap on ε, for the new period's releases.")],
    delta: Annotated[float, typer.Option(help="The cap on δ, for the new period's releases.")],
    period: Annotated[str, typer.Option(metavar="NAME", help="The new period's name, such as 2027.")],
    common: Common,
    envelope: Envelopes = None,
) -> View:
    """Open a new period with its own cap. For a person in every period, the caps add up."""
    from leakspan.ledger.book import renew_ledger
    from leakspan.report.views.ledger import ledger_view

    sizes = _envelope_sizes(envelope or [])
    renewed = renew_ledger(ledger, epsilon=epsilon, delta=delta, period=period, envelopes=sizes)
    return ledger_view(renewed.statement())


@command.command()
@shown
def show(ledger: Source, common: Common, head: Head = None) -> View:
    """Check a ledger, then show its cap, what is spent, and its requests."""
    from leakspan.ledger.extract import verify_ledger
    from leakspan.report.views.ledger import ledger_view

    return ledger_view(verify_ledger(ledger, head=head))


@command.command()
@shown
def verify(ledger: Source, common: Common, head: Head = None) -> View:
    """Check the hash chain, the totals and the stored answers. Exit 1 if any was altered."""
    from leakspan.ledger.extract import verify_ledger
    from leakspan.report.views.ledger import verified_view

    return verified_view(verify_ledger(ledger, head=head), against_head=head is not None)


@command.command()
@shown
def export(
    ledger: Location,
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="Where to write the extract.")],
    common: Common,
    head: Head = None,
) -> View:
    """Write an extract that an auditor can verify without the database. It holds no answers."""
    from leakspan.core.progress import announce
    from leakspan.ledger.extract import export_ledger
    from leakspan.report.views.ledger import verified_view

    statement = export_ledger(ledger, out=out, head=head, force=common.force)
    announce(f"Extract written to {out}")
    return verified_view(statement, against_head=head is not None)


@command.command()
@shown
def answer(
    ledger: Location,
    entry: Annotated[int, typer.Argument(metavar="ENTRY", help="Its number, as `budget show` lists it.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A table for a query; a folder for a model.")],
    common: Common,
    rows: Annotated[int | None, typer.Option(help="For a synthetic table: another number of rows.")] = None,
) -> View:
    """Write out an answer that the ledger holds. It costs nothing, and needs no data."""
    from leakspan.dossier.answers import write_answer
    from leakspan.report.views.ledger import answer_view

    return answer_view(write_answer(ledger, entry, out=out, force=common.force, rows=rows), str(out))


def _envelope_sizes(flags: list[str]) -> dict[str, tuple[float, float]]:
    sizes = {}
    for flag in flags:
        try:
            name, size = (part.strip() for part in flag.split("="))
            epsilon, delta = map(float, size.split(","))
        except ValueError:
            raise InputError(f"Write --envelope as in training=3,1e-6 (ε, then δ), not {flag!r}.") from None
        if name in sizes:
            raise InputError(f"--envelope {name} is given twice. Give it once.")
        sizes[name] = (epsilon, delta)
    return sizes
