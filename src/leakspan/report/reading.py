"""Reads a page back into its passages and tagged figures, and refuses markup that leakspan does not write.

A lenient HTML parser could see another page than a browser does. So every `<` must start one of a few tags,
written in one way, and tags must nest. Stored pages are read by these rules: they may only be widened, and
what counts as a figure may not change.
"""

import hashlib
import html
import itertools
import re
from dataclasses import dataclass, field

from leakspan.report.styles import unsafe_style

_HEAD = re.compile(
    r"""\s*<!doctype html>\s*<html lang="[a-z]+">\s*<head>\s*<meta charset="utf-8">\s*"""
    r"""<meta name="viewport" content="width=device-width, initial-scale=1">\s*"""
    r"""<meta http-equiv="Content-Security-Policy" """
    r"""content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">\s*"""
    r"""<link rel="icon" href="data:,">\s*<title>[^<]*</title>\s*<style>(?P<style>[^<]*)</style>\s*</head>"""
)
_TAG = re.compile(
    r"<(?P<closes>/?)(?P<name>html|body|main|footer|section|nav|h[1-6]|p|ul|ol|li|dl|dt|dd|div|table|thead"
    r"|tbody|tr|th|td|pre|figure|figcaption|img|span|a|strong|em|code)"
    r"""(?P<attributes>(?: (?:class|id|scope|alt)="[^"<>]*"| href="#[\w-]+"| data-figure"""
    r"""| aria-hidden="true"| style="width: [0-9.]+%"|"""
    r""" src="data:image/(?:svg\+xml|png);base64,[A-Za-z0-9+/=]*")*)>"""
)
_INLINE = {"span", "a", "strong", "em", "code", "img"}
_DEEPEST = 100
_LONGEST_NUMBER = 40
_REVERSING = "\N{RIGHT-TO-LEFT OVERRIDE}"
# Characters that take no room, so that a reader sees the digits on either side as one number.
_UNSEEN = re.compile("[\u00ad\u034f\u200b-\u200f\u202a-\u202d\u2060-\u206f\ufe00-\ufe0f\ufeff]")
_DIGITS_BEFORE, _DIGITS_AFTER = re.compile(r"[0-9][0-9.,]*\Z"), re.compile(r"(?:(?:[.,]|e-?)?[0-9])*")


class ForeignMarkup(Exception):
    """The page holds something that could run, fetch, or hide a figure. The message quotes it."""


@dataclass(frozen=True)
class Passage:
    """The text of one paragraph, item or cell.

    `place` is the headings above it and then, in a list of facts or a table, the name of its row.
    `classes` are those of its element.
    """

    place: tuple[str, ...]
    classes: tuple[str, ...]
    text: str


@dataclass
class Reading:
    """`figures` holds the text of each tagged element, the width of a bar, or the hash of a picture."""

    passages: list[Passage] = field(default_factory=list)
    figures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Element:
    """An open element. Its content begins at `start` in the page's text."""

    name: str
    attributes: dict[str, str]
    start: int

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.attributes.get("class", "").split())


def read_page(page: str) -> Reading:
    head = _HEAD.match(page)
    if head is None:
        raise ForeignMarkup("its head")
    if unsafe := unsafe_style(head["style"]):
        raise ForeignMarkup(f"the style {unsafe}")
    reader = _Reader()
    first, *rest = page[head.end() :].split("<")
    reader.add(first)
    for part in rest:
        tag = _TAG.match(f"<{part}")
        if tag is None:
            raise ForeignMarkup(f"<{part[:60]}")
        if not tag["closes"]:
            reader.open(tag["name"], re.findall(r' ([a-z-]+)(?:="([^"]*)")?', tag["attributes"]))
        if tag["closes"] or tag["name"] == "img":
            reader.close(tag["name"])
        reader.add(part[tag.end() - 1 :])
    return reader.finished()


class _Reader:
    def __init__(self) -> None:
        self._reading = Reading()
        self._open = [_Element("html", {}, 0)]
        self._text: list[str] = []
        self._headings: list[str] = []
        self._row: list[str] = []
        self._passage_start = 0
        self._tagged: list[tuple[_Element, int]] = []

    def add(self, text: str) -> None:
        if text.strip() and any("gauge" in element.classes for element in self._open):
            raise ForeignMarkup("text inside a bar")
        self._text.append(_UNSEEN.sub("", html.unescape(text)))

    def open(self, name: str, attributes: list[tuple[str, str]]) -> None:
        element = _Element(name, {key: html.unescape(value) for key, value in attributes}, len(self._text))
        in_bar = bool(self._open) and "gauge" in self._open[-1].classes
        in_contents = any(outer.name == "nav" for outer in self._open)
        if (
            len(element.attributes) < len(attributes)
            or not 0 < len(self._open) < _DEEPEST
            or ("style" in element.attributes and not in_bar)
            or (in_contents and (name not in ("ol", "li", "a") or "data-figure" in element.attributes))
        ):
            raise ForeignMarkup(f"<{name}> in that place")
        if name in ("tr", "dt", "dl", "table"):
            self._row = []
        if name not in _INLINE:
            self._text.append("\n")
            self._passage_start = element.start
        self._open.append(element)

    def close(self, name: str) -> None:
        if not self._open or self._open[-1].name != name:
            raise ForeignMarkup(f"</{name}> in that place")
        element = self._open.pop()
        if "data-figure" in element.attributes:
            self._tagged.append((element, len(self._text)))
        if name in _INLINE:
            return
        self._text.append("\n")
        if element.start != self._passage_start or name == "footer":
            return
        text = " ".join("".join(self._text[element.start :]).split())
        if re.fullmatch("h[1-6]", name):
            self._headings[int(name[1]) - 1 :] = [text]
        # The page's own title is left out of the place.
        place = (*self._headings[1:], *(self._row if name in ("dd", "td") else ()))
        self._reading.passages.append(Passage(place, element.classes, text))
        if name in ("dt", "td") and not self._row:
            self._row = [text]

    def finished(self) -> Reading:
        text = "".join(self._text)
        offsets = [0, *itertools.accumulate(map(len, self._text))]
        self._reading.figures += [
            _figure(element, text, offsets[element.start], offsets[end]) for element, end in self._tagged
        ]
        return self._reading


def _figure(element: _Element, text: str, start: int, end: int) -> str:
    if element.name == "img":
        return f"picture {hashlib.sha256(element.attributes.get('src', '').encode()).hexdigest()}"
    if "style" in element.attributes:
        return f"{' '.join(element.classes)} {element.attributes['style']}"
    if element.name != "span":
        return f"{' '.join(element.classes)}: {' '.join(text[start:end].split())}"
    # Digits that touch a number change what a reader sees, though they stand outside its tag.
    before = _DIGITS_BEFORE.search(text, max(0, start - _LONGEST_NUMBER), start)
    after = _DIGITS_AFTER.match(text, end)
    number = text[before.start() if before else start : after.end() if after else end]
    return f"{number} reversed" if _REVERSING in text[text.rfind("\n", 0, start) + 1 : start] else number
