"""LightGBM and XGBoost models: bare boosters, their scikit-learn wrappers, and their own files."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference.inputs import Inputs, is_pandas
from leakspan.audit.inference.outputs import outputs_of
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError

_FILE_STARTS = {
    "lightgbm": re.compile(rb"tree\r?\nversion="),
    "xgboost": re.compile(rb'\{[^a-z]*learner"?[\s:]*\{'),
}
_CLASSIFIES = ("binary", "multi", "softmax", "cross_entropy", "xentropy", "ova", "ovr")
_XGBOOST_SETTINGS = (
    *("eta", "gamma", "lambda", "alpha", "max_depth", "max_leaves", "max_bin", "grow_policy"),
    *("min_child_weight", "subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"),
)
# A reference is trained for a fixed number of rounds, with its own seed, on columns that carry their types.
_NOT_FOR_REFERENCES = re.compile(
    r"early_stop|n_iter|num_iter|num_(boost_)?round|num_tree|n_estimators|seed|random_state|verbos|machine"
    r"|.*(file|parser|output_model|input_model)|data$|valid"
)


def library_of(model: object) -> str | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((name for name in _FILE_STARTS if name in packages), None)


def read_booster(path: Path) -> Any:
    """The booster in a file that `save_model` wrote, or None for any other file. These are not pickles."""
    with path.open("rb") as file:
        start = file.read(64)
    library = next((name for name, pattern in _FILE_STARTS.items() if pattern.match(start)), None)
    if library is None:
        return None
    try:
        if library == "lightgbm":
            import lightgbm

            text = path.read_text(encoding="utf-8")
            # LightGBM ends the whole process on a tree that is cut short.
            if "\nend of trees" not in text:
                raise ValueError("the file is cut short")
            return lightgbm.Booster(model_str=text)
        import xgboost

        return xgboost.Booster(model_file=bytearray(path.read_bytes()))
    except ImportError as error:
        raise InputError(f"{path} is a model of {library}. To read it, run: pip install {library}") from error
    except Exception as error:
        raise InputError(f"{library} cannot read {path}: {str(error).splitlines()[0]}") from error


@dataclass(frozen=True, eq=False)
class Boosted:
    """What the attacks need of either library's model.

    `names` are empty if it was fitted on a matrix. `categories` maps the place of each categorical column to
    its values. `rounds` allows for early stopping.
    """

    library: str
    booster: Any
    settings: Mapping[str, Any]
    rounds: int
    names: tuple[str, ...]
    categories: Mapping[int, Sequence[Any]]

    @property
    def classifies(self) -> bool:
        return str(self.settings.get("objective", "")).startswith(_CLASSIFIES)

    def __call__(self, inputs: Inputs) -> Floats:
        return _predicted(self.library, self.booster, inputs, margins=self.classifies)

    def columns(self, available: Sequence[str]) -> list[str]:
        """LightGBM writes the spaces in a name as underscores."""
        spelt = {name.replace(" ", "_"): name for name in available}
        return [name if name in available else spelt.get(name, name) for name in self.names]

    def typed(self, frame: Inputs) -> Inputs:
        """With pandas categories where the model had them. A value that it never saw is missing."""
        try:
            import pandas
        except ImportError as error:
            if not self.categories:
                return frame
            raise InputError("This model takes pandas frames. Run: pip install pandas") from error

        typed = frame.copy() if is_pandas(frame) else pl.DataFrame(frame).to_pandas()
        for place, name in enumerate(typed.columns):
            column = typed[name].astype(object) if place in self.categories else typed[name]
            if place in self.categories or not pandas.api.types.is_numeric_dtype(column):
                known = self.categories.get(place)
                if known is not None and column.notna().any() and not column.isin(known).any():
                    raise InputError(
                        f"No value of {name!r} is among the model's categories, such as {known[0]!r}. Give "
                        "the tables as the pandas frames that it was fitted on."
                    )
                kept = column if known is None else column.where(column.isin(known))
                typed[name] = pandas.Categorical(kept, categories=known)
        return typed


def boosted(model: Any) -> Boosted | None:
    library = library_of(model)
    if library is None:
        return None
    try:
        return _lightgbm(model) if library == "lightgbm" else _xgboost(model)
    except (AttributeError, ValueError) as error:
        raise InputError(
            f"Give a fitted model of {library}. This {type(model).__name__} is not: {error}"
        ) from error


def _lightgbm(model: Any) -> Boosted:
    booster = model.booster_ if hasattr(model, "get_params") else model
    described = booster.dump_model(num_iteration=1)
    names = tuple(booster.feature_name())
    settings = {key: value for key, value in booster.params.items() if not _NOT_FOR_REFERENCES.match(key)}
    settings["objective"] = described.get("objective", "custom").split()[0]
    listed = settings.get("categorical_column") or settings.get("categorical_feature") or ()
    places = sorted(names.index(each) if each in names else int(each) for each in listed)
    stored = booster.pandas_categorical or []
    return Boosted(
        "lightgbm",
        booster,
        {key: value for key, value in settings.items() if not key.startswith("categorical_")}
        | ({"categorical_column": places} if places and not stored else {}),
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration(),
        () if names == tuple(f"Column_{place}" for place in range(len(names))) else names,
        dict(zip(places, stored, strict=True)) if len(places) == len(stored) else {},
    )


def _xgboost(model: Any) -> Boosted:
    is_wrapper = hasattr(model, "get_booster")
    booster = model.get_booster() if is_wrapper else model
    learner = json.loads(booster.save_config())["learner"]
    trees = learner["gradient_booster"].get("tree_train_param", {})
    settings = {key: trees[key] for key in _XGBOOST_SETTINGS if key in trees}
    settings |= {
        "objective": learner["objective"]["name"],
        "num_class": learner["learner_model_param"]["num_class"],
    }
    places = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    stored = booster.get_categories(export_to_arrow=True) if places else None
    if stored is not None and stored.empty():
        raise InputError(
            "This XGBoost model does not record its categories, as those from before version 3.1 do not. "
            "Wrap it in a function that codes them as in training."
        )
    values = [] if stored is None else [each for _, each in stored.to_arrow()]
    # A wrapper predicts with the trees up to its best round, and a bare booster with all of them.
    best = booster.attr("best_iteration") if is_wrapper else None
    return Boosted(
        "xgboost",
        booster,
        settings,
        booster.num_boosted_rounds() if best is None else int(best) + 1,
        tuple(booster.feature_names or ()),
        {place: values[place].to_pylist() for place in places},
    )


def _predicted(library: str, booster: Any, inputs: Inputs, *, margins: bool) -> Floats:
    if library == "lightgbm":
        return np.asarray(booster.predict(inputs, raw_score=margins))
    import xgboost

    return np.asarray(
        booster.predict(xgboost.DMatrix(inputs, enable_categorical=True), output_margin=margins)
    )


@dataclass(frozen=True)
class Margins:
    """Presents a function that returns logits as a classifier that gives only a margin."""

    decision_function: Callable[[Inputs], Floats]


@dataclass(frozen=True)
class Boosters:
    """Boosters trained with the attacked one's settings, for as many rounds as it has."""

    library: str
    settings: Mapping[str, Any]
    rounds: int

    def trained(self, data: Dataset, persons: Integers, seed: int) -> Callable[[Inputs], Floats]:
        try:
            booster = self._fitted(data, {**self.settings, "seed": seed})
        except Exception as error:
            raise InputError(
                f"A booster with the model's settings failed to train, with {type(error).__name__}: {error}. "
                "Give a trainer."
            ) from error

        def predict(inputs: Inputs) -> Floats:
            return _predicted(self.library, booster, inputs, margins=data.classes > 0)

        return lambda inputs: outputs_of(Margins(predict) if data.classes else predict, inputs, data.classes)

    def _fitted(self, data: Dataset, settings: dict[str, Any]) -> Any:
        if self.library == "lightgbm":
            import lightgbm

            categorical = settings.pop("categorical_column", "auto")
            rows = lightgbm.Dataset(data.features, data.labels, categorical_feature=categorical)
            return lightgbm.train({**settings, "verbosity": -1}, rows, self.rounds)
        import xgboost

        return xgboost.train(
            settings, xgboost.DMatrix(data.features, data.labels, enable_categorical=True), self.rounds
        )
