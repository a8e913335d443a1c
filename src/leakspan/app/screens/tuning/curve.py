"""The picture of risk and detail as k grows. A click on it chooses that k."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from leakspan.anonymise.estimates import Estimate
from leakspan.app.screens.widgets import box, text
from leakspan.report.words import count, percent, say

_WIDTH, _HEIGHT = 460, 235
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 440, 30, 205
_LARGEST_USUAL_K = 100


def curve(estimates: Mapping[int, Estimate], chosen: int, choose: Callable[[int], None]) -> None:
    ks, largest = sorted(estimates), max(_LARGEST_USUAL_K, *estimates)

    def x(k: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * math.log(max(k, 2) / 2) / math.log(largest / 2), 1)

    def y(share: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    title = say("Risk and detail kept, as k grows", "Risque et détail conservé, quand k augmente")
    with box("curve", "svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title):
        for share in (0, 0.5, 1):
            box("rule", "line", x1=_LEFT - 8, x2=_RIGHT + 8, y1=y(share), y2=y(share))
            text(percent(share), "axis end", "text", x=_LEFT - 14, y=y(share) + 4)
        box("chosen", "rect", x=x(chosen) - 13, y=_TOP - 6, width=26, height=_HEIGHT - _TOP + 2, rx=6)
        series = (
            ("useful", say("● detail kept", "● détail conservé"), {k: 1 - estimates[k].loss for k in ks}),
            (
                "risky",
                say("● chance of picking a row", "● chances de retrouver une ligne"),
                {k: 1 / k for k in ks},
            ),
        )
        for place, (colour, name, shares) in enumerate(series):
            text(name, f"legend {colour}", "text", x=_LEFT - 8 + 135 * place, y=13)
            box(colour, "polyline", points=" ".join(f"{x(k)},{y(share)}" for k, share in shares.items()))
            for k, share in shares.items():
                box(colour, "circle", cx=x(k), cy=y(share), r=5 if k == chosen else 3)
        for k in ks:
            if k == chosen or abs(x(k) - x(chosen)) > 20:
                text(count(k), "axis", "text", x=x(k), y=_BOTTOM + 19)
            target = box("target", "rect", x=x(k) - 18, y=_TOP, width=36, height=_HEIGHT - _TOP)
            target.on("click", partial(choose, k), [])
        text("k", "axis end", "text", x=_LEFT - 30, y=_BOTTOM + 19)
