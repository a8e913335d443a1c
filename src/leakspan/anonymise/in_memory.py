"""A table that is read whole, and whose release is made in this process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from leakspan.anonymise.exposure import AsReleased, given_back, measure_rows
from leakspan.anonymise.inputs import refuse_broken_dates, tally_roles
from leakspan.anonymise.pseudonyms import pseudonyms
from leakspan.anonymise.publication import Destination, Publication, Rows, linking_columns
from leakspan.anonymise.recoding import Recoding, recoded
from leakspan.anonymise.roles import Roles, settled_roles
from leakspan.anonymise.solving import Problem, check_release
from leakspan.anonymise.spelling import as_typed, check_cells, check_closeness, has_variants
from leakspan.anonymise.tally import Tally, coded, examples
from leakspan.anonymise.treatments import Treatment, treated
from leakspan.core.arrays import Integers
from leakspan.core.randomness import Randomness
from leakspan.tables.cells import nulled
from leakspan.tables.table import Table


class InMemory:
    def __init__(self, table: Table, out: Destination | None) -> None:
        self._table, self._out = table, out
        self._counted: dict[Roles, tuple[Tally, Integers]] = {}

    @property
    def columns(self) -> list[str]:
        return self._table.frame.columns

    def settled(self, roles: Roles) -> Roles:
        roles = settled_roles(roles, self._table.frame)
        refuse_broken_dates(self._table, roles.qi)
        return roles

    def treat(self, treatments: Sequence[Treatment], person: str | None, key: bytes) -> None:
        self._table = replace(
            self._table, frame=treated(self._table.frame, treatments, person, key, warn=True)
        )

    def tally(self, roles: Roles) -> Tally:
        self._counted[roles] = tally_roles(self._table.frame, roles)
        return self._counted[roles][0]

    def publish(
        self, problem: Problem, recoding: Recoding, roles: Roles, *, key: bytes, source: Randomness
    ) -> Publication:
        """The columns that may leave, in the input's order, with the rows in a random one."""
        needed = [column for column in self._table.frame if column.name in (*roles.released, roles.person)]
        _, places = self._counted[roles]
        rows = recoded(pl.DataFrame(needed), places, recoding)
        released, released_places = tally_roles(rows, roles)
        after = check_release(problem, released)
        spelt, frame = as_typed(self._table, roles, problem.required), self._table.frame
        for name in roles.sensitive:
            if problem.required.t is not None and name in spelt and has_variants(frame[name], spelt[name]):
                apart, own = tally_roles(
                    frame.with_columns(nulled(spelt[name], frame[name].is_null())), roles
                )
                among = places[examples(own)]
                labels = recoded(apart.frame, among, recoding)
                check_closeness(name, apart, recoding.kept[among], labels, problem.required)
        order = source.permutation(rows.height)
        columns = [column[order.astype(np.uint32)] for column in rows if column.name in roles.released]
        release = pl.DataFrame([pseudonyms(c, key) if c.name in roles.pseudonymise else c for c in columns])
        origins = np.flatnonzero(recoding.kept[places])[order]
        spelt = {name: text.gather(origins) for name, text in spelt.items()}
        result = Rows(release, spelt, roles, self._table.dialect, frame, origins)
        check_cells(release, result.frame, roles)
        if self._out is not None:
            result.write(self._out.name, force=self._out.force)
        linking = linking_columns(roles, after)
        linked_by = tuple(name for name in linking if release[name].drop_nulls().is_duplicated().any())
        shown = {name: column.codes[released_places] for name, column in released.columns.items()}
        shown |= {
            name: coded(spelt.get(name, release[name])).codes[np.argsort(order)]
            for name in roles.keep
            if name != roles.person
        }
        exposure, told = _exposure(
            rows, shown, problem.table, places[recoding.kept[places]], roles, linked_by
        )
        return Publication(result, released, after, result.frame, linked_by, exposure, told)


def _exposure(
    rows: pl.DataFrame,
    shown: Mapping[str, Integers],
    original: Tally,
    places: Integers,
    roles: Roles,
    linked_by: Sequence[str],
) -> tuple[AsReleased, dict[str, tuple[str, ...]]]:
    """`shown` numbers the cells of the released `rows`, and `places` are these rows' in the `original`."""
    unchanged = {name: shown[name] for name in (*roles.keep, *roles.sensitive) if name != roles.person}
    values = {name: original.columns[name].codes[places] for name in roles.qi if unchanged}
    told = given_back(values, {name: shown[name] for name in roles.qi}, unchanged)
    return measure_rows(rows, roles, linked_by, shown), told
