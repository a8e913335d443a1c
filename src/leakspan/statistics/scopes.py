"""What the names of a FROM clause stand for."""

from dataclasses import dataclass

from sqlglot import exp

from leakspan.core.errors import InputError, suggestion
from leakspan.statistics.expressions import Expression
from leakspan.statistics.quoting import quoted
from leakspan.statistics.relations import Relation
from leakspan.statistics.translation import Translator
from leakspan.tables.schema import Schema


@dataclass(frozen=True)
class Named:
    """A column, which any of `tables` may qualify. The empty name among them lets it stand alone."""

    name: str
    tables: frozenset[str]
    value: Expression


@dataclass(frozen=True)
class Scope:
    """The rows of `relation` that meet `where`.

    `persons` are columns that hold the row's person. `partners` do too, or are null after a LEFT JOIN.
    """

    schema: Schema
    relation: Relation
    where: Expression | None
    columns: tuple[Named, ...]
    persons: tuple[Expression, ...]
    partners: tuple[Expression, ...] = ()

    @property
    def reader(self) -> Translator:
        return Translator(self.schema, lambda node: resolved(self.columns, node))

    def has(self, name: str) -> bool:
        return any(column.name.casefold() == name.casefold() for column in self.columns)


def resolved(columns: tuple[Named, ...], node: exp.Expr) -> Expression | None:
    """The column that `node` names, in any case; None if it is no name."""
    if not isinstance(node, exp.Column):
        return None
    visible = _visible(columns, node)
    alike = [column for column in visible if column.name.casefold() == node.name.casefold()]
    found = {column.value for column in [each for each in alike if each.name == node.name] or alike}
    if not found:
        advice = suggestion(node.name, [column.name for column in visible])
        raise InputError(f"The schema has no column {node.name!r}, or a subquery leaves it out. {advice}")
    if len(found) > 1:
        raise InputError(f"Several columns are called {quoted(node)}. Say whose, as in d.{node.name}.")
    return found.pop()


def starred(columns: tuple[Named, ...], star: exp.Expr) -> list[tuple[str, Expression]]:
    if any((star.this if isinstance(star, exp.Column) else star).args.values()):
        raise InputError(f"{quoted(star)} is not supported. Name the columns.")
    return [(column.name, column.value) for column in _visible(columns, star)]


def qualified(outputs: list[tuple[str, Expression]], *tables: str) -> tuple[Named, ...]:
    names = frozenset(("", *(table.lower() for table in tables)))
    return tuple(Named(name, names, value) for name, value in outputs)


def _visible(columns: tuple[Named, ...], node: exp.Expr) -> list[Named]:
    table = node.text("table").lower()
    visible = [column for column in columns if table in column.tables]
    if (table and not visible) or node.args.get("db"):
        nested = node.find_ancestor(exp.Subquery, exp.Exists)
        advice = " A subquery cannot see the query around it. Write a JOIN, or OVER (PARTITION BY key)."
        raise InputError(
            f"{quoted(node)} is not a column of data, nor of another table in FROM.{advice if nested else ''}"
        )
    return visible
