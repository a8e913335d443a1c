"""A bulletin's keys in a plan, and the part that `init` drafts."""

from typing import Annotated

from pydantic import Field, StrictBool

from leakspan.audit.limits import QUERY_TRIALS
from leakspan.dossier.kinds.joins import JoiningPart
from leakspan.dossier.parts import Count, Names, Positive, Share
from leakspan.statistics.bulletins.notes import Language
from leakspan.tables.schema import Schema

_DRAFT = """
# Many tables under one ε, with totals that agree, as a workbook. In the file, each SELECT follows a line
# `-- name: NAME` and ends in `;`.
# [bulletins.tables]
# statements = "tables.sql"
# epsilon = 1
"""


class BulletinPlan(JoiningPart):
    """The options of `bulletin`, and the number of trials of the attack on it.

    `statements` is a file, or the text of one.
    """

    statements: str
    epsilon: Positive
    delta: Share | None = None
    max_groups: Count | None = None
    max_rows: Count | None = None
    choose_limits: StrictBool | None = None
    choose_bounds: StrictBool | None = None
    non_negative: StrictBool | None = None
    incomplete: Names | None = None
    language: Language = Language.EN
    attack_trials: Annotated[int, Field(strict=True, ge=2, le=QUERY_TRIALS.most)] | None = None


def draft_bulletin(schema: Schema, label: str | None) -> str:
    return _DRAFT
