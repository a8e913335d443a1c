import shutil
from pathlib import Path

import pytest

from leakspan.dossier import run, write_demo_files
from leakspan.dossier.demo_data import write_examples
from leakspan.dossier.findings import read_findings
from tests.dossier.parts import ALGORITHM, BUDGET, HEAD, MODEL, STATISTICS, TABLE


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_demo_files(folder)
    write_examples(folder, people=600, force=True)
    return folder


@pytest.fixture
def plan(inputs, tmp_path):
    """Write a plan from parts, beside its own copy of the small table."""
    folder = shutil.copytree(inputs, tmp_path / "work")

    def write(*parts):
        (folder / "plan.toml").write_text("".join([HEAD, *parts]))
        return folder / "plan.toml"

    return write


@pytest.fixture(scope="session")
def dossier(inputs, tmp_path_factory):
    """A charged dossier with one release of each kind. Tests copy it before they alter it."""
    folder = shutil.copytree(inputs, tmp_path_factory.mktemp("whole") / "work")
    (folder / "plan.toml").write_text(HEAD + BUDGET + TABLE + STATISTICS + MODEL + ALGORITHM)
    return run(folder / "plan.toml", out=folder / "dossier")


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The findings of the dossier that format 1 left: a table, a query, a model and an algorithm."""
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), folder)
    return read_findings(folder / "dossier")
