"""Which variables of a core program may still be read. Only the searches ask."""

from collections.abc import Mapping

from leakspan.synthesis.proof.program import (
    Block,
    If,
    Jump,
    Loop,
    Stmt,
    Stop,
    expressions,
    names_assigned,
    names_read,
)


def live_before(body: Block) -> dict[Stmt, frozenset[str]]:
    """For each statement, the variables whose present value may still be read."""
    found: dict[Stmt, frozenset[str]] = {}

    def backwards(block: Block, live: frozenset[str], jumps: Mapping[bool, frozenset[str]]) -> frozenset[str]:
        for statement in reversed(block):
            reads = names_read(*expressions(statement))
            match statement:
                case If():
                    live = backwards(statement.then, live, jumps) | backwards(
                        statement.otherwise, live, jumps
                    )
                case Loop():
                    after, head = live, None
                    while head != live:
                        head = live
                        stepped = backwards(statement.step, head | reads, jumps)
                        live = head | backwards(statement.body, stepped, {True: after, False: stepped})
                case Jump():
                    live = jumps[statement.breaks]
                case Stop():
                    live = frozenset()
                case _:
                    live -= names_assigned([statement])
            found[statement] = live = live | reads
        return live

    backwards(body, frozenset(), {})
    return found
