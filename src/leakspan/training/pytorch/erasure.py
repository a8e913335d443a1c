"""Opacus keeps inputs and noiseless gradients on the model itself, where `torch.save` would store them."""

from functools import partial
from typing import Any

from torch import nn

# Each attribute that holds something of the examples, and its value when there is nothing.
_CLEARED = {
    "grad_sample": None,
    "summed_grad": None,
    "_norm_sample": None,
    "_per_sample_gradient_norms": None,
    "_forward_counter": 0,
}
_REMOVED = ("_current_grad_sample", "max_batch_len")


def erase(hooks: Any) -> None:
    """Remove all that the examples have left on the wrapped model, but for the weights' `grad`."""
    for holder in _holders(hooks):
        _clear(vars(holder))


def erase_with_gradients(hooks: Any) -> None:
    erase(hooks)
    hooks._module.zero_grad(set_to_none=True)


def keep_out_of_copies(hooks: Any) -> None:
    """Make a pickle or a copy of the model leave the examples out, at whatever moment it is made.

    Erasing is not enough: the caller's loop can stop between a forward pass and its step, or score the
    training data with gradients on. Both `pickle` and PyTorch look for `__getstate__` on the instance.
    """
    for holder in _holders(hooks):
        vars(holder)["__getstate__"] = partial(_state, holder)


def _holders(hooks: Any) -> list[Any]:
    return [hooks, *hooks._module.modules(), *hooks._module.parameters()]


def _state(holder: Any) -> dict[str, Any]:
    kind: Any = type(holder)
    state = dict(kind.__getstate__(holder) if issubclass(kind, nn.Module) else vars(holder))
    del state["__getstate__"]
    _clear(state)
    return state


def _clear(state: dict[str, Any]) -> None:
    state.update({name: empty for name, empty in _CLEARED.items() if name in state})
    for name in _REMOVED:
        state.pop(name, None)
    # Opacus's are lists of each call's inputs. A model may have `activations` of its own.
    calls = state.get("activations")
    if isinstance(calls, list) and all(isinstance(call, list) for call in calls):
        state["activations"] = []
