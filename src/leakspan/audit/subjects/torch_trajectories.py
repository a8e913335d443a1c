"""`Trajectories` of a PyTorch module, differentiated by autograd."""

from dataclasses import dataclass

import numpy as np
import torch

from leakspan.audit.canaries.trajectories import Backward
from leakspan.audit.subjects.torch_batch import BatchedModule
from leakspan.audit.subjects.user_code import USER_CODE_LOCK
from leakspan.core.arrays import Floats, Labels
from leakspan.core.errors import InputError
from leakspan.core.options import option


@dataclass(frozen=True, eq=False)
class ModuleTrajectories:
    """`weights` has the shape (pilots, steps, weights)."""

    batched: BatchedModule
    weights: torch.Tensor
    clip: float

    @property
    def dense(self) -> bool:
        return self.batched.dense_first_layer is not None

    def errors(self, features: Floats, labels: Labels) -> tuple[Floats, Backward]:
        inputs = self.weights.new_tensor(features).requires_grad_()
        try:
            with USER_CODE_LOCK:
                gradients = self.batched.gradients_at(self.weights.flatten(0, 1), inputs, labels)
        except RuntimeError as error:
            raise _unsteerable(error) from error
        scales = self.clip / torch.linalg.vector_norm(gradients, dim=2, keepdim=True).clamp(min=self.clip)
        if (layer := self.batched.dense_first_layer) is not None:
            outer = torch.unflatten(gradients[..., layer], 2, (-1, inputs.shape[1]))
            gradients = torch.einsum("srui,ri->sru", outer, inputs / (inputs.square().sum(1, True) + 1e-12))
        means = (scales * gradients).unflatten(0, self.weights.shape[:2]).mean(dim=1)

        def backward(by_means: Floats) -> Floats:
            try:
                (by_inputs,) = torch.autograd.grad(means, inputs, means.new_tensor(by_means))
            except RuntimeError as error:
                raise _unsteerable(error) from error
            return np.asarray(by_inputs.cpu().double().numpy())

        return means.detach().cpu().double().numpy(), backward


def _unsteerable(error: RuntimeError) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(
        f"The steered canary needs a module that torch.func can map and differentiate twice ({cause}). "
        f"Use {option('canaries', ['searched'])}."
    )
