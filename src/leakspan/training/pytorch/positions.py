"""Position embeddings that a model looks up once and adds to the whole batch.

Their gradient has one row, the sum over the examples. Looking the positions up once for each example gives
the same outputs, and one row of gradient each. That holds only if the model then adds row i to example i,
which no shape shows. So it is done for the listed Hugging Face classes alone, each of which is measured in
`tests/training/test_opacus_recipes.py`.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

TABLES = {
    "transformers.models.gpt2.modeling_gpt2.GPT2Model": "wpe",
    "transformers.models.bert.modeling_bert.BertEmbeddings": "position_embeddings",
}


class _OneRowEach:
    def __init__(self) -> None:
        self._examples = 1

    def before_model(self, _: nn.Module, inputs: tuple[Any, ...], named: dict[str, Any]) -> None:
        given = (*inputs[:1], named.get("input_ids"), named.get("inputs_embeds"))
        self._examples = next((len(each) for each in given if each is not None), 1)

    def before_table(self, _: nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor | None:
        positions = inputs[0]
        is_shared = positions.dim() == 2 and len(positions) == 1
        return positions.expand(self._examples, -1) if is_shared else None


def expand_positions(module: nn.Module) -> Iterator[RemovableHandle]:
    for part in module.modules():
        name = TABLES.get(f"{type(part).__module__}.{type(part).__name__}")
        if name is not None:
            rows = _OneRowEach()
            yield part.register_forward_pre_hook(rows.before_model, with_kwargs=True)
            yield part.get_submodule(name).register_forward_pre_hook(rows.before_table)
