"""What the two families of model, networks and scorecards, have in common."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

from leakspan.accounting.accountant import Accounting
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Guarantee
from leakspan.core.randomness import Randomness
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource
from leakspan.training.encoding import Omission
from leakspan.training.evaluation import Evaluation, RegressionEvaluation
from leakspan.training.reliability import Band

Evaluator: TypeAlias = Callable[[Any], Evaluation | RegressionEvaluation]
"""From a job's own model to its scores on the test rows."""


class PrivateModel(Protocol):
    """A trained model. `classes` is empty if it predicts a number; `schema` is None if it takes arrays."""

    @property
    def guarantee(self) -> Guarantee: ...
    @property
    def accounting(self) -> Accounting: ...
    @property
    def people(self) -> int: ...
    @property
    def schema(self) -> Schema | None: ...
    @property
    def label(self) -> str | None: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    @property
    def calibration(self) -> tuple[Band, ...] | None: ...

    def read(self, source: DataSource, options: ReadOptions | None = None) -> Table: ...
    def probabilities(self, source: DataSource, options: ReadOptions | None = None) -> Floats: ...
    def unknown_cells(self, table: Table) -> dict[str, int]: ...


_Trained = TypeVar("_Trained", bound=PrivateModel, covariant=True)


class Source(Protocol):
    """The public facts about what a job learns from."""

    @property
    def schema(self) -> Schema | None: ...
    @property
    def label(self) -> str | None: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def people(self) -> int: ...
    @property
    def omitted(self) -> Mapping[str, Omission]: ...


class Job(Protocol[_Trained]):
    """A training that has been checked and priced. No row is read before `fit`."""

    @property
    def data(self) -> Source: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    @property
    def accounting(self) -> Accounting: ...
    @property
    def settings(self) -> Mapping[str, Any]:
        """What was asked for, with the key "model". Ledgers store it, and recognise a retry by it."""

    def fit(self, guarantee: Guarantee, noise: Randomness) -> _Trained: ...
    def evaluator(self, test: DataSource, options: ReadOptions | None) -> Evaluator: ...
