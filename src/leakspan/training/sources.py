"""The two things that `train` learns from: a table with its schema, and arrays of features.

Building either one checks the request and the file's structure before the ledger is charged, so a mistake
found here costs no budget. Only the fit check looks at cells.
"""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.randomness import Randomness
from leakspan.tables.detection.fit import check_fit, readable_twice
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.private import private_batches
from leakspan.tables.schema import Schema, SchemaSource, load_schema
from leakspan.training.arrays import DataSource, FeatureArrays, feature_arrays, table_source
from leakspan.training.encoding import Encoding, Omission, layout, omitted_columns
from leakspan.training.examples import Examples, examples_of, group_rows, schema_classes, stated_classes
from leakspan.training.frames import frame_examples, read_leniently, typed_columns
from leakspan.training.networks.plain import exactly_standardised
from leakspan.training.networks.standardising import privately_standardised

Encoded: TypeAlias = tuple[Examples, Encoding | None]
EncodeTest: TypeAlias = Callable[[Encoding | None], Examples]


@dataclass(frozen=True, eq=False)
class TableData:
    batches: Iterator[pl.DataFrame]
    classes: tuple[str, ...]
    people: int
    schema: Schema
    label: str
    unscaled: Encoding
    omitted: Mapping[str, Omission]

    @property
    def width(self) -> int:
        return len(self.unscaled.feature_names)

    @property
    def needs_scales(self) -> bool:
        return bool(self.unscaled.scaled)

    @functools.cached_property
    def _frame(self) -> pl.DataFrame:
        return pl.concat(self.batches, rechunk=True)

    def private_examples(self, standardising_noise: float | None, randomness: Randomness) -> Encoded:
        persons = None if self.schema.person is None else self._frame[self.schema.person]
        grouping = group_rows(self._frame[self.label], persons, self.classes)
        grouped, encoding = self._frame[grouping.rows], self.unscaled
        if standardising_noise is not None:
            encoding = privately_standardised(
                encoding,
                grouped,
                grouping.starts,
                people=self.people,
                noise_multiplier=standardising_noise,
                randomness=randomness,
            )
        return examples_of(encoding.encode(grouped), grouping, self.classes), encoding

    def exact_examples(self) -> Encoded:
        encoding = exactly_standardised(self.unscaled, self._frame)
        return frame_examples(self._frame, encoding, self.label, None, self.classes), encoding

    def read_test(self, source: DataSource, options: ReadOptions | None) -> EncodeTest:
        table = read_leniently(source, self.schema, options)
        frame = typed_columns(table, self.schema, [*self.unscaled.columns, self.label])
        return lambda encoding: frame_examples(
            frame, encoding or self.unscaled, self.label, None, self.classes
        )


@dataclass(frozen=True, eq=False)
class ArrayData:
    arrays: FeatureArrays
    classes: tuple[str, ...]
    people: int
    omitted: Mapping[str, Omission] = field(default_factory=dict)
    schema = label = None
    needs_scales = False

    @property
    def width(self) -> int:
        return self.arrays.width

    def private_examples(self, standardising_noise: float | None, randomness: Randomness) -> Encoded:
        """Arrays are used as they are, so no query is made."""
        return self.exact_examples()

    def exact_examples(self) -> Encoded:
        return self.arrays.examples(self.classes), None

    def read_test(self, source: DataSource, options: ReadOptions | None) -> EncodeTest:
        arrays = feature_arrays(source)
        if arrays.width != self.width:
            raise InputError(
                f"The test rows have {arrays.width} features, and the training rows {self.width}."
            )
        return lambda encoding: arrays.examples(self.classes)


@dataclass(frozen=True, eq=False)
class TableRequest:
    """A table that either family of model may learn from, with its checked schema."""

    source: DataSource
    schema: Schema
    label: str
    people: int | None
    options: ReadOptions | None
    fit_check: bool
    no_person: bool

    def nominal_people(self) -> int:
        people = self.schema.people if self.people is None else self.people
        return _nominal_people(people, f"add `people = …` to the schema, or give {option('people')}")

    def batches(self, features: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns, the label and the person. The header is checked now, and the rows are read later."""
        facts, label = self.schema, self.label
        persons = [] if facts.person is None else [facts.person]
        table, columns = readable_twice(table_source(self.source)), [*features, label, *persons]
        if self.fit_check:
            check_fit(table, facts, columns, self.options, required=[label], no_person=self.no_person)
        return private_batches(table, facts, columns, self.options)


def table_request(
    source: DataSource,
    schema: SchemaSource | None,
    label: str | None,
    people: int | None = None,
    options: ReadOptions | None = None,
    *,
    fit_check: bool = False,
    no_person: bool = False,
) -> TableRequest:
    if schema is None:
        raise InputError(
            f"Training on a table needs {option('schema')}: bounds and categories are never read from the "
            "data. Draft one with `leakspan scan TABLE --draft SCHEMA`, and check it."
        )
    if label is None:
        raise InputError(f"Say which column the model predicts, with {option('label')}.")
    facts = load_schema(schema)
    facts.require_checked()
    return TableRequest(source, facts, label, people, options, fit_check, no_person)


def table_data(request: TableRequest, drop: Collection[str]) -> TableData:
    facts, label = request.schema, request.label
    classes, unscaled, people = (
        schema_classes(facts, label),
        layout(facts, label, drop),
        request.nominal_people(),
    )
    batches = request.batches(unscaled.columns)
    return TableData(batches, classes, people, facts, label, unscaled, omitted_columns(facts, label, drop))


def array_data(
    source: DataSource, classes: int | Sequence[str | int] | None, people: int | None
) -> ArrayData:
    if classes is None:
        raise InputError(
            f"The classes are never read from the data. Give {option('classes')}: their number K, if the "
            "labels are 0 to K − 1, or else their names."
        )
    names, nominal = stated_classes(classes), _nominal_people(people, f"give {option('people')}")
    arrays = feature_arrays(source)
    arrays.require_labels()
    return ArrayData(arrays, names, nominal)


def _nominal_people(people: int | None, remedy: str) -> int:
    if people is None:
        raise InputError(
            f"Training needs a public, rounded number of people, since the exact one would leak: {remedy}."
        )
    return checks.whole("people", people, least=1)
