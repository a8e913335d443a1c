"""From a rewritten function and its requests to the text of a gated module."""

import ast
import copy
import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from leakspan.synthesis.compiling import emit
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.reading import Read, check_listed
from leakspan.synthesis.folding.requests import Request
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.records.checker import IMPORTS

_WIDTH = 100


def pruned(body: list[ast.stmt], requests: Sequence[Request]) -> tuple[list[ast.stmt], list[Request]]:
    """The body without the assignments that nothing reads, and the requests that are left to pay for."""
    while True:
        code: list[ast.AST] = list(body)
        live = []
        for request in reversed(requests):
            reads = [node for node in syntax.walk(*code) if isinstance(node, ast.Attribute)]
            request.wanted = {node.attr for node in reads if getattr(node.value, "id", "") == request.name}
            if request.wanted:
                live.append(request)
                code += request.parts()
        read = {
            node.id
            for node in syntax.walk(*code)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        read |= {ast.unparse(node.target) for node in syntax.walk(*code) if isinstance(node, ast.AugAssign)}
        dead = {node for node in syntax.walk(*body) if _is_dead(node, read)}
        if not dead:
            return body, live[::-1]
        module = syntax.rewritten(ast.Module(body, []), lambda node, dead=dead: [] if node in dead else None)  # type: ignore[misc]
        for node in ast.walk(module):
            if getattr(node, "body", None) == []:
                node.body = [ast.Pass()]  # type: ignore[attr-defined]
        body = module.body


def _is_dead(node: ast.AST, read: set[str]) -> bool:
    match node:
        case ast.Assign([ast.Name(name)], value):
            return name not in read and not any(
                syntax.callee(part) and ".pop" in ast.unparse(part) for part in ast.walk(value)
            )
    return False


def with_calls(body: list[ast.stmt], calls: Mapping[str, tuple[str, str]]) -> list[ast.stmt]:
    """`calls` gives each request's method and call. It fills in the request's statement, or else its use."""
    stated = set(syntax.assigned(*body))

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant()) if name in calls:
                call = syntax.placed(trees.parsed(calls[name][1]), node)
                return ast.copy_location(ast.Assign(node.targets, syntax.rewritten(call, replacement)), node)
            case ast.Attribute(ast.Name(name), statistic) if name in calls:
                method, call_text = calls[name]
                answer = (
                    trees.parsed(name)
                    if name in stated
                    else syntax.rewritten(trees.parsed(call_text), replacement)
                )
                return ast.Attribute(answer, statistic, ast.Load()) if method == "moments" else answer
        return None

    return syntax.rewritten(ast.Module(body, []), replacement).body


def module_text(
    read: Read,
    function: ast.FunctionDef,
    gate: Mapping[str, Any],
    *,
    docstring: list[str],
    protects: str,
    delta: bool,
    decision: tuple[str, str] | None = None,
) -> str:
    """`decision` is the name and the module of a proved function that the gate may call.

    Ledgers name a gated program by the digest of this text: change it, and paid plans pay again.
    """
    used: set[str] = set()
    waiting = [function]
    while waiting:
        news = trees.free_names(*waiting.pop().body) - used
        used |= news
        waiting += [read.helpers[name] for name in news if name in read.helpers]
    helpers = [helper for name, helper in read.helpers.items() if name in used]
    for each in (function, *helpers):
        own = {*syntax.assigned(each), *(node.arg for node in ast.walk(each) if isinstance(node, ast.arg))}
        check_listed(each.body, {*own, *read.helpers, *read.constants}, each)
    signed = copy.deepcopy(function)
    signed.args.kwonlyargs += [ast.arg("epsilon"), *[ast.arg("delta")] * delta]
    signed.args.kw_defaults += [None] * (1 + delta)
    promise = (
        "(epsilon, delta)-differentially private"
        if delta
        else "epsilon-differentially private (with delta = 0)"
    )
    about = (
        f"It protects {protects} The other parameters are public. Behind the gate, the data can only be "
        "asked "
        "for noisy answers, each for 1/split of the budget. Each call spends that budget again."
    )
    arguments = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in gate.items()]
    imports = [line for name, line in IMPORTS.items() if name in used and name != "gated"]
    head, *body = _lines(signed)
    parts = [
        f'"""{function.name}, made {promise} by leakspan.\n\n{textwrap.fill(about, _WIDTH)}\n"""',
        *([decision[1].split('"""', 2)[2].strip() + "\n"] if decision else []),
        "\n".join([*imports, *[""] * bool(imports), IMPORTS["gated"]]),
        *(
            f"{name} = {emit.double_quoted(ast.unparse(value))}"
            for name, value in read.constants.items()
            if name in used
        ),
        *("\n" + "\n".join(_lines(helper)) for helper in helpers),
        "\n".join(
            [
                "",
                *emit.call_lines(
                    "@gated", arguments + [f"decision={name}" for name in (decision or ())[:1]], ""
                ),
                head,
                *docstring,
                *body,
            ]
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _lines(function: ast.FunctionDef) -> list[str]:
    lines = []
    for line in ast.unparse(ast.fix_missing_locations(function)).split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        is_call = (
            len(line) > _WIDTH
            and line.endswith(")")
            and not line.lstrip().startswith(("def ", "elif ", "if ", "for "))
        )
        match ast.parse(line.strip()).body if is_call else []:
            case [ast.Assign([target], ast.Call(callee, arguments, keywords))]:
                listed = [ast.unparse(each) for each in (*arguments, *keywords)]
                lines += emit.call_lines(f"{ast.unparse(target)} = {ast.unparse(callee)}", listed, indent)
            case _:
                lines.append(line)
    return list(map(emit.double_quoted, lines))
