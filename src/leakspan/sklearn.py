"""Private scorecards as scikit-learn estimators.

The guarantee covers one call of `fit`, from the rows that this call is given. It does not cover steps of a
Pipeline that are fitted to the data, such as a scaler or an imputer: they keep exact figures, and let one
person change everyone's features. Nor does it cover cross-validation, whose scores have no noise and whose
every fit costs ε again.

`fit` reads each cell and label by itself, and a bad one is missing. scikit-learn's own checks stop at one bad
cell, and quote it, so only a rehearsal gets them.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from leakspan.accounting.accountant import DEFAULT_DELTA
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError, import_extra
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.ledger.book import Ledger
from leakspan.tables.cells import as_text
from leakspan.tables.frames import as_frame
from leakspan.tables.schema import Schema, SchemaSource, load_schema
from leakspan.tables.table import Table
from leakspan.training.arrays import as_series
from leakspan.training.release import train
from leakspan.training.scorecard.model import Scorecard

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402

__all__ = ["ScorecardClassifier", "ScorecardRegressor"]

_LABEL = "target"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    epsilon: float
    adjacency: Adjacency | str
    delta: float
    bounds: Any
    schema: SchemaSource | None
    people: int | None
    pairs: int | None
    ledger: Ledger | PathLike | None
    seed: int | None
    fit_check: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.seed is None
        return tags

    def _checked(self, rows: Any, y: Any) -> tuple[Any, pl.Series]:
        """The features, as a frame, and the labels, as numbers or text."""
        if (self.bounds is None) == (self.schema is None):
            raise InputError(
                "The features' ranges are never read from the data. Give either `bounds`, for an array of "
                "numbers, or `schema`, for a data frame."
            )
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame, labels = self._frame(rows, reset=True), validation.column_or_1d(_untyped(y), warn=True)
        validation.check_consistent_length(frame, labels)
        if self.seed is not None:
            validation.assert_all_finite(labels, input_name="y")
        return frame, as_series(_LABEL, labels)

    def _frame(self, rows: Any, *, reset: bool) -> Any:
        if self.schema is not None:
            if not hasattr(rows, "columns"):
                raise InputError("With a `schema`, give a pandas or Polars frame, whose columns have names.")
            return validation.validate_data(self, rows, reset=reset, skip_check_array=True)
        if self.seed is not None or not reset:
            validation.check_array(rows, dtype=np.float64, ensure_all_finite=False, estimator=self)
        cells = as_frame(validation.validate_data(self, rows, reset=reset, skip_check_array=True))
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(cells.width)])
        return pl.DataFrame(dict(zip(names, map(_numbers, cells), strict=True)))

    def _fit(self, frame: Any, labels: pl.Series, facts: dict[str, Any]) -> Self:
        label = _LABEL
        while label in frame.columns:
            label += "_"
        if isinstance(frame, pl.DataFrame):
            table = frame.with_columns(labels.alias(label))
        else:
            table = frame.assign(**{label: labels.to_numpy()})
        model = train(
            table,
            model="scorecard",
            schema=self._schema(list(frame.columns), {label: facts}),
            label=label,
            epsilon=self.epsilon,
            adjacency=self.adjacency,
            delta=self.delta,
            people=self.people,
            pairs=self.pairs,
            ledger=self.ledger,
            seed=self.seed,
            fit_check=self.fit_check,
        ).model
        assert isinstance(model, Scorecard)
        self.model_, self.guarantee_ = model, model.guarantee
        return self

    def _schema(self, names: list[str], label: dict[str, Any]) -> Schema:
        if self.schema is not None:
            stated = load_schema(self.schema)
            # The person column stays, so that a frame without it is refused and not taken row by row.
            kept = {name: each for name, each in stated.columns.items() if name in (*names, stated.person)}
            return stated.model_copy(update={"columns": kept | load_schema({"columns": label}).columns})
        try:
            bounds = np.broadcast_to(np.asarray(self.bounds, np.float64), (len(names), 2)).tolist()
        except ValueError:
            raise InputError(
                f"`bounds` must be one pair (low, high), or a pair for each of the {len(names)} features."
            ) from None
        features = {name: {"bounds": pair} for name, pair in zip(names, bounds, strict=True)}
        return load_schema({"columns": features | label})

    def _rows(self, rows: Any) -> Any:
        validation.check_is_fitted(self, "model_")
        frame = self._frame(rows, reset=False)
        return frame if self.schema is not None else Table(frame)


class ScorecardClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A private scorecard for two classes or more. Fitted preprocessing and cross-validation are not covered.

    - `epsilon`, `delta`, `adjacency`: the guarantee of each `fit`, for one person.
    - `classes`: the public list of labels. Only a rehearsal may leave it to be read from the data.
    - `bounds`: for an array of numbers, one public pair (low, high), or a pair for each feature.
    - `schema`: for a data frame instead, the public facts about its columns, and which names the person.
    - `people`: a public, rounded number of people. By default the schema's.
    - `pairs`: the number of pairs of columns that get a table. By default it follows from public facts.
    - `ledger`: the budget that each `fit` charges.
    - `seed`: makes a rehearsal, whose noise can be reproduced and which has no guarantee.
    - `fit_check`: first check, without noise, that the rows fit the stated facts.

    After `fit`, `model_` is the `Scorecard` and `guarantee_` its guarantee.
    """

    def __init__(
        self,
        *,
        epsilon: float,
        adjacency: Adjacency | str,
        delta: float = DEFAULT_DELTA,
        classes: Sequence[Any] | None = None,
        bounds: Any = None,
        schema: SchemaSource | None = None,
        people: int | None = None,
        pairs: int | None = None,
        ledger: Ledger | PathLike | None = None,
        seed: int | None = None,
        fit_check: bool = True,
    ) -> None:
        self.epsilon, self.adjacency, self.delta, self.classes = epsilon, adjacency, delta, classes
        self.bounds, self.schema, self.people, self.pairs = bounds, schema, people, pairs
        self.ledger, self.seed, self.fit_check = ledger, seed, fit_check

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Learn the labels `y` from the rows `X`. With a ledger, each call is charged."""
        if self.classes is None and self.seed is None:
            raise InputError("The classes are never read from the data. Give `classes`, such as [0, 1].")
        frame, labels = self._checked(X, y)
        if self.classes is None:
            multiclass.check_classification_targets(y)
        classes = np.unique(np.asarray(y if self.classes is None else self.classes))
        if len(classes) < 2:
            raise InputError("A classifier needs two classes or more, and this has one class.")
        facts = {"values": classes.tolist()}
        listed = load_schema({"columns": {_LABEL: facts}}).column(_LABEL).values or ()
        names = dict(zip(as_text(as_series(_LABEL, classes)), listed, strict=True))
        self._fit(frame, as_text(labels).replace_strict(names, default=None, return_dtype=pl.String), facts)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """The probability of each class, in the order of `classes_`, for each row of `X`."""
        rows = self._rows(X)
        return self.model_.probabilities(rows)

    def predict(self, X: Any) -> Any:  # noqa: N803
        """The likeliest class for each row of `X`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class ScorecardRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A private scorecard for a number. Fitted preprocessing and cross-validation are not covered.

    `label_bounds` is the public pair (low, high) to which the labels are clamped. `epsilon`, `delta`,
    `adjacency`, `bounds`, `schema`, `people`, `pairs`, `ledger`, `seed` and `fit_check` are as in
    `ScorecardClassifier`.
    """

    def __init__(
        self,
        *,
        epsilon: float,
        adjacency: Adjacency | str,
        label_bounds: tuple[float, float],
        delta: float = DEFAULT_DELTA,
        bounds: Any = None,
        schema: SchemaSource | None = None,
        people: int | None = None,
        pairs: int | None = None,
        ledger: Ledger | PathLike | None = None,
        seed: int | None = None,
        fit_check: bool = True,
    ) -> None:
        self.epsilon, self.adjacency, self.delta, self.label_bounds = epsilon, adjacency, delta, label_bounds
        self.bounds, self.schema, self.people, self.pairs = bounds, schema, people, pairs
        self.ledger, self.seed, self.fit_check = ledger, seed, fit_check

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Learn the numbers `y` from the rows `X`. With a ledger, each call is charged."""
        frame, labels = self._checked(X, y)
        facts = {"bounds": np.asarray(self.label_bounds, np.float64).tolist()}
        return self._fit(frame, _numbers(labels), facts)

    def predict(self, X: Any) -> Floats:  # noqa: N803
        """The predicted number for each row of `X`."""
        rows = self._rows(X)
        return self.model_.numbers(rows)


def _untyped(labels: Any) -> Any:
    """NumPy would choose one type for a whole list, so one odd label would respell the others."""
    return np.array(labels, dtype=object) if isinstance(labels, Sequence) else labels


def _numbers(cells: pl.Series) -> pl.Series:
    """Each cell as a number, or null. True is 1, whatever else its column holds."""
    if not cells.dtype.is_numeric():
        cells = as_text(cells).str.strip_chars().replace({"true": "1", "false": "0"})
    return cells.cast(pl.Float64, strict=False)
