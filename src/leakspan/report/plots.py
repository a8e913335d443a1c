"""The style that all plots share. A colour means the same thing in every report."""

import io
import re
import warnings
from typing import TYPE_CHECKING, Any

from leakspan.report.document import Plot
from leakspan.report.words import Language, spoken

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# From Okabe and Ito's palette, which stays distinct under colour blindness.
SUBSTITUTE = CEILING = AFTER = "#0072b2"
ADD_REMOVE = "#009e73"
ATTACK = BEFORE = "#d55e00"
MUTED = "#7a828c"
SERIES = (ATTACK, "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#222222")

_WIDTH_INCHES = 6.8
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "axes.formatter.useoffset": False,
    "font.size": 10,
    "grid.color": "#e6e8eb",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "svg.hashsalt": "leakspan",
    # A column called "$x$" is text, not a formula.
    "text.parse_math": False,
}


def svg(plot: Plot, language: Language) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(_WIDTH_INCHES, plot.height), layout="constrained")
        plot.draw(figure, lambda words: spoken(words, language))
        _plain_ticks(figure, language)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    # Matplotlib copies each label into a comment, where a control character would break the picture.
    return re.sub(rb"<!--.*?-->", b"", picture.getvalue(), flags=re.DOTALL)


def _plain_ticks(figure: "Figure", language: Language) -> None:
    """Format tick labels like numbers in the text. Matplotlib's logarithmic labels need math rendering."""
    from matplotlib import ticker

    from leakspan.report.words import about

    plain = ticker.FuncFormatter(lambda value, _: spoken(about(round(float(value), 12), 6), language))
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), ticker.ScalarFormatter | ticker.LogFormatter):
                axis.set_major_formatter(plain)
            if isinstance(axis.get_minor_formatter(), ticker.LogFormatter):
                axis.set_minor_formatter(ticker.NullFormatter())
