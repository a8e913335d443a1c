"""Formulas of arithmetic, with constants folded and equal terms shared.

Whole numbers are `int`s or nodes of sort INT. A `Fraction` is real even when its value is whole.
"""

import functools
import operator
import weakref
from collections.abc import Iterable
from enum import Enum
from fractions import Fraction
from typing import Any, TypeAlias


class Sort(Enum):
    BOOL = "bool"
    INT = "int"
    REAL = "real"


class Node:
    """Only `_node` makes these, so two that are built alike are the same object."""

    __slots__ = ("__weakref__", "operands", "operator", "sort")

    def __init__(self, symbol: str, operands: tuple["Term", ...], sort: Sort) -> None:
        self.operator, self.operands, self.sort = symbol, operands, sort


Term: TypeAlias = Node | bool | int | Fraction

_nodes: weakref.WeakValueDictionary[tuple[object, ...], Node] = weakref.WeakValueDictionary()


def _node(symbol: str, operands: tuple[Term, ...], sort: Sort) -> Node:
    key = (symbol, sort, *operands, *map(type, operands))
    node = _nodes.get(key)
    if node is None:
        node = _nodes[key] = Node(symbol, operands, sort)
    return node


def variable(name: str, sort: Sort) -> Node:
    return _node(f"${name}", (), sort)


def sort_of(term: Term) -> Sort:
    if isinstance(term, Node):
        return term.sort
    return Sort.BOOL if isinstance(term, bool) else Sort.INT if isinstance(term, int) else Sort.REAL


def identical(left: Term, right: Term) -> bool:
    return type(left) is type(right) and left == right


def _common_sort(*terms: Term) -> Sort:
    return Sort.REAL if any(sort_of(term) is Sort.REAL for term in terms) else Sort.INT


def real(term: Term) -> Term:
    if not isinstance(term, Node):
        return Fraction(term)
    return term if term.sort is Sort.REAL else _node("real", (term,), Sort.REAL)


def _alike(left: Term, right: Term) -> tuple[Term, Term]:
    return (real(left), real(right)) if _common_sort(left, right) is Sort.REAL else (left, right)


def add(left: Term, right: Term) -> Term:
    left, right = _alike(left, right)
    if not isinstance(left, Node):
        return add(right, left) if isinstance(right, Node) else left + right
    return left if right == 0 else _node("+", (left, right), left.sort)


def subtract(left: Term, right: Term) -> Term:
    left, right = _alike(left, right)
    if not isinstance(right, Node):
        return add(left, -right)
    if left is right:
        return 0 if right.sort is Sort.INT else Fraction(0)
    return _node("-", (left, right), right.sort)


def multiply(left: Term, right: Term) -> Term:
    left, right = _alike(left, right)
    if isinstance(left, Node):
        return _node("*", (left, right), left.sort) if isinstance(right, Node) else multiply(right, left)
    if not isinstance(right, Node):
        return left * right
    return left if left == 0 else right if left == 1 else _node("*", (left, right), right.sort)


def divide(left: Term, right: Term) -> Term:
    """The quotient, which is unconstrained if `right` is zero."""
    if not isinstance(right, Node) and right != 0:
        return multiply(1 / Fraction(right), left)
    return _node("/", (real(left), real(right)), Sort.REAL)


def floor_divide(left: Term, right: int) -> Term:
    """Floor division of a whole number by a positive one."""
    return _node("div", (left, right), Sort.INT) if isinstance(left, Node) else left // right


def total(terms: Iterable[Term]) -> Term:
    zero: Term = 0
    return functools.reduce(add, terms, zero)


def absolute(term: Term) -> Term:
    return choose(less(term, 0), subtract(0, term), term)


def _compare(symbol: str, decide: Any, left: Term, right: Term) -> Term:
    left, right = _alike(left, right)
    if left is right:
        return bool(decide(0, 0))
    if not isinstance(left, Node) and not isinstance(right, Node):
        return bool(decide(left, right))
    if isinstance(left, Node) and left.operator == "if" and not isinstance(right, Node):
        test, then, otherwise = left.operands
        if not isinstance(then, Node) and not isinstance(otherwise, Node):
            return choose(test, bool(decide(then, right)), bool(decide(otherwise, right)))
    return _node(symbol, (left, right), Sort.BOOL)


def less(left: Term, right: Term) -> Term:
    return _compare("<", operator.lt, left, right)


def at_most(left: Term, right: Term) -> Term:
    return _compare("<=", operator.le, left, right)


def equal(left: Term, right: Term) -> Term:
    if sort_of(left) is not Sort.BOOL:
        return _compare("=", operator.eq, left, right)
    if not isinstance(left, Node) or not isinstance(right, Node):
        return choose(left, right, negation(right))
    return left is right or _node("=", (left, right), Sort.BOOL)


def compare(symbol: str, left: Term, right: Term) -> Term:
    """`symbol` is one of Python's six comparisons."""
    if symbol in ("==", "!="):
        return equal(left, right) if symbol == "==" else negation(equal(left, right))
    if symbol in ("<", "<="):
        return less(left, right) if symbol == "<" else at_most(left, right)
    return negation(at_most(left, right) if symbol == ">" else less(left, right))


def negation(term: Term) -> Term:
    if not isinstance(term, Node):
        return not term
    return term.operands[0] if term.operator == "not" else _node("not", (term,), Sort.BOOL)


def _connect(symbol: str, decisive: bool, terms: Iterable[Term]) -> Term:
    kept = tuple(dict.fromkeys(term for term in terms if term is not (not decisive)))
    if any(term is decisive for term in kept):
        return decisive
    return _node(symbol, kept, Sort.BOOL) if len(kept) > 1 else kept[0] if kept else not decisive


def every(*terms: Term) -> Term:
    return _connect("and", False, terms)


def some(*terms: Term) -> Term:
    return _connect("or", True, terms)


def implies(premise: Term, conclusion: Term) -> Term:
    return some(negation(premise), conclusion)


def choose(test: Term, then: Term, otherwise: Term) -> Term:
    if not isinstance(test, Node):
        return then if test else otherwise
    if identical(then, otherwise):
        return then
    if sort_of(then) is not Sort.BOOL:
        then, otherwise = _alike(then, otherwise)
        return then if identical(then, otherwise) else _node("if", (test, then, otherwise), sort_of(then))
    if not isinstance(then, Node):
        return some(test, otherwise) if then else every(negation(test), otherwise)
    if not isinstance(otherwise, Node):
        return implies(test, then) if otherwise else every(test, then)
    return _node("if", (test, then, otherwise), Sort.BOOL)
