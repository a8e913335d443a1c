"""Whether a style sheet only changes how a page looks: it may fetch nothing, and hide or add no text.

Only the properties listed here pass. Stored pages are held to these lists, so they may grow but never shrink.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

_COMMENT_OR_NAME = re.compile(r'/\*.*?\*/|"[\w -]*"', re.DOTALL)
_PLAIN_CHARACTERS = re.compile(r"[\w\s{};:,.#%()@>*/+!-]*", re.ASCII)
_FUNCTIONS = {"var", "minmax", "fit-content", "repeat"}
_HATCHING = "repeating-linear-gradient"
_HARMLESS = re.compile(
    r"--[\w-]+|(?:margin|padding|border|break|flex|align|justify|list-style)(?:-[a-z-]+)?"
    r"|(?:row-|column-)?gap|(?:min-|max-)?width|font(?:-(?:family|size|style|weight|variant-numeric))?"
    r"|box-sizing|columns|grid-template-columns|line-height|overflow-wrap|print-color-adjust|text-align"
    r"|vertical-align|white-space|hyphens"
)
_KEYWORDS = {
    "display": {"block", "flex", "grid", "inline", "inline-block"},
    "overflow": {"visible"},
    "overflow-x": {"auto", "visible"},
    "height": {"auto"},
    "position": {"relative"},
}
# What would hide text anywhere else: the bars hold none, and the list of contents holds no figure.
_EXCEPTIONS = {("nav", "display", "none"), (".gauge span", "position", "absolute")}
_EXCEPTIONS |= {(".gauge span", "inset", "0 auto 0 0")}
_BAR = re.compile(r"(?:\.gauges )?\.gauge(?: [\w.-]+)?")
_LENGTH = re.compile(r"(?<![\w#.-])([+-]?[0-9.]+(?:e[+-]?[0-9]+)?)([a-z%]*)")
_PIXELS = {"": 16, "px": 1, "pt": 4 / 3, "mm": 3.8, "cm": 38, "rem": 16, "em": 16, "%": 0.16, "fr": 16}
_SMALLEST_TEXT_PIXELS = 10
_WIDEST_SPACE_PIXELS = 100
_NARROWEST_BOX_PIXELS = 300
_LIGHTEST_TEXT, _DARKEST_BACKGROUND = 0.55, 0.75


def unsafe_style(sheet: str) -> str | None:
    """The first part of the style sheet that is not known to be harmless, if there is one."""
    sheet = _COMMENT_OR_NAME.sub(" ", sheet).lower()
    if not _PLAIN_CHARACTERS.fullmatch(sheet) or "/*" in sheet:
        return "an escape, an address or a quoted text"
    if rule := re.search(r"@(?!media\b|page\b)[\w-]*", sheet):
        return rule[0]
    declarations = list(_declarations(sheet))
    variables = defaultdict(set)
    for _, name, value in declarations:
        variables[f"var({name})"].add(value)
    for selector, name, value in declarations:
        if not _is_harmless(selector, name, value, variables):
            return f"{selector} {{ {name}: {value} }}"
    return None


def _declarations(sheet: str) -> Iterator[tuple[str, str, str]]:
    """Each declaration as its selector, property and value."""
    selectors = []
    parts = re.split(r"([{};])", f"{sheet};")
    for written, end in zip(parts[::2], parts[1::2], strict=False):
        text = " ".join(written.split())
        if end == "{":
            selectors.append(text)
            continue
        if text:
            name, _, value = text.partition(":")
            yield selectors[-1] if selectors else "", name.strip(), value.strip()
        if end == "}":
            del selectors[-1:]


def _is_harmless(selector: str, name: str, value: str, variables: Mapping[str, set[str]]) -> bool:
    if (selector, name, value) in _EXCEPTIONS:
        return True
    calls = {call[:-1] for call in re.findall(r"[\w-]+\(?", value) if call.endswith("(")}
    if _BAR.fullmatch(selector) and name in ("background", "height"):
        return calls <= {*_FUNCTIONS, _HATCHING}
    if calls - _FUNCTIONS:
        return False
    values = variables.get(value, {value})
    if name == "color":
        return all(0 <= _brightness(each) <= _LIGHTEST_TEXT for each in values)
    if name in ("background", "background-color"):
        return all(_brightness(each) >= _DARKEST_BACKGROUND for each in values)
    if name in _KEYWORDS:
        return value in _KEYWORDS[name]
    if not _HARMLESS.fullmatch(name) or any(unit not in _PIXELS for _, unit in _LENGTH.findall(value)):
        return False
    lengths = [float(number) * _PIXELS[unit] for number, unit in _LENGTH.findall(value)]
    if name in ("font", "font-size", "line-height"):
        return "var(" not in value and all(length >= _SMALLEST_TEXT_PIXELS for length in lengths)
    if name in ("width", "max-width"):
        # A narrow box that scrolls shows nothing.
        return value in ("auto", "none", "100%") or (
            "%" not in value and "var(" not in value and min(lengths, default=0) >= _NARROWEST_BOX_PIXELS
        )
    if name.startswith(("margin", "padding", "border")):
        has_hidden_length = "var(" in value and not name.startswith("border")
        return not has_hidden_length and all(0 <= length <= _WIDEST_SPACE_PIXELS for length in lengths)
    return True


def _brightness(colour: str) -> float:
    """From 0 for black to 1 for white. What is no opaque colour gets -1."""
    from matplotlib.colors import is_color_like, to_rgba

    if not is_color_like(colour):
        return -1
    red, green, blue, opacity = to_rgba(colour)
    return 0.3 * red + 0.59 * green + 0.11 * blue if opacity == 1 else -1
