"""A replacement for Opacus's `PrivacyEngine` that names its adjacency."""

import dataclasses
import hashlib
import io
import warnings
from collections.abc import Sequence, Sized
from typing import Any, cast

import opacus
import torch
from torch import nn
from torch.utils.data import DataLoader

from leakspan.accounting.accountant import DEFAULT_DELTA, Accounting
from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.randomness import randomness
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.book import Ledger, open_ledger
from leakspan.mechanisms.rounded_gaussian import noise_grid
from leakspan.training.charges import training_charge
from leakspan.training.networks.pricing import account_with_sampler, price
from leakspan.training.networks.recipe import Recipe
from leakspan.training.pytorch.accountant import Accountant, with_stretches
from leakspan.training.pytorch.batches import PoissonBatches, SharedBatches, rate_and_steps, with_batches
from leakspan.training.pytorch.checkpoints import read_checkpoint
from leakspan.training.pytorch.erasure import keep_out_of_copies
from leakspan.training.pytorch.ghost import GhostLoss, GhostOptimiser
from leakspan.training.pytorch.guard import Guard
from leakspan.training.pytorch.optimisers import FlatOptimiser, PerLayerOptimiser, Run
from leakspan.training.pytorch.refusals import refuse_false_accounting
from leakspan.training.pytorch.summary import Assumption, EngineReport

_ACCOUNT = "privacy_accountant_state_dict"


class PrivacyEngine(opacus.PrivacyEngine):  # type: ignore[misc]
    """Opacus's engine, with every ε under `adjacency`. One item of the data set is one `unit`.

    The sampling rate is the batch size over the data set's size. That size is treated as public unless a
    rounded `nominal_size` stands in for it. A `ledger` is charged by `make_private_with_epsilon`. A `seed`
    makes a rehearsal. `accountant` and `secure_mode` are accepted and have no effect: the accounting is
    always tight, and the noise always cryptographic.

    Why the guarantee holds: the sampler and the accountant use the very same sampling rate (`batches`).
    Each step is checked against the batch drawn, and against the plan, before it gets its noise
    (`optimisers`). Clipping bounds one example's effect through every layer that is allowed (`layers`,
    `guard`, `ghost`). The noisy sum is divided by the rate times the public size. `report` lists what is
    assumed of the user's own code.
    """

    def __init__(
        self,
        *,
        adjacency: Adjacency | str,
        nominal_size: int | None = None,
        unit: str = "row",
        ledger: Ledger | PathLike | None = None,
        seed: int | None = None,
        accountant: str = "prv",
        secure_mode: bool = True,
    ) -> None:
        # Opacus's constructor is not called: it would only warn about a generator that is not used here.
        self.adjacency = as_adjacency(adjacency)
        self._nominal_size = (
            None if nominal_size is None else checks.whole("nominal_size", nominal_size, least=1)
        )
        self._unit = unit
        self._ledger = None if ledger is None else open_ledger(ledger)
        self._randomness = randomness(seed)
        self._delta = DEFAULT_DELTA
        self._entry: int | None = None
        self._renewal: Renewal | None = None
        self._is_ghost = False
        self.accountant = Accountant(self.adjacency, self._randomness.rehearsal)
        self.secure_mode, self.secure_rng, self.dataset = False, None, None
        self._check_ledger()
        if self.adjacency is Adjacency.ADD_REMOVE and nominal_size is None:
            warnings.warn(
                "The data set's exact size is treated as public, yet it shows whether someone was added. "
                "Give a rounded nominal_size to protect it.",
                stacklevel=2,
            )

    def make_private(
        self,
        *,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        data_loader: DataLoader[Any],
        noise_multiplier: float,
        max_grad_norm: float | Sequence[float],
        criterion: Any = None,
        **settings: Any,
    ) -> tuple[Any, ...]:
        """As in Opacus. `get_epsilon` and `report` then give the cost of the steps taken."""
        if self._ledger is not None:
            raise InputError("A ledger pays for a run planned in full. Use make_private_with_epsilon.")
        if self.accountant.plan is not None:
            raise InputError("This engine holds a run to its target. Make a new engine for another run.")
        refuse_false_accounting(module, data_loader, criterion, settings)
        return self._wrap(
            module, optimizer, data_loader, criterion, noise_multiplier, max_grad_norm, settings
        )

    def make_private_with_epsilon(
        self,
        *,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        data_loader: DataLoader[Any],
        target_epsilon: float,
        target_delta: float,
        epochs: int,
        max_grad_norm: float | Sequence[float],
        criterion: Any = None,
        **settings: Any,
    ) -> tuple[Any, ...]:
        """As in Opacus, with the target under this engine's adjacency. A step past `epochs` is refused."""
        if self.dataset is not None or len(self.accountant):
            raise InputError("A target covers one run from its start. Make a new engine for this one.")
        refuse_false_accounting(module, data_loader, criterion, settings)
        rate, epoch = rate_and_steps(data_loader, self._size(data_loader))
        recipe = Recipe(sampling_rate=rate, steps=epoch * checks.whole("epochs", epochs, least=1))
        cost = price(
            recipe, epsilon=target_epsilon, delta=target_delta, adjacency=self.adjacency, standardises=False
        )
        wrapped = self._wrap(
            module, optimizer, data_loader, criterion, cost.noise_multiplier, max_grad_norm, settings
        )
        # Last, so that a mistake in the set-up costs nothing; no step is possible until this returns.
        self._charge(type(module).__name__, cost.accounting)
        self.accountant.plan, self._delta = cost.accounting.schedule[-1], target_delta
        return wrapped

    def report(self, delta: float | None = None) -> EngineReport:
        """The add/remove, substitute and group ε of the steps so far, at `delta` or else the target's δ."""
        accounting = account_with_sampler(self.accountant.schedule, self._delta if delta is None else delta)
        epsilon = accounting.epsilon.under(self.adjacency)
        guarantee = Guarantee(
            epsilon, accounting.delta, self.adjacency, self._unit, self.accountant.rehearsal
        )
        assumptions = (
            Assumption.SEPARATE_LOSSES,
            *([Assumption.GHOST_NORMS] if self._is_ghost else []),
            Assumption.FRESH_BATCHES,
            Assumption.REAL_ARITHMETIC,
            Assumption.PUBLIC_SIZE if self._nominal_size is None else Assumption.NOMINAL_SIZE,
            Assumption.FIXED_SCHEDULE,
        )
        return EngineReport(
            accounting, assumptions, guarantee, self._nominal_size, self._entry, self._renewal
        )

    def load_checkpoint(
        self, *, path: Any, torch_load_kwargs: dict[str, Any] | None = None, **parts: Any
    ) -> Any:
        """As in Opacus, but the file may hold only tensors and plain values: it cannot run code.

        Its steps are counted before its weights are loaded, so a refusal leaves the model as it was.
        """
        checkpoint = read_checkpoint(path, torch_load_kwargs or {})
        if not isinstance(checkpoint, dict) or _ACCOUNT not in checkpoint:
            raise InputError("This file holds no record of its steps. Give one that save_checkpoint wrote.")
        digest = hashlib.sha256(_saved(checkpoint).getbuffer()).hexdigest()
        checkpoint[_ACCOUNT] = with_stretches(checkpoint[_ACCOUNT], digest)
        self.accountant.load_state_dict(checkpoint[_ACCOUNT])
        return super().load_checkpoint(path=_saved(checkpoint), **parts)

    def _size(self, loader: DataLoader[Any]) -> int:
        items = len(cast(Sized, loader.dataset))
        if items == 0:
            raise InputError("The data set is empty, so the shape of a batch is unknown.")
        return self._nominal_size or items

    def _wrap(
        self,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        loader: DataLoader[Any],
        criterion: Any,
        noise_multiplier: float,
        max_grad_norm: float | Sequence[float],
        settings: dict[str, Any],
    ) -> tuple[Any, ...]:
        """Let Opacus check and wrap the module, then replace the optimiser and the sampler that it made."""
        noise_grid(noise_multiplier)
        for clip in max_grad_norm if isinstance(max_grad_norm, Sequence) else [max_grad_norm]:
            checks.positive("max_grad_norm", clip)
        size = self._size(loader)
        rate, epoch = rate_and_steps(loader, size)
        if isinstance(loader.batch_sampler, SharedBatches):
            batches = loader.batch_sampler.adopted(size, self._randomness)
        else:
            batches = PoissonBatches(len(cast(Sized, loader.dataset)), rate, epoch, self._randomness)
        if criterion is None:
            criterion = nn.CrossEntropyLoss(reduction=settings.get("loss_reduction", "mean"))
        hooks, theirs, *ghost_criterion, collating = super().make_private(
            module=module,
            optimizer=optimizer,
            criterion=criterion,
            data_loader=loader,
            noise_multiplier=noise_multiplier,
            max_grad_norm=max_grad_norm,
            **settings,
        )
        per_layer = settings.get("clipping") == "per_layer"
        kind = GhostOptimiser if ghost_criterion else PerLayerOptimiser if per_layer else FlatOptimiser
        ours = kind(
            theirs.original_optimizer,
            Run(hooks, batches, self.accountant, self._randomness),
            noise_multiplier=noise_multiplier,
            max_grad_norm=max_grad_norm,
            expected_batch_size=rate * size,
            loss_reduction=theirs.loss_reduction,
        )
        Guard(hooks)
        keep_out_of_copies(hooks)
        if not isinstance(ours, GhostOptimiser):
            return hooks, ours, with_batches(collating, batches)
        self._is_ghost = True
        clipping_loss = GhostLoss(hooks, ours, criterion, theirs.loss_reduction)
        return hooks, ours, clipping_loss, with_batches(collating, batches)

    def _check_ledger(self) -> None:
        if self._ledger is None:
            return
        if self._ledger.unit != self._unit:
            raise PrivacyError(
                f"The ledger protects each {self._ledger.unit}, and this engine each {self._unit}. If "
                f"one item of the data set holds all of one {self._ledger.unit}'s data, pass "
                f"unit={self._ledger.unit!r}."
            )
        if self._ledger.adjacency is Adjacency.ADD_REMOVE and self._nominal_size is None:
            raise PrivacyError(
                "An add/remove ledger cannot pay for a run that uses the data set's exact size. "
                "Give a public, rounded nominal_size."
            )

    def _charge(self, model: str, accounting: Accounting) -> None:
        if self._ledger is None:
            return
        details = {
            "module": model,
            "nominal_size": self._nominal_size,
            "size_is_public": self._nominal_size is None,
        }
        charge = training_charge(
            f"PyTorch model {model}",
            accounting,
            details,
            rehearsal=self._randomness.rehearsal,
            unit=self._unit,
        )
        if self._nominal_size is None:
            charge = dataclasses.replace(charge, add_remove=None)
        # The model stays with the user's own loop, so there is no answer to keep.
        self._entry = self._ledger.release(charge, bytes).entry
        self._renewal = self._ledger.statement().renewal


def _saved(checkpoint: dict[str, Any]) -> io.BytesIO:
    file = io.BytesIO()
    torch.save(checkpoint, file)
    file.seek(0)
    return file
