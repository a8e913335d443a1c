"""A loop that stops on what it counts, as a plain function of those counts, for the prover to make private.

Noise on each count would grow with their number. The prover finds sparse vector, whose noise does not.
"""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.facts import Facts
from leakspan.synthesis.folding.requests import Request
from leakspan.synthesis.frontend import syntax


@dataclass(frozen=True)
class Decision:
    """`text` defines the function `name` of the private list `counts`. `call` hands it to the gate."""

    name: str
    counts: str
    text: str
    call: str


def decision(
    function: ast.FunctionDef, requests: Sequence[Request], facts: Facts, names: syntax.Names
) -> Decision | None:
    if len(requests) != 1 or requests[0].method != "count" or requests[0].fold.stream.key:
        return None
    request, private = requests[0], list(facts.items.values())
    public = [each.arg for each in syntax.parameters(function) if each.arg not in private]
    known = {*public, *facts.items} - trees.changed(*function.body)
    for loop in function.body:
        if not isinstance(loop, ast.For) or not isinstance(loop.target, ast.Name):
            continue
        rest = [
            each
            for each in loop.body
            if request.name not in syntax.assigned(each) or not isinstance(each, ast.Assign)
        ]
        local = trees.free_names(loop.iter, *request.parts()) & {*public, *trees.changed(function)}
        stops = any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop))
        if (
            len(rest) == len(loop.body)
            or not stops
            or not local <= {*known, loop.target.id}
            or loop.target.id in trees.changed(*rest)
        ):
            continue
        name, counts, count = (
            names.fresh(each) for each in (f"{function.name}_of_counts", "counts", "count")
        )
        zipped = copy.copy(loop)
        zipped.target, zipped.iter = (
            trees.parsed(f"{loop.target.id}, {count}"),
            trees.parsed(f"zip({trees.text(loop.iter)}, {counts})"),
        )
        zipped.body = rest
        body = ast.Module([zipped if each is loop else each for each in function.body], [])
        code = ast.unparse(ast.fix_missing_locations(body)).replace(f"{request.name}.count", count)
        constants = [f"{constant} = {ast.unparse(value)}" for constant, value in facts.read.constants.items()]
        lines = [
            "import math",
            *constants,
            f"def {name}({', '.join([counts, *public])}):",
            *(f"    {line}" for line in code.split("\n")),
        ]
        each = replace(request, candidate=loop.target.id).each(facts)
        given = ", ".join(f"{parameter!r}: {parameter}" for parameter in public)
        return Decision(
            name,
            counts,
            "\n".join(lines),
            f"{private[0]}.decide({each}, over={ast.unparse(loop.iter)}, arguments={{{given}}})",
        )
    return None
