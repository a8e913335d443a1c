"""Limits of a query. All concern the SQL and the schema, never the data."""

from leakspan.core.limits import Limit
from leakspan.mechanisms import bounding

SQL_CHARACTERS = Limit(100_000, "characters in a query")
NESTING = Limit(40, "levels of nesting in an expression")
OPERATIONS = Limit(20_000, "operations in an expression")
# Engines match a pattern by recursion. A long one would exhaust their stack on some cells and not on others.
PATTERN_CHARACTERS = Limit(200, "characters in a LIKE pattern")
KEYS = Limit(16, "expressions in GROUP BY")
AGGREGATES = Limit(64, "aggregates in a query")
TABLES = Limit(32, "tables and subqueries read by one SELECT")
SELECTS = Limit(256, "SELECTs and grouping sets in a query")
LOOKUP_ROWS = Limit(200_000, "rows in a look-up")
PUBLIC_GROUPS = Limit(200_000, "combinations of public keys")
MAX_GROUPS, MAX_ROWS = bounding.MAX_GROUPS, bounding.MAX_ROWS
