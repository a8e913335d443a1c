"""The three ways in which a program is not proved, short of being refuted."""

import ast

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.limits import Limit
from leakspan.core.options import spelt


class Unsupported(InputError):
    """Python that lies outside the language. The message has the line, and says how to rewrite it."""

    def __init__(self, node: ast.AST, advice: str) -> None:
        self.line: int = getattr(node, "lineno", 1)
        self.advice = advice
        super().__init__(f"line {self.line}: {advice}")

    def located(self, file: str) -> "Unsupported":
        self.reword(f"{file}:{self.line}: {self.advice}")
        return self


class Undecided(Exception):
    """This attempt cannot be carried through. The message is the reason for a verdict of "unknown"."""

    def __str__(self) -> str:
        return spelt(super().__str__())


class Exhausted(Undecided):
    """The whole job has passed a limit, so no further attempt is made."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        super().__init__(f"The program is too large or too hard: the limit is {limit.most:,} {limit.what}.")


class InvalidCertificate(PrivacyError):
    """A certificate that does not prove its claim about this file."""
