"""Poisson batches for PyTorch, and the check that each step uses the next one."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from opacus.utils.uniform_sampler import UniformWithReplacementSampler
from torch.utils.data import DataLoader

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.randomness import Randomness
from leakspan.training.networks.sampling import poisson_sample
from leakspan.training.pytorch.collating import collate_of


class PoissonBatches(UniformWithReplacementSampler):  # type: ignore[misc]
    """Opacus's sampler with exact, cryptographic coins. It remembers the size of each batch not yet used."""

    def __init__(self, items: int, rate: float, steps: int, randomness: Randomness) -> None:
        super().__init__(num_samples=items, sample_rate=rate, steps=steps)
        self._randomness = randomness
        self._unused: deque[int] = deque()
        self._latest_pass = object()

    def __iter__(self) -> Iterator[list[int]]:
        this_pass = object()
        for _ in range(self.steps):
            if self._latest_pass is not this_pass:
                # What another pass left unused was looked at or abandoned, and not trained on.
                self._unused.clear()
                self._latest_pass = this_pass
            batch = poisson_sample(self.num_samples, self.sample_rate, self._randomness)
            self._unused.append(len(batch))
            yield batch.tolist()

    @property
    def next_is_empty(self) -> bool:
        return bool(self._unused) and self._unused[0] == 0

    def use(self, examples: int) -> None:
        """Refuse a step whose number of examples shows that it is not on the next batch."""
        if not self._unused or self._unused.popleft() != examples:
            raise PrivacyError(
                "This step is not on the next batch of the private data loader, so its accounting would be "
                "false. Loop over the loader that make_private returned, and take one step on each batch, "
                "even an empty one, with one gradient for each example. To split large batches, use Opacus's "
                "BatchMemoryManager. With Lightning, import DPLightningDataModule from leakspan.opacus."
            )


class SharedBatches(PoissonBatches):
    """The sampler of a loader that exists before its engine does, and that Lightning will loop over."""

    def __init__(self, items: int, size: int, rate: float, steps: int) -> None:
        super().__init__(items, rate, steps, Randomness())
        self._size = size

    def adopted(self, size: int, randomness: Randomness) -> PoissonBatches:
        """Its rate must come from the size that the engine treats as public."""
        if size != self._size:
            raise InputError("Give DPLightningDataModule the same nominal_size as the engine.")
        self._randomness = randomness
        return self


def rate_and_steps(loader: DataLoader[Any], size: int) -> tuple[float, int]:
    """The sampling rate that gives the loader's batch size on average, and the steps in an epoch.

    Opacus takes one over the number of batches instead, which turns 400 of 500 into a half.
    """
    sampler = loader.batch_sampler
    if isinstance(sampler, UniformWithReplacementSampler):
        return float(sampler.sample_rate), len(sampler)
    batch_size = int(sampler.batch_size)  # type: ignore[union-attr]
    return min(1.0, batch_size / size), math.ceil(size / batch_size)


def with_batches(loader: DataLoader[Any], batches: PoissonBatches) -> DataLoader[Any]:
    """The loader that Opacus made, with our sampler and our empty batches."""
    private = DataLoader(
        loader.dataset,
        batch_sampler=batches,
        num_workers=loader.num_workers,
        collate_fn=collate_of(loader),
        pin_memory=loader.pin_memory,
        timeout=loader.timeout,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
        generator=loader.generator,
        prefetch_factor=loader.prefetch_factor,
        persistent_workers=loader.persistent_workers,
    )
    private.sample_rate = batches.sample_rate
    return private
