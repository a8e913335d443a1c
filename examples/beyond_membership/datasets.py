"""The data sets, as (features, labels) or as a file. Encoders run once: `embed` reuses its output."""

import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from leakspan import InputError
from leakspan.tables import ReadOptions
from leakspan.training import embed

Records: TypeAlias = tuple[np.ndarray, np.ndarray]
BANK_LABEL = "y"

# 500 to train on, and the rest for the natural canary and the accuracy.
_IMAGES = 700
# The paper's 50,000 rows of Purchase100, and as many again for the natural canary.
_MOST_TABLE_ROWS = 100_000
_FILES = {
    "cifar10": "cifar10/cifar10_3600.npz",
    "sst2": "sst2/train.tsv",
    "location30": "location30/bangkok.csv",
    "bank": "bank_marketing/bank-full.csv",
}


@dataclass(frozen=True)
class Sources:
    """`data` is the folder of public data sets, and `cache` the folder of features."""

    data: Path
    cache: Path
    purchase100: Path | None = None

    def load(self, datasets: Iterable[str]) -> dict[str, Records | Path]:
        """Finds every file first, so that a wrong path does not wait for minutes of encoding."""
        paths = {dataset: self._find(dataset) for dataset in datasets}
        self.cache.mkdir(parents=True, exist_ok=True)
        return {dataset: self._read(dataset, path) for dataset, path in paths.items()}

    def _find(self, dataset: str) -> Path:
        if dataset == "purchase100":
            path, flag = self.purchase100, "--purchase100"
        else:
            path, flag = self.data / _FILES[dataset], "--data"
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check {flag}.")
        return path

    def _read(self, dataset: str, path: Path) -> Records | Path:
        match dataset:
            case "bank":
                return path
            case "cifar10":
                return image_features(path, self.cache / "cifar10_vit.npz")
            case "sst2":
                return sentence_features(path, self.cache / "sst2_minilm.npz")
            case _:
                return labelled_table(path)


def image_features(path: Path, out: Path) -> Records:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as cifar:
            rows = balanced_order(cifar["labels"])[:_IMAGES]
            arrays = {name: cifar[name][rows] for name in ("images", "labels")}
            arrays["class_names"] = cifar["class_names"]
    except (zipfile.BadZipFile, LookupError, ValueError) as error:
        raise InputError(f"{path} must hold the arrays images, labels and class_names: {error}") from None
    with tempfile.TemporaryDirectory() as scratch:
        chosen = Path(scratch, "images.npz")
        np.savez(chosen, **arrays)
        embedding = embed(chosen, encoder="google/vit-base-patch16-224", out=out)
    return embedding.features, embedding.labels


def balanced_order(labels: np.ndarray) -> np.ndarray:
    """The rows in rounds, each with one random image of every class."""
    generator = np.random.default_rng(0)
    by_class = [generator.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    rounds = np.array(list(zip(*by_class, strict=False)))
    return generator.permuted(rounds, axis=1).ravel()


def sentence_features(path: Path, out: Path) -> Records:
    embedding = embed(
        path,
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        text="column_1",
        label="column_2",
        options=ReadOptions(header=False),
        out=out,
    )
    return embedding.features, embedding.labels


def labelled_table(path: Path) -> Records:
    """The layout of Location30 and Purchase100: no header, then the class and binary features. Shuffled."""
    layout = f"Each line of {path} must hold a class number, then 0s and 1s"
    try:
        table = np.loadtxt(path, delimiter=",", quotechar='"', dtype=np.uint8, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{layout}: {error}") from None
    if table.shape[1] < 2 or table[:, 1:].max() > 1:
        raise InputError(f"{layout}.")
    table = np.random.default_rng(0).permutation(table)[:_MOST_TABLE_ROWS]
    return table[:, 1:], table[:, 0]
