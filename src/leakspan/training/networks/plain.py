"""The encoding of `train`, but with exact means and variances. Not private: for audits and baselines."""

from collections.abc import Collection

import numpy as np
import polars as pl

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables.detection.draft import draft_schema
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.schema import SchemaSource, load_schema
from leakspan.training.arrays import DataSource, feature_arrays, holds_arrays, table_source
from leakspan.training.encoding import Encoding, layout
from leakspan.training.examples import Examples, observed_classes, stated_classes
from leakspan.training.frames import frame_examples, person_if_present, read_leniently, typed_columns


def plain_examples(
    source: DataSource,
    label: str | None,
    *,
    schema: SchemaSource | None = None,
    drop: Collection[str] = (),
    options: ReadOptions | None = None,
) -> tuple[Examples, Encoding | None]:
    """A table's examples and their encoding. Without a schema, one is drafted. Arrays have no encoding."""
    if holds_arrays(source):
        return feature_arrays(source).examples(None), None
    if label is None:
        raise InputError(f"Say which column the model predicts, with {option('label')}.")
    if schema is None:
        table = read_table(table_source(source), options)
        require_columns([label, *drop], table.frame.columns)
        facts = draft_schema(table)
    else:
        facts = load_schema(schema)
        table = read_leniently(source, facts, (options or ReadOptions()).over(facts.file.options()))
    unscaled = layout(facts, label, drop)
    persons = person_if_present(table, facts)
    frame = typed_columns(table, facts, [*unscaled.columns, label, *persons])
    listed = None if schema is None else facts.column(label).values
    classes = observed_classes(frame[label]) if listed is None else stated_classes(listed)
    encoding = exactly_standardised(unscaled, frame)
    return frame_examples(frame, encoding, label, facts.person, classes), encoding


def exactly_standardised(encoding: Encoding, frame: pl.DataFrame) -> Encoding:
    scaled = []
    for number in encoding.scaled:
        # On the scale of the bounds, where no square overflows.
        values = (number.clamped(frame[number.column]) - number.mean) / number.scale
        values = values[~np.isnan(values)]
        if len(values):
            spread = float(values.std()) if np.ptp(values) else 1.0
            scaled.append(
                number.standardised(number.mean + number.scale * float(values.mean()), number.scale * spread)
            )
    return encoding.with_scales(scaled)
