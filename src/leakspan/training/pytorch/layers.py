"""The layers for which clipping really bounds one example's effect on the sum of gradients.

Every listed layer is tested in `tests/training/test_opacus_layers.py`. The argument depends on the mode.

Most modes keep one gradient for each example, clip it, and add those same vectors. That bounds the sum even
where Opacus's gradient is inexact, provided that row i depends on example i alone. Opacus's rules for the
listed layers work row by row. Any other layer is run on each row by itself, through `torch.func.vmap`.

Ghost clipping computes each gradient's norm by Opacus's rules, but adds up the true gradients. A rule that
underestimates a norm lets an example through unclipped, so that mode allows only the layers and options
whose rule is exact.
"""

from collections.abc import Iterator
from typing import Any

import torch
from opacus import GradSampleModule
from opacus.layers import DPGRU, DPLSTM, DPRNN
from opacus.layers.dp_multihead_attention import SequenceBias
from opacus.layers.dp_rnn import RNNLinear
from torch import nn

RECURRENT = (DPRNN, DPLSTM, DPGRU)
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_NORMS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)
EXACT = frozenset({nn.Linear, nn.Embedding, RNNLinear, *CONVOLUTIONS, *_NORMS})
ROW_BY_ROW = EXACT | {nn.EmbeddingBag, SequenceBias}
_MODES = ("hooks", "functorch", "ew", "ghost", "no_op")
_USE_HOOKS = 'Freeze it, or use grad_sample_mode="hooks".'


def trained(module: nn.Module, *, recurse: bool = True) -> list[nn.Parameter]:
    return [weight for weight in module.parameters(recurse) if weight.requires_grad]


def trained_layers(module: nn.Module, name: str = "model") -> dict[nn.Module, str]:
    """The layers whose per-example gradients Opacus takes, with their names.

    A layer for which Opacus has no rule is handled as a whole, so its sub-layers are not listed.
    """
    is_layer = bool(trained(module, recurse=False)) and type(module) not in RECURRENT
    found = {module: name} if is_layer else {}
    if not is_layer or type(module) in GradSampleModule.GRAD_SAMPLERS:
        for part, child in module.named_children():
            found |= trained_layers(child, name if part == "_module" else f"{name}.{part}")
    return found


def layer_faults(module: nn.Module, mode: str, batch_first: bool) -> Iterator[str]:
    """Why clipping would not bound one example's effect through this module, if it would not."""
    if mode not in _MODES:
        yield f"grad_sample_mode={mode!r} is not covered. Use one of {', '.join(_MODES)}."
    if mode == "no_op":  # The caller computes each example's gradient.
        return
    for part in module.modules():
        if isinstance(part, nn.Softmax | nn.LogSoftmax | nn.Softmin) and batch_first and part.dim == 0:
            yield f"{part} mixes the examples of a batch. Give it the dimension of the classes."
    owners: dict[nn.Parameter, str] = {}
    for layer, name in trained_layers(module).items():
        fault = _rule_fault(layer) or (ghost_fault(layer) if mode == "ghost" else None)
        if fault:
            yield f"{name} ({type(layer).__name__}) {fault}"
        for weight in trained(layer, recurse=False):
            if owners.setdefault(weight, name) != name and mode == "ghost":
                yield f"{name} shares a weight with {owners[weight]}: ghost clipping errs. {_USE_HOOKS}"


def ghost_fault(layer: Any) -> str | None:
    if type(layer) not in EXACT:
        return f"is not a layer whose gradient ghost clipping is known to measure in full. {_USE_HOOKS}"
    if type(layer) in CONVOLUTIONS and layer.padding_mode != "zeros":
        return (
            f"has padding_mode={layer.padding_mode!r}, which ghost clipping measures as zeros. Pad in a "
            "layer of its own, such as nn.ReflectionPad2d."
        )
    if type(layer) is nn.Embedding and layer.sparse:
        return "has sparse gradients, but every weight gets noise. Set sparse=False."
    own_hooks = [hook for hook in layer._forward_hooks.values() if not _is_from(hook, "opacus", "leakspan")]
    if own_hooks or "forward" in vars(layer) or any(weight._backward_hooks for weight in trained(layer)):
        return f"has a hook that can change its gradient behind ghost clipping's back. {_USE_HOOKS}"
    return None


def _rule_fault(layer: nn.Module) -> str | None:
    rule = GradSampleModule.GRAD_SAMPLERS.get(type(layer))
    if rule is None:
        return None
    if type(layer) not in ROW_BY_ROW or not _is_from(rule, "opacus"):
        return "has a grad sampler that is not known to keep the examples apart. Do not register one."
    if not {name for name, _ in layer.named_parameters(recurse=False)} <= {"weight", "bias"}:
        return "has weights that Opacus's rule for it does not see. Remove them, or freeze it."
    return None


def _is_from(function: Any, *packages: str) -> bool:
    return getattr(function, "__module__", "").partition(".")[0] in packages


def rows_seen(layer: Any, batch_first: bool) -> set[int]:
    """How many examples Opacus takes the batch to have, at each call of `layer` that awaits its gradient."""
    axis = 0 if batch_first or type(layer) is RNNLinear else 1
    inputs: list[torch.Tensor] = [call[-1] for call in getattr(layer, "activations", []) if call]
    return {tensor.shape[axis] if tensor.dim() > axis else -1 for tensor in inputs}
