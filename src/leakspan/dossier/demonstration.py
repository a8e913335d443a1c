"""`demo`: the plan in examples/demo, run on a synthetic table of loan applicants."""

import tempfile
from dataclasses import astuple
from pathlib import Path

from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.dossier.demo_data import write_examples
from leakspan.dossier.running import Dossier, check_dossier_output, run
from leakspan.report.words import Language

_PLAN = "plan.toml"
_FILES = (_PLAN, "first_branches.py")


def demo(
    *, out: PathLike, language: Language | str = Language.EN, seed: int | None = None, force: bool = False
) -> Dossier:
    """Make all four kinds of release from a synthetic table, attack them, and write the dossier to `out`."""
    check_dossier_output(out, force=force)
    with tempfile.TemporaryDirectory() as scratch:
        write_demo_files(scratch)
        return run(Path(scratch, _PLAN), out=out, language=language, seed=seed, force=force)


def write_demo_files(folder: PathLike, *, force: bool = False) -> tuple[Path, ...]:
    """Write what the demo runs on: applicants, their schema, an electoral roll, a function and the plan."""
    copies = [check_output_file(Path(folder, name), force=force) for name in _FILES]
    tables = write_examples(folder, force=force)
    for copy in copies:
        write_text(copy, (_examples() / copy.name).read_text(encoding="utf-8"), force=force)
    return (*astuple(tables), *copies)


def _examples() -> Path:
    """A wheel carries a copy of examples/demo; a checkout has the folder itself."""
    packaged = Path(__file__).with_name("demo_plan")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "examples" / "demo"
