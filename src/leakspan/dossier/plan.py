"""A plan: one table, its schema, a budget, and the releases wanted. Paths start at the plan's folder."""

import re
from collections import Counter
from typing import Annotated, Any, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from leakspan.anonymise.models import Distance, Diversity, Labels, Method, Metric
from leakspan.audit.canaries.names import Canary
from leakspan.audit.limits import PROBE_CALLS, QUERY_TRIALS, RUNS
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.stored import check_format
from leakspan.dossier import limits
from leakspan.statistics.options import NoiseChoice
from leakspan.tables.toml import read_toml, validated
from leakspan.training.networks.recipe import Architecture, Optimiser

PLAN_FORMAT = 1

_NAME = re.compile(r"\w[\w-]{0,63}")


def _file_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a release's name becomes a file's: use up to 64 letters, digits, '_' and '-'")
    return name


def _reference(reference: str) -> str:
    file, _, function = reference.rpartition(":")
    if not file or not function.isidentifier():
        raise ValueError('write it as "FILE.py:FUNCTION"')
    return reference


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
Allowance: TypeAlias = Annotated[tuple[Positive, Share], _written_as("[ε, δ], such as [3, 5e-6]")]
Accuracy: TypeAlias = Annotated[
    Positive | dict[str, Positive], _written_as("a number above 0, or one for each figure: { n = 10 }")
]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def stated(self, *, without: set[str]) -> dict[str, Any]:
        """The keys that have a value, as keyword arguments: the others keep the function's defaults."""
        return {key: value for key, value in self if value is not None and key not in without}


class Budget(Part):
    """The cap of the ledger. `training` is the (ε, δ) set aside for models: by default, what they ask."""

    epsilon: Positive
    delta: Share
    adjacency: Adjacency
    ledger: str | None = None
    training: Allowance | None = None


class TablePlan(Part):
    """The options of `anonymise`, then those of the linkage attack."""

    k: Count
    qi: Names | None = None
    sensitive: Names | None = None
    keep: Names | None = None
    drop: Names | None = None
    pseudonymise: Names | None = None
    key: str | None = None
    l: Positive | None = None  # noqa: E741
    l_kind: Diversity | None = None
    c: Positive | None = None
    t: Share | None = None
    t_distance: Distance | None = None
    method: Method | None = None
    metric: Metric | None = None
    suppress: Share | None = None
    labels: Labels | None = None
    hierarchies: dict[str, str] | None = None
    work: Positive | None = None
    compare_k: tuple[Count, ...] | None = None
    outside: str | None = None
    on: Names | None = None
    identity: Names | None = None

    @property
    def roles(self) -> dict[str, Names]:
        return {key: getattr(self, key) or () for key in ("qi", "sensitive", "keep", "drop", "pseudonymise")}

    @model_validator(mode="after")
    def _check_outside(self) -> Self:
        if self.outside is None and (self.on or self.identity):
            raise ValueError("`on` and `identity` describe an `outside` table, and none is named")
        if self.outside is not None and not self.identity:
            raise ValueError("an `outside` table needs `identity`: the columns that name a person in both")
        return self


class StatisticsPlan(Part):
    """The options of `query`, and the number of trials of the attack on it."""

    sql: str
    epsilon: Positive | None = None
    accuracy: Accuracy | None = None
    group_size: Count | None = None
    delta: Share | None = None
    max_groups: Count | None = None
    max_rows: Count | None = None
    clamp_totals: StrictBool | None = None
    noise: NoiseChoice | None = None
    simultaneous: StrictBool | None = None
    attack_trials: Annotated[int, Field(strict=True, ge=2, le=QUERY_TRIALS.most)] | None = None


class ModelPlan(Part):
    """The options of `train`, then those of the audit and the attacks.

    Rows for testing come from the file `test`, or else the share `hold_out` of the people is kept back.
    """

    label: str
    epsilon: Positive
    delta: Share | None = None
    drop: Names = ()
    model: Architecture | None = None
    hidden: Count | None = None
    optimiser: Optimiser | None = None
    sampling_rate: Positive | None = None
    steps: Count | None = None
    learning_rate: Positive | None = None
    clip: Positive | None = None
    test: str | None = None
    hold_out: Share = 0.2
    canaries: tuple[Canary, ...] = ()
    audit_runs: Annotated[int, Field(strict=True, ge=2, le=RUNS.most)] | None = None
    audit_rows: Annotated[int, Field(strict=True, ge=4)] = 1000
    secrets: Names = ()
    compare_overfitted: StrictBool = False

    @model_validator(mode="after")
    def _check_test_rows(self) -> Self:
        if (self.secrets or self.compare_overfitted) and self.test is None and not self.hold_out:
            raise ValueError(
                "inference attacks need other people's rows: give `test`, or a `hold_out` above 0"
            )
        return self


class AlgorithmPlan(Part):
    """A plain function to make private, and the grouped count or sum that is its parameter `private`."""

    function: Annotated[str, AfterValidator(_reference)]
    private: str
    input: str
    epsilon: Positive
    arguments: dict[str, JsonValue] = {}
    assume: Names = ()
    max_groups: Count = 1
    max_rows: Count = 1
    probe_calls: Annotated[int, Field(strict=True, ge=100, le=PROBE_CALLS.most)] = 100_000


class Plan(Part):
    format: Count = PLAN_FORMAT
    title: str | None = None
    curator: str | None = None
    purpose: str | None = None
    table: str
    schema_file: str = Field(alias="schema")
    budget: Budget | None = None
    tables: dict[Name, TablePlan] = {}
    statistics: dict[Name, StatisticsPlan] = {}
    models: dict[Name, ModelPlan] = {}
    algorithms: dict[Name, AlgorithmPlan] = {}

    @property
    def adds_noise(self) -> bool:
        """Some release is differentially private, and draws on the budget."""
        return bool(self.statistics or self.models or self.algorithms)

    @field_validator("tables", "statistics", "models", "algorithms", mode="before")
    @classmethod
    def _check_named(cls, releases: object) -> object:
        if not isinstance(releases, dict) or not all(
            isinstance(each, dict | Part) for each in releases.values()
        ):
            raise ValueError(
                "each release needs a heading with a name of its own, such as [statistics.by_job]"
            )
        return releases

    @model_validator(mode="after")
    def _check_releases(self) -> Self:
        names = [*self.tables, *self.statistics, *self.models, *self.algorithms]
        limits.RELEASES.check(len(names))
        if not names:
            raise ValueError(
                "the plan asks for no release. Add [tables.NAME], [statistics.NAME], [models.NAME] "
                "or [algorithms.NAME]"
            )
        name, times = Counter(map(str.casefold, names)).most_common(1)[0]
        if times > 1:
            raise ValueError(f"two releases are called {name!r}. Give each its own name")
        if self.budget is None and self.adds_noise:
            raise ValueError(
                "statistics, models and algorithms need a [budget]: epsilon, delta and adjacency"
            )
        return self


def load_plan(path: PathLike) -> Plan:
    content = read_toml(path)
    check_format(path, content.get("format", PLAN_FORMAT), PLAN_FORMAT)
    return validated(content, Plan, source=path)
