"""A query's keys in a plan, and the part that `init` drafts."""

from typing import Annotated

from pydantic import Field, StrictBool

from leakspan.audit.limits import QUERY_TRIALS
from leakspan.dossier.kinds.drafts import counting_people, toml_string
from leakspan.dossier.kinds.joins import JoiningPart
from leakspan.dossier.parts import Accuracy, Count, Positive, Share
from leakspan.statistics.options import NoiseChoice
from leakspan.tables.schema import Schema

_DRAFT = """
# Counts, sums, means and quantiles, with noise and intervals. The table is called `data`.
[statistics.counts]
sql = {sql}
epsilon = 0.5
"""


class StatisticsPlan(JoiningPart):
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

    def changes_for(self, epsilon: float) -> dict[str, object]:
        return {"epsilon": epsilon} | ({} if self.accuracy is None else {"accuracy": None})


def draft_statistics(schema: Schema, label: str | None) -> str:
    return _DRAFT.format(sql=toml_string(counting_people(schema)))
