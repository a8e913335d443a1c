"""The building blocks of plans and findings: frozen records, and the types of their values."""

import re
from typing import Annotated, Any, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from leakspan.core.guarantee import Adjacency, Span

_NAME = re.compile(r"\w[\w-]{0,63}")


def _file_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a release's name becomes a file's: use up to 64 letters, digits, '_' and '-'")
    return name


def _written_as(form: str) -> WrapValidator:
    """Pydantic's own words for these values name Python types, which a plan's author never sees."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"write it as {form}") from None

    return WrapValidator(validate)


Name: TypeAlias = Annotated[str, AfterValidator(_file_name)]
Names: TypeAlias = Annotated[tuple[str, ...], _written_as('a list of texts, such as ["a", "b"]')]
Count: TypeAlias = Annotated[int, Field(strict=True, ge=1)]
Positive: TypeAlias = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
Share: TypeAlias = Annotated[float, Field(strict=True, ge=0, lt=1)]
Portion: TypeAlias = Annotated[
    float, Field(strict=True, gt=0, le=1), _written_as("a share above 0 and up to 1, such as 0.5 for 50 %")
]
EpsilonDelta: TypeAlias = Annotated[tuple[Positive, Share], _written_as("[ε, δ], such as [3, 5e-6]")]
Accuracy: TypeAlias = Annotated[
    Positive | dict[str, Positive], _written_as("a number above 0, or one for each figure: { n = 10 }")
]


class Part(BaseModel):
    """A frozen record in a plan or in findings.json. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @property
    def stored_format(self) -> int:
        """The first format of findings.json that can hold this record, if its kind's is older."""
        return 1

    def stated(self, *, without: set[str]) -> dict[str, Any]:
        """The keys that have a value, as keyword arguments: the others keep the function's defaults."""
        return {key: value for key, value in self if value is not None and key not in without}


class ReleasePlan(Part):
    """What any release may state: its own `recipient` and `purpose`, in place of the plan's.

    They are for the pages alone, and shape no answer.
    """

    recipient: str | None = None
    purpose: str | None = None

    def stated(self, *, without: set[str]) -> dict[str, Any]:
        return super().stated(without={*without, *ReleasePlan.model_fields})

    def changes_for(self, epsilon: float) -> dict[str, object]:
        """The keys that give the release this ε. None removes a key."""
        return {"epsilon": epsilon}


class Thresholds(Part):
    """An organisation's limits: the part `[thresholds]` of a plan. Each is optional.

    - `max_risk`: the highest ceiling of any release, on the scale of `risk_ceiling`.
    - `max_epsilon`: the highest ε of one release.
    - `max_total_epsilon`, `max_total_delta`: the highest cap of the ledger, over all its periods.
    - `adjacency`: the one that every ε must be for.
    - `min_k`: the fewest people in a group of a table.
    - `max_alone`: the most people who stand alone in a table, over all its columns but the sensitive ones.
    - `min_usefulness`: the least share of its usefulness that a release keeps, where that is measured.
    """

    max_risk: Portion | None = None
    max_epsilon: Positive | None = None
    max_total_epsilon: Positive | None = None
    max_total_delta: Share | None = None
    adjacency: Adjacency | None = None
    min_k: Count | None = None
    max_alone: Annotated[int, Field(strict=True, ge=0)] | None = None
    min_usefulness: Portion | None = None

    def __bool__(self) -> bool:
        """A heading with no key under it states nothing."""
        return bool(self.stated(without=set()))


class Budget(Part):
    """The cap of the ledger. `training` is the (ε, δ) set aside for models: by default, what they ask."""

    epsilon: Positive
    delta: Share
    adjacency: Adjacency
    ledger: str | None = None
    training: EpsilonDelta | None = None


class Finding(Part):
    """What a run found about one release. It is stored in findings.json."""

    @property
    def withheld(self) -> bool:
        """An attack did better than the ceiling allows, so the release stays among the evidence."""
        raise NotImplementedError

    @property
    def more_files(self) -> tuple[str, ...]:
        """What leaves in its folder besides the files of its kind."""
        return ()

    @property
    def counts_people(self) -> bool:
        """False if `check` can count only rows, because the release does not show whose they are."""
        return True


class PrivateFinding(Finding):
    """A differentially private release. `entry` is the ledger's entry that paid for it."""

    span: Span
    entry: int | None

    @property
    def withheld(self) -> bool:
        return self.span.contradicted
