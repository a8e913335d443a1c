"""A model's keys in a plan, and the part that `init` drafts."""

from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, StrictBool, model_serializer, model_validator

from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.sizing import BEST_ROWS
from leakspan.audit.limits import RUNS
from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.dossier.kinds.drafts import categories, commented_unless, toml_string
from leakspan.dossier.parts import Budget, Count, Names, Positive, ReleasePlan, Share
from leakspan.tables.schema import Schema
from leakspan.training.kinds import ModelKind
from leakspan.training.networks.recipe import Activation, Optimiser, Recipe

# By default a model gets a tenth of the budget's δ, so that adding one does not change the others' price.
_DEFAULT_SHARES_OF_DELTA = 10
_NETWORK_KEYS = ("hidden", "activation", "optimiser", "sampling_rate", "steps", "learning_rate", "clip")
_KEYS_OF_FORMAT_2 = ("activation", "pairs", "recalibrate")

_DRAFT = """
# A private scorecard. A fifth of the people are kept back, to test and attack it.
[models.classifier]
model = "scorecard"
label = {label}
epsilon = 3
"""


class ModelPlan(ReleasePlan):
    """The options of `train`, then those of the audit and the attacks.

    Rows for testing come from the file `test`, or else the share `hold_out` of the people is kept back.
    """

    label: str
    epsilon: Positive
    delta: Share | None = None
    drop: Names = ()
    model: ModelKind | None = None
    pairs: Annotated[int, Field(strict=True, ge=0)] | None = None
    recalibrate: StrictBool | None = None
    hidden: Count | None = None
    activation: Activation | None = None
    optimiser: Optimiser | None = None
    sampling_rate: Positive | None = None
    steps: Count | None = None
    learning_rate: Positive | None = None
    clip: Positive | None = None
    test: str | None = None
    hold_out: Share = 0.2
    canaries: tuple[Canary, ...] = ()
    audit_runs: Annotated[int, Field(strict=True, ge=2, le=RUNS.most)] | None = None
    audit_rows: Annotated[int, Field(strict=True, ge=4)] = BEST_ROWS
    secrets: Names = ()
    compare_overfitted: StrictBool = False

    @property
    def recipe(self) -> Recipe | None:
        """The settings of DP-SGD. None for a scorecard."""
        if self.model is ModelKind.SCORECARD:
            return None
        return Recipe(self.model, **{key: getattr(self, key) for key in _NETWORK_KEYS})

    @property
    def stored_format(self) -> int:
        uses_new_key = any(getattr(self, key) is not None for key in _KEYS_OF_FORMAT_2)
        return 2 if uses_new_key or self.model is ModelKind.SCORECARD else 1

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys = handler(self)
        return {
            key: value for key, value in keys.items() if value is not None or key not in _KEYS_OF_FORMAT_2
        }

    @model_validator(mode="after")
    def _check_family(self) -> Self:
        stated = [key for key in (*_NETWORK_KEYS, "canaries") if getattr(self, key) not in (None, ())]
        if stated and self.model is ModelKind.SCORECARD:
            raise ValueError(
                f"`{stated[0]}` is for a network: a scorecard's settings follow from public facts"
            )
        return self

    @model_validator(mode="after")
    def _check_test_rows(self) -> Self:
        if (self.secrets or self.compare_overfitted) and self.test is None and not self.hold_out:
            raise ValueError(
                "inference attacks need other people's rows: give `test`, or a `hold_out` above 0"
            )
        return self


def model_delta(wanted: ModelPlan, budget: Budget) -> float:
    delta = float(exact(budget.delta) / _DEFAULT_SHARES_OF_DELTA) if wanted.delta is None else wanted.delta
    if not delta:
        raise InputError("A model needs a δ above 0. Give the budget one, such as delta = 1e-5.")
    return delta


def model_budget(wanted: ModelPlan, budget: Budget) -> tuple[float, float]:
    return wanted.epsilon, model_delta(wanted, budget)


def draft_model(schema: Schema, label: str | None) -> str:
    last = list(schema.columns)[-1]
    label = label or (last if last in categories(schema) else None)
    return commented_unless(label is not None, _DRAFT.format(label=toml_string(label or "a category")))
