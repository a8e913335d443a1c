"""Turn images or sentences into the features that `train` and `audit` take."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, output_file
from leakspan.core.progress import progress
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.table import TableSource
from leakspan.training.npz import FEATURES_FORMAT, is_npz, read_arrays
from leakspan.training.pretrained.encoder import (
    encoder_digest,
    encoder_folder,
    image_encoder,
    sentence_encoder,
)
from leakspan.training.pretrained.inputs import Inputs, Medium, array_digest, read_inputs


@dataclass(frozen=True, eq=False)
class Embedding(Result):
    """The result of `embed`. The features are as personal as the inputs themselves.

    - `features`: one row for each image or sentence.
    - `labels`: their labels, if the input had any.
    - `medium`: "images" or "sentences".
    - `encoder`: the encoder's name or folder.
    - `cached`: the features were read back from `out`, the file that holds them, and not computed again.
    """

    features: NDArray[np.float32]
    labels: NDArray[Any] | None
    medium: Medium
    encoder: str
    cached: bool
    out: Path | None


def embed(
    source: TableSource,
    *,
    encoder: str,
    text: str | None = None,
    label: str | None = None,
    person: str | None = None,
    options: ReadOptions | None = None,
    device: str = "cpu",
    out: PathLike | None = None,
    force: bool = False,
) -> Embedding:
    """Turn images or sentences into features for `train`, with a pretrained encoder.

    - `source`: a folder or an .npz file of images, or a table or a text file of sentences.
    - `encoder`: a name on the Hugging Face hub, or a folder.
    - `text`, `label`, `person`: a table's columns that hold the sentence, its label and whose it is.
    - `options`: how the table's file is read.
    - `device`: where the encoder runs, such as "cpu" or "cuda".
    - `out`: an .npz file to write. It is also the cache: if it was made from the same inputs and encoder
      it is reused, so no copy of personal data is kept anywhere else.
    - `force`: encode again, and replace `out`.

    Items are encoded one at a time. In a batch, padding and blocking would make the last bits of one
    person's features depend on other people's inputs, which the guarantee of `train` does not allow for.

    Example:

        >>> embed("reviews.csv", encoder="encoder", text="review", label="stars", out="features.npz")
    """
    if out is not None and not is_npz(Path(out)):
        raise InputError(f"The features are stored as NumPy arrays, so {out} must end in .npz.")
    target = None if out is None else check_output_file(out, force=True)
    inputs = read_inputs(source, text, label, person, options)
    if inputs.count == 0:
        raise InputError(f"There are no {inputs.medium} to encode. Check the input.")
    folder = encoder_folder(encoder)
    fingerprint = _fingerprint(inputs, folder)
    features = None if target is None or force else _cached_features(target, fingerprint)
    cached = features is not None
    if features is None:
        if target is not None:
            check_output_file(target, force=force)
        features = _encode(inputs, folder, device)
    if target is not None and not cached:
        arrays: dict[str, Any] = {
            "format": FEATURES_FORMAT,
            "encoder": encoder,
            "fingerprint": fingerprint,
            **inputs.carried,
        }
        with output_file(target, force=force) as scratch, scratch.open("wb") as file:
            np.savez(file, features=features, **arrays)
    return Embedding(features, inputs.carried.get("labels"), inputs.medium, encoder, cached, target)


def _fingerprint(inputs: Inputs, folder: Path) -> str:
    carried = [f"{name} {array_digest(array)}" for name, array in sorted(inputs.carried.items())]
    parts = [str(FEATURES_FORMAT), encoder_digest(folder), inputs.digest, *carried]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _cached_features(path: Path, fingerprint: str) -> NDArray[np.float32] | None:
    try:
        arrays = read_arrays(path, ["fingerprint", "features"])
    except InputError:
        return None
    return arrays["features"] if str(arrays["fingerprint"]) == fingerprint else None


def _encode(inputs: Inputs, folder: Path, device: str) -> NDArray[np.float32]:
    encode = (image_encoder if inputs.medium is Medium.IMAGES else sentence_encoder)(folder, device)
    rows = []
    with progress(f"Encoding {inputs.medium}", inputs.count) as advance:
        for index in range(inputs.count):
            # A copy, so that a row does not keep all of the encoder's states alive.
            rows.append(encode(inputs.item(index)).copy())
            advance(1)
    return np.stack(rows)
