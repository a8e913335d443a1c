"""A synthetic table's form in the ledger: a line of JSON, the fitted bins, then the rows as Parquet."""

import io
import json
import zlib
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from leakspan.core.stored import check_format
from leakspan.generation.coding import CategoryBins, Coding, Labels, bins_of
from leakspan.generation.fit import Fitted
from leakspan.generation.layout import layout_from
from leakspan.generation.measurements import Measurement, Measurements
from leakspan.generation.results import Answer
from leakspan.generation.views import View
from leakspan.mechanisms.binning import Bins, NumberBins
from leakspan.mechanisms.binning_grid import Grid
from leakspan.tables.dialect import DateOrder, Dialect

ANSWER_FORMAT = 1
_DIALECT_KEYS = ("separator", "decimal", "encoding", "header", "date_order", "line_end")


def encode_answer(answer: Answer) -> bytes:
    measurements, fitted = answer.measurements, answer.fitted
    codes = np.concatenate([fitted.best[None], fitted.versions])
    packed = zlib.compress(codes.tobytes(), 1)
    record = {
        "kind": "synthetic table",
        "format": ANSWER_FORMAT,
        "layout": answer.layout.facts(),
        "dialect": {key: getattr(answer.dialect, key) for key in _DIALECT_KEYS},
        "date_formats": dict(answer.date_formats),
        "fitted": {"misfit": fitted.misfit, "shape": codes.shape, "bytes": len(packed)},
        "rows": measurements.rows,
        "sigma": measurements.sigma,
        "columns": [_coding_record(coding) for coding in measurements.codings],
        "masses": [mass.tolist() for mass in measurements.masses],
        "tables": [
            {
                "columns": table.columns,
                "features": [view.features.tolist() for view in table.views],
                "noisy": table.noisy.tolist(),
                "sigma": table.sigma,
            }
            for table in measurements.tables
        ],
    }
    rows = io.BytesIO()
    answer.frame.write_parquet(rows)
    return json.dumps(record).encode() + b"\n" + packed + rows.getvalue()


def decode_answer(stored: bytes) -> Answer:
    line, _, rest = stored.partition(b"\n")
    record = json.loads(line)
    check_format("The stored answer", record.get("format"), ANSWER_FORMAT)
    tables = tuple(
        Measurement(tuple(each["columns"]), _views(each["features"]), np.array(each["noisy"]), each["sigma"])
        for each in record["tables"]
    )
    codings, masses = tuple(map(_coding, record["columns"])), tuple(map(np.array, record["masses"]))
    dialect: dict[str, Any] = {**record["dialect"], "date_order": DateOrder(record["dialect"]["date_order"])}
    fit = record["fitted"]
    codes = np.frombuffer(zlib.decompress(rest[: fit["bytes"]]), np.uint8).reshape(fit["shape"])
    return Answer(
        layout_from(record["layout"]),
        Measurements(codings, masses, record["rows"], record["sigma"], tables),
        Fitted(codes[0], codes[1:], fit["misfit"]),
        pl.read_parquet(io.BytesIO(rest[fit["bytes"] :])),
        Dialect(**dialect),
        record.get("date_formats", {}),
    )


def _views(features: list[Any]) -> tuple[View, ...]:
    return tuple(View(np.array(each, np.int64), np.argmax(each, axis=1)) for each in features)


def _coding_record(coding: Coding) -> dict[str, Any]:
    bins = bins_of(coding)
    record = {
        "bin": bins.of_cell.tolist(),
        "noisy": bins.noisy.tolist(),
        "sigma": float(bins.sigma),
        "mass": bins.mass.tolist(),
        "apart": bins.apart.tolist(),
    }
    if isinstance(coding, CategoryBins):
        labels = coding.labels
        return {**record, "known": labels.known, "other": labels.other, "areas": labels.areas}
    return {**record, "step": str(coding.grid.step), "edges": coding.grid.edges.tolist()}


def _coding(record: dict[str, Any]) -> Coding:
    of_cell, noisy, mass, apart = (np.array(record[key]) for key in ("bin", "noisy", "mass", "apart"))
    if "known" in record:
        labels = Labels(tuple(record["known"]), record["other"], record["areas"])
        return CategoryBins(labels, Bins(of_cell, noisy, record["sigma"], mass, apart))
    edges = record["edges"]
    grid = Grid(Fraction(record["step"]), edges[0], edges[-1] - 1, even=False, stored_edges=tuple(edges))
    return NumberBins(of_cell, noisy, record["sigma"], mass, apart, grid)
