"""What programs can rely on: public names, parameters, flags and JSON keys.

At each release, `python -m tests.compatibility.surface > tests/compatibility/VERSION.json` records them.
"""

import contextlib
import dataclasses
import enum
import importlib
import inspect
import io
import json
import shlex
import shutil
import tempfile
from pathlib import Path

import pydantic
import typer

import leakspan
from leakspan.cli.main import application, run

ROOT = Path(__file__).parents[2]
SCHEMA = "--schema applicants.toml"
SQL = "'SELECT sex, COUNT(*) AS n FROM data GROUP BY sex'"
SIDES = "--members members.csv --non-members others.csv --references 8"
# In order: later commands read what earlier ones wrote.
COMMANDS = [
    f"scan applicants.csv {SCHEMA}",
    f"risk applicants.csv {SCHEMA} --population-size 10000",
    f"anonymise applicants.csv {SCHEMA} -k 5 --l 2 --out release.csv",
    "link release.csv applicants.csv --on birth_date,sex,postcode --sensitive default "
    "--original applicants.csv --identity customer_id",
    "budget init own.db --epsilon 4 --delta 1e-5 --adjacency substitute --envelope training=2,5e-6",
    f"query applicants.csv {SQL} {SCHEMA} --ledger own.db --epsilon 1 --preview",
    f"query applicants.csv {SQL} {SCHEMA} --ledger own.db --epsilon 1 --attack",
    f"train members.csv {SCHEMA} --label default --drop postcode --epsilon 1 --delta 1e-6 --steps 5 "
    "--adjacency substitute --ledger own.db --test others.csv --out model",
    "budget show own.db",
    "budget verify own.db",
    "budget export own.db --out extract.json",
    "account --sampling-rate 1 --noise-multiplier 5 --steps 10",
    "calibrate --epsilon 3 --adjacency substitute --sampling-rate 1 --steps 10",
    "predict model others.csv --out answers.csv",
    "audit members.csv --from model --rows 20 --runs 40 --canary gradient --seed 1",
    f"attack membership model {SIDES} --seed 1",
    f"attack attribute model {SIDES} --secret sex --seed 1",
    "synthesise first_branches.py:first_branches --private defaults --differ all --out private.py",
    "verify bad_partial_sum.py:bad_partial_sum --private q --differ one",
    "probe bad_partial_sum.py:bad_partial_sum --private q --differ one --epsilon 1 --calls 2000 --seed 1",
    "init applicants.csv --out drafted.toml",
    "run plan.toml --dry-run",
    "run plan.toml --out again",
    "check dossier",
]


def public_names():
    """Each public function, class, method, field and member, with its parameters if it is called."""
    root = Path(leakspan.__file__).parent
    stubs = [".".join(stub.parent.relative_to(root.parent).parts) for stub in root.rglob("__init__.pyi")]
    found = {}
    for package in map(importlib.import_module, [*sorted(stubs), "leakspan.opacus"]):
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            found[path] = _parameters(value)
            if inspect.isclass(value):
                found |= {f"{path}.{key}": _parameters(getattr(value, key, None)) for key in _members(value)}
    return found


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("leakspan")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_") and name != "model_config")


def _parameters(value):
    if inspect.isclass(value) and issubclass(value, enum.Enum | pydantic.BaseModel):
        return None
    is_record = inspect.isclass(value) and dataclasses.is_dataclass(value)
    if not (inspect.isfunction(value) or inspect.ismethod(value) or is_record):
        return repr(value.value) if isinstance(value, enum.Enum) else None
    return [_parameter(each) for each in inspect.signature(value).parameters.values()]


def _parameter(parameter):
    """Written as in a signature, with * before a parameter that is keyword-only."""
    prefix = {parameter.KEYWORD_ONLY: "*", parameter.VAR_POSITIONAL: "...", parameter.VAR_KEYWORD: "..."}
    written = prefix.get(parameter.kind, "") + parameter.name
    if parameter.default is parameter.empty:
        return written
    default = parameter.default.value if isinstance(parameter.default, enum.Enum) else parameter.default
    return (
        f"{written}={default!r}" if isinstance(default, bool | int | float | str | None) else f"{written}=…"
    )


def flags(command=None, path="leakspan"):
    """Each command's arguments in order, and each flag with its choices and whether it is required."""
    command = command or typer.main.get_command(application())
    found = {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
        for name in (*names, *each.secondary_opts):
            found[f"{path} {name}"] = each.required
            found |= {
                f"{path} {name} {getattr(choice, 'value', choice)}": False
                for choice in each.type_descriptor.choices or ()
            }
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{path} {name}")
    return found


def json_keys(folder):
    """The paths of the keys that each of `COMMANDS` prints."""
    shutil.unpack_archive(ROOT / "tests/dossier/format_1.zip", folder)
    shutil.copy(ROOT / "examples/mechanisms/bad_partial_sum.py", folder)
    header, *rows = (folder / "applicants.csv").read_bytes().splitlines(keepends=True)
    (folder / "members.csv").write_bytes(b"".join([header, *rows[:150]]))
    (folder / "others.csv").write_bytes(b"".join([header, *rows[150:]]))
    found = {}
    for line in COMMANDS:
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            status = run([*shlex.split(line), "--json"])
        assert status <= 1, line
        found[line] = sorted(set(_paths(json.loads(printed.getvalue()))))
    return found


def _paths(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, f"{path}[]")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"names": public_names(), "flags": flags(), "json": json_keys(Path(scratch))}
    lines = [
        f'"{title}": {{\n' + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in part.items()) + "\n}"
        for title, part in parts.items()
    ]
    print("{" + ",\n".join(lines) + "}")
