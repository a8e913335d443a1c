"""A batch of no example, in the form that the loader's own `collate_fn` gives its batches."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from opacus.data_loader import CollateFnWithEmpty
from torch.utils.data import DataLoader


@dataclasses.dataclass(frozen=True)
class WithEmpty:
    """Collates one copy of an item and then two. Whatever grows is the batch, and is emptied."""

    collate: Callable[[list[Any]], Any]
    dataset: Any

    def __call__(self, items: list[Any]) -> Any:
        if len(items):
            return self.collate(items)
        one, two = (self.collate([self.dataset[0] for _ in range(copies)]) for copies in (1, 2))
        return _emptied(one, two)


def collate_of(loader: DataLoader[Any]) -> WithEmpty:
    collate: Any = loader.collate_fn
    while isinstance(collate, CollateFnWithEmpty):
        collate = collate.wrapped_collator_fn
    return collate if isinstance(collate, WithEmpty) else WithEmpty(collate, loader.dataset)


def _emptied(one: Any, two: Any) -> Any:
    if isinstance(one, torch.Tensor | np.ndarray):
        grown = [axis for axis in range(one.ndim) if one.shape[axis] != two.shape[axis]]
        return _without_rows(one, grown[0]) if grown else one
    if isinstance(one, Mapping):
        parts = {key: _emptied(one[key], two[key]) for key in one}
        return type(one)(parts)  # type: ignore[call-arg]
    if dataclasses.is_dataclass(one) and not isinstance(one, type):
        names = [field.name for field in dataclasses.fields(one)]
        return dataclasses.replace(one, **{n: _emptied(getattr(one, n), getattr(two, n)) for n in names})
    if isinstance(one, list | tuple):
        fields = list(map(_emptied, one, two)) if len(one) == len(two) else []
        return getattr(one, "_make", type(one))(fields)
    return one


def _without_rows(array: Any, axis: int) -> Any:
    shape = (*array.shape[:axis], 0, *array.shape[axis + 1 :])
    return array.new_empty(shape) if torch.is_tensor(array) else np.empty(shape, array.dtype)
