"""What `embed` reads: images from a folder or an .npz file, sentences from a table or a text file."""

import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.core.decoding import decode
from leakspan.core.errors import InputError, import_extra, suggestion
from leakspan.core.files import read_bytes
from leakspan.core.options import option
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.table import TableSource
from leakspan.training import limits
from leakspan.training.npz import Arrays, is_npz, read_arrays

_IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
_IMAGE_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")


class Medium(StrEnum):
    IMAGES = "images"
    SENTENCES = "sentences"


@dataclass(frozen=True)
class Inputs:
    """`count` items, which `item` loads one at a time. `digest` is a hash of them all.

    `carried` holds the arrays, such as the labels, that are copied to the output beside the features.
    """

    medium: Medium
    count: int
    item: Callable[[int], Any]
    carried: Arrays
    digest: str


def read_inputs(
    source: TableSource,
    text: str | None,
    label: str | None,
    person: str | None,
    options: ReadOptions | None,
) -> Inputs:
    path = Path(source) if isinstance(source, str | Path) else None
    names_columns = any(name is not None for name in (text, label, person))
    if path is not None and (path.is_dir() or is_npz(path)):
        if names_columns:
            raise InputError(
                f"{option('text')}, {option('label')} and {option('person')} name a table's columns, and "
                f"{path} holds images. Their labels come from the sub-folders' names, or from the array "
                "'labels'."
            )
        return _image_folder(path) if path.is_dir() else _image_arrays(path)
    if path is not None and path.suffix.lower() == ".txt" and not names_columns:
        content = read_bytes(path, limits.SENTENCE_FILE_BYTES)
        lines = re.split(r"\r\n?|\n", decode(content, options.encoding if options else None, str(path))[0])
        return _sentences([line for line in lines if line.strip()], {})
    return _sentence_table(source, text, label, person, options)


def _image_folder(folder: Path) -> Inputs:
    """Images in sub-folders take the first sub-folder's name as their label."""
    files = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in _IMAGE_SUFFIXES and path.is_file()
    )
    files = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    carried: Arrays = {"files": np.array([file.as_posix() for file in files])}
    loose = [file for file in files if len(file.parts) == 1]
    if not loose:
        carried["labels"] = np.array([file.parts[0] for file in files])
    elif len(loose) < len(files):
        raise InputError(f"{folder / loose[0]} has no label, unlike other images. Move it into a sub-folder.")
    digest = hashlib.sha256()
    for file in files:
        digest.update(hashlib.sha256(read_bytes(folder / file, limits.IMAGE_BYTES)).digest())
    return Inputs(
        Medium.IMAGES,
        len(files),
        lambda index: _open_image(folder / files[index]),
        carried,
        digest.hexdigest(),
    )


def _open_image(path: Path) -> Any:
    pillow, operations = import_extra("PIL.Image", "pretrained"), import_extra("PIL.ImageOps", "pretrained")
    content = read_bytes(path, limits.IMAGE_BYTES)
    try:
        image = operations.exif_transpose(pillow.open(io.BytesIO(content), formats=_IMAGE_FORMATS))
        if image.mode.startswith("I;16"):
            # Pillow would clip sixteen-bit grey to white, not scale it.
            image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGB")
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image. Remove it, or save it as PNG or JPEG.") from error


def _image_arrays(path: Path) -> Inputs:
    pillow = import_extra("PIL.Image", "pretrained")
    carried = read_arrays(path, ["images"], ["labels", "class_names", "person"])
    images = carried.pop("images")
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] not in (1, 3, 4):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    is_picture = images.ndim == 3 or (images.ndim == 4 and images.shape[3] in (3, 4))
    if images.dtype != np.uint8 or not is_picture or 0 in images.shape[1:]:
        raise InputError(
            f"'images' in {path} has type {images.dtype} and shape {images.shape}. It must be uint8, from 0 "
            "to 255, with shape (images, height, width) or (images, height, width, 3)."
        )
    for name in ("labels", "person"):
        if name in carried and carried[name].shape not in ((len(images),), (len(images), 1)):
            raise InputError(f"{name!r} in {path} must have one value for each image.")
    return Inputs(
        Medium.IMAGES,
        len(images),
        lambda index: pillow.fromarray(images[index]).convert("RGB"),
        carried,
        array_digest(images),
    )


def _sentence_table(
    source: TableSource,
    text: str | None,
    label: str | None,
    person: str | None,
    options: ReadOptions | None,
) -> Inputs:
    frame = read_table(source, options).frame
    require_columns([name for name in (text, label, person) if name is not None], frame.columns)
    if text is None:
        others = [name for name in frame.columns if name not in (label, person)]
        if len(others) != 1:
            raise InputError(
                f"Say which column holds the sentences, with {option('text')}. {suggestion('', others)}"
            )
        text = others[0]
    named = {"labels": label, "person": person}
    carried = {array: _plain_array(frame[name]) for array, name in named.items() if name is not None}
    return _sentences(frame[text].cast(pl.String).fill_null("").to_list(), carried)


def _plain_array(column: pl.Series) -> NDArray[Any]:
    if column.dtype.is_numeric():
        return column.to_numpy()
    return np.array(column.cast(pl.String).fill_null("").to_list(), dtype=np.str_)


def _sentences(sentences: list[str], carried: Arrays) -> Inputs:
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(hashlib.sha256(sentence.encode()).digest())
    return Inputs(Medium.SENTENCES, len(sentences), sentences.__getitem__, carried, digest.hexdigest())


def array_digest(array: NDArray[Any]) -> str:
    return hashlib.sha256(f"{array.dtype} {array.shape}".encode() + array.tobytes()).hexdigest()
