"""What a mechanism is given, and how two neighbouring inputs may differ."""

from enum import StrEnum


class Differ(StrEnum):
    """How one person can change the private list. Except for records, its length is public and fixed."""

    ALL = "all"
    """Every value moves, up or down, by at most the sensitivity."""

    ONE = "one"
    """A single value moves by at most the sensitivity."""

    MONOTONE = "monotone"
    """Every value moves by at most the sensitivity, all in the same direction."""

    RECORD = "record"
    """The list holds one item a person, and that item is added, removed or replaced by any other."""


class Takes(StrEnum):
    """The type of a parameter. A count steers loops and indices; a label is only ever passed on."""

    COUNT = "count"
    WHOLE = "whole number"
    NUMBER = "number"
    FLAG = "flag"
    LABEL = "label"
    COUNTS = "list of counts"
    WHOLES = "list of whole numbers"
    NUMBERS = "list of numbers"
    FLAGS = "list of flags"
    LABELS = "list of labels"

    @property
    def is_list(self) -> bool:
        return self.startswith("list of ")

    @property
    def element(self) -> "Takes":
        """The type of one value: this type itself, unless it is a list."""
        return Takes(self.removeprefix("list of ").removesuffix("s"))

    @property
    def listed(self) -> "Takes":
        return Takes(f"list of {self.element}s")
