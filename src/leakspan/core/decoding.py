"""Turning the owner's files into text. It looks at every byte, so a private release must not use it."""

import codecs
import logging

import chardet

from leakspan.core.errors import InputError
from leakspan.core.options import option, spelt

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WESTERN = ("cp1252", "mac-roman", "cp850")
_REMEDY = f"Name the encoding with {option('encoding')}, or save it as UTF-8."
_log = logging.getLogger("leakspan")


def detect_encoding(content: bytes, source: str) -> str:
    found = chardet.detect(
        content,
        max_bytes=len(content) or 1,
        include_encodings=("ascii", *_UNICODE, *_WESTERN),
        compat_names=False,
    )
    if found["encoding"] is None:
        raise InputError(
            f"{source} is not a table or text. Give a CSV, Excel, Parquet, SAS, SPSS or Stata file."
        )
    # ASCII is UTF-8, and a drafted schema must still fit when a later export has an accent.
    return codecs.lookup(found["encoding"]).name.replace("ascii", "utf-8")


def decode(content: bytes, stated: str | None, source: str, *, remedy: str = _REMEDY) -> tuple[str, str]:
    """The text and its encoding. A detected encoding is logged: as a warning, with `remedy`, unless UTF-8."""
    encoding = stated or detect_encoding(content, source)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: it is not {encoding}. {remedy}") from None
    if stated is None and encoding.startswith("utf-8"):
        _log.info("%s was read as %s.", source, encoding)
    elif stated is None:
        _log.warning("%s was read as %s. Is that wrong? %s", source, encoding, spelt(remedy))
    return text.lstrip("\ufeff"), encoding
