"""What is stored about a synthesised algorithm."""

from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from leakspan.dossier.parts import PrivateFinding
from leakspan.statistics.cuts import Cut
from leakspan.synthesis.refuting.floor import RareOutput


class AlgorithmFinding(PrivateFinding):
    """`noise` pairs each value that gets noise with the size that the noise stays under 95 % of the time.

    For a function of records it holds the root mean square error on made-up people, if that was measured.

    `witness_counts` are how often the probe's event came on the likelier input and on the rarer. With a
    `witness`, the floor was computed from that instead, because it is higher than the probe's. `cut` is
    None if the limits and the bounds took nothing.
    """

    function: str
    noise: tuple[tuple[str, float], ...]
    witness_counts: tuple[int, int]
    witness: RareOutput | None = None
    cut: Cut | None = None

    @property
    def stored_format(self) -> int:
        return 1 if self.witness is None and self.cut is None else 2

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in handler(self).items() if key not in ("witness", "cut") or value}
