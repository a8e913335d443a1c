"""Make an environment that holds the oldest version of each dependency that pyproject.toml allows.

Usage: python .ci/floors.py FOLDER

It lies over the environment that runs this script. A floor that is already installed there is reused, and so
is PyTorch, which takes gigabytes; pip cannot change anything in that lower environment.
"""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distributions, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def floors() -> dict[str, str]:
    """Each requirement of users, pinned to its lowest version."""
    project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra != "dev"]
    pins = {}
    for line in sum(extras, project["dependencies"]):
        needed = Requirement(line)
        lowest = [Version(bound.version) for bound in needed.specifier if bound.operator == ">="]
        if not lowest:
            sys.exit(f"{line} has no floor. Give it the oldest version that works, with >=.")
        if needed.marker is None or needed.marker.evaluate():
            options = f"[{','.join(sorted(needed.extras))}]" if needed.extras else ""
            pins[needed.name] = f"{needed.name}{options}=={lowest[0]}"
    return pins


def is_installed(needed: Requirement) -> bool:
    return any(each.version in needed.specifier for each in distributions(name=needed.name))


def install(folder: Path) -> None:
    pins = {name: pin for name, pin in floors().items() if not is_installed(Requirement(pin))}
    if "torch" in pins:
        sys.exit(f"Only PyTorch {version('torch')} is tested. Make that its floor in pyproject.toml.")
    venv.create(folder, clear=True, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
    lower = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    Path(paths["purelib"], "lower.pth").write_text(lower, encoding="utf-8")
    options = ["--quiet", "--only-binary", ":all:", "--no-compile", "--no-warn-conflicts"]
    python = Path(paths["scripts"], "python")
    subprocess.run([python, "-m", "pip", "install", *options, *pins.values()], check=True)


if __name__ == "__main__":
    install(Path(sys.argv[1]).resolve())
