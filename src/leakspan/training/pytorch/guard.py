"""Checks of what only a forward pass shows: the shapes that reach each layer, and what the model keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from leakspan.core.errors import PrivacyError
from leakspan.training.pytorch.erasure import erase_with_gradients
from leakspan.training.pytorch.layers import RECURRENT, rows_seen, trained, trained_layers
from leakspan.training.pytorch.positions import expand_positions
from leakspan.training.pytorch.refusals import BATCH_STATISTICS, NOT_ONE_ROW_EACH, reads_the_batch
from leakspan.training.pytorch.token_loss import refuse_token_means


@contextmanager
def erasing_on_failure(hooks: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        erase_with_gradients(hooks)
        raise


class Guard:
    """Hooks on the model that Opacus's `hooks` wrap. They go when Opacus's own are removed."""

    def __init__(self, hooks: Any) -> None:
        self._hooks = hooks
        self._buffers: dict[str, torch.Tensor] = {}
        module = hooks._module
        # Modes without hooks of their own never remove any, so there the model is checked at each step only.
        if not hasattr(hooks, "autograd_grad_sample_hooks"):
            return
        recurrent = [part for part in module.modules() if isinstance(part, RECURRENT) and trained(part)]
        hooks.autograd_grad_sample_hooks += [
            module.register_forward_pre_hook(self._before_model),
            module.register_forward_hook(self._after_model),
            *(part.register_forward_pre_hook(self._before_recurrent, with_kwargs=True) for part in recurrent),
            *(layer.register_forward_hook(self._after_layer) for layer in trained_layers(module)),
            *expand_positions(module),
            *refuse_token_means(hooks),
        ]

    def _before_model(self, module: nn.Module, _: Any) -> None:
        with erasing_on_failure(self._hooks):
            if reads_the_batch(module):
                raise PrivacyError(BATCH_STATISTICS)
        self._buffers = {name: buffer.clone() for name, buffer in _stored_buffers(module)}

    def _after_model(self, module: nn.Module, *_: Any) -> None:
        """Refuse and undo any change to a buffer: it is released with the weights, but gets no noise."""
        before, self._buffers = self._buffers, {}
        changed = [name for name, now in _stored_buffers(module) if not _same(before.get(name), now)]
        for name in changed:
            owner, _dot, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, before.get(name))
        if changed:
            erase_with_gradients(self._hooks)
            raise PrivacyError(
                f"The forward pass wrote to the buffer {changed[0]}, which would be released without noise. "
                "It has been put back. Keep the model's buffers fixed."
            )

    def _before_recurrent(self, _: nn.Module, inputs: Any, named: dict[str, Any]) -> None:
        if torch.is_grad_enabled() and any(isinstance(x, PackedSequence) for x in [*inputs, *named.values()]):
            erase_with_gradients(self._hooks)
            raise PrivacyError(
                "Packing reorders the examples, so parts of different ones would be clipped together. Give "
                "the recurrent layer a padded tensor."
            )

    def _after_layer(self, layer: Any, *_: Any) -> None:
        if getattr(layer, "activations", None):
            # Opacus reads a convolution's input as if it were contiguous, which channels_last is not.
            layer.activations[-1] = [tensor.contiguous() for tensor in layer.activations[-1]]
        if len(rows_seen(layer, self._hooks.batch_first)) > 1:
            erase_with_gradients(self._hooks)
            raise PrivacyError(NOT_ONE_ROW_EACH)


def _stored_buffers(module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    for prefix, part in module.named_modules():
        for name, buffer in part.named_buffers(prefix, recurse=False):
            if name.rpartition(".")[2] not in part._non_persistent_buffers_set:
                yield name, buffer


def _same(before: torch.Tensor | None, now: torch.Tensor) -> bool:
    return before is not None and torch.equal(before.nan_to_num(), now.nan_to_num())
