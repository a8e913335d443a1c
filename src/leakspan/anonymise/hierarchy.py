"""Generalisation hierarchies, their files in ARX's format, and the folder that exports them for editing."""

import csv
import io
import itertools
import numbers
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.anonymise import labels, limits
from leakspan.anonymise.bands import banded, number_of
from leakspan.anonymise.tally import Coded, coded, examples, positions
from leakspan.core.arrays import Integers
from leakspan.core.decoding import decode
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_folder, output_folder, read_bytes
from leakspan.core.stored import read_stored, write_stored
from leakspan.tables import cells, frames
from leakspan.tables.detection.delimited import SEPARATORS, detect_separator
from leakspan.tables.dialect import DateOrder, Dialect
from leakspan.tables.table import TableSource
from leakspan.tables.write import write_table

_MOST_VALUES_LISTED = 50
_EXPORT_INDEX = "hierarchies.json"
_EXPORT_KIND = "hierarchies"
_EXPORT_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A generalisation tree over the values of one column.

    The first of its `levels` holds the leaves, and each later one their labels. A null leaf is the missing
    value.
    """

    levels: tuple[pl.Series, ...]

    @property
    def leaves(self) -> int:
        return len(self.levels[0])

    @property
    def top(self) -> int:
        return len(self.levels) - 1

    @property
    def has_root(self) -> bool:
        return self.levels[-1].n_unique() == 1

    def lines(self) -> list[tuple[str | None, ...]]:
        """One line per leaf, followed by its labels."""
        return list(zip(*self.levels, strict=True))

    @cached_property
    def groups(self) -> tuple[Coded, ...]:
        """At each level, the label of each leaf as a number."""
        return tuple(map(coded, self.levels))

    @cached_property
    def spans(self) -> Integers:
        """At each level, how many other leaves share each leaf's label."""
        return np.array([np.bincount(level.codes)[level.codes] - 1 for level in self.groups])

    def leaves_of(self, values: pl.Series) -> Integers:
        """The line of each typed value, or -1."""
        return positions(cells.as_text(values), self.levels[0])

    def write(self, path: PathLike, *, force: bool = False) -> None:
        frame = pl.DataFrame({str(number): level for number, level in enumerate(self.levels)})
        write_table(frame, path, dialect=Dialect(separator=";", header=False), force=force)


HierarchySource: TypeAlias = (
    Hierarchy | TableSource | Sequence[Sequence[object]] | Mapping[Any, Any] | Sequence[float]
)


def load_hierarchy(source: HierarchySource, values: pl.Series, *, complete: bool = True) -> Hierarchy:
    """A checked hierarchy for the distinct `values`, from a file, lines, a frame, a mapping or cut points.

    If `complete`, it must have all the values.
    """
    where = f"The hierarchy of {values.name!r}"
    if isinstance(source, str | os.PathLike):
        where = f"{where} ({source})"
        source = _file_lines(source, where)
    if isinstance(source, Hierarchy):
        hierarchy = source
    else:
        hierarchy = Hierarchy(tuple(_levels(_lines(source, values, where), values, where)))
    if (leaves := _spelt_like(hierarchy.levels[0], values)) is not hierarchy.levels[0]:
        hierarchy = Hierarchy((leaves, *hierarchy.levels[1:]))
    if values.has_nulls():
        hierarchy = with_missing_leaf(hierarchy)
    _check_tree(hierarchy, where)
    uncovered = cells.as_text(values).filter(hierarchy.leaves_of(values) < 0)
    if complete and len(uncovered):
        raise InputError(f"{where} lacks {len(uncovered):,} of the column's values: {_listed(uncovered)}.")
    return hierarchy


def with_missing_leaf(hierarchy: Hierarchy) -> Hierarchy:
    """Add the missing value, which joins the others only at the root."""
    if hierarchy.levels[0].has_nulls():
        return hierarchy
    levels = [level.extend_constant(None, 1) for level in hierarchy.levels]
    if hierarchy.top > 0 and hierarchy.has_root:
        levels[-1] = levels[-1].fill_null(hierarchy.levels[-1][0])
    return Hierarchy(tuple(levels))


def check_hierarchy_folder(folder: PathLike, *, force: bool, spared: Iterable[object]) -> None:
    """The folder is replaced whole, so it must hold none of the paths among `spared`."""
    for path in spared:
        if isinstance(path, str | os.PathLike) and Path(path).resolve().is_relative_to(
            Path(folder).resolve()
        ):
            raise InputError(
                f"Exporting the hierarchies to {folder} would remove {path}. Choose another folder."
            )
    check_output_folder(folder, force=force, marker=_EXPORT_INDEX)


def write_hierarchies(hierarchies: Mapping[str, Hierarchy], folder: PathLike, *, force: bool) -> None:
    """COLUMN.csv for each column, and an index, since not every column name is a valid file name."""
    files: dict[str, str] = {}
    for position, name in enumerate(hierarchies, 1):
        stem = re.sub(r"[^\w-]", "_", name)[:50]
        taken = f"{stem}.csv".casefold() in map(str.casefold, files.values())
        files[name] = f"{stem}.{position}.csv" if taken else f"{stem}.csv"
    with output_folder(folder, force=force, marker=_EXPORT_INDEX) as scratch:
        for name, file in files.items():
            hierarchies[name].write(scratch / file)
        write_stored(scratch / _EXPORT_INDEX, _EXPORT_KIND, _EXPORT_FORMAT, {"files": files}, force=False)


def hierarchy_files(folder: PathLike, *, columns: Collection[str] = ()) -> dict[str, Path]:
    """The hierarchy file of each column, in a `folder` that `anonymise` exported.

    If `columns` names any, only their files are given, so that one folder serves several choices of columns.

    Example:

        >>> edited = hierarchy_files("hierarchies")
        >>> result = anonymise("patients.csv", schema="patients.toml", k=5, hierarchies=edited)
    """
    index = Path(folder) / _EXPORT_INDEX
    files = read_stored(index, _EXPORT_KIND, _EXPORT_FORMAT).get("files")
    if not isinstance(files, dict) or not all(isinstance(file, str) for file in files.values()):
        raise InputError(f"{index} does not list the hierarchy files. Export them again.")
    return {
        name: Path(folder) / Path(file).name for name, file in files.items() if not columns or name in columns
    }


def _lines(source: Any, values: pl.Series, where: str) -> Sequence[Sequence[object]]:
    """Any source as lines. Those of a mapping or of cut points end in a root, which a frame states itself."""
    if hasattr(source, "columns"):
        return pl.DataFrame([cells.as_text(column) for column in frames.as_frame(source)]).rows()
    if isinstance(source, Mapping):
        lines = [
            [leaf, *(above if isinstance(above, list | tuple) else [above])] for leaf, above in source.items()
        ]
        return (
            lines if len({str(line[-1]) for line in lines}) == 1 else [[*line, labels.ROOT] for line in lines]
        )
    if not (len(source) and all(isinstance(cut, numbers.Real) for cut in source)):
        return list(source)
    cuts, known = [number_of(cut, values.name) for cut in source], values.drop_nulls()
    if not values.dtype.is_numeric() or cuts != sorted(set(cuts)):
        raise InputError(
            f"{where} is given as cut points. They must ascend, and the column must hold numbers."
        )
    levels = [cells.as_text(known)]
    while cuts:
        levels.append(banded(known, cuts))
        cuts = cuts[1::2]
    return [[*line, labels.ROOT] for line in zip(*levels, strict=True)]


def _file_lines(path: PathLike, where: str) -> list[list[str]]:
    content = read_bytes(path, limits.HIERARCHY_BYTES)
    text = io.StringIO(decode(content, None, where, remedy="Save it as UTF-8.")[0], newline=None)
    try:
        lines = csv.reader(text, delimiter=detect_separator(text.getvalue(), ";"), skipinitialspace=True)
        return [line for line in lines if any(cell.strip(cells.BLANKS + SEPARATORS) for cell in line)]
    except csv.Error as error:
        raise InputError(f"{where} is not valid CSV: {error}.") from error


def _levels(lines: Sequence[Sequence[object]], values: pl.Series, where: str) -> list[pl.Series]:
    if len(lines) and len(lines[0]) and _is_header(lines[0][0], values):
        lines = lines[1:]
    if not len(lines) or not len(lines[0]):
        raise InputError(f"{where} is empty. Give one value a line, followed by its labels.")
    width = len(lines[0])
    limits.HIERARCHY_LEVELS.check(width, f"{where} has {width}.")
    for line in lines:
        if isinstance(line, str) or len(line) != width:
            raise InputError(f"{where} needs {width} cells on every line, as on its first, not {line!r}.")
    text = _text(line[position] for position in range(width) for line in lines)
    levels = [text.slice(position * len(lines), len(lines)) for position in range(width)]
    while len(levels) > 1 and not levels[-1].count():
        levels.pop()
    for number, level in enumerate(levels):
        if level.has_nulls() and len(unlabelled := levels[0].filter(level.is_null()).drop_nulls()):
            raise InputError(f"{where} has no label at level {number} for {_listed(unlabelled)}.")
    return levels


def _is_header(first_cell: object, values: pl.Series) -> bool:
    return first_cell == values.name and values.name not in cells.as_text(values)


def _text(level: Iterable[object]) -> pl.Series:
    text = pl.Series([None if cell is None else str(cell) for cell in level], dtype=pl.String)
    return cells.unguarded(cells.composed(cells.trimmed(text)))


def _spelt_like(leaves: pl.Series, values: pl.Series) -> pl.Series:
    """The leaves under the reading that covers most values, so that "2,50" finds 2.5."""
    wanted = set(cells.as_text(values).drop_nulls())
    if wanted <= set(leaves):
        return leaves
    return max(_readings(leaves, values.dtype), key=lambda text: len(wanted.intersection(text)))


def _readings(leaves: pl.Series, dtype: pl.DataType) -> Iterator[pl.Series]:
    yield leaves
    if dtype.is_numeric():
        for decimal in ".,":
            yield cells.as_text(cells.numbers(leaves, cells.Spelling(decimal))).fill_null(leaves)
    if dtype == pl.Date:
        for order in DateOrder:
            yield cells.as_text(cells.dates(leaves, order)).fill_null(leaves)


def _check_tree(hierarchy: Hierarchy, where: str) -> None:
    leaves = hierarchy.groups[0]
    if len(leaves.values) < hierarchy.leaves:
        repeated = _listed(leaves.values.filter(np.bincount(leaves.codes) > 1))
        raise InputError(f"{where} lists {repeated} more than once. Keep one line for each value.")
    for number, (level, parents) in enumerate(itertools.pairwise(hierarchy.groups)):
        one_parent = parents.codes[examples(level.codes)][level.codes]
        if (strays := parents.codes != one_parent).any():
            torn = level.values.gather(np.unique(level.codes[strays]))
            raise InputError(
                f"{where} is not a tree: at level {number}, {_listed(torn)} has more than one label above "
                "it. Values that share a label must share every higher one."
            )


def _listed(values: pl.Series) -> str:
    more = len(values) - _MOST_VALUES_LISTED
    shown = ", ".join(repr(value or "") for value in values.head(_MOST_VALUES_LISTED))
    return f"{shown} and {more:,} more" if more > 0 else shown
