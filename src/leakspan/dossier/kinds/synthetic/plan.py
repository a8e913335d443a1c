"""A synthetic table's keys in a plan, and the part that `init` drafts."""

from typing import Annotated

from pydantic import Field

from leakspan.audit.limits import GENERATION_RUNS
from leakspan.dossier.kinds.drafts import commented_unless, toml_string
from leakspan.dossier.parts import Count, Names, Positive, ReleasePlan, Share
from leakspan.tables.schema import Schema

_DRAFT = """
# Synthetic rows that can leave with an ε. To make them, remove the marks below, and add their ε to the
# budget's. `target` is a column that models will predict.
[synthetic.rows]
epsilon = 1
{target}"""


class SyntheticPlan(ReleasePlan):
    """The options of `generate`, and of its attacks. `test` holds real people who are not in the table."""

    epsilon: Positive
    delta: Share | None = None
    rows: Count | None = None
    target: str | None = None
    drop: Names | None = None
    max_rows: Count | None = None
    secrets: Names | None = None
    test: str | None = None
    attack_runs: Annotated[int, Field(strict=True, ge=2, le=GENERATION_RUNS.most)] | None = None


def draft_synthetic(schema: Schema, label: str | None) -> str:
    target = "" if label is None else f"target = {toml_string(label)}\n"
    return commented_unless(False, _DRAFT.format(target=target))
