"""The last step of a proof: the bounds on the shifts, divided by the scales, add up to the claim at most.

This is the only arithmetic that is not linear, and it has no loop in it.
"""

from collections.abc import Sequence
from fractions import Fraction

from leakspan.core.options import option
from leakspan.core.rounding import exact
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.inputs import Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.certificate import ShiftCost
from leakspan.synthesis.proof.formulas import bound_value
from leakspan.synthesis.proof.program import Expr, Kind, Program
from leakspan.synthesis.proof.solver import Effort, Solver
from leakspan.synthesis.proof.terms import Sort, Term

_ARITHMETIC = {"+": t.add, "-": t.subtract, "*": t.multiply}
# `laplace` widens a float scale by a relative 2^-30. That covers the rounding error of a formula of this
# size, if no subtraction is nested in another, and each result is at least this share of its operands' size.
_MOST_NODES_PER_SCALE = 1_000
_LEAST_SHARE_KEPT = Fraction(1, 1_000)
_MOST_NESTED_DIFFERENCES = 1
# Floats that overflow fail, and those that underflow lose more than their last bits.
_MOST_BITS_IN_LITERALS = 300


class Budget:
    """The scales of a program as formulas in its parameters. `rates[k]` is 1/scale of draw k."""

    def __init__(self, program: Program, claim: Expr, effort: Effort) -> None:
        self.program, self._effort = program, effort
        public = {
            name: kind for name, kind in program.takes.items() if name != program.private or kind.is_list
        }
        numeric = [name for name, kind in public.items() if kind in (Takes.COUNT, Takes.WHOLE, Takes.NUMBER)]
        self.numbers = {name: t.variable(name, Sort.REAL) for name in numeric}
        self.lengths = {
            name: t.variable(f"len({name})", Sort.REAL) for name, k in public.items() if k.is_list
        }
        self.epsilon = t.variable("epsilon", Sort.REAL)
        # A type that was only guessed must not turn "multiplier > 0" into "multiplier >= 1".
        surely_whole = [n for n in numeric if public[n] is not Takes.NUMBER and n not in program.guessed]
        wholes = [*self.lengths.values(), *(self.numbers[n] for n in surely_whole)]
        self.facts = [t.less(0, self.epsilon), *(t.at_most(0, length) for length in self.lengths.values())]
        self.facts += [t.some(t.at_most(n, -1), t.equal(n, 0), t.at_most(1, n)) for n in wholes]
        self._side_conditions: list[Term] = []
        self.facts += [self._condition(test, True) for test in (*program.assumptions, *program.preconditions)]
        self._site_rates, self.even_split = self._split()
        self.rates = [self._rate(draw) for draw in program.draws]
        self.claim = self._number(claim)

    def check(self, bounds: Sequence[str], charges: Sequence[ShiftCost]) -> None:
        """A shift of A costs |A|·rate, and adds weight·|A| to its counter.

        So a counter costs at most its bound times the largest rate/weight among its draws.
        """
        self.check_scales()
        costs, choices = [], []
        for counter, bound in enumerate(bounds):
            price = t.variable(f"price!{counter}", Sort.REAL)
            own = [
                (rate, c.weight) for rate, c in zip(self.rates, charges, strict=True) if c.counter == counter
            ]
            if not own:
                raise Undecided("A counter has no draw.")
            choices.append(t.some(*(t.equal(t.multiply(weight, price), rate) for rate, weight in own)))
            costs.append(t.multiply(bound_value(bound, self.numbers, self.lengths), price))
        if self.solver(*choices, t.less(self.claim, t.total(costs))).solve() is not None:
            raise Undecided(
                f"The shifts that were found are bounded by {', '.join(bounds) or 0}, which at these "
                "scales can cost more than the claim."
            )

    def check_scales(self) -> None:
        if self.solver().solve() is None:
            raise Undecided("No value of the parameters meets the assumptions.")
        if self.solver(t.negation(t.every(*self._side_conditions))).solve() is not None:
            raise Undecided(
                "A scale may be zero, negative, undefined or badly rounded for some parameters. State what "
                f"they satisfy, as in {option('assume', 'N >= 1')}."
            )

    def solver(self, *formulas: Term) -> Solver:
        solver = Solver(self._effort, nonlinear=True)
        solver.add(*self.facts, *formulas)
        return solver

    def _split(self) -> tuple[list[Term], list[Term]]:
        """Each site's rate, constrained only by what `split_budget` promises; and the even split."""
        rates: list[Term] = [t.variable(f"rate!{k}", Sort.REAL) for k in range(len(self.program.sites))]
        bounds = [self._number(site.arguments["bound"]) for site in self.program.sites]
        paid = [t.multiply(t.choose(t.less(b, 1), 1, b), rate) for b, rate in zip(bounds, rates, strict=True)]
        self.facts += [t.at_most(t.total(paid), self.epsilon), *(t.less(0, rate) for rate in rates)]
        return rates, [t.equal(t.multiply(len(paid), share), self.epsilon) for share in paid]

    def _rate(self, draw: ir.Draw) -> Term:
        if draw.site is not None:
            return t.multiply(draw.divisor, self._site_rates[draw.site])
        parts, earlier = sum(1 for _ in ir.parts(draw.scale)), len(self._side_conditions)
        try:
            if parts > _MOST_NODES_PER_SCALE or _nested_differences(draw.scale) > _MOST_NESTED_DIFFERENCES:
                raise Undecided("its rounding cannot be bounded")
            if _literal_bits(draw.scale) > _MOST_BITS_IN_LITERALS:
                raise Undecided("its literals are too large or too small for floats")
            scale = self._number(draw.scale)
        except Undecided as error:
            raise Undecided(f"The scale on line {draw.line} cannot be used in a proof: {error}.") from error
        reached = t.every(*(t.less(0, self._number(end)) for end in draw.positive if self._is_exact(end)))
        is_valid = t.every(*self._side_conditions[earlier:], t.less(0, scale))
        self._side_conditions[earlier:] = [t.implies(reached, is_valid)]
        return t.choose(reached, t.divide(1, scale), 0)

    def _number(self, expression: Expr) -> Term:
        match expression:
            case ir.Const(number, Kind.NUMBER | Kind.FLOAT as kind):
                return exact(float(number)) if kind is Kind.FLOAT else Fraction(number)
            case ir.Name("epsilon"):
                return self.epsilon
            case ir.Name(name) if name in self.numbers:
                return self.numbers[name]
            case ir.Length(name):
                return self.lengths[name]
            case ir.Apply("private"):
                raise Undecided("it may depend on the data, or on a variable that is set more than once")
            case ir.Apply(function, operands):
                return self._applied(expression, function, [self._number(operand) for operand in operands])
        raise Undecided(f"{ir.show(expression)} is not plain arithmetic on public numbers")

    def _applied(self, expression: ir.Apply, function: str, numbers: list[Term]) -> Term:
        match function, numbers:
            case "+" | "-" | "*", [left, right]:
                result = _ARITHMETIC[function](left, right)
                if function != "*" and _is_rounded(expression):
                    sizes = t.add(t.absolute(left), t.absolute(right))
                    kept = t.at_most(t.multiply(_LEAST_SHARE_KEPT, sizes), t.absolute(result))
                    no_loss = t.every(t.at_most(0, left), t.at_most(0, right))
                    self._side_conditions.append(kept if function == "-" else no_loss)
                return result
            case "/", [left, right]:
                self._side_conditions.append(t.negation(t.equal(right, 0)))
                return t.divide(left, right)
            case "min" | "max", [left, right]:
                return t.choose(t.compare("<" if function == "min" else ">", left, right), left, right)
            case "square", [only]:
                return t.multiply(only, only)
            case "float", [only]:
                return only
            case "math.sqrt" | "math.cbrt" | "**" | "math.pow", [base, *exponent]:
                return self._root(expression, base, exponent)
        raise Undecided(f"{function} is not supported in a scale or a claim")

    def _root(self, expression: ir.Apply, base: Term, exponent: list[Term]) -> Term:
        """A power between 0 and 1 of a base of 1 or more lies between 1 and the base, which is enough."""
        root = t.variable(f"root!{ir.show(expression)}", Sort.REAL)
        in_range = [t.every(t.at_most(0, power), t.at_most(power, 1)) for power in exponent]
        self._side_conditions += [t.at_most(1, base), *in_range]
        self.facts.append(t.implies(t.at_most(1, base), t.every(t.at_most(1, root), t.at_most(root, base))))
        return root

    def _condition(self, test: Expr, holds: bool) -> Term:
        """Something that follows if the test has this outcome. What cannot be read exactly is left out."""
        match test:
            case ir.Const(number, Kind.BOOL):
                return bool(number) == holds
            case ir.Apply("not", (inner,)):
                return self._condition(inner, not holds)
            case ir.Choose(first, then, otherwise):
                return t.some(
                    t.every(self._condition(first, True), self._condition(then, holds)),
                    t.every(self._condition(first, False), self._condition(otherwise, holds)),
                )
            case ir.Compare(symbol, sides) if all(map(self._is_exact, sides)):
                truth = t.compare(symbol, *map(self._number, sides))
                return truth if holds else t.negation(truth)
        return True

    def _is_exact(self, side: Expr) -> bool:
        match side:
            case ir.Name(name):
                return name == "epsilon" or name in self.numbers
            case ir.Apply("+" | "-" | "*", operands):
                return not _is_rounded(side) and all(map(self._is_exact, operands))
        return isinstance(side, ir.Length) or (isinstance(side, ir.Const) and side.kind is Kind.NUMBER)


def _is_rounded(expression: Expr) -> bool:
    """Whether Python may compute it in floats."""
    match expression:
        case ir.Apply("+" | "-" | "*" | "min" | "max" | "square", operands):
            return any(map(_is_rounded, operands))
        case ir.Const(_, kind):
            return kind is Kind.FLOAT
        case ir.Name(name):
            return name == "epsilon"
    return not isinstance(expression, ir.Length)


def _literal_bits(expression: Expr) -> int:
    """About how many powers of 2 the literals can move a value by, up or down."""
    if isinstance(expression, ir.Const):
        return abs(expression.number.numerator.bit_length() - expression.number.denominator.bit_length())
    bits = sum(map(_literal_bits, ir.operands(expression)))
    return 2 * bits if isinstance(expression, ir.Apply) and expression.function == "square" else bits


def _nested_differences(expression: Expr) -> int:
    own = isinstance(expression, ir.Apply) and expression.function == "-" and _is_rounded(expression)
    return own + max(map(_nested_differences, ir.operands(expression)), default=0)
