"""A table that stays in DuckDB, PostgreSQL or Spark. The engine counts its rows and writes its release."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from sqlglot import exp

from leakspan.anonymise.exposure import as_released
from leakspan.anonymise.inputs import refuse_broken_dates
from leakspan.anonymise.pseudonyms import pseudonyms
from leakspan.anonymise.publication import Destination, Publication, linking_columns
from leakspan.anonymise.recoding import Recoding, recoded
from leakspan.anonymise.reduction import EngineTable, Reduction, digest, merged, row_numbers
from leakspan.anonymise.roles import Roles, settled_roles
from leakspan.anonymise.solving import Problem, check_release
from leakspan.anonymise.spelling import as_typed, check_cells, check_closeness, has_variants, unchanged
from leakspan.anonymise.tally import Tally, examples
from leakspan.anonymise.treatments import Treatment
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.progress import announce
from leakspan.core.randomness import Randomness
from leakspan.tables.cells import nulled
from leakspan.tables.detection.read import typed_frame
from leakspan.tables.dialect import Format, ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.syntax import Sql, binary, call, cast, select
from leakspan.tables.schema import Column
from leakspan.tables.table import Table

# Identifiers are looked for in so many rows.
_SAMPLE_ROWS = 100_000
_SALT_BYTES = 16
_SHUFFLE_DIGITS = 12

_log = logging.getLogger("leakspan")


class InEngine:
    """`origin`, `options` and the `known` columns say how its cells are typed, as for `read_table`."""

    def __init__(
        self,
        engine: Engine,
        origin: Format,
        options: ReadOptions,
        known: Mapping[str, Column],
        out: Destination | None,
    ) -> None:
        self._stored, self._origin, self._out = EngineTable(engine, known), origin, out
        self._options, self._known = options, known
        self._counted: dict[Roles, tuple[Reduction, Table]] = {}

    @property
    def columns(self) -> list[str]:
        return self._stored.names

    def settled(self, roles: Roles) -> Roles:
        self._stored.engine.check_destination(self._destination.name, force=self._destination.force)
        names = self._stored.names
        unstated = [name for name in names if name not in {*roles.released, *roles.drop, roles.person}]
        sample = self._stored.first_rows(unstated, _SAMPLE_ROWS) if unstated else pl.DataFrame()
        blank = pl.Series([None] * sample.height)
        roles = settled_roles(roles, pl.DataFrame({n: sample.get_column(n, default=blank) for n in names}))
        refuse_broken_dates(self._reduced(roles)[1], roles.qi)
        return roles

    def treat(self, treatments: Sequence[Treatment], person: str | None, key: bytes) -> None:
        raise InputError(
            f"Treatments need the table in memory, and this one stays in {self._stored.engine.name}. Apply "
            "them in a view or a copy of the table, or read it into a frame first."
        )

    def tally(self, roles: Roles) -> Tally:
        return merged(self._unmerged(roles))

    def publish(
        self, problem: Problem, recoding: Recoding, roles: Roles, *, key: bytes, source: Randomness
    ) -> Publication:
        """The release is written under a temporary name, and counted again there before it is renamed."""
        table, stored, out = self._unmerged(roles), self._stored, self._destination
        places = problem.table.locate(table.frame)
        kept, labelled = recoding.kept[places], recoded(table.frame, places, recoding)
        released = merged(dataclasses.replace(table, frame=labelled, counts=table.counts[kept]))
        after = check_release(problem, released)

        reduction, typed = self._reduced(roles)
        cells = labelled
        for name, text in as_typed(typed, roles, problem.required).items():
            values = typed.frame[name]
            cells = cells.with_columns(unchanged(values, text, sensitive=True).filter(kept))
            if has_variants(values, text):
                frame = table.frame.with_columns(nulled(text, values.is_null()))
                check_closeness(
                    name, dataclasses.replace(table, frame=frame), kept, labelled, problem.required
                )
        check_cells(labelled, cells, roles)

        mappings = [(reduction.spellings.filter(kept), cells)]
        mappings += [self._pseudonyms(name, key) for name in roles.pseudonymise]
        names = [name for name in stored.names if name in roles.released]
        query = _shuffled(_replaced(stored, names, mappings), stored.engine, source)
        announce(f"{stored.engine.name} is writing the release.")
        with stored.engine.writing(query, names, out.name, force=out.force) as engine:
            written = EngineTable(engine)
            _check_written(written, dataclasses.replace(table, frame=cells, counts=table.counts[kept]))
            shown = [name for name in names if name in (*roles.sensitive, *roles.keep)]
            sample = written.first_rows(shown, _SAMPLE_ROWS) if shown else pl.DataFrame()
            linked_by = tuple(filter(written.repeats, linking_columns(roles, after)))
            counter = (
                written,
                names,
                select(engine.table, **{f"cell{at}": written.column(name) for at, name in enumerate(names)}),
            )
            if released.person is not None:
                # The release may lack the person column, so people are counted in the query that made it.
                whose = [*dict.fromkeys([*names, released.person])]
                counter = stored, whose, _replaced(stored, whose, mappings)
            exposure = as_released(roles, partial(_count_alone, *counter, released))
        return Publication(None, released, after, sample, linked_by, exposure, {})

    @property
    def _destination(self) -> Destination:
        if self._out is None:
            raise InputError(
                f"This table stays in {self._stored.engine.name}, and so does its release. Give out=."
            )
        return self._out

    def _reduced(self, roles: Roles) -> tuple[Reduction, Table]:
        """The engine's distinct rows, and the same rows typed. The engine is asked once."""
        if roles not in self._counted:
            announce(f"{self._stored.engine.name} is counting the distinct rows.")
            reduction = self._stored.reduced([*roles.qi, *roles.sensitive], roles.person)
            self._counted[roles] = reduction, self._typed(reduction.spellings)
        return self._counted[roles]

    def _unmerged(self, roles: Roles) -> Tally:
        """A tally with one row per distinct row of the engine, even where two spell the same values."""
        reduction, typed = self._reduced(roles)
        if reduction.persons is None:
            return Tally(typed.frame, reduction.counts, roles.qi, roles.sensitive)
        frame = typed.frame.hstack([pl.Series(roles.person, reduction.persons)])
        return Tally(frame, reduction.counts, roles.qi, roles.sensitive, roles.person, reduction.crowds)

    def _typed(self, spellings: pl.DataFrame) -> Table:
        try:
            typed = typed_frame(self._stored.values(spellings), self._origin, self._options, self._known)
        except InputError as error:
            raise InputError(f"Among the table's distinct rows: {error.template}") from None
        for note in typed.notes:
            _log.warning("Among the table's distinct rows: %s", note)
        return typed

    def _pseudonyms(self, name: str, key: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The column's spellings and their pseudonyms, made here so that the engine never sees the key."""
        spellings = self._stored.reduced([name], advice=f"Drop {name!r}, or pseudonymise it first.").spellings
        return spellings, pseudonyms(self._typed(spellings).frame[name], key).to_frame()


def _replaced(
    stored: EngineTable, names: Sequence[str], mappings: Sequence[tuple[pl.DataFrame, pl.DataFrame]]
) -> exp.Select:
    """The columns `names`. Each mapping pairs spellings with new values; a row that it lacks is left out."""
    cells = {name: stored.column(name) for name in names}
    joins = []
    for number, (spellings, values) in enumerate(mappings):
        once = examples(row_numbers(spellings))
        sent, matches = {}, []
        for position, name in enumerate(spellings.columns):
            old, new = f"old{number}_{position}", f"new{number}_{position}"
            # Nulls must match too, and PostgreSQL joins quickly only on plain equality.
            sent[old] = ("v" + spellings[name]).fill_null("")
            marked = binary(exp.DPipe, syntax.text("v"), stored.spelling(name))
            matches.append(binary(exp.EQ, call("COALESCE", marked, syntax.text("")), exp.column(old)))
            sent[new], cells[name] = _for_upload(values[name], exp.column(new))
        joins.append((stored.engine.upload(pl.DataFrame(sent)[once]), syntax.every(matches)))
    query = select(stored.engine.table, **{f"cell{at}": cell for at, cell in enumerate(cells.values())})
    for mapping, condition in joins:
        query = query.join(mapping, on=condition)
    return query


def _count_alone(
    table: EngineTable, names: Sequence[str], rows: exp.Select, released: Tally, beside: tuple[str, ...]
) -> tuple[int, int]:
    """The smallest class and the people alone, over the quasi-identifiers and the columns `beside` them.

    The engine is asked only about kept columns, which the tally lacks. `rows` selects the `names` in order.
    """
    if set(beside) <= set(released.sensitive):
        groups = released.groups([*released.qi, *beside])
        sizes = released.people_in(groups)
        return int(sizes.min()), released.people_among(sizes[groups] == 1)
    cells = {name: table.engine.as_text(exp.column(f"cell{at}")) for at, name in enumerate(names)}
    one, n = syntax.integer(1), exp.column("n")
    is_alone = binary(exp.EQ, n, one)
    if released.person is None:
        classes, alone = select(rows, n=call("COUNT", exp.Star())), syntax.case((is_alone, one))
    else:
        who = cells[released.person]
        classes = select(rows, n=call("COUNT", exp.Distinct(expressions=[who])), who=call("MIN", who))
        alone = exp.Distinct(expressions=[syntax.case((is_alone, exp.column("who")))])
    classes = classes.group_by(*(cells[name] for name in (*released.qi, *beside)))
    smallest, people = table.engine.run(select(classes, k=call("MIN", n), alone=call("COUNT", alone))).row(0)
    return int(smallest), int(people)


def _for_upload(values: pl.Series, uploaded: Sql) -> tuple[pl.Series, Sql]:
    """Values in a type that engines take, and what gives them their own type back."""
    if not values.dtype.is_temporal():
        return values, uploaded
    return values.cast(pl.String), cast(uploaded, "DATE" if values.dtype == pl.Date else "TIMESTAMPNTZ")


def _shuffled(query: exp.Select, engine: Engine, source: Randomness) -> exp.Select:
    """The rows sorted by a hash of a secret salt and of a tag that tells each row from the others.

    The engine's own generator, which is not cryptographic, only makes the tags: without the salt, knowing
    them says nothing of the order. A rehearsal must repeat, so it tags a row by its cells instead, and by
    its number among the rows equal to it. That takes one more sort.
    """
    cells = {alias: exp.column(alias) for alias in query.named_selects}
    if source.rehearsal:
        spellings = [engine.as_text(cell) for cell in cells.values()]
        tags = [*spellings, engine.as_text(syntax.over(call("ROW_NUMBER"), spellings, spellings[:1]))]
        tag = digest(tags, engine)
    else:
        tag = engine.as_text(cast(binary(exp.Mul, call("RANDOM"), syntax.double(2**62)), "BIGINT"))
    salted = call("MD5", call("CONCAT", syntax.text(source.read(_SALT_BYTES).hex()), tag))
    place = call("SUBSTR", salted, *map(exp.Literal.number, (1, _SHUFFLE_DIGITS)))
    return select(select(query, **cells, place=place), **cells).order_by(exp.column("place"))


def _check_written(written: EngineTable, measured: Tally) -> None:
    """The stored release must have just the rows and counts that were measured, each spelt one way.

    It may lack the person column, so it could not be measured alone.
    """
    names = [*measured.qi, *measured.sensitive]
    recount = written.reduced(names)
    found = merged(Tally(written.values(recount.spellings), recount.counts, measured.qi))
    expected = merged(Tally(measured.frame[names], measured.counts, measured.qi))
    is_split = recount.spellings.height > found.frame.height
    if is_split or not (found.frame.equals(expected.frame) and np.array_equal(found.counts, expected.counts)):
        raise PrivacyError(
            "The release that the engine wrote is not the one that was measured, so nothing was kept. "
            "If the table changed meanwhile, work on a copy of it; if not, please report this."
        )
