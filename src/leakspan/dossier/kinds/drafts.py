"""What the kinds share when `init` drafts their parts of a plan."""

import tomlkit
from sqlglot import exp

from leakspan.tables.schema import ColumnType, Role, Schema


def categories(schema: Schema) -> list[str]:
    """The columns that are worth grouping by, or predicting."""
    return [
        name
        for name, column in schema.columns.items()
        if column.type is ColumnType.CATEGORY
        and column.role is not Role.IDENTIFIER
        and len(column.values or ()) > 1
    ]


def counting_people(schema: Schema) -> str:
    """A query that counts the people in each group of the first category, if there is one."""
    people = "COUNT(*)" if schema.person is None else f"COUNT(DISTINCT {_quoted(schema.person)})"
    key = next((_quoted(name) for name in categories(schema) if name != schema.person), None)
    if key is None:
        return f"SELECT {people} AS people FROM data"
    return f"SELECT {key}, {people} AS people FROM data GROUP BY {key}"


def _quoted(column: str) -> str:
    return exp.to_identifier(column, quoted=True).sql()


def commented_unless(applies: bool, part: str) -> str:
    lines = part.splitlines(keepends=True)
    return "".join(line if applies or line.startswith(("#", "\n")) else f"# {line}" for line in lines)


def toml_string(text: str) -> str:
    plain = '"' in text and "'" not in text and text.isprintable()
    return tomlkit.string(text, literal=plain).as_string()
