"""A plan with its schema, as they stand on disk. They are the app's only state: edits are saved at once."""

import hashlib
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from leakspan.app.documents import Changes, edited
from leakspan.app.folder import inside
from leakspan.app.limits import CODE_BYTES
from leakspan.app.refusal import Refusal
from leakspan.core.errors import InputError
from leakspan.core.files import read_bytes, read_text, write_text
from leakspan.core.stored import check_format
from leakspan.dossier.account import stated_ledger
from leakspan.dossier.kinds.registry import all_kinds
from leakspan.dossier.layout import Place
from leakspan.dossier.plan import PLAN_FORMAT, Plan, plan_class
from leakspan.report.words import say
from leakspan.statistics.bulletins.statements import is_text
from leakspan.tables.limits import TOML_BYTES
from leakspan.tables.schema import SCHEMA_FORMAT, Schema, load_schema
from leakspan.tables.toml import validated

# Every other text in a plan is taken for a path, so a key that is added later is confined too.
_KEYS_OF_PLAIN_TEXT = {
    *("title", "curator", "purpose", "recipient", "sql", "input", "arguments", "assume", "treat", "classes"),
    *("qi", "sensitive", "keep", "drop", "pseudonymise", "on", "identity", "secrets", "incomplete"),
    *("label", "target", "person", "private", "columns"),
}
_KEYS_OF_SCHEMAS = ("schema_file", "also_schema")
# What the library looks for beside a plan or a table, unasked.
_SIBLINGS = ("*.ledger.db*", "*.editions.json", "*.sas7bcat")


@dataclass(frozen=True, eq=False)
class Project:
    """`stated` and `facts` are the keys of the plan and the schema, as they are written.

    The plan may have no release yet. `files` are all that it leads to, and lie in the folder `root`. `code`
    are those that hold Python.
    """

    root: Path
    file: Path
    plan: Plan
    stated: Mapping[str, Any]
    schema: Schema
    facts: Mapping[str, Any]
    files: tuple[Path, ...]
    code: tuple[Path, ...]

    @property
    def table(self) -> Path:
        return self.file.parent / self.plan.table

    @property
    def schema_file(self) -> Path:
        return self.file.parent / self.plan.schema_file

    @property
    def ledger(self) -> Path | None:
        budget = self.plan.budget
        return None if budget is None else self.file.parent / stated_ledger(self.file, budget)

    @property
    def places(self) -> list[Place]:
        return [place for place, _ in self.plan.releases()]

    def keys_of(self, place: Place) -> Mapping[str, Any]:
        keys: Mapping[str, Any] = self.stated.get(place.kind, {}).get(place.name, {})
        return keys

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker opens it again, so every path is confined in the process that is about to follow it."""
        return open_project, (self.root, str(self.file))

    def state(self) -> str:
        """Changes whenever the price of a run could: with any of its files, or with what was paid."""
        stamps = [stamp(file) for file in (*self.files, self.file.with_suffix(".editions.json"))]
        return _digest([self.stated, self.facts, stamps])

    def sources(self) -> dict[Path, bytes]:
        return {file: read_bytes(file, CODE_BYTES) for file in self.code if file.is_file()}

    def code_digest(self, sources: Mapping[Path, bytes] | None = None) -> str:
        """Of the plan's Python, and of which functions it calls. The user agrees to run exactly this."""
        calls = [name for _, name in _named(self.plan) if _function_file(name)]
        return _digest([calls, self.sources() if sources is None else sources])


def open_project(root: Path, name: str) -> Project:
    file = plan_file(root, name)
    return _project(root, file, text_of(file))


def plan_file(root: Path, name: str) -> Path:
    file = inside(root, name)
    if file.suffix != ".toml" or not file.is_file():
        raise Refusal(say("There is no plan {name}.", "Il n'y a pas de plan {name}.", name=name))
    return file


def text_of(file: Path) -> str:
    return read_text(file, TOML_BYTES)


def change_plan(project: Project, changes: Changes) -> None:
    save_plan(project.root, project.file, edited(text_of(project.file), changes))


def change_schema(project: Project, changes: Changes, draft: str = "") -> None:
    """Any change makes the schema a draft again, so that a confirmation covers exactly what it says."""
    before = text_of(project.schema_file)
    if edited(before, changes) != edited(before, {}):
        save_schema(project.root, project.schema_file, edited(before, {("drafted",): True, **changes}, draft))


def save_plan(root: Path, file: Path, text: str) -> None:
    """Nothing is written unless the plan is valid, and stays in the folder."""
    _project(root, file, text)
    write_text(file.resolve(), text, force=True)


def save_schema(root: Path, file: Path, text: str) -> None:
    _hierarchies(root, file, _schema(file, _parsed(file, text)))
    write_text(file.resolve(), text, force=True)


def confine_siblings(root: Path, folder: Path) -> None:
    for sibling in (each for pattern in _SIBLINGS for each in folder.glob(pattern)):
        inside(root, sibling)


def stamp(path: Path) -> list[tuple[str, int, int]]:
    """The size and time of a file, or of those in a folder. It is empty if there is none."""
    with suppress(OSError):
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        return [(str(file), file.lstat().st_size, file.stat().st_mtime_ns) for file in files]
    return []


def _project(root: Path, file: Path, text: str) -> Project:
    stated = _parsed(file, text)
    plan, files, code = _plan(file, stated), [], []
    for key, name in _named(plan):
        files.append(inside(root, name, start=file.parent))
        before_colon = inside(root, name.rpartition(":")[0] or name, start=file.parent)
        code += [before_colon] if _function_file(name) else []
        if key in _KEYS_OF_SCHEMAS:
            with suppress(OSError):
                if files[-1].is_file():
                    files += _hierarchies(root, files[-1], _schema(files[-1], _read(files[-1])))
    if plan.budget is not None:
        files.append(inside(root, stated_ledger(file, plan.budget), start=file.parent))
    for folder in {each.parent for each in (file, *files) if each.resolve() != root}:
        confine_siblings(root, folder)
    schema_file = file.parent / plan.schema_file
    facts = _read(schema_file)
    _schema(schema_file, facts)
    code = list(dict.fromkeys(code))
    return Project(root, file, plan, stated, load_schema(schema_file), facts, (*files, *code), tuple(code))


def _read(file: Path) -> dict[str, Any]:
    return _parsed(file, text_of(file))


def _parsed(file: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid TOML: {error}.") from None


def _plan(file: Path, stated: Mapping[str, Any]) -> Plan:
    check_format(file.name, stated.get("format", PLAN_FORMAT), PLAN_FORMAT)
    if any(stated.get(kind.key) for kind in all_kinds()):
        return validated(stated, plan_class(all_kinds()), source=file.name)
    with_one = validated({**stated, "tables": {"_": {"k": 1}}}, plan_class(all_kinds()), source=file.name)
    return with_one.model_copy(update={"tables": {}})


def _schema(file: Path, facts: Mapping[str, Any]) -> Schema:
    check_format(file.name, facts.get("format", SCHEMA_FORMAT), SCHEMA_FORMAT)
    return validated(facts, Schema, source=file.name)


def _hierarchies(root: Path, file: Path, schema: Schema) -> list[Path]:
    named = (column.hierarchy for column in schema.columns.values())
    return [inside(root, name, start=file.parent) for name in named if name is not None]


def _named(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text of a plan that may name a file, with its key."""
    if isinstance(value, BaseModel):
        for inner_key, inner in value:
            yield from () if inner_key in _KEYS_OF_PLAIN_TEXT else _named(inner, inner_key)
    elif isinstance(value, Mapping | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            # A hierarchy that is written out holds labels.
            yield from () if key == "hierarchies" and not isinstance(inner, str) else _named(inner, key)
    elif type(value) is str and value and not (key == "statements" and is_text(value)):
        yield key, value


def _function_file(name: str) -> str:
    """The FILE of FILE.py:FUNCTION, and otherwise nothing."""
    file, _, function = name.rpartition(":")
    return file if function.isidentifier() or file.endswith(".py") else ""


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()


def as_python_reads_it(source: bytes) -> str:
    """Its own encoding line is obeyed, and what would be invisible or reorder the text is spelt out."""
    try:
        code = decode_source(source)
    except (SyntaxError, ValueError, LookupError):
        code = source.decode("latin-1")
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in code)
