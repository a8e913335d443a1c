"""Runs the manual's commands and examples, and holds its output, links and limits to the code."""

import importlib
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import leakspan
from leakspan.core.limits import Limit
from leakspan.dossier.demonstration import write_demo_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = re.compile(r"[-−]?\d+(?:[.,]\d+)*(?:e-?\d+)?")
# Their figures depend on noise, or, when seeded, on how the processor rounds.
NOISY_COMMANDS = {"generate", "query", "train", "audit", "attack", "probe"}


def runnable_blocks(page):
    blocks = BLOCK.findall(page.read_text())
    return [(kind, body) for skipped, kind, body in blocks if not skipped and kind in {"console", "python"}]


def without_layout(text, noisy):
    """The words and figures of `text` on one line. Hashes are masked, and so are noisy figures."""
    text = re.sub(r"[0-9a-f]{64}", "#", text.replace("─", " "))
    return " ".join((NUMBER.sub("#", text) if noisy else text).split())


def not_printed(shown, printed, noisy=False):
    """The lines of `shown`, cut at each `…`, that `printed` does not hold in that order."""
    rest, missing = f" {without_layout(printed, noisy)} ", []
    for piece in re.split(r"[…\n]", shown):
        if words := without_layout(piece, noisy):
            _, found, after = rest.partition(f" {words} ")
            if found:
                rest = f" {after}"
            else:
                missing.append(piece)
    return missing


@pytest.mark.parametrize(
    ("shown", "noisy", "accepted"),
    [
        ("Rows 4,923\n…\nnot\nrefuted", False, True),
        ("Rows … -0.5", False, True),
        ("Rows 17\nLoss 1e-5", True, True),
        ("Rows 17", False, False),
        ("Rows 4,92", False, False),
        ("Loss -0.5\nRows 4,923", True, False),
        ("not proved", True, False),
    ],
)
def test_shown_output_may_differ_only_in_layout_and_noise(shown, noisy, accepted):
    printed = "Rows    4,923\n─────\nLoss    -0.5\nIt was not refuted\n"
    assert (not_printed(shown, printed, noisy) == []) == accepted


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    write_demo_files(folder)
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable_blocks(page)], ids=lambda page: page.name
)
def test_examples_run(page, workshop, tmp_path, monkeypatch, cli):
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    variables = {"__name__": "manual"}
    for position, (kind, body) in enumerate(runnable_blocks(page)):
        if kind == "python":
            # From a file, as a reader would run it: `synthesise` reads a function's source.
            script = tmp_path / f"example_{position}.py"
            script.write_text(body)
            exec(compile(body, str(script), "exec"), variables)
            continue
        for line, shown in COMMAND.findall(body.replace("\\\n", " ")):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "leakspan", line
            expected = re.search(r"# exit (\d)$", line)
            outcome = cli(*arguments)
            assert outcome.status == (int(expected[1]) if expected else 0), f"{line}\n{outcome.err}"
            printed = outcome.err + outcome.out
            noisy = arguments[0] in NOISY_COMMANDS
            assert not_printed(shown, printed, noisy) == [], f"{line}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def package_modules(pattern):
    package = Path(leakspan.__file__).parent
    for path in sorted(package.rglob(pattern)):
        parts = path.relative_to(package.parent).with_suffix("").parts
        yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


def test_every_limit_is_stated():
    stated = (ROOT / "docs" / "limits.md").read_text()
    limits = [value for module in package_modules("limits*.py") for value in vars(module).values()]
    rows = [f"| {limit.what} | {limit.most:,} |" for limit in limits if isinstance(limit, Limit)]
    assert rows
    assert [row for row in rows if row not in stated] == []


def test_every_public_name_loads_and_is_documented():
    stated = (ROOT / "docs" / "python.md").read_text()
    for package in package_modules("__init__.pyi"):
        for name in package.__all__:
            value = getattr(package, name)
            assert value.__doc__ or not inspect.isfunction(value), f"{name} has no docstring"
            assert re.search(rf"`{name}\b", stated), f"{package.__name__}.{name} is not in docs/python.md"
