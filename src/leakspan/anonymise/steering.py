"""What the user may ask of the search: which columns matter most, and the levels allowed to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.models import Method, Metric
from leakspan.core import checks
from leakspan.core.errors import InputError, suggestion
from leakspan.core.options import option

LevelRange: TypeAlias = int | Sequence[int | None]

_FINEST_WEIGHT = 10**6


@dataclass(frozen=True)
class Steering:
    """`weights` has every quasi-identifier or none, and the greatest is 1. `levels` are ranges."""

    weights: Mapping[str, Fraction] = field(default_factory=dict)
    levels: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)

    def weight(self, name: str) -> Fraction:
        return self.weights.get(name, Fraction(1))

    def allowed(self, name: str, hierarchy: Hierarchy) -> tuple[int, int]:
        least, most = self.levels.get(name, (0, None))
        if least > hierarchy.top:
            raise InputError(
                f"{name!r} has levels 0 to {hierarchy.top}, so its least level cannot be {least}. "
                f"{option('export_hierarchies')} shows them."
            )
        return least, hierarchy.top if most is None else min(most, hierarchy.top)


UNSTEERED = Steering()


def steering_of(
    weights: Mapping[str, float],
    levels: Mapping[str, LevelRange],
    qi: Sequence[str],
    method: Method,
    metric: Metric,
) -> Steering:
    for name in (*weights, *levels):
        if name not in qi:
            raise InputError(
                f"Weights and levels are for quasi-identifiers, and {name!r} is not one. "
                f"{suggestion(name, qi)}"
            )
    if weights and metric is not Metric.LOSS:
        raise InputError(f"Discernibility has no weights. Give {option('metric', 'loss')}.")
    if levels and method is not Method.OPTIMAL:
        raise InputError(
            f"Local recoding has no levels. Give {option('method', 'optimal')}, or coarsen the column with "
            f"{option('treat')}."
        )
    stated = {name: Fraction(checks.positive(f"The weight of {name!r}", weights.get(name, 1))) for name in qi}
    greatest = max(stated.values())
    scaled = {
        name: max((weight / greatest).limit_denominator(_FINEST_WEIGHT), Fraction(1, _FINEST_WEIGHT))
        for name, weight in stated.items()
    }
    return Steering(scaled if weights else {}, {name: _range(name, ends) for name, ends in levels.items()})


def _range(name: str, stated: LevelRange) -> tuple[int, int | None]:
    ends = tuple(stated) if isinstance(stated, list | tuple) else (stated, stated)
    if len(ends) != 2:
        raise InputError(
            f"The levels of {name!r} are a least and a greatest, such as (1, 3), not {stated!r}."
        )
    least = checks.whole(f"The least level of {name!r}", ends[0] or 0, least=0)
    if ends[1] is None:
        return least, None
    return least, checks.whole(f"The greatest level of {name!r}", ends[1], least=least)
