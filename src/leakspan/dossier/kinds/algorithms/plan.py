"""An algorithm's keys in a plan, and the part that `init` drafts."""

from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from leakspan.audit.limits import PROBE_CALLS
from leakspan.dossier.kinds.drafts import counting_people, toml_string
from leakspan.dossier.parts import Count, Names, Part, Positive
from leakspan.tables.schema import Schema

_DRAFT = """
# A plain Python function, made private with a proof. Its list parameter gets one figure for each group.
# [algorithms.alerts]
# function = "alerts.py:first_over"
# private = "counts"
# input = {sql}
# arguments = {{ threshold = 100 }}
# epsilon = 0.5
"""


def _reference(reference: str) -> str:
    file, _, function = reference.rpartition(":")
    if not file or not function.isidentifier():
        raise ValueError('write it as "FILE.py:FUNCTION"')
    return reference


class AlgorithmPlan(Part):
    """A plain function to make private, and the grouped count or sum that is its parameter `private`."""

    function: Annotated[str, AfterValidator(_reference)]
    private: str
    input: str
    epsilon: Positive
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    assume: Names = ()
    max_groups: Count = 1
    max_rows: Count = 1
    probe_calls: Annotated[int, Field(strict=True, ge=100, le=PROBE_CALLS.most)] = 100_000


def draft_algorithm(schema: Schema, label: str | None) -> str:
    return _DRAFT.format(sql=toml_string(counting_people(schema)))
