"""The checks of arguments, and the writing of files, that `synthesise` and `verify` share."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, output_file
from leakspan.core.functions import split_reference
from leakspan.synthesis.frontend.source import Target
from leakspan.synthesis.proof.certificate import Certificate, write_certificate


def assumptions(assume: Sequence[str] | str) -> tuple[str, ...]:
    listed = (assume,) if isinstance(assume, str) else tuple(assume)
    if not all(isinstance(each, str) for each in listed):
        raise InputError('Give each assumption as text, such as "N >= 1".')
    return listed


def name_of(function: Target) -> str:
    return split_reference(function)[1] if isinstance(function, str) else getattr(function, "__name__", "")


def check_outputs(function: Target, outputs: Sequence[PathLike | None], *, force: bool) -> None:
    """Even `force` never lets an output replace the function that is read, or the other output."""
    taken = {split_reference(function)[0].resolve()} if isinstance(function, str) else set()
    for output in (each for each in outputs if each is not None):
        if Path(output).resolve() in taken:
            raise InputError(f"{output} is also the input or another output. Give it a name of its own.")
        taken.add(check_output_file(output, force=force).resolve())


def save(
    text: str, proof: Certificate | None, out: PathLike | None, certificate: PathLike | None, *, force: bool
) -> None:
    """Write the files. The function is put in place last, so it never exists without its certificate."""
    with contextlib.ExitStack() as stack:
        if out is not None:
            stack.enter_context(output_file(out, force=force)).write_text(text, encoding="utf-8", newline="")
        if certificate is not None and proof is not None:
            write_certificate(proof, certificate, force=force)
