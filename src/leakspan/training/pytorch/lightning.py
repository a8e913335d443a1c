"""A Lightning data module whose training batches the engine can vouch for."""

import copy
from typing import Any

from opacus.data_loader import DPDataLoader

from leakspan.core import checks
from leakspan.training.pytorch.batches import SharedBatches, rate_and_steps
from leakspan.training.pytorch.collating import collate_of
from leakspan.training.pytorch.refusals import loader_faults, refuse


def DPLightningDataModule(datamodule: Any, *, nominal_size: int | None = None) -> Any:  # noqa: N802
    """A copy of `datamodule` that trains on Poisson batches, in place of Opacus's class of this name.

    Give its training loader to `make_private`, which then checks each step against that loader's batches.
    `nominal_size` must be the engine's. It works with `lightning` and with `pytorch_lightning`.

    Example:

        >>> trainer.fit(model, datamodule=DPLightningDataModule(datamodule))
    """
    nominal = None if nominal_size is None else checks.whole("nominal_size", nominal_size, least=1)
    private = copy.copy(datamodule)
    original = private.train_dataloader
    made: list[Any] = []

    def train_dataloader() -> Any:
        if not made:
            given = original()
            refuse(*loader_faults(given))
            size = nominal or len(given.dataset)
            batches = SharedBatches(len(given.dataset), size, *rate_and_steps(given, size))
            made.append(DPDataLoader.from_data_loader(given))
            # A loader refuses a new sampler by assignment, and Opacus's takes none as an argument.
            vars(made[0]).update(
                batch_sampler=batches, collate_fn=collate_of(given), sample_rate=batches.sample_rate
            )
        return made[0]

    private.train_dataloader = train_dataloader
    return private
