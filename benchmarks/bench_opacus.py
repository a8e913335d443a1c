"""A ghost-clipped step with secure noise, beside the same step in plain Opacus."""

import warnings

import opacus
import torch
from torch import nn
from torch.utils import data

from benchmarks.harness import cpu_seconds, print_table
from leakspan.opacus import PrivacyEngine

BATCH = 64


def step_seconds(engine, width):
    """Every example is in every batch, so both engines do the same work."""
    model = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
    examples = data.TensorDataset(torch.randn(BATCH, width), torch.arange(BATCH) % 2)
    model, optimiser, criterion, loader = engine.make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=0.01),
        data_loader=data.DataLoader(examples, batch_size=BATCH),
        criterion=nn.CrossEntropyLoss(),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
        grad_sample_mode="ghost",
    )

    def step():
        inputs, labels = next(iter(loader))
        optimiser.zero_grad()
        criterion(model(inputs), labels).backward()
        optimiser.step()

    return cpu_seconds(step, repeats=6)


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    rows = []
    for width in (1000, 3162):
        theirs = step_seconds(opacus.PrivacyEngine(), width)
        ours = step_seconds(PrivacyEngine(adjacency="substitute"), width)
        rows.append([width * (width + 3) + 2, 1000 * theirs, 1000 * ours, ours / theirs])
    print_table(["Weights", "Opacus, CPU ms", "leakspan, CPU ms", "Ratio (target: 2 at most)"], rows)


if __name__ == "__main__":
    main()
