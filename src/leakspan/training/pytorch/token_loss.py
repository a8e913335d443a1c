"""The loss that a Hugging Face model works out from `labels`: a mean over all the batch's labelled tokens.

If the examples differ in their number of such tokens, one example scales the gradient of every other, and
clipping no longer bounds what it changes. The loss may still be read; only its gradient is refused.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from leakspan.core.errors import PrivacyError
from leakspan.training.pytorch.erasure import erase_with_gradients

# PEFT calls its base model's `forward` directly, which skips that model's hooks.
_MODELS = ("PreTrainedModel", "PeftModel")
_UNLABELLED = -100


def refuse_token_means(hooks: Any) -> Iterator[RemovableHandle]:
    for part in hooks._module.modules():
        if any(kind.__name__ in _MODELS for kind in type(part).__mro__):
            yield part.register_forward_hook(_Watch(hooks).after_model, with_kwargs=True)


class _Watch:
    def __init__(self, hooks: Any) -> None:
        self._hooks = hooks

    def _refuse(self, _: torch.Tensor) -> None:
        erase_with_gradients(self._hooks)
        raise PrivacyError(
            "The model's own loss is a mean over the batch's tokens, so one text changes the gradient of "
            "every other. Leave out `labels`, and average the loss within each example first."
        )

    def after_model(self, _: nn.Module, __: Any, named: dict[str, Any], output: Any) -> None:
        labels = named.get("labels")
        # With `num_items_in_batch`, the caller chooses the divisor.
        if not torch.is_tensor(labels) or labels.dim() < 2 or named.get("num_items_in_batch") is not None:
            return
        loss = output.get("loss") if isinstance(output, Mapping) else output[0]
        is_uneven = len(set((labels != _UNLABELLED).flatten(1).sum(dim=1).tolist())) > 1
        if is_uneven and torch.is_tensor(loss) and loss.dim() == 0 and loss.requires_grad:
            loss.register_hook(self._refuse)  # type: ignore[no-untyped-call]
