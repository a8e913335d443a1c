"""The order in which a person's groups are kept, from a hash of a salt, the person and the keys.

The salt only makes the choice fair. Privacy holds for every salt and every hash function, and a retried
task chooses as it did the first time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from leakspan.core.randomness import Randomness
from leakspan.statistics.expressions import Kind
from leakspan.statistics.joining import PERSON
from leakspan.statistics.plan import Key
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.syntax import Sql, binary, call, cast, double

_SALT_BYTES = 8
_LARGEST_LABEL = 1e12


@dataclass(frozen=True)
class Salt:
    """A `portable` salt gives the same choices on every engine, by a slower hash."""

    text: str
    portable: bool


def draw_salt(randomness: Randomness) -> Salt:
    """A fresh salt. That of a rehearsal is portable, since a rehearsal must repeat on every engine."""
    return Salt(randomness.read(_SALT_BYTES).hex(), portable=randomness.rehearsal)


class Shuffle:
    def __init__(self, salt: Salt, keys: Sequence[Key], columns: Sequence[Sql], engine: Engine) -> None:
        self._salt, self._keys, self._columns, self._engine = salt, keys, columns, engine

    def order(self) -> list[Sql]:
        """Sort terms for one person's groups. The keys break any tie."""
        quick = self._engine.quick_hash(syntax.text(self._salt.text), PERSON, *self._columns)
        return [self._digits(1) if self._salt.portable else quick, *self._columns]

    def phase(self) -> Sql:
        """A 32-bit integer for each person and group, unrelated to the order."""
        return self._engine.hex_integer(self._digits(9))

    def _digits(self, start: int) -> Sql:
        pieces = [syntax.text(self._salt.text), self._engine.as_text(PERSON)]
        for column, key in zip(self._columns, self._keys, strict=True):
            pieces += syntax.text("|"), call("COALESCE", self._label(column, key), syntax.text(""))
        return call("SUBSTR", call("MD5", call("CONCAT", *pieces)), *map(exp.Literal.number, (start, 8)))

    def _label(self, column: Sql, key: Key) -> Sql:
        """A key as the same text on every engine. They print doubles differently, but not thousandths."""
        if key.public is None and key.value.kind is Kind.NUMBER:
            small = syntax.clamped(column, double(-_LARGEST_LABEL), double(_LARGEST_LABEL))
            column = cast(call("FLOOR", binary(exp.Mul, small, double(1000))), "BIGINT")
        return self._engine.as_text(column)
