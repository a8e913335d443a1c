"""Estimators that keep their training rows. Whoever has the model reads them, and needs no attack."""

from collections.abc import Iterator, Mapping
from typing import Any

from leakspan.audit.inference.results import StoredRows

# Neighbours, support vector machines, kernel ridge and kernel PCA, Gaussian processes, label spreading.
_ROWS = ("_fit_X", "support_vectors_", "X_fit_", "X_train_", "X_")
# Other estimators have attributes of these names that hold no row.
_ROWS_OF = {"Nystroem": "components_", "KernelDensity": "tree_"}


def stored_rows(model: object) -> StoredRows | None:
    """The part of `model` that keeps most rows. It looks inside pipelines, ensembles and searches."""
    return max(_holders(model, set()), key=lambda found: found.rows, default=None)


def _holders(part: Any, seen: set[int]) -> Iterator[StoredRows]:
    if id(part) in seen or isinstance(part, type):
        return
    seen.add(id(part))
    inside: Any = part if isinstance(part, list | tuple) else ()
    if isinstance(part, Mapping):
        inside = part.values()
    elif hasattr(part, "fit") and hasattr(part, "__dict__"):
        kind, held = type(part).__name__, vars(part)
        for name in (*_ROWS, _ROWS_OF.get(kind, "")):
            kept = held.get(name)
            shape: Any = getattr(kept.data if name == "tree_" and kept else kept, "shape", ())
            if len(shape) == 2 and shape[0]:
                yield StoredRows(kind, int(shape[0]))
        inside = held.values()
    elif hasattr(part, "__self__"):
        inside = [part.__self__]
    elif hasattr(part, "calibrators"):
        inside = [part.estimator]
    for each in inside:
        yield from _holders(each, seen)
