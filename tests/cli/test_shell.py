import signal
import subprocess
import sys

import pytest

from leakspan import accounting

ACCOUNT = ("account", "--sampling-rate", 1, "--noise-multiplier", 5, "--steps", 10)
STUCK_WHILE_WRITING = """
import sys, time
import leakspan.cli.main as program
from leakspan.core.files import output_file

def run(arguments):
    with output_file("out.csv", force=False) as scratch:
        scratch.write_text("half")
        print("writing", flush=True)
        time.sleep(60)

program.run = run
program.main()
"""


def test_a_report_replaces_only_a_page_and_only_when_asked(cli, tmp_path):
    for name in ("budget.db", "page.html"):
        (tmp_path / name).write_text("kept")
    assert cli(*ACCOUNT, "--report", tmp_path / "budget.db", "--force").status == 2
    assert cli(*ACCOUNT, "--report", tmp_path / "page.html").status == 2
    assert {file.read_text() for file in tmp_path.iterdir()} == {"kept"}
    assert cli(*ACCOUNT, "--report", tmp_path / "page.html", "--force").status == 0
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")


def test_an_unexpected_failure_shows_its_text_only_with_debug(cli, monkeypatch):
    def fail(*_, **__):
        raise KeyError("a cell of the data")

    monkeypatch.setattr(accounting, "account", fail)
    outcome = cli(*ACCOUNT)
    assert (outcome.status, "KeyError" in outcome.err, "a cell" in outcome.err) == (3, True, False)
    with pytest.raises(KeyError, match="a cell"):
        cli(*ACCOUNT, "--debug")


def test_a_terminated_command_leaves_no_scrap(tmp_path):
    command = [sys.executable, "-c", STUCK_WHILE_WRITING]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "writing\n"
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_a_repeated_flag_loses_no_column(cli, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("age,sex,job\n30,f,a\n40,f,b\n")
    assert cli("risk", table, "--qi", "age", "--qi", "sex", "--json").json["k"] == 1
    refused = cli("risk", table, "--qi", "sex", "--person", "age", "--person", "job")
    assert (refused.status, "--person takes one name" in refused.err) == (2, True)
