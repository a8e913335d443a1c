"""The user's SQL, as errors and the names of columns repeat it."""

from sqlglot import ErrorLevel, exp

from leakspan.core.errors import InputError

DIALECT = "duckdb"

_LONGEST_QUOTE = 80


def spelt(node: exp.Expr) -> str:
    return node.sql(DIALECT, comments=False, unsupported_level=ErrorLevel.IGNORE)


def column_name(item: exp.Expr) -> str:
    node = item.unalias().unnest()
    return item.alias or (node.name if isinstance(node, exp.Column) else spelt(node))


def quoted(node: exp.Expr) -> str:
    text = spelt(node)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def require_only(node: exp.Expr, *parts: str) -> None:
    """Refuse a node with options that would otherwise be ignored."""
    for name, value in node.args.items():
        if value and name not in parts:
            extra = value[0] if isinstance(value, list) else value
            what = quoted(extra) if isinstance(extra, exp.Expr) else name.strip("_").upper()
            raise InputError(f"{quoted(node)} is not allowed with {what}. Leave that out.")
