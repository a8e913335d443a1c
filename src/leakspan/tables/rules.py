"""A schema's rules between columns, such as `admitted <= discharged`."""

import graphlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from leakspan.core.errors import suggestion

_COMPARISON = re.compile(r"(<=|>=|<|>)")


@dataclass(frozen=True)
class Rule:
    """Where a row has both, column `lower` is at most `upper`, or below it if the rule is `strict`."""

    lower: str
    upper: str
    strict: bool

    def __str__(self) -> str:
        return f"{self.lower} {'<' if self.strict else '<='} {self.upper}"


def parsed_rules(texts: Iterable[str], types: Mapping[str, str]) -> tuple[Rule, ...]:
    """The rules, each after those that bound its lower column. `types` gives the type of each column."""
    rules = [_parsed(text, types) for text in texts]
    below = {rule.upper: [each.lower for each in rules if each.upper == rule.upper] for rule in rules}
    try:
        order = list(graphlib.TopologicalSorter(below).static_order())
    except graphlib.CycleError as error:
        raise ValueError(f"the rules go round in a circle: {', '.join(error.args[1])}") from None
    return tuple(sorted(dict.fromkeys(rules), key=lambda rule: order.index(rule.upper)))


def _parsed(text: str, types: Mapping[str, str]) -> Rule:
    parts = [part.strip() for part in _COMPARISON.split(text)]
    if len(parts) != 3:
        raise ValueError(f'a rule compares two columns, as in "admitted <= discharged", unlike {text!r}')
    left, sign, right = parts
    for name in (left, right):
        if name not in types:
            raise ValueError(f"the rule {text!r} names no column {name!r}. {suggestion(name, types)}")
    if types[left] != types[right] or types[left] not in ("number", "date"):
        raise ValueError(f"the rule {text!r} must compare two numbers or two dates")
    lower, upper = (left, right) if sign.startswith("<") else (right, left)
    return Rule(lower, upper, strict=not sign.endswith("="))
