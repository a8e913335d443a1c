"""What a user gets who installs the wheel with no extras."""

import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from leakspan.dossier import write_demo_files
from leakspan.dossier.kinds.registry import all_kinds

ROOT = Path(__file__).parents[1]
EXTRAS = (
    "nicegui",
    "torch",
    "opacus",
    "transformers",
    "psycopg",
    "pyspark",
    "dask",
    "distributed",
    "pandas",
    "sklearn",
)
HEAVY = {"numpy", "polars", "scipy", "numba", "z3", "matplotlib", "duckdb", "sqlglot", "torch"}
WITHOUT_EXTRAS = f"""
import sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in {EXTRAS}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent())
from leakspan.cli.main import main
main()
"""


def test_the_wheel_carries_the_templates_the_stubs_and_the_demo_plan(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    needed = ["report/templates/page.css", "audit/__init__.pyi", "dossier/demo_plan/plan.toml", "py.typed"]
    assert {f"leakspan/{name}" for name in needed} <= set(zipfile.ZipFile(wheel).namelist())


def test_the_demo_has_every_kind_of_release_and_writes_all_its_files(tmp_path):
    written = {file.name for file in write_demo_files(tmp_path)}
    plan = tomllib.loads((tmp_path / "plan.toml").read_text(encoding="utf-8"))
    assert [kind.key for kind in all_kinds() if kind.key not in plan] == []
    assert {file.name for file in (ROOT / "examples/demo").glob("*.*")} <= written


@pytest.mark.slow
def test_the_demo_needs_no_extra_and_passes_its_check(tmp_path):
    def leakspan(*arguments):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments, "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    made = leakspan("demo", "--out", "dossier", "--seed", "1")
    releases = {release["kind"]: release for release in made["releases"]}
    assert list(releases) == [kind.key for kind in all_kinds()]
    assert releases.pop("existing")["auc"]["low"] > 0.5
    del releases["tables"]
    assert all(release["floor"]["epsilon"] > 0 for release in releases.values())
    assert leakspan("check", "dossier", "--expect", made["digest"])["passed"]


def test_help_lists_every_command_and_loads_no_heavy_library():
    script = "import sys; from leakspan.cli.main import run; run(['--help']); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    help_text, _, modules = shown.rstrip().rpartition("\n")
    assert HEAVY.isdisjoint(modules.split())
    for command in (ROOT / "src/leakspan/cli/commands").glob("[a-z]*.py"):
        assert f"  {command.stem} " in help_text
