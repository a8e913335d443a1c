"""Files: their format, and their bytes."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.tables import limits
from leakspan.tables.dialect import Format

BLOCK_BYTES = 16 * 2**20
SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), Format.CSV),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format.EXCEL),
    **dict.fromkeys((".parquet", ".pq"), Format.PARQUET),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), Format.JSON_LINES),
    **dict.fromkeys((".sas7bdat", ".xpt"), Format.SAS),
    **dict.fromkeys((".sav", ".zsav"), Format.SPSS),
    ".dta": Format.STATA,
}
_SIGNATURES = {b"PK\x03\x04": Format.EXCEL, b"\xd0\xcf\x11\xe0": Format.EXCEL, b"PAR1": Format.PARQUET}
_GZIP_SIGNATURE = b"\x1f\x8b"
_UNPACKED_BYTES_ALWAYS_ALLOWED = 256 * 2**20


def is_gzip_name(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_zip_name(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def inner_suffix(path: Path) -> str:
    return (path.with_suffix("") if is_gzip_name(path) else path).suffix.lower()


def named_format(path: Path) -> Format:
    """The format by the file's name alone; an unknown suffix means CSV. A folder holds Parquet files."""
    return Format.PARQUET if path.is_dir() else SUFFIXES.get(inner_suffix(path), Format.CSV)


def named_separator(path: Path) -> str:
    if is_zip_name(path):
        with _zipped_table(path) as (_, member):
            path = Path(member)
    return "\t" if inner_suffix(path) in (".tsv", ".tab") else ","


def detected_format(path: Path) -> Format:
    """The format by the file's first bytes, then by its name."""
    if path.is_dir():
        return Format.PARQUET
    start = first_bytes(path)
    if start in _SIGNATURES and not is_zip_name(path):
        return _SIGNATURES[start]
    # Many systems export delimited text under the name .xls.
    return Format.CSV if named_format(path) is Format.EXCEL else named_format(path)


def first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot read {path}: it is a folder, a pipe or a device. Give the path of a file.")
    try:
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def blocks(path: Path, *, gzipped: bool) -> Iterator[bytes]:
    """The file's bytes, unpacked, a block at a time."""
    if is_zip_name(path):
        with _zipped_table(path) as (archive, member), archive.open(member) as packed:
            yield from iter(lambda: packed.read(BLOCK_BYTES), b"")
        return
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Export or copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def _zipped_table(path: Path) -> Iterator[tuple[zipfile.ZipFile, str]]:
    """The archive, and the name of its one table. A .txt file beside a .csv is taken for its notes."""
    first_bytes(path)
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
            texts = [name for name in names if SUFFIXES.get(Path(name).suffix.lower()) is Format.CSV]
            tables = [name for name in texts if not name.lower().endswith(".txt")] or texts
            if len(tables) != 1:
                raise InputError(
                    f"{path} must hold one CSV or TSV file, and holds {len(tables)}. Unpack it, and give the "
                    "table's own file."
                )
            yield archive, tables[0]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        raise InputError(
            f"{path} is not a whole zip file, or has a password or a rare compression. Unpack it first."
        ) from None


def whole_content(path: Path) -> bytes:
    """All the file's bytes, unpacked, refused as soon as they pass a limit."""
    gzipped = first_bytes(path).startswith(_GZIP_SIGNATURE)
    stored = path.stat().st_size
    advice = f"Save {path} as Parquet, or in parts."
    limits.TABLE_BYTES.check(stored, advice)
    if not gzipped and not is_zip_name(path):
        return path.read_bytes()
    content, size = [], 0
    for block in blocks(path, gzipped=True):
        content.append(block)
        size += len(block)
        limits.TABLE_BYTES.check(size, advice)
        if size > _UNPACKED_BYTES_ALWAYS_ALLOWED:
            limits.GZIP_EXPANSION.check(size / stored, f"If {path} is a real table, unpack it first.")
    return b"".join(content)
