"""An existing model's keys in a plan, and the part that `init` drafts."""

from typing import Annotated

from pydantic import Field

from leakspan.accounting.accountant import Accounting, account
from leakspan.accounting.events import Steps
from leakspan.dossier.parts import Count, Names, Part, Positive, ReleasePlan
from leakspan.tables.schema import Schema

_DRAFT = """
# A model that you trained elsewhere. It is attacked, but gets no guarantee from this plan.
# [existing.current]
# model = "model.txt"
# label = "COLUMN"
# non_members = "never_seen.csv"
"""


class StatedTraining(Part):
    """DP-SGD with Poisson batches, as the plan's author says that it was run."""

    noise_multiplier: Positive
    sampling_rate: Annotated[float, Field(strict=True, gt=0, le=1)]
    steps: Count
    delta: Annotated[float, Field(strict=True, gt=0, lt=1)]

    def accounting(self) -> Accounting:
        return account([Steps(self.sampling_rate, self.noise_multiplier, self.steps)], delta=self.delta)


class ExistingPlan(ReleasePlan):
    """The arguments of `attack_membership`. `files` are the model's other files, such as its weights."""

    model: str
    non_members: str
    members: str | None = None
    label: str | None = None
    drop: Names = ()
    classes: Names | None = None
    regression: bool = False
    trainer: str | None = None
    references: Annotated[int, Field(strict=True, ge=0)] | None = None
    max_auc: Annotated[float, Field(strict=True, ge=0.5, le=1)] = 0.6
    files: Names = ()
    dp_sgd: StatedTraining | None = None


def draft_existing(schema: Schema, label: str | None) -> str:
    return _DRAFT
