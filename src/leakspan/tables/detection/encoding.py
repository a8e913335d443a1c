"""Finding a text file's encoding."""

import codecs
import re

from leakspan.core.errors import InputError

# UTF-32 comes first: its mark begins like that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE_BYTES = 2**20
_WESTERN = ("cp1252", "mac-roman", "cp850")
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19]")


def decode(content: bytes, stated: str | None, source: str) -> tuple[str, str]:
    """The text and its encoding: the one stated or marked, else UTF-16, UTF-8 or a Western code page."""
    marked = next((encoding for mark, encoding in _MARKS.items() if content.startswith(mark)), None)
    encoding = marked if stated in (None, "utf-8") and marked else stated or _unmarked_utf16(content)
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is not None:
            raise _undecodable(source, f"it is not {encoding}", content, error.start) from None
        _require_text(content[:4096].decode("latin-1"), source)
        encoding = _code_page(content, error.start, source)
        text = content.decode(encoding)
    _require_text(text[:4096], source)
    return text.lstrip("\ufeff").rstrip("\x1a"), encoding or "utf-8"


def _require_text(start: str, source: str) -> None:
    if start.startswith("%PDF") or len(_CONTROLS.findall(start)) > max(2, len(start) / 50):
        raise InputError(f"{source} is not a table. Give a CSV, TSV, Excel, Parquet or JSON Lines file.")


def _unmarked_utf16(content: bytes) -> str | None:
    even, odd = content[0:2000:2], content[1:2000:2]
    if odd.count(0) > len(odd) / 2 and even.count(0) < len(even) / 10:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and odd.count(0) < len(odd) / 10:
        return "utf-16-be"
    return None


def _code_page(content: bytes, first_bad_byte: int, source: str) -> str:
    sample = content[max(0, first_bad_byte - _SAMPLE_BYTES) : first_bad_byte + _SAMPLE_BYTES]
    runs = re.findall(rb"[\x80-\xff]+", sample)
    # Western text has an accent here and there. Whole words of high bytes are another script.
    if sum(len(run) for run in runs if len(run) > 3) > sum(map(len, runs)) / 2:
        raise _undecodable(source, "it is neither UTF-8 nor Western text", content, first_bad_byte)
    if sum("\ufffd" not in run.decode(errors="replace") for run in runs) > len(runs) / 20:
        raise _undecodable(source, "it mixes UTF-8 with another encoding", content, first_bad_byte)
    encoding = max(_WESTERN, key=lambda page: sample.count("é".encode(page)))
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        raise _undecodable(source, "it is neither UTF-8 nor Western text", content, error.start) from None
    return encoding


def _undecodable(source: str, why: str, content: bytes, position: int) -> InputError:
    line = content.count(b"\n", 0, position) + 1
    return InputError(
        f"{source}, line {line}: {why}. Name the encoding with --encoding, or save it as UTF-8."
    )
