"""The example notebook, run in a real kernel."""

import html
from pathlib import Path

import nbformat
import pytest

TOUR = Path(__file__).parents[1] / "examples" / "tour.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_stored_without_outputs():
    notebook = nbformat.read(TOUR, as_version=4)
    nbformat.validate(notebook)
    assert [cell.id for cell in code_cells(notebook) if cell.outputs or cell.execution_count] == []


@pytest.mark.slow
def test_it_runs_and_each_result_shows_its_page(tmp_path, monkeypatch):
    from nbclient import execute

    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = execute(nbformat.read(TOUR, as_version=4), cwd=tmp_path)

    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output for output in outputs if output.output_type != "execute_result"] == []
    pages = {
        output.data["text/plain"].partition("(")[0]: html.unescape(output.data["text/html"])
        for output in outputs
        if "text/html" in output.data
    }
    assert " ".join(pages) == (
        "Risk Anonymisation Linkage SyntheticTable Comparison QueryPreview QueryResult Training "
        "ScorecardAudit MembershipResult Statement Synthesis Dossier Checked"
    )
    assert "Every check passed." in pages["Checked"]
    assert "No release misses a threshold." in pages["Checked"]
