"""Functions of text, in the closed language."""

from typing import TYPE_CHECKING

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.statistics import limits
from leakspan.statistics.dates import iso_text
from leakspan.statistics.evaluating import folded
from leakspan.statistics.expressions import Constant, Expression, Kind, Operation, Operator, condition, number
from leakspan.statistics.kinds import converted
from leakspan.statistics.quoting import quoted, require_only
from leakspan.statistics.ranges import is_whole

if TYPE_CHECKING:
    from leakspan.statistics.translation import Translator

# Text is cut to this length before it is joined or replaced in, so that no cell outgrows an engine's limit.
LONGEST_TEXT = 1000

_TO_THE_END = 10**9
_OF_ONE_TEXT = {exp.Upper: Operator.UPPER, exp.Lower: Operator.LOWER, exp.Trim: Operator.TRIM}


def text_rule(read: "Translator", node: exp.Expr) -> Expression | None:
    def subject() -> Expression:
        return read.expression(node.this, Kind.TEXT)

    match node:
        case exp.Upper() | exp.Lower() | exp.Trim():
            require_only(node, "this")
            return folded(_text(_OF_ONE_TEXT[type(node)], subject()))
        case exp.Length():
            return Operation(Operator.LENGTH, (subject(),), Kind.NUMBER)
        case exp.Left():
            return _part(subject(), 1, read.whole(node.expression, 1))
        case exp.Right():
            return _text(Operator.RIGHT, subject(), number(read.whole(node.expression, 1)))
        case exp.Substring() if node.args.get("start"):
            length = read.whole(node.args["length"], 1) if node.args.get("length") else _TO_THE_END
            return _part(subject(), read.whole(node.args["start"], 1), length)
        case exp.Replace() if node.args.get("replacement"):
            old, new = _sought(read, node), read.plain_text(node.args["replacement"])
            return _text(Operator.REPLACE, _cut(subject()), _plain(old), _plain(new))
        case exp.DPipe():
            return _text(Operator.CONCAT, *(_cut(as_text(read, each)) for each in node.flatten()))
        case exp.Concat():
            pieces = (_cut(as_text(read, each)) for each in node.expressions)
            return _text(Operator.CONCAT, *(_text(Operator.COALESCE, piece, _plain("")) for piece in pieces))
        case exp.StartsWith() | exp.EndsWith() | exp.Contains():
            return _search(node, subject(), _sought(read, node))
        case exp.Like() | exp.ILike():
            return _like(node, subject(), read.expression(node.expression, Kind.TEXT))
    return None


def as_text(read: "Translator", node: exp.Expr) -> Expression:
    """Text, a date or a whole number as text. Engines print other numbers differently."""
    value = read.expression(node)
    if isinstance(value, Constant) and value.kind is not Kind.DATE:
        return converted(value, Kind.TEXT, node)
    if value.kind is Kind.DATE:
        return iso_text(value)
    if value.kind is Kind.NUMBER:
        if not is_whole(value, read.schema):
            raise InputError(
                f"{quoted(node)} may have decimals, which engines print differently. Put it in FLOOR, or "
                "give the column step = 1 in the schema."
            )
        return _text(Operator.DIGITS, value)
    return converted(value, Kind.TEXT, node)


def _like(node: exp.Expr, text: Expression, pattern: Expression) -> Expression:
    if not isinstance(pattern, Constant) or "\\" in str(pattern.value):
        raise InputError(f"In {quoted(node)}, the pattern must be plain text with no backslash.")
    limits.PATTERN_CHARACTERS.check(len(str(pattern.value)))
    if isinstance(node, exp.ILike):
        text, pattern = (folded(_text(Operator.LOWER, each)) for each in (text, pattern))
    test = condition(Operator.LIKE, text, pattern)
    return condition(Operator.NOT, test) if node.args.get("negate") else test


def _search(node: exp.Expr, text: Expression, sought: str) -> Expression:
    if isinstance(node, exp.Contains):
        without = _text(Operator.REPLACE, text, _plain(sought), _plain(""))
        return condition(Operator.NOT, condition(Operator.EQUAL, without, text))
    if isinstance(node, exp.StartsWith):
        return condition(Operator.IN, _part(text, 1, len(sought)), _plain(sought))
    return condition(Operator.IN, _text(Operator.RIGHT, text, number(len(sought))), _plain(sought))


def _sought(read: "Translator", node: exp.Expr) -> str:
    sought = read.plain_text(node.expression)
    if not sought:
        raise InputError(f"{quoted(node)} looks for empty text.")
    return sought


def _text(sign: Operator, *operands: Expression) -> Operation:
    return Operation(sign, operands, Kind.TEXT)


def _plain(text: str) -> Constant:
    return Constant(text, Kind.TEXT)


def _part(text: Expression, start: int, length: int) -> Operation:
    return _text(Operator.SUBSTRING, text, number(start), number(length))


def _cut(text: Expression) -> Expression:
    return folded(_part(text, 1, LONGEST_TEXT))
