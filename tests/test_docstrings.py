"""Every public function and class describes its parameters, and every function has a usable example.

An example is compiled and its calls are bound to the real signatures. It is not run: most need a table.
"""

import ast
import doctest
import enum
import importlib
import inspect
import re
from pathlib import Path

import pytest

import leakspan

SOURCE = Path(leakspan.__file__).parent
PACKAGES = sorted(".".join(stub.parent.relative_to(SOURCE.parent).parts) for stub in SOURCE.rglob("*.pyi"))
OPACUS = "leakspan.opacus"


def public(package):
    """The package's public functions and classes, by name."""
    if package == OPACUS:
        pytest.importorskip("opacus")
    module = importlib.import_module(package)
    found = {name: getattr(module, name) for name in module.__all__}
    return {name: value for name, value in found.items() if callable(value)}


def undescribed(value):
    """The parameters that the docstring does not name in backticks."""
    if inspect.isclass(value) and issubclass(value, BaseException | enum.Enum):
        return []
    if hasattr(value, "model_rebuild"):
        value.model_rebuild()  # A pydantic model that is built on first use has no signature before.
    owners = value.__mro__ if inspect.isclass(value) else [value]
    text = " ".join(owner.__doc__ or "" for owner in owners)
    names = [name for name in inspect.signature(value).parameters if not name.startswith("_")]
    return [name for name in names if not re.search(rf"`\**{name}[`=(]", text)]


def example_faults(name, function, known):
    """What is wrong with the function's example. `known` lists the public objects of each name."""
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(function) or "")
    tree = ast.parse("".join(example.source for example in examples))
    faults, called = [], False
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        *owners, callee = ast.unparse(call.func).split(".")
        if owners and f"leakspan.{owners[-1]}" not in PACKAGES and owners != ["leakspan"]:
            continue  # a method, or another library's function
        called |= callee == name
        candidates = [function] if callee == name else known.get(callee, [])
        if candidates and not any(binds(call, candidate) for candidate in candidates):
            faults.append(f"{ast.unparse(call)} does not fit the signature")
    return faults if called else [*faults, "no example calls it"]


def binds(call, function):
    try:
        inspect.signature(function).bind(*call.args, **{word.arg: word for word in call.keywords if word.arg})
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("package", [*PACKAGES, OPACUS])
def test_every_public_parameter_is_described(package):
    missing = {name: undescribed(value) for name, value in public(package).items()}
    assert not {name: names for name, names in missing.items() if names}


@pytest.mark.parametrize("package", [*PACKAGES, OPACUS])
def test_every_public_function_has_an_example_that_fits(package):
    known = {}
    for other in PACKAGES:
        for name, value in public(other).items():
            if not (inspect.isclass(value) and issubclass(value, BaseException)):
                known.setdefault(name, []).append(value)
    functions = {name: value for name, value in public(package).items() if not inspect.isclass(value)}
    faults = {name: example_faults(name, function, known) for name, function in functions.items()}
    assert not {name: found for name, found in faults.items() if found}


def test_a_missing_parameter_and_a_stale_example_are_noticed():
    def scale(value, *, factor):
        """Multiply `value`.

        Example:

            >>> scale(2, times=3)
        """

    assert undescribed(scale) == ["factor"]
    assert example_faults("scale", scale, {}) == ["scale(2, times=3) does not fit the signature"]
    assert example_faults("other", scale, {}) == ["no example calls it"]
