"""What the search may choose from: the form of each draw's shift, and a menu of bounds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from leakspan.synthesis.frontend.liveness import live_before
from leakspan.synthesis.frontend.roles import Roles
from leakspan.synthesis.inputs import Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Block, Draw, Expr, Program

Outcomes = tuple[tuple[int, bool], ...]

_MOST_COMPARISONS_READ = 3
_MOST_TERMS = 4
_SMALL_MULTIPLES = (1, 2, 3, 4)


@dataclass(frozen=True)
class Template:
    """A draw's shift has a case for each of `cases`, and may read the distances of `terms`."""

    cases: tuple[Outcomes, ...]
    terms: tuple[Expr, ...]


@dataclass(frozen=True)
class Bound:
    """`multiple` times (`base` + `plus`). The base is a parameter, a length, a literal cut-off or 1."""

    multiple: int
    base: str = "1"
    plus: int = 0
    grows_with_length: bool = False

    @property
    def text(self) -> str:
        if self.base.isdigit():
            return str(self.at({}))
        base = f"({self.base} + {self.plus})" if self.plus else self.base
        return (
            f"{self.multiple} * {base}"
            if self.multiple > 1
            else base.removeprefix("(").removesuffix(")" * self.plus)
        )

    def at(self, reference: Mapping[str, Fraction]) -> Fraction:
        base = Fraction(self.base) if self.base.isdigit() else reference[self.base]
        return self.multiple * (base + self.plus)


def menu(program: Program, largest_weight: int, *, wide: bool) -> list[Bound]:
    """The bounds that the search may choose from.

    A `wide` menu adds large constants. On short lists those cannot be told from a bound that grows with the
    length, so it is tried second.
    """
    counts = [name for name, kind in program.takes.items() if kind is Takes.COUNT]
    counts += sorted({str(literal.number) for literal in Roles(program).cut_offs()})
    multiples = {*_SMALL_MULTIPLES, *(k * gain for gain in gains(program) for k in (1, 2) if wide)}
    weighted = sorted(multiples | {largest_weight, 2 * largest_weight})
    lengths = [f"len({program.private})"] if program.takes[program.private].is_list else []
    counts += [f"len({name})" for name in repeating_lists(program)]
    return [
        *(Bound(multiple) for multiple in (0, *sorted(multiples))),
        *(Bound(multiple, base) for base in counts for multiple in weighted),
        *(Bound(multiple, base, grows_with_length=True) for base in lengths for multiple in weighted),
        *(Bound(multiple, base, plus=1) for base in counts for multiple in (1, 2)),
    ]


def repeating_lists(program: Program) -> list[str]:
    """The public lists, such as the edges of bins, that an outer loop runs over."""
    outer = [loop for loop in program.loops if any(isinstance(s, ir.Loop) for s in ir.statements(loop.body))]
    lengths = [part for loop in outer for part in ir.parts(loop.test) if isinstance(part, ir.Length)]
    return sorted({length.of for length in lengths} - {program.private})


def coefficients(expressions: Iterable[Expr]) -> set[int]:
    """The literals above 1 that multiply something in these expressions, rounded up."""
    products = [part for part in expressions if isinstance(part, ir.Apply) and part.function == "*"]
    factors = [factor for product in products for factor in product.operands if isinstance(factor, ir.Const)]
    return {math.ceil(abs(Fraction(factor.number))) for factor in factors} - {0, 1}


def gains(program: Program) -> set[int]:
    """The factors above 1 by which the program may amplify a change in one private value."""
    private = dependent_variables(program)
    noisy = {draw.target for draw in program.draws}
    on_data = [part for part in ir.all_parts(program.body) if _reads(part, private, program.private)]
    sums = [[s for s in _summands(part) if _reads(s, private - noisy, program.private)] for part in on_data]
    factors = {1} | coefficients(on_data)
    sizes = {sum(max(coefficients([summand]), default=1) for summand in each) for each in sums}
    return ({factor * size for factor in factors for size in (1, *sizes)} | sizes) - {0, 1}


def templates(program: Program) -> list[Template]:
    private = dependent_variables(program)
    found = dict(_continuations(program.body, ()))
    return [_template(draw, found[draw], program, private) for draw in program.draws]


def dependent_variables(program: Program) -> set[str]:
    """Those that may differ between two runs, through the data or the noise, directly or by a test."""
    found = {draw.target for draw in program.draws}

    def depends(expression: Expr) -> bool:
        return _reads(expression, found, program.private)

    def visit(block: Block, controlled: bool) -> None:
        for statement in block:
            if isinstance(statement, ir.Assign):
                pairs = zip(statement.targets, statement.values, strict=True)
                found.update(target for target, value in pairs if controlled or depends(value))
            elif isinstance(statement, ir.If):
                free = ir.only_assigns(statement) and (controlled or depends(statement.test))
                visit(statement.then + statement.otherwise, free)
            elif isinstance(statement, ir.Loop):
                visit(statement.body, False)

    size = -1
    while size != len(found):
        size = len(found)
        visit(program.body, False)
    return found


def _reads(expression: Expr, names: set[str], private: str | None = None) -> bool:
    items = (part for part in ir.parts(expression) if isinstance(part, ir.Item))
    return bool(ir.names_read(expression) & names) or any(item.of == private for item in items)


def _continuations(block: Block, after: Block) -> Iterator[tuple[Draw, Block]]:
    """For each draw, the statements that follow it in the same pass of the same loop."""
    for position, statement in enumerate(block):
        rest = block[position + 1 :] + after
        if isinstance(statement, Draw):
            yield statement, rest
        elif isinstance(statement, ir.If):
            yield from _continuations(statement.then, rest)
            yield from _continuations(statement.otherwise, rest)
        elif isinstance(statement, ir.Loop):
            yield from _continuations(statement.body, ())


def _template(draw: Draw, rest: Block, program: Program, private: set[str]) -> Template:
    noisy, carriers, copies = {draw.target}, {draw.target}, {draw.target}
    comparisons: list[ir.Compare] = []
    terms: dict[str, Expr] = {}
    assigned: set[str] = set()
    passed_loop = False
    for statement in ir.statements(rest):
        passed_loop |= isinstance(statement, ir.Loop)
        for part in ir.parts(*ir.expressions(statement)):
            if isinstance(part, ir.Compare) and not passed_loop and _carries(part.operands, carriers):
                comparisons.append(part)
            summands = _summands(part)
            if any(isinstance(summand, ir.Name) and summand.name in copies for summand in summands):
                known = [s for s in summands if not _reads(s, noisy | assigned)]
                terms |= {ir.show(s): s for s in known if _reads(s, private, program.private)}
        if isinstance(statement, ir.Assign):
            for target, value in zip(statement.targets, statement.values, strict=True):
                copies.update([target] if isinstance(value, ir.Name) and value.name in copies else [])
                carriers.update([target] if _carries([value], carriers) else [])
                (noisy if _reads(value, noisy) else assigned).add(target)
    offsets = [c.number - draw.next_comparison for c in comparisons[:_MOST_COMPARISONS_READ]]
    return Template(_cases(offsets), tuple(terms.values())[:_MOST_TERMS])


def _carries(expressions: Iterable[Expr], names: set[str]) -> bool:
    """Whether the numeric value of one of these variables, not just a test of it, goes into the result."""
    values = [each for each in expressions if not isinstance(each, ir.Compare)]
    return any(
        each.name in names if isinstance(each, ir.Name) else _carries(ir.operands(each), names)
        for each in values
    )


def _cases(offsets: Sequence[int]) -> tuple[Outcomes, ...]:
    """The cases of a shift, latest comparison first: reaching it usually settles the earlier ones."""
    return (*(((offset, outcome),) for offset in reversed(offsets) for outcome in (True, False)), ())


def _summands(expression: Expr) -> list[Expr]:
    match expression:
        case ir.Apply("+" | "-", (left, right)):
            return _summands(left) + _summands(right)
    return [expression]


def may_need_shadow(program: Program) -> bool:
    """Whether a loop keeps a best value so far, as Report Noisy Max does: a noisy test decides which."""
    private = dependent_variables(program)
    live = live_before(program.body)
    for loop in program.loops:
        carried = live[loop] & ir.names_assigned([loop]) & private
        tested = (part for part in ir.all_parts(loop.body) if isinstance(part, ir.Compare))
        if ir.draws(loop.body) and any(_reads(comparison, set(carried)) for comparison in tested):
            return True
    return False
