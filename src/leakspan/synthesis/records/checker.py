"""Checks that a file puts its function behind the gate that its certificate states, and runs nothing else."""

import ast

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.proof import checker, module
from leakspan.synthesis.proof.certificate import Certificate
from leakspan.synthesis.proof.solver import Effort

IMPORTS = {
    "bisect": "import bisect",
    "math": "import math",
    "statistics": "import statistics",
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    "np": "import numpy as np",
    "gated": "from leakspan.synthesis import gated",
}
_BUDGET = ("epsilon", "delta")
_OWN_BUDGET = "It chooses its own delta or epsilon."


def check_gated(certificate: Certificate, text: str | bytes, effort: Effort) -> None:
    """Function bodies need no check here: only the gate calls them, and it checks them at each call."""
    gate = certificate.gate or {}
    with checker.well_formed():
        statements = module.without_docstring(ast.parse(text).body)
        taken, keywords = set(IMPORTS), [f"{key}={value!r}" for key, value in gate.items()]
        _require(all(key.isidentifier() and key != "decision" for key in gate), "Its gate is damaged.")
        if certificate.decision is not None:
            end = 1 + [isinstance(each, ast.FunctionDef) for each in statements].index(True)
            proved, statements = ast.Module(statements[:end], []), statements[end:]
            _require(certificate.decision.claim == "epsilon", "The function that decides spends too much.")
            checker.check_module(certificate.decision, ast.unparse(proved), effort)
            taken |= {certificate.decision.function, *(getattr(node, "id", "") for node in ast.walk(proved))}
            keywords.append(f"decision={certificate.decision.function}")
        *before, function = statements
        _require(IMPORTS["gated"] in map(ast.unparse, before), "The file does not import the gate.")
        for statement in before:
            if ast.unparse(statement) not in IMPORTS.values():
                name = _defined(statement, [])
                _require(
                    name not in taken and not name.startswith("__"), f"The file gives {name} two meanings."
                )
        decorator = ast.unparse(ast.parse(f"gated({', '.join(keywords)})"))
        stated = certificate.function, certificate.private, certificate.differ, certificate.sensitivity
        found = (
            _defined(function, [decorator]),
            ",".join(gate["private"]),
            gate["differ"],
            gate.get("sensitivity", "1"),
        )
        _require(certificate.function not in taken, "The function's name has two meanings.")
        is_own = stated == found and certificate.claim == "epsilon" and isinstance(function, ast.FunctionDef)
        _require(is_own, "The gate is for other terms than those stated.")


def _defined(statement: ast.stmt, decorators: list[str]) -> str:
    """The name that a statement binds, if making it calls nothing but these decorators."""
    match statement:
        case ast.Assign([ast.Name(name)], value):
            literals = [value]
        case ast.FunctionDef(name, arguments, _, given, None) if list(map(ast.unparse, given)) == decorators:
            literals = list(filter(None, [*arguments.defaults, *arguments.kw_defaults]))
            _require(
                not any(getattr(node, "annotation", None) for node in ast.walk(arguments)), "It is annotated."
            )
            _require(not decorators or _leaves_budget_to_the_caller(arguments), _OWN_BUDGET)
        case _:
            raise Undecided(f"Line {statement.lineno} is not part of a gated function.")
    for literal in literals:
        ast.literal_eval(literal)
        _require(
            not any(isinstance(node, ast.Call) for node in ast.walk(literal)), "A constant makes a call."
        )
    return name


def _leaves_budget_to_the_caller(arguments: ast.arguments) -> bool:
    """The gate must spend what a call names. So ε and δ can only be keywords with no default."""
    plain = [
        each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default
    ]
    return all(node in plain for node in ast.walk(arguments) if getattr(node, "arg", None) in _BUDGET)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Undecided(problem)
