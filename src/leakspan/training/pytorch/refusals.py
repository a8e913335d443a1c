"""Set-ups whose accounting would be false. Each is refused with its reason."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from opacus.distributed import DifferentiallyPrivateDistributedDataParallel
from opacus.utils.uniform_sampler import UniformWithReplacementSampler
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.instancenorm import _InstanceNorm
from torch.utils import data

from leakspan.core.errors import PrivacyError
from leakspan.training.pytorch.layers import layer_faults

SHUFFLED = (
    "Shuffled batches of a fixed size are not Poisson sampling, and the subsampled ε does not hold for them. "
    "Leave poisson_sampling=True."
)
ADAPTIVE = (
    "Adaptive clipping also releases a noisy count at each step, which these figures leave out. "
    'Use clipping="flat" or "per_layer".'
)
BATCH_STATISTICS = (
    "A normalisation layer takes statistics of the batch without noise, even if its parameters are frozen. "
    "Replace it with Opacus's ModuleValidator.fix, or keep a pretrained one in eval() mode throughout."
)
DISTRIBUTED = "Training on several processes is not covered: each would sample and add noise by itself."
ESCAPED = (
    "Part of the gradient would have escaped clipping. With ghost clipping, use each parameter through its "
    "own layer only, and give a penalty on the weights as the optimiser's weight_decay."
)
NOT_ONE_ROW_EACH = (
    "The inputs of the trained layers do not all have one row for each example, so clipping would not bound "
    "what one gives. Keep the batch on the axis that batch_first names, and expand shared inputs, such as "
    "positions, along it."
)
CHANGED_WEIGHTS = (
    "The set of trainable weights has changed since make_private, and Opacus clips only those that it saw "
    "then. Freeze and unfreeze first, or call to_standard_module() and make the model private again."
)


def refuse_false_accounting(
    module: nn.Module, loader: data.DataLoader[Any], criterion: object, settings: Mapping[str, Any]
) -> None:
    """Raise one error that lists every fault. `settings` are the other arguments of `make_private`."""
    mode, batch_first = settings.get("grad_sample_mode", "hooks"), settings.get("batch_first", True)
    refuse(
        *loader_faults(loader),
        *module_faults(module, mode, batch_first),
        *_setting_faults(criterion, settings),
    )


def refuse(*reasons: str) -> None:
    if reasons:
        raise PrivacyError("\n- ".join(["This set-up cannot be given a true guarantee:", *reasons]))


def reads_the_batch(module: nn.Module) -> bool:
    """Whether a layer mixes the examples, or keeps their statistics. Opacus checks trainable layers only."""
    for layer in module.modules():
        if isinstance(layer, _BatchNorm) and (layer.training or layer.running_mean is None):
            return True
        if isinstance(layer, _InstanceNorm) and layer.training and layer.running_mean is not None:
            return True
    return False


def loader_faults(loader: data.DataLoader[Any]) -> Iterator[str]:
    batches = loader.batch_sampler
    if isinstance(loader.dataset, data.IterableDataset):
        yield "An IterableDataset cannot be Poisson-sampled. Use a data set that can be indexed."
    elif isinstance(batches, UniformWithReplacementSampler):
        return
    elif type(batches) is not data.BatchSampler:
        yield "The loader's own batches would be replaced by Poisson samples. Give it a plain batch_size."
    elif isinstance(batches.sampler, data.WeightedRandomSampler):
        yield (
            "A weighted sampler draws some examples more often than the rate that is accounted. Remove it, "
            "and weight each example's loss by a public factor."
        )
    elif not _visits_each_once(batches.sampler):
        yield (
            f"The loader's {type(batches.sampler).__name__} would be replaced by Poisson samples of the "
            "whole data set. Remove it; to train on a part, use torch.utils.data.Subset."
        )


def _visits_each_once(sampler: object) -> bool:
    if type(sampler) is data.RandomSampler:
        return not sampler.replacement and len(sampler) == len(sampler.data_source)
    return type(sampler) is data.SequentialSampler


def module_faults(module: nn.Module, mode: str, batch_first: bool) -> Iterator[str]:
    yield from layer_faults(module, mode, batch_first)
    if isinstance(module, nn.parallel.DistributedDataParallel | DifferentiallyPrivateDistributedDataParallel):
        yield DISTRIBUTED
    if reads_the_batch(module):
        yield BATCH_STATISTICS
    trained = (parameter for parameter in module.parameters() if parameter.requires_grad)
    if any(parameter.dtype not in (torch.float32, torch.float64) for parameter in trained):
        yield "In half precision a clipped sum is too inexact for its bound. Train float32 parameters."
    tables = [layer for layer in module.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)]
    if any(table.max_norm is not None or table.scale_grad_by_freq for table in tables):
        yield "An embedding's max_norm and scale_grad_by_freq use the batch without noise. Turn them off."


def _setting_faults(criterion: object, settings: Mapping[str, Any]) -> Iterator[str]:
    mode = settings.get("grad_sample_mode", "hooks")
    if not settings.get("poisson_sampling", True):
        yield SHUFFLED
    if settings.get("clipping") == "adaptive":
        yield ADAPTIVE
    if mode == "ghost_fsdp":
        yield DISTRIBUTED
    if settings.get("noise_generator") is not None:
        yield "Noise from a torch.Generator can be predicted. For a rehearsal, give the engine a seed."
    if settings.get("rand_on_empty"):
        yield "rand_on_empty adds a made-up example to empty batches, which doubles one example's effect."
    is_mean = getattr(criterion, "reduction", None) == "mean"
    stated = settings.get("loss_reduction", "mean")
    if getattr(criterion, "reduction", stated) not in (stated, "none"):
        yield (
            f"The criterion's reduction is not loss_reduction={stated!r}, so each example's gradient would "
            "depend on the size of the batch. Make the two agree."
        )
    is_weighted = isinstance(criterion, nn.CrossEntropyLoss | nn.NLLLoss) and criterion.weight is not None
    if is_weighted and is_mean and mode != "ghost":
        yield (
            "A weighted mean loss divides by the batch's total weight, so one example changes every other's "
            'gradient. Use reduction="sum" with loss_reduction="sum".'
        )
