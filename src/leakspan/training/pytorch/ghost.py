"""Ghost clipping, restricted to the cases in which the norms that it computes are the true ones.

A first backward pass computes the norm of each example's gradient, layer by layer. A second adds up the
losses, each scaled by its clipping factor. The result is a sum of clipped gradients on three conditions:
there is one loss for each row of every layer's input, each layer has an exact rule (`layers`), and no
weight affects the loss except through its layer. All three are checked before the first pass, from shapes
and from the computation graph, never from values.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from opacus.grad_sample.linear import compute_linear_norm_sample
from opacus.optimizers import DPOptimizerFastGradientClipping
from opacus.utils.fast_gradient_clipping_utils import DPLossFastGradientClipping, DPTensorFastGradientClipping
from torch import nn

from leakspan.core.errors import PrivacyError
from leakspan.training.pytorch.guard import erasing_on_failure
from leakspan.training.pytorch.layers import ghost_fault, rows_seen, trained, trained_layers
from leakspan.training.pytorch.optimisers import FlatOptimiser, Run
from leakspan.training.pytorch.refusals import ESCAPED, NOT_ONE_ROW_EACH

_MEASURED = "leakspan: inside a layer that is measured"


class GhostOptimiser(FlatOptimiser, DPOptimizerFastGradientClipping):  # type: ignore[misc]
    """Takes gradients that the criterion's two backward passes have already clipped and summed."""

    def __init__(self, optimizer: torch.optim.Optimizer, run: Run, **settings: Any) -> None:
        super().__init__(optimizer, run, **settings)
        self._clipped: tuple[int, float, list[torch.Tensor]] | None = None
        run.hooks.NORM_SAMPLERS = {**run.hooks.NORM_SAMPLERS, nn.Linear: _linear_lengths}
        for layer in trained_layers(run.module):
            run.hooks.autograd_grad_sample_hooks.append(layer.register_forward_hook(_mark_measured))

    def clip(self, losses: torch.Tensor, both_passes: Callable[[], None]) -> None:
        """Keep the clipped sum apart, so that nothing done to `grad` before the step can join it."""
        self._clipped = None
        hooks = self._run.hooks
        with erasing_on_failure(hooks):
            self._check_weights()
            _check_losses(losses, hooks)
            if len(losses):
                both_passes()
            sums = [p.grad.clone() if len(losses) else torch.zeros_like(p) for p in self.params]
        self._clipped = (len(losses), float(hooks.max_grad_norm), sums)

    def accumulate(self) -> None:
        if self._clipped is None:
            raise PrivacyError(
                "These gradients were not clipped. With ghost clipping, compute the loss with the criterion "
                "that make_private returned."
            )
        (examples, clip, sums), self._clipped = self._clipped, None
        self._count(examples, clip)
        for parameter, part in zip(self.params, sums, strict=True):
            parameter.summed_grad = part if parameter.summed_grad is None else parameter.summed_grad + part

    def _allow_no_pass(self) -> None:
        if self._clipped is None:
            self._clipped = (
                0,
                float(self._run.hooks.max_grad_norm),
                [torch.zeros_like(p) for p in self.params],
            )

    def _forget(self) -> None:
        self._clipped = None
        super()._forget()


class GhostLoss(DPLossFastGradientClipping):  # type: ignore[misc]
    """Opacus's criterion, made safe for a model with one output.

    Such a model's losses come as a column. Opacus multiplies them by the row of clipping factors, and
    broadcasting gives each loss the sum of all the factors, so nothing is clipped. Here they are flattened
    first.
    """

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        loss = super().__call__(*arguments, **options)
        if loss.loss_per_sample.dim() > 1 and loss.loss_per_sample.shape[1:].numel() == 1:
            loss.loss_per_sample = loss.loss_per_sample.flatten()
        return _Losses.of(loss)


def _kept(operation: Callable[..., Any]) -> Callable[..., "_Losses"]:
    return lambda *operands: _Losses.of(operation(*operands))


class _Losses(DPTensorFastGradientClipping):  # type: ignore[misc]
    """One loss for each example. Arithmetic on it keeps the checks of `backward`."""

    __add__ = _kept(DPTensorFastGradientClipping.__add__)
    __sub__ = _kept(DPTensorFastGradientClipping.__sub__)
    __rsub__ = _kept(DPTensorFastGradientClipping.__rsub__)
    __mul__ = _kept(DPTensorFastGradientClipping.__mul__)
    __truediv__ = _kept(DPTensorFastGradientClipping.__truediv__)
    __neg__ = _kept(DPTensorFastGradientClipping.__neg__)

    @classmethod
    def of(cls, loss: Any) -> "_Losses":
        return cls(loss.module, loss.optimizer, loss.loss_per_sample, loss.loss_reduction)

    def backward(self) -> None:
        self.optimizer.clip(self.loss_per_sample, super().backward)


def _check_losses(losses: torch.Tensor, hooks: Any) -> None:
    if losses.dim() != 1:
        raise PrivacyError(
            f"Ghost clipping needs one loss for each example, and got the shape {tuple(losses.shape)}. Give "
            'a criterion that, with reduction="none", returns one number for each.'
        )
    for layer, name in trained_layers(hooks._module).items():
        if fault := ghost_fault(layer):
            raise PrivacyError(f"{name} ({type(layer).__name__}) {fault}")
        rows = rows_seen(layer, hooks.batch_first)
        if not rows:
            raise PrivacyError(
                f"Ghost clipping did not see {name} run. Call it in train() mode, or freeze it."
            )
        if rows != {len(losses)}:
            raise PrivacyError(f"{NOT_ONE_ROW_EACH} The criterion must return one loss for each, too.")
    weights = set(trained(hooks._module))
    for node in _graph(losses):
        feeds = (getattr(earlier, "variable", None) for earlier, _ in node.next_functions)
        if any(weight in weights for weight in feeds) and _MEASURED not in node.metadata:
            raise PrivacyError(ESCAPED)


def _mark_measured(layer: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
    if not getattr(layer, "activations", None):
        return
    if output.dtype not in (torch.float32, torch.float64):
        raise PrivacyError("In half precision, ghost clipping's lengths are too inexact. Turn autocast off.")
    for node in _graph(output, stop=[tensor.grad_fn for tensor in inputs]):
        node.metadata[_MEASURED] = True


def _graph(tensor: torch.Tensor, stop: Iterable[Any] = ()) -> Iterator[Any]:
    """The operations that made `tensor`, back to those in `stop`."""
    seen, waiting = {None, *stop}, [tensor.grad_fn]
    while waiting:
        node: Any = waiting.pop()
        if node not in seen:
            seen.add(node)
            yield node
            waiting += [earlier for earlier, _ in node.next_functions]


def _linear_lengths(layer: nn.Linear, inputs: list[torch.Tensor], backprops: torch.Tensor) -> dict[Any, Any]:
    """The per-example gradient norms of a linear layer.

    Opacus's rule does not handle inputs of four dimensions, and over a sequence its float32 terms can
    cancel. So the middle dimensions are flattened, and the norms computed in float64.
    """
    if backprops.dim() == 2:
        return dict(compute_linear_norm_sample(layer, inputs, backprops))
    lengths = compute_linear_norm_sample(layer, [inputs[0].flatten(1, -2)], backprops.flatten(1, -2).double())
    return {weight: length.to(backprops.dtype) for weight, length in lengths.items()}
