"""What holds for every public function and result, so that a new one cannot forget it."""

import ast
import html
import importlib
import inspect
import json
import pickle
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leakspan
from leakspan import InputError, Progress, showing_progress
from leakspan.accounting import Steps, account, trade_off
from leakspan.anonymise import Infeasible, risk
from leakspan.audit import attack_query, attack_then_release, verdict_of_runs
from leakspan.core.arguments import type_checked
from leakspan.core.options import as_flag, option, spelling_options
from leakspan.core.progress import announce, progress
from leakspan.core.results import Result
from leakspan.dossier.mistakes import named
from leakspan.ledger import create_ledger
from leakspan.report import rendering, show, to_json
from leakspan.statistics import preview_query
from leakspan.tables import draft_schema, read_table

SOURCE = Path(leakspan.__file__).parent
PACKAGES = [
    leakspan,
    *(getattr(leakspan, stub.parent.name) for stub in sorted(SOURCE.glob("*/__init__.pyi"))),
]
FUNCTIONS = {
    name: value
    for package in PACKAGES
    for name in package.__all__
    if inspect.isfunction(value := getattr(package, name))
}
# The verifier recognises these by their identity, so nothing may wrap them.
IN_PROVED_CODE = {"laplace", "budget_left", "mechanism", "split_budget"}
FRAME = pl.DataFrame({"age": [30, 30, 41, 41], "town": ["<b>Secretville", "x", "x", "x"]})
SCHEMA = {"columns": {"age": {"type": "number", "bounds": [0, 99]}}}


def returned_types():
    kinds = (inspect.signature(function).return_annotation for function in FUNCTIONS.values())
    return {kind for kind in kinds if isinstance(kind, type) and kind.__module__.startswith("leakspan.")}


def test_the_packages_resolve_lazily():
    script = (
        "import sys, leakspan; "
        "assert 'leakspan.anonymise' not in sys.modules; leakspan.anonymise; "
        "assert not {'numpy', 'polars'} & set(sys.modules); "
        "from leakspan import *; assert 'statistics' not in dir()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_public_function_can_go_to_another_process():
    assert [name for name, value in FUNCTIONS.items() if pickle.loads(pickle.dumps(value)) is not value] == []


def test_every_result_has_its_own_view():
    assert len(returned_types()) > 30
    assert [kind for kind in returned_types() if not issubclass(kind, Result)] == []
    assert {kind.__name__ for kind in returned_types()} <= set(rendering._VIEWS)
    for kind, (module, function) in rendering._VIEWS.items():
        view = getattr(importlib.import_module(f"leakspan.{module}"), function)
        takes = next(iter(view.__annotations__.values()))
        assert getattr(takes, "__name__", takes) == kind


def test_results_show_in_a_notebook_a_terminal_and_json(tmp_path, capsys):
    ledger = create_ledger(tmp_path / "l.db", epsilon=2, delta=0, adjacency="add-remove")
    preview = preview_query("SELECT COUNT(*) FROM data", schema=SCHEMA, ledger=ledger, epsilon=1)
    attacked = attack_then_release(FRAME.select("age"), preview, ledger=ledger)
    claim = {"claim": Steps(1, 5, 10), "game": leakspan.Adjacency.SUBSTITUTE, "delta": 1e-5, "alpha": 0.05}
    results = [
        *(read_table(FRAME), draft_schema(FRAME), risk(FRAME, qi="age")),
        *(ledger, ledger.statement().entries[0], preview, attacked, attacked.floor),
        trade_off([Steps(1, 5, 10)], "substitute"),
        verdict_of_runs(np.arange(50.0), np.arange(50.0) + 9, **claim),
    ]
    for result in results:
        assert len(repr(result)) < 350
        assert repr(result).startswith(type(result).__name__)
        assert json.loads(json.dumps(to_json(result), allow_nan=False))["format"] == 1
        show(result, language="fr")
        assert capsys.readouterr().out
    assert "Secretville" not in repr(results[0]) + results[0]._repr_html_()
    page = html.unescape(
        re.fullmatch(r'<iframe sandbox [^<]*srcdoc="([^"]*)"></iframe>', results[1]._repr_html_())[1]
    )
    assert "<td>town</td>" in page
    assert "<b>" not in page
    assert "ε=1.0, δ=0.0, add-remove" in repr(attacked.result)


def test_a_refuted_query_is_withheld_and_costs_nothing(tmp_path, monkeypatch):
    ledger = create_ledger(tmp_path / "l.db", epsilon=2, delta=0, adjacency="add-remove")
    preview = preview_query("SELECT COUNT(*) FROM data", schema=SCHEMA, ledger=ledger, epsilon=1)
    floor = attack_query(preview, trials=10, seed=0)
    monkeypatch.setattr(leakspan.Span, "contradicted", True)
    monkeypatch.setattr("leakspan.audit.queries.guarded.attack_query", lambda *_, **__: floor)
    attacked = attack_then_release("absent.csv", preview, ledger=ledger, out=tmp_path / "answer.csv")
    assert attacked.result is None
    assert to_json(attacked)["refuted"]
    assert not ledger.statement().entries
    assert not (tmp_path / "answer.csv").exists()


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - IN_PROVED_CODE))
def test_a_wrong_type_is_an_input_error(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = FUNCTIONS[name]
    parameters = inspect.signature(function).parameters
    required = [each for each, parameter in parameters.items() if parameter.default is parameter.empty]
    for wrong in [object()] if name == "drawing_from" else [None, object()] if required else []:
        with pytest.raises(InputError), function(**dict.fromkeys(required, wrong)):
            pass
    for each in parameters.keys() - required:
        if parameters[each].annotation in (bool, int, float, int | None, float | None, str | None):
            with pytest.raises(InputError, match=f"{each}` must be") as caught:
                function(**dict.fromkeys(required), **{each: [object()]})
            assert caught.value.options == (each,)
    assert not list(tmp_path.iterdir())


def test_what_can_stand_in_for_a_type_still_does():
    @type_checked
    def echo(k: int = 1, names: typing.Sequence[str] = (), on: bool = False, path: Path | str = ""):
        return k, names, on, path

    given = {"k": np.int8(2), "names": np.array(["a"]), "on": np.True_, "path": Path("a")}
    assert echo(**given) == tuple(given.values())
    assert echo(None, {"a"}, 0, None) == (None, {"a"}, 0, None)
    with pytest.raises(InputError, match="`on` must be True or False, not the str given"):
        echo(on="false")
    with pytest.raises(InputError, match="`schedule` must be a list of Steps"):
        account([3])


def test_a_fault_with_right_arguments_stays_a_fault():
    @type_checked
    def faulty(k: int):
        return len(k)

    with pytest.raises(TypeError):
        faulty(1)


def test_each_interface_spells_an_option_its_own_way():
    error = pickle.loads(
        pickle.dumps(InputError(f"{option('l_kind', 'entropy')} {option('fit_check', False)}"))
    )
    assert error.options == ("l_kind", "fit_check")
    assert error.args == (str(error),) == ('`l_kind="entropy"` `fit_check=False`',)
    with spelling_options(as_flag):
        assert str(error) == "--l-kind entropy --no-fit-check"


def messages(file):
    """The strings of a module, but for its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    strings = (node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))
    return [(node.lineno, ast.unparse(node)) for node in strings if node not in skipped]


def test_no_library_message_spells_a_flag():
    """A view prints what its command does, and a command to be typed has its flags."""
    exempt = re.compile(r"cli/|report/|dossier/pages/|dossier/kinds/.*words|core/options")
    found = [
        f"{name}:{line}"
        for file in SOURCE.rglob("*.py")
        if not exempt.match(name := file.relative_to(SOURCE).as_posix()) and "--" in file.read_text()
        for line, text in messages(file)
        if re.search(r"(?<![\w-])--[a-z{]", re.split(r"leakspan [a-z]+ ", text)[0])
    ]
    assert found == []


def test_progress_goes_to_a_listener_alone(capsys):
    heard = []
    with showing_progress(listener=heard.append):
        announce("Start")
        with progress("Steps", 3) as advance:
            announce("Hidden inside a bar")
            advance(1)
            advance(2)
    announce("After")
    assert heard == [Progress("Start"), *(Progress("Steps", done, 3) for done in (0, 1, 3))]
    assert capsys.readouterr() == ("", "")


def test_a_failing_listener_does_not_stop_the_work():
    with pytest.warns(RuntimeWarning, match="listener"), showing_progress(listener=lambda event: 1 / 0):
        announce("Charged")


def test_a_plan_names_its_key_and_keeps_the_error():
    with pytest.raises(Infeasible) as caught, spelling_options(as_flag), named("plan.toml"), named("table"):
        raise Infeasible(f"'--k': {option('method', 'local')}, {option('sheet')}, {option('force', True)}")
    assert caught.value.place == ("plan.toml", "table")
    assert caught.value.options == ("method", "sheet", "force")
    assert str(caught.value) == (
        "plan.toml: table: '--k': `method = \"local\"`, `sheet` (under [file] in the schema), `force=True`"
    )


@pytest.mark.parametrize("name", ["anonymise", "audit"])
def test_calling_a_package_names_the_function_to_import(name):
    package = getattr(leakspan, name)
    with pytest.raises(TypeError, match=f"write: from leakspan.{name} import {name}$"):
        package(pl.DataFrame({"age": [30]}), k=5)
    assert inspect.isfunction(getattr(package, name))
    assert pickle.loads(pickle.dumps(package)) is package
