"""What a PyTorch run has cost, and on what conditions. This module needs no PyTorch."""

from dataclasses import dataclass
from enum import StrEnum

from leakspan.accounting.accountant import Accounting, Epsilons
from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.ledger.accounts import Renewal


class Assumption(StrEnum):
    """What the figures take for granted."""

    SEPARATE_LOSSES = "each example's gradient depends on that example alone"
    GHOST_NORMS = "the losses are one flat vector, and each parameter reaches them through its own layer only"
    FRESH_BATCHES = "each step was on the next batch of the private loader"
    REAL_ARITHMETIC = "clipping and summing are done in real arithmetic"
    PUBLIC_SIZE = "the data set's exact size is public"
    NOMINAL_SIZE = "the data set's nominal size is public, and its exact size is not used"
    FIXED_SCHEDULE = "the noise and the number of steps were not chosen by watching the run"
    IDEAL_NOISE = "Opacus's noise and batches cannot be predicted, and its floats hide the sum"


@dataclass(frozen=True)
class EngineReport(Result):
    """The steps taken so far, priced under each adjacency in `accounting`, if the `assumptions` hold.

    `guarantee` is None for an engine of Opacus's own, which names no adjacency. `nominal_size` is None when
    the exact size was treated as public. `entry` is the ledger's entry, if one was charged. If that
    ledger was renewed, `renewal` has its current period's cap and the total of all periods.
    """

    accounting: Accounting
    assumptions: tuple[Assumption, ...]
    guarantee: Guarantee | None = None
    nominal_size: int | None = None
    entry: int | None = None
    renewal: Renewal | None = None

    @property
    def epsilon(self) -> Epsilons:
        return self.accounting.epsilon
