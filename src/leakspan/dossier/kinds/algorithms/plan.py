"""An algorithm's keys in a plan, and the part that `init` drafts."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from leakspan.audit.limits import PROBE_CALLS
from leakspan.dossier.kinds.drafts import counting_people, toml_string
from leakspan.dossier.parts import Count, Names, Positive, ReleasePlan, Share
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


class AlgorithmPlan(ReleasePlan):
    """A plain function to make private, and the grouped count or sum that is its parameter `private`.

    With no `input` it is a function of records, and `columns` may give each private parameter its column.
    Only such a function takes a `delta`, for Gaussian noise.
    """

    function: Annotated[str, AfterValidator(_reference)]
    private: str | Names
    input: str = ""
    epsilon: Positive
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    assume: Names = ()
    max_groups: Count = 1
    max_rows: Count = 1
    probe_calls: Annotated[int, Field(strict=True, ge=100, le=PROBE_CALLS.most)] = 100_000
    columns: dict[str, str] = Field(default_factory=dict)
    delta: Share = 0.0

    @property
    def parameters(self) -> tuple[str, ...]:
        return (self.private,) if isinstance(self.private, str) else self.private

    @property
    def stored_format(self) -> int:
        return 1 if self.input else 2

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.input and (self.columns or not isinstance(self.private, str)):
            raise ValueError("an input fills one private parameter; columns are for a function of records")
        if self.input and self.delta:
            raise ValueError("delta is for a function of records; one with an input is proved with none")
        if not self.parameters:
            raise ValueError("a function of records names its private parameters")
        return self

    @model_serializer(mode="wrap")
    def _as_format_1(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key not in ("columns", "delta") or value}


def draft_algorithm(schema: Schema, label: str | None) -> str:
    return _DRAFT.format(sql=toml_string(counting_people(schema)))
