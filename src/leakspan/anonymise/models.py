"""What a release is asked to meet, and the choices that go with it."""

import math
from dataclasses import dataclass
from enum import StrEnum

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.options import option

# Entropies and distances are sums of floats: a class of l equally frequent values must still pass l.
TOLERANCE = 1e-12
# In millions of distinct rows read: about half a minute.
DEFAULT_WORK = 1_500
# The values of k that a report compares, unless others are asked for.
USUAL_K = (2, 5, 10, 20, 50, 100)


class Diversity(StrEnum):
    DISTINCT = "distinct"
    ENTROPY = "entropy"
    RECURSIVE = "recursive"


class Distance(StrEnum):
    EQUAL = "equal"
    ORDERED = "ordered"
    HIERARCHICAL = "hierarchical"


class Metric(StrEnum):
    LOSS = "loss"
    DISCERNIBILITY = "discernibility"


class Method(StrEnum):
    OPTIMAL = "optimal"
    LOCAL = "local"


class Labels(StrEnum):
    """How local recoding writes a class."""

    RANGES = "ranges"
    HIERARCHY = "hierarchy"
    MEANS = "means"


class Infeasible(PrivacyError):
    """No table of the kind asked for meets the requirements."""


@dataclass(frozen=True)
class Requirements:
    """Every class holds `k` people and, in each sensitive column, is `l`-diverse and `t`-close."""

    k: int
    l: float | None = None  # noqa: E741
    l_kind: Diversity = Diversity.DISTINCT
    c: float | None = None
    t: float | None = None
    t_distance: Distance = Distance.EQUAL

    def __post_init__(self) -> None:
        checks.whole("k", self.k, least=1)
        object.__setattr__(self, "l_kind", checks.choice("l_kind", self.l_kind, Diversity))
        object.__setattr__(self, "t_distance", checks.choice("t_distance", self.t_distance, Distance))
        if self.t is not None:
            checks.share("t", self.t)
        if self.l is not None:
            self._check_l(checks.positive("l", self.l))
        elif self.l_kind is not Diversity.DISTINCT:
            raise InputError(f"{self.l_kind} diversity needs a value of l. Give {option('l')}.")
        if self.l_kind is Diversity.RECURSIVE:
            if self.c is None:
                raise InputError(
                    f"Recursive diversity needs its constant. Give {option('c')}, such as {option('c', 3)}."
                )
            checks.positive("c", self.c)
        elif self.c is not None:
            raise InputError(
                f"c belongs to recursive diversity. Add {option('l_kind', 'recursive')}, or leave "
                f"{option('c')} out."
            )

    def _check_l(self, least: float) -> None:
        if least < 1:
            raise InputError(f"l must be 1 or more, not {least:g}.")
        if self.l_kind is not Diversity.ENTROPY and not least.is_integer():
            raise InputError(f"l must be a whole number for {self.l_kind} diversity, not {least:g}.")

    @property
    def about_values(self) -> bool:
        """Whether l-diversity or t-closeness is required."""
        return self.l is not None or self.t is not None

    @property
    def least_values(self) -> int:
        """The number of different sensitive values without which no kind of l can hold."""
        return 0 if self.l is None else math.ceil(self.l)
