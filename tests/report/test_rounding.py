"""Every view rounds its upper bounds up and its lower bounds down. The cases are in `roundings.py`."""

import ast
import importlib
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import leakspan
from leakspan.report import words
from leakspan.report.document import Plot, Section
from tests.report.roundings import CASES, WITHOUT_BOUNDS, unpack_dossier

SOURCE = Path(leakspan.__file__).parent
DIRECTED = {"up", "down", "percent_up", "percent_down"}
# It draws no page: it compares those of 0.1.0, and the stored dossier tests it.
NO_VIEW = SOURCE / "dossier/checking/untagged.py"
TREES = {
    path: ast.parse(text)
    for path in SOURCE.rglob("*.py")
    if path != NO_VIEW and "leakspan.report" in (text := path.read_text(encoding="utf-8"))
}
VIEWS = {
    node.name: ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
    for path, tree in TREES.items()
    for node in tree.body
    if isinstance(node, ast.FunctionDef) and node.name.endswith("_view") and not node.name.startswith("_")
}


def label_plots(block):
    """A plot's labels hold figures too. Drawing on a stand-in for the figure is enough to make them."""
    if isinstance(block, Section):
        for inner in block.blocks:
            label_plots(inner)
    elif isinstance(block, Plot):
        figure = MagicMock()
        figure.subplots = lambda _=1, columns=1: MagicMock() if columns == 1 else [MagicMock()] * columns
        block.draw(figure, str)


def rounded_by(name, folder):
    """The case, and each of its roundings: the direction, the value and the lines that asked for it."""
    roundings = []

    def noting(direction, real):
        def rounding(value, digits):
            callers = sys._getframe(1), sys._getframe(2), sys._getframe(3)
            roundings.append(
                (direction, value, {(each.f_code.co_filename, each.f_lineno) for each in callers})
            )
            return real(value, digits)

        return rounding

    view = getattr(importlib.import_module(VIEWS[name]), name) if name in VIEWS else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "round_up", noting("up", words.round_up))
        patch.setattr(words, "round_down", noting("down", words.round_down))
        case = CASES[name](view, folder)
        for shown in case.shown:
            label_plots(getattr(shown, "section", shown))
    return case, roundings


def require_directions(case, roundings):
    floors = [pytest.approx(floor, rel=1e-9, abs=0) for floor in case.floors]
    for direction, value, lines in roundings:
        assert direction == ("down" if value in floors else "up"), (
            f"{value} is rounded {direction} in {lines}"
        )
    values = [value for _, value, _ in roundings]
    for bound in (*case.ceilings, *case.floors):
        assert pytest.approx(bound, rel=1e-9, abs=0) in values, f"{bound} is not shown as a bound"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, known = unpack_dossier(tmp_path_factory.mktemp("rounding")), {}
    return lambda name: known.get(name) or known.setdefault(name, rounded_by(name, folder))


@pytest.mark.parametrize("name", CASES)
def test_a_view_rounds_against_itself(outcomes, name):
    require_directions(*outcomes(name))


def test_every_view_has_a_case():
    assert VIEWS.keys() - CASES.keys() - WITHOUT_BOUNDS == set()


def test_every_rounding_is_reached_by_a_case(outcomes):
    """So swapping `up` and `down` on any line fails that line's case."""
    reached = {line for name in CASES for *_, lines in outcomes(name)[1] for line in lines}
    written = {
        (str(path), node.lineno)
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in DIRECTED
    }
    assert written
    assert written - reached == set()
