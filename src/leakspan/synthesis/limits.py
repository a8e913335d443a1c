"""Past these limits the verdict is "unknown". Work is counted in steps, so machine load changes nothing."""

import ast

from leakspan.core.limits import Limit
from leakspan.synthesis.errors import Exhausted

SOURCE_BYTES = Limit(2**20, "bytes in a Python file")
SYNTAX_NODES = Limit(3_000, "syntax nodes in a function")
SYNTAX_DEPTH = Limit(60, "levels of nesting in a function")
LOOP_DEPTH = Limit(3, "loops inside one another")
NOISE_SITES = Limit(6, "places that draw noise in a synthesised function")
FORMULA_CHARACTERS = Limit(2_000, "characters in an assumption, a claim or an invariant")

SOLVER_STEPS = Limit(60_000_000, "solver steps in a search")
QUERY_STEPS = Limit(6_000_000, "solver steps in one question")
TABLE_ROWS = Limit(400_000, "rows in the refuter's table of states")
REFUTER_ROWS = Limit(150_000_000, "rows handled in a search for a witness")
SECONDS = Limit(300, "seconds on the clock")


def check_size(tree: ast.AST) -> None:
    level, nodes = [tree], 0
    for _ in range(SYNTAX_DEPTH.most):
        nodes += len(level)
        if nodes > SYNTAX_NODES.most:
            raise Exhausted(SYNTAX_NODES)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Exhausted(SYNTAX_DEPTH)
