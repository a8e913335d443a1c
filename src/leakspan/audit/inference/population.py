"""The members and the non-members, read into one pool of people."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.audit.bounds import lower_limit, upper_limit
from leakspan.audit.inference.inputs import Inputs, take
from leakspan.audit.inference.results import Band
from leakspan.audit.inference.values import values_of
from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.detection.draft import draft_schema
from leakspan.tables.names import require_columns
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import FeatureArrays
from leakspan.training.encoding import Encoding, layout, omitted_columns
from leakspan.training.examples import Grouping, group_rows, observed_classes
from leakspan.training.frames import typed_columns
from leakspan.training.networks.plain import exactly_standardised

Mask = NDArray[np.bool_]

ARRAY_LABEL = "labels"
FEWEST_PEOPLE = 20
_OVERLAP_LEVEL = 1e-6


@dataclass(frozen=True, eq=False)
class Population:
    """Person p holds the rows from starts[p] up to starts[p + 1], and is a member if `is_member[p]`.

    Each row is held in three forms: `inputs` for the attacked model, `features` for the built-in models,
    and typed `cells`. `rows` are their positions in the members' table followed by the non-members'.
    `twins` counts the non-members' rows that equal a member's.

    If the label is a number, `numbers` holds it, and its `bands` serve as the classes.
    """

    inputs: Inputs
    features: Floats
    cells: pl.DataFrame
    encoding: Encoding | None
    label: str
    labels: Labels
    classes: tuple[str, ...]
    starts: Integers
    is_member: Mask
    rows: Integers
    rows_left_out: int
    twins: int
    numbers: Floats | None = None
    bands: tuple[str | Band, ...] = ()

    @property
    def truth(self) -> NDArray[Any]:
        """What the model predicts for each row: a class's number, or a float."""
        return self.labels if self.numbers is None else self.numbers

    @property
    def outputs(self) -> int:
        """The number of classes that the model tells apart, or 0 if it predicts a number."""
        return len(self.classes) if self.numbers is None else 0

    @property
    def band_ends(self) -> Floats | None:
        """The least and the greatest number of each band, one row a band."""
        if self.numbers is None:
            return None
        ends = (astuple(band) if isinstance(band, Band) else (band, band) for band in self.bands)
        return np.array([[float(end) for end in pair] for pair in ends])

    def guesses(self, outputs: Floats) -> Labels:
        """The class that these outputs favour, or the band that they lie nearest to."""
        if (ends := self.band_ends) is None:
            favoured: Labels = outputs.argmax(axis=1)
            return favoured
        return np.searchsorted((ends[1:, 0] + ends[:-1, 1]) / 2, outputs[:, 0])

    @property
    def people(self) -> int:
        return len(self.is_member)

    @property
    def members(self) -> int:
        return int(self.is_member.sum())

    @property
    def person_of_row(self) -> Integers:
        return np.repeat(np.arange(self.people), np.diff(self.starts))

    def rows_of(self, people: Mask) -> Integers:
        return np.flatnonzero(people[self.person_of_row])

    def mean_by_person(self, values: Floats) -> Floats:
        """The mean over each person's rows, along the last axis."""
        means: Floats = np.add.reduceat(values, self.starts[:-1], axis=-1) / np.diff(self.starts)
        return means

    def sample(self, most: int, generator: np.random.Generator) -> Mask:
        """At most this many members and this many non-members, at random."""
        chosen = np.zeros(self.people, dtype=bool)
        for side in (self.is_member, ~self.is_member):
            chosen[generator.permutation(np.flatnonzero(side))[:most]] = True
        return chosen

    def only(self, people: Mask) -> "Population":
        kept = self.rows_of(people)
        return dataclasses.replace(
            self,
            inputs=take(self.inputs, kept),
            features=self.features[kept],
            cells=self.cells[kept] if self.cells.width else self.cells,
            labels=self.labels[kept],
            starts=np.append(0, np.cumsum(np.diff(self.starts)[people])),
            is_member=self.is_member[people],
            rows=self.rows[kept],
            numbers=None if self.numbers is None else self.numbers[kept],
        )


def stacked(tables: Sequence[Table]) -> pl.DataFrame:
    """The members' rows and then the non-members', in the columns that both have."""
    first, second = (table.frame for table in tables)
    shared = [name for name in first.columns if name in second.columns]
    if not shared:
        raise InputError("The members and the non-members have no column in common. Check their headers.")
    return pl.DataFrame([_one_column(first[name], second[name]) for name in shared])


def table_population(
    tables: Sequence[Table],
    *,
    label: str,
    schema: Schema | None,
    drop: Collection[str] = (),
    person: str | None = None,
    classes: Sequence[str] | None = None,
    encoding: Encoding | None = None,
    bands: int | None = None,
) -> Population:
    """A schema and an encoding that are not given come from both tables together. `inputs` are `features`.

    With `bands`, the label is a number.
    """
    for table in tables:
        require_columns([label], table.frame.columns)
    whole = stacked(tables)
    if schema is None:
        schema = draft_schema(Table(whole))
    elif classes is None:
        classes = schema.column(label).values
    if person is None and schema.person not in drop:
        person = schema.person
    persons = None
    if person is not None:
        require_columns([person], whole.columns)
        persons, drop = as_text(whole[person]), [*drop, person]
    unscaled = encoding or _layout(schema, label, drop)
    cells = pl.concat(typed_columns(table, schema, [*unscaled.columns, label]) for table in tables)
    labels, numbers, ranges = _labelled(cells[label] if bands is None else whole[label], bands)
    classes = tuple(map(_band_name, ranges)) or tuple(classes or observed_classes(labels))
    member_rows = tables[0].frame.height
    grouping = group_rows(labels, persons, classes)
    _check_sides(grouping, classes, member_rows)
    encoding = encoding or exactly_standardised(unscaled, cells)
    kept = cells[grouping.rows]
    features = encoding.encode(kept) if encoding.features else np.zeros((kept.height, 1))
    return Population(
        inputs=features,
        features=features,
        cells=kept.drop(label),
        encoding=encoding,
        label=label,
        labels=grouping.labels,
        classes=classes,
        starts=grouping.starts,
        is_member=grouping.rows[grouping.starts[:-1]] < member_rows,
        rows=grouping.rows,
        rows_left_out=whole.height - kept.height,
        twins=_twins(whole.hash_rows().to_numpy(), member_rows),
        numbers=None if numbers is None else numbers[grouping.rows],
        bands=ranges,
    )


def array_population(
    sides: Sequence[FeatureArrays], classes: Sequence[str] | None, bands: int | None = None
) -> Population:
    first, second = sides
    if first.width != second.width:
        raise InputError(
            f"The members have {first.width} features a row, and the non-members {second.width}."
        )
    persons = [side.persons.ravel() for side in sides if side.persons is not None]
    if len(persons) == 1:
        raise InputError("Give the array 'person' for both the members and the non-members, or for neither.")
    whole = FeatureArrays(
        np.concatenate([first.features, second.features]),
        np.concatenate([side.require_labels().ravel() for side in sides]),
        np.concatenate(persons) if persons else None,
    )
    numbers, ranges = None, cast(tuple[str | Band, ...], ())
    if bands is not None:
        labels, numbers, ranges = _labelled(pl.Series(ARRAY_LABEL, whole.require_labels()), bands)
        whole = dataclasses.replace(whole, labels=labels.fill_null("").to_numpy().astype(str))
        classes = tuple(map(_band_name, ranges))
    examples, member_rows = whole.examples(classes), len(first.features)
    grouping = Grouping(examples.rows, examples.starts, examples.labels)
    _check_sides(grouping, examples.classes, member_rows)
    digests = np.array([hash(row.tobytes()) for row in whole.features])
    return Population(
        inputs=whole.features[examples.rows],
        features=examples.features,
        cells=pl.DataFrame(),
        encoding=None,
        label=ARRAY_LABEL,
        labels=examples.labels,
        classes=examples.classes,
        starts=examples.starts,
        is_member=examples.rows[examples.starts[:-1]] < member_rows,
        rows=examples.rows,
        rows_left_out=len(whole.features) - len(examples.rows),
        twins=_twins(digests, member_rows),
        numbers=None if numbers is None else numbers[examples.rows],
        bands=ranges,
    )


def _labelled(cells: pl.Series, bands: int | None) -> tuple[pl.Series, Floats | None, tuple[str | Band, ...]]:
    """Each row's class; and for a label that is a number, that number and the bands."""
    if bands is None:
        return cells, None, ()
    numbers = cells.cast(pl.Float64, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    values = values_of(numbers, bands)
    if len(values.names) < 2:
        raise InputError(f"The model predicts a number, but {cells.name!r} does not hold two different ones.")
    names = dict(enumerate(map(_band_name, values.names)))
    labels = pl.Series(values.codes).replace_strict(names, default=None, return_dtype=pl.String)
    return labels, numbers.to_numpy(), values.names


def _band_name(band: str | Band) -> str:
    return band if isinstance(band, str) else f"{band.low}..{band.high}"


def _one_column(first: pl.Series, second: pl.Series) -> pl.Series:
    """Two files may type one column differently, when it is empty or all digits in one of them."""
    first, second = (part if part.count() else part.cast(pl.Null) for part in (first, second))
    types = {first.dtype, second.dtype} - {pl.Null}
    if len(types) > 1 and not all(dtype.is_numeric() for dtype in types):
        first, second = as_text(first), as_text(second)
    both = pl.concat([first.to_frame(), second.to_frame()], how="vertical_relaxed").to_series()
    return both if types else both.cast(pl.String)


def _layout(schema: Schema, label: str, drop: Collection[str]) -> Encoding:
    """A model behind an API may read only free text, which leaves nothing to encode."""
    has_features = len(omitted_columns(schema, label, drop)) + 1 < len(schema.columns)
    return layout(schema, label, drop) if has_features else Encoding(())


def _check_sides(grouping: Grouping, classes: Sequence[str], member_rows: int) -> None:
    first_is_member = grouping.rows[grouping.starts[:-1]] < member_rows
    last_is_member = grouping.rows[grouping.starts[1:] - 1] < member_rows
    if on_both_sides := int(np.sum(first_is_member != last_is_member)):
        raise InputError(
            f"People with rows among both the members and the non-members: {on_both_sides:,}. The model saw "
            "them, so they are no non-members. Split the table by person, not by row."
        )
    for name, side in (("members", first_is_member), ("non-members", ~first_is_member)):
        if side.sum() < FEWEST_PEOPLE:
            listed = ", ".join(map(repr, classes[:5])) + (", …" if len(classes) > 5 else "")
            raise InputError(
                f"An attack needs {FEWEST_PEOPLE} {name} or more, and {side.sum()} have a label among the "
                f"model's classes ({listed}). Give more rows, or check the label and {option('classes')}."
            )


def _twins(digests: NDArray[np.integer], member_rows: int) -> int:
    """Count the non-members' rows that equal a member's. Refuse the tables if chance cannot explain so many.

    A new record equals some member's about as often as one member's equals another's. Such twins are
    different people, and are kept: removing them would make the two tables differ in distribution.
    """
    members, others = digests[:member_rows], digests[member_rows:]
    _, copies = np.unique(members, return_counts=True)
    twins = int(np.isin(others, members).sum())
    by_chance = upper_limit(copies[copies > 1].sum(), len(members), _OVERLAP_LEVEL)
    if lower_limit(twins, len(others), _OVERLAP_LEVEL) > by_chance:
        raise InputError(
            f"{twins:,} of the {len(others):,} non-members' rows are also among the members, too many for "
            "chance. Non-members must be people whom the model never saw: remove those rows."
        )
    return twins
