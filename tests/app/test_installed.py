"""The app as a wheel installs it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.app.running import running
from tests.app.steward import visiting

# Python imports this first, in the server and in each worker.
WATCHER = """
import os, sys

log = open(os.environ["WATCHED"], "a", buffering=1)


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print("network", event, arguments, file=log)
    elif event == "open" and isinstance(arguments[0], str) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        print("wrote", os.path.abspath(arguments[0]), file=log)
    elif event == "exec" and getattr(arguments[0], "co_filename", "").endswith("leakspan/__init__.py"):
        print("loaded", arguments[0].co_filename, file=log)


sys.addaudithook(watch)
"""


@pytest.mark.slow
def test_it_runs_with_no_network_and_writes_only_in_its_folder(browser, tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[2])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    installed, folder, elsewhere = (tmp_path / name for name in ("installed", "folder", "elsewhere"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", installed, wheel], check=True)
    (installed / "sitecustomize.py").write_text(WATCHER)
    elsewhere.mkdir()
    (elsewhere / "polars.py").write_text("raise SystemExit('a file in the working folder was run')")
    variables = os.environ | {"PYTHONPATH": str(installed), "WATCHED": str(tmp_path / "watched")}

    program = (sys.executable, installed / "bin/leakspan")
    with (
        running(folder, program=program, cwd=elsewhere, env=variables) as app,
        visiting(browser, app) as steward,
    ):
        steward.follows("Open the demo", "button")
        steward.sees("Rows: 5,000. Columns: 14")
        assert steward.page.evaluate("getComputedStyle(document.querySelector('.side')).position") == "sticky"
        steward.tunes("yearly")
        steward.sees("Jobs by sex")
        steward.goes("Budget")
        steward.sees("def first_branches")

    events = [line.split(" ", 1) for line in (tmp_path / "watched").read_text().splitlines()]
    assert [what for event, what in events if event == "network"] == []
    assert {what for event, what in events if event == "loaded"} == {str(installed / "leakspan/__init__.py")}
    written = {what for event, what in events if event == "wrote" and "__pycache__" not in what}
    assert any(what.startswith(str(folder)) for what in written)
    assert [what for what in written if not what.startswith((str(folder), os.devnull))] == []
