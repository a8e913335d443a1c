"""From a table, arrays or a trained model's encoding to the records of a game."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from leakspan.audit.canaries.allowed import AllowedRows
from leakspan.audit.canaries.design import Dataset
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.randomness import simulator
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource
from leakspan.training.encoding import Encoding, Scaled
from leakspan.training.model import Model
from leakspan.training.networks.plain import plain_examples

FEWEST_ROWS = 4
_MOST_SPARE_ROWS = 10_000


class Encoded(StrEnum):
    """Where the features came from. Both sides of a game share them, so no attack tests this step."""

    EXACTLY = "exactly"
    BY_THE_MODEL = "by-the-model"
    ALREADY = "already"


@dataclass(frozen=True)
class DataSummary:
    """`rows` of the table's `people` were audited, one row each; `several_rows` if some have more."""

    rows: int
    people: int
    several_rows: bool
    inputs: int
    classes: int
    columns: tuple[str, ...]
    encoded: Encoded


@dataclass(frozen=True, eq=False)
class Records:
    """The first row of each person. `places` are their row numbers in the table, from 0.

    `groups` lists the inputs of each column that is encoded one-hot.
    """

    data: Dataset
    places: tuple[int, ...]
    several_rows: bool
    columns: tuple[str, ...]
    encoded: Encoded
    groups: tuple[tuple[int, ...], ...]

    def sample(self, rows: int | None, seed: int) -> "Sample":
        people = self.data.rows
        order = simulator(seed, "rows").permutation(people)
        kept, spare = np.split(order, [people if rows is None else min(rows, people)])
        kept = np.sort(kept)
        summary = DataSummary(
            len(kept),
            people,
            self.several_rows,
            self.data.inputs,
            self.data.classes,
            self.columns,
            self.encoded,
        )
        places = tuple(self.places[row] for row in kept)
        return Sample(
            self.data.take(kept), self.data.take(spare[:_MOST_SPARE_ROWS]), places, summary, self.groups
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """The records that are trained on, and some of the others."""

    data: Dataset
    spare: Dataset
    places: tuple[int, ...]
    summary: DataSummary
    groups: tuple[tuple[int, ...], ...]

    @property
    def allowed_rows(self) -> AllowedRows:
        return AllowedRows(np.vstack([self.data.features, self.spare.features]), self.groups)


def read_records(
    source: DataSource,
    *,
    label: str | None,
    schema: SchemaSource | None,
    drop: Collection[str],
    options: ReadOptions | None,
    trained: Model | None,
) -> Records:
    if trained is None:
        examples, encoding = plain_examples(source, label, schema=schema, drop=drop, options=options)
        encoded = Encoded.EXACTLY
    else:
        used = () if trained.encoding is None else trained.encoding.columns
        if schema is not None or set(drop) & set(used) or label not in (None, trained.label):
            raise InputError(
                f"A trained model brings its own label and columns. With {option('trained')}, leave out "
                f"{option('label')}, {option('schema')} and {option('drop')}."
            )
        examples, encoding, encoded = (
            trained.examples(source, options),
            trained.encoding,
            Encoded.BY_THE_MODEL,
        )
    if encoding is None and drop:
        raise InputError(f"Arrays are used as they are and have no columns. Leave out {option('drop')}.")

    first = examples.starts[:-1]
    if len(first) < FEWEST_ROWS:
        raise InputError(f"An audit needs {FEWEST_ROWS} labelled people or more; the data has {len(first)}.")
    return Records(
        Dataset(examples.features[first], examples.labels[first], len(examples.classes)),
        places=tuple(examples.rows[first].tolist()),
        several_rows=len(first) < len(examples.labels),
        columns=() if encoding is None else tuple(encoding.columns),
        encoded=Encoded.ALREADY if encoding is None else encoded,
        groups=() if encoding is None else _one_hot_groups(encoding),
    )


def _one_hot_groups(encoding: Encoding) -> tuple[tuple[int, ...], ...]:
    spans = zip(encoding.features, encoding.spans().values(), strict=True)
    return tuple(
        tuple(range(span.start, span.stop))
        for feature, span in spans
        if not isinstance(feature, Scaled) and feature.names
    )
