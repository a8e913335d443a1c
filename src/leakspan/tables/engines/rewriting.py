"""The reader's rules for text (`tables.folding`, `tables.cells`), spelt in each engine's SQL.

Each function names its operand once, since engines copy an expression wherever it is used.
Characters that the engine cannot hold are left out of the rules: no cell has them.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping

from sqlglot import exp

from leakspan.tables import folding
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.syntax import Sql, call, text
from leakspan.tables.folding import Rewrite


def fits(engine: Engine, value: Sql, pattern: str) -> Sql:
    """Whether text matches one of the reader's patterns, which begin with ^ and end with $."""
    return engine.matches(value, _held(engine, pattern).removeprefix("^").removesuffix("$"))


def rewritten(engine: Engine, value: Sql, rewrites: Iterable[Rewrite]) -> Sql:
    for pattern, replacement in rewrites:
        if pattern.isalpha():
            if engine.can_hold(pattern):
                value = call("REPLACE", value, text(pattern), text(replacement))
        elif engine.dialect == "spark":
            # Java's $ also matches before a last line break.
            ending = pattern[:-1] + r"\z" if pattern.endswith("$") else pattern
            groups = re.sub(r"\\([0-9])", r"$\1", replacement)
            value = call("REGEXP_REPLACE", value, text(ending), text(groups))
        else:
            value = call("REGEXP_REPLACE", value, text(_held(engine, pattern)), text(replacement), text("g"))
    return value


def translated(engine: Engine, value: Sql, characters: Mapping[str, str]) -> Sql:
    """Text with each of `characters` replaced by one other, or by nothing."""
    held = [pair for pair in characters.items() if engine.can_hold("".join(pair))]
    # TRANSLATE deletes the characters for which its second list is too short.
    held.sort(key=lambda pair: not pair[1])
    before, after = ("".join(pair[side] for pair in held) for side in (0, 1))
    return call("TRANSLATE", value, text(before), text(after))


def folded(engine: Engine, value: Sql, keys: Collection[str]) -> Sql:
    """`folding.folded`, for any text that folds to one of `keys`. Other text gives none of them."""
    # TRANSLATE is slower for a longer table, and a character that no key holds cannot make a match.
    useful = {"", *"".join(keys), *"".join(pattern for pattern, _ in folding.REWRITES)}
    table = {character: plain for character, plain in folding.characters().items() if plain in useful}
    return rewritten(engine, translated(engine, value, table), folding.REWRITES)


def looked_up(engine: Engine, key: Sql, table: Mapping[str, str]) -> Sql:
    """The text that `table` gives for `key`, or null."""
    if engine.dialect == "postgres":
        held = {spelling: value for spelling, value in table.items() if engine.can_hold(spelling + value)}
        stored = exp.Cast(this=text(json.dumps(held, ensure_ascii=False)), to=exp.var("JSONB"))
        return engine.as_text(call("JSONB_OBJECT_FIELD_TEXT", stored, key))
    keys, values = list(map(text, table)), list(map(text, table.values()))
    if engine.dialect == "spark":
        return call(
            "TRY_ELEMENT_AT", call("MAP_FROM_ARRAYS", call("ARRAY", *keys), call("ARRAY", *values)), key
        )
    return call(
        "LIST_EXTRACT", call("LIST_VALUE", *values), call("LIST_POSITION", call("LIST_VALUE", *keys), key)
    )


def _held(engine: Engine, pattern: str) -> str:
    return "".join(character if engine.can_hold(character) else r"\uffff" for character in pattern)
