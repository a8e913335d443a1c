"""Reading predictions out of a user's model: a PyTorch module, a scikit-learn estimator or a function."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakspan.core.errors import InputError, LeakspanError

# Trees answer 0 and 1 exactly; the logarithm must stay finite.
_SMALLEST_PROBABILITY = 1e-30
_ROWS_AT_ONCE = 4096
_SUM_TOLERANCE = 1e-3


def class_logits(model: Any, features: Any, classes: int) -> NDArray[np.float64]:
    """One row of `classes` log-probabilities a record, each row up to a constant of its own.

    - A PyTorch module gives logits or log-probabilities. With two classes, one column is enough.
    - An object with `predict_proba` gives probabilities. If its `classes_` are whole numbers, they say
      which column is which class, and a class that it never saw gets a probability of 0.
    - One with only a `decision_function` gives margins, which stand for logits.
    - Any other function gives probabilities. With two classes, that of class 1 is enough.
    """
    try:
        if is_torch_module(model):
            return widened(_checked(_module_outputs(model, features), len(features), classes))
        if hasattr(model, "predict_proba"):
            probabilities = _placed(model.predict_proba(features), getattr(model, "classes_", ()), classes)
        elif hasattr(model, "decision_function"):
            return widened(_checked(model.decision_function(features), len(features), classes))
        elif callable(model):
            probabilities = model(features)
        else:
            raise InputError(
                f"A {type(model).__name__} is no model. Give a PyTorch module, an object with "
                "predict_proba, or a function from features to probabilities."
            )
        return logits_of(_checked(probabilities, len(features), classes))
    except LeakspanError:
        raise
    except Exception as error:
        raise InputError(f"The model failed to predict, with {type(error).__name__}: {error}") from error


def predicted_numbers(model: Any, features: Any) -> NDArray[np.float64]:
    """One column of numbers, from a PyTorch module, an object with `predict`, or a function."""
    try:
        if is_torch_module(model):
            return _checked(_module_outputs(model, features), len(features), 1)
        return _checked(getattr(model, "predict", model)(features), len(features), 1)
    except LeakspanError:
        raise
    except Exception as error:
        raise InputError(f"The model failed to predict, with {type(error).__name__}: {error}") from error


def logits_of(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Finite logarithms of probabilities: one column per class, or one column for class 1 of two."""
    if probabilities.shape[1] == 1:
        probabilities = np.hstack([1 - probabilities, probabilities])
    if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        raise InputError("The model must return probabilities: between 0 and 1, and adding up to 1 a row.")
    return np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY))


def widened(logits: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Logits with one entry per class on the last axis: a single output z stands for (0, z)."""
    wide = logits.astype(np.float64)
    return np.concatenate([np.zeros_like(wide), wide], axis=-1) if wide.shape[-1] == 1 else wide


def log_odds(logits: NDArray[np.float64], labels: NDArray[np.integer[Any]] | int) -> NDArray[np.float64]:
    """φ = logit of the label − logsumexp(the other logits), for labels that broadcast over the rows."""
    own = np.arange(logits.shape[-1]) == np.asarray(labels)[..., None]
    odds = np.where(own, logits, 0).sum(axis=-1) - special.logsumexp(np.where(own, -np.inf, logits), axis=-1)
    return np.asarray(odds, dtype=np.float64)


def is_torch_module(model: object) -> bool:
    # Whoever holds a module has imported torch, so there is no need to import it here.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def _module_outputs(module: Any, features: Any) -> Any:
    import torch

    weight = next(module.parameters(), torch.empty(0))
    inputs = torch.tensor(np.asarray(features))
    inputs = inputs.to(weight.device, weight.dtype if inputs.is_floating_point() else inputs.dtype)
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            outputs = [module(rows) for rows in torch.split(inputs, _ROWS_AT_ONCE)]
    finally:
        for part, training in modes:
            part.training = training
    # Hugging Face models wrap their logits.
    return torch.cat([getattr(output, "logits", output) for output in outputs]).cpu().double().numpy()


def _placed(probabilities: Any, seen: Any, classes: int) -> Any:
    columns = np.asarray(seen)
    if columns.dtype.kind not in "iu" or not 0 < len(columns) < classes:
        return probabilities
    placed = np.zeros((len(probabilities), classes))
    placed[:, columns] = probabilities
    return placed


def _checked(outputs: Any, rows: int, classes: int) -> NDArray[np.float64]:
    # A function around a PyTorch module returns a tensor, which may track gradients or sit on a GPU.
    outputs = outputs.detach().cpu() if hasattr(outputs, "detach") else outputs
    table = np.asarray(outputs, dtype=np.float64)
    table = table[:, None] if table.ndim == 1 else table
    if classes == 1 and table.shape != (rows, 1):
        raise InputError(
            f"The model returned shape {np.shape(outputs)}, not one number for each of {rows:,} records."
        )
    if table.shape != (rows, classes) and (classes, table.shape) != (2, (rows, 1)):
        raise InputError(
            f"The model returned shape {np.shape(outputs)} for {rows:,} records of {classes} classes. "
            "It must return one row a record and one column a class."
        )
    if not np.isfinite(table).all():
        raise InputError("The model predicts NaN or infinity. Its training may have diverged.")
    return table
