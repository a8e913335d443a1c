import os
import signal
import subprocess
import sys

from leakspan.core.files import output_folder, write_text

KILLED = """
import os, signal, sys
from leakspan.core.files import output_folder
with output_folder(sys.argv[1], force=False, marker="m") as scratch:
    (scratch / "m").write_text("private")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_runs_partial_folder_is_removed_and_a_live_ones_is_not(tmp_path):
    with output_folder(tmp_path / "live", force=False, marker="m") as live:
        (live / "m").write_text("in progress")
        killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "killed"], check=False)
        assert (killed.returncode, len(list(tmp_path.glob(".partial-*")))) == (-signal.SIGKILL, 2)
        with output_folder(tmp_path / "next", force=False, marker="m"):
            pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live", "next"]
    assert (tmp_path / "live/m").read_text() == "in progress"


def test_only_our_own_stale_partial_files_are_removed(tmp_path):
    stale, fresh, foreign = ".partial-0123abcd-a.csv", ".partial-0123abcd-b.csv", ".partial-notes.txt"
    for name in (stale, fresh, foreign):
        (tmp_path / name).write_text("rows")
    for name in (stale, foreign):
        os.utime(tmp_path / name, (0, 0))
    write_text(tmp_path / "a.csv", "rows", force=False)
    assert {path.name for path in tmp_path.iterdir()} == {fresh, foreign, "a.csv"}


def test_a_folder_that_was_only_looked_at_counts_as_empty(tmp_path):
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    with output_folder(tmp_path, force=False, marker="m") as scratch:
        (scratch / "m").write_text("")
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
