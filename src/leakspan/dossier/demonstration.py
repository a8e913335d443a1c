"""`demo`: the plan in examples/demo, run on a synthetic table of loan applicants."""

import tempfile
from dataclasses import astuple
from pathlib import Path

from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.dossier.demo_data import population, write_examples
from leakspan.dossier.running import Dossier, check_dossier_output, run
from leakspan.report.words import Language
from leakspan.tables.write import write_table

_PLAN = "plan.toml"
_FILES = (_PLAN, "first_branches.py", "old_model.py")
_LATER, _LATER_PEOPLE = "later_applicants.csv", 2000


def demo(
    *, out: PathLike, language: Language | str = Language.EN, seed: int | None = None, force: bool = False
) -> Dossier:
    """Make each kind of release from a made-up table, attack them, and write the dossier to `out`.

    `language` is that of the pages: "en" or "fr". A `seed` makes it a repeatable rehearsal. `force` replaces
    a dossier that is already at `out`.

    Example:

        >>> dossier = demo(out="demo-dossier", language="fr")
    """
    check_dossier_output(out, force=force)
    with tempfile.TemporaryDirectory() as scratch:
        write_demo_files(scratch)
        return run(Path(scratch, _PLAN), out=out, language=language, seed=seed, force=force)


def write_demo_files(folder: PathLike, *, force: bool = False) -> tuple[Path, ...]:
    """Write the demo's inputs in `folder`, and return their paths. `force` replaces files that exist.

    They are a table of applicants, its schema, an electoral roll, a function, an old model, the plan, and
    later applicants to test on.

    Example:

        >>> write_demo_files("tutorial")
    """
    copies = [check_output_file(Path(folder, name), force=force) for name in _FILES]
    later = check_output_file(Path(folder, _LATER), force=force)
    tables = write_examples(folder, force=force)
    for copy in copies:
        write_text(copy, (_examples() / copy.name).read_text(encoding="utf-8"), force=force)
    write_table(population(_LATER_PEOPLE, seed=1).applicants, later, force=force)
    return (*astuple(tables), *copies, later)


def _examples() -> Path:
    """A wheel carries a copy of examples/demo; a checkout has the folder itself."""
    packaged = Path(__file__).with_name("demo_plan")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "examples" / "demo"
