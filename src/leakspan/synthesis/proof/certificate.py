"""A proof as data: enough to check it again with no search."""

import hashlib
from typing import Annotated, Any

import pydantic
from pydantic import Field, StrictBool, StrictInt

from leakspan.core.files import PathLike
from leakspan.core.results import Result
from leakspan.core.stored import read_stored, write_stored
from leakspan.synthesis.errors import InvalidCertificate
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof.program import Expr, Program
from leakspan.synthesis.proof.world import Direction

FORMAT = 2
_KIND = "certificate"


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Shift(_Part):
    """One case of a draw's alignment: how far its noise is shifted on the neighbouring input.

    The shift is `constant` sensitivities, plus each of the `factors` times the amount by which its term is
    larger in the aligned run. The case applies if every (offset, outcome) in `when` holds: the comparison
    that comes so many places after the draw has that outcome. With `switch`, the aligned run first takes on
    the state of the shadow run. `product` explains the three runs.
    """

    when: tuple[tuple[Annotated[StrictInt, Field(ge=0)], StrictBool], ...]
    switch: StrictBool
    constant: StrictInt
    factors: dict[str, StrictInt]


class ShiftCost(_Part):
    """A draw adds `weight` times the size of its shift to a counter."""

    counter: Annotated[StrictInt, Field(ge=0)]
    weight: Annotated[StrictInt, Field(ge=1)]


class LoopProof(_Part):
    """A loop's invariants, and a ranking function that shows that it ends.

    In every iteration that is followed by another, `rank` starts at 0 or more and falls by at least 1.
    """

    invariants: tuple[str, ...]
    rank: str


class Proof(_Part):
    """For each draw its shifts, of which the first that applies is taken; and for each loop its proof."""

    direction: Direction
    alignments: tuple[tuple[Shift, ...], ...]
    loops: tuple[LoopProof, ...]


class Core(_Part):
    """The program that is proved and printed, and its claim."""

    program: Program
    claim: Expr


class Certificate(_Part, Result):
    """A proof that `function` is `claim`-differentially private, with δ = 0 unless a call gives `delta`.

    It holds for every `epsilon`, for all parameters that meet the assumptions, and for lists of any length.

    - `source_sha256`: the digest of the file that defines the function.
    - `private`: the parameter that holds the data.
    - `takes`: the type that the proof assumes of each parameter. Format 1 did not store it.
    - `differ`, `sensitivity`: how one person can change the data, and by how much.
    - `assume`: the conditions on the other parameters.
    - `charges`: for each draw, the counter that its shifts are added to, and their weight.
    - `bounds`: for each counter, a value that it never ends above.
    - `proofs`: the alignments and loop invariants, for each direction in which the data can move.
    - `core`: the program that is proved, from which the file is printed. Without it, the proof is about the
      file's text as the front end reads it.
    - `draft`: the text that `synthesise` read the core from. Ledgers name a program by its digest.
    - `gate`, `decision`: the arguments of `gated`, if that protects the function; and the proof that it uses.
    """

    function: str
    source_sha256: str
    private: str
    takes: dict[str, Takes] | None = None
    differ: Differ
    sensitivity: str
    assume: tuple[str, ...]
    claim: str
    bounds: tuple[str, ...]
    charges: tuple[ShiftCost, ...]
    proofs: tuple[Proof, ...]
    core: dict[str, Any] | None = None
    draft: str | None = None
    gate: dict[str, Any] | None = None
    decision: "Certificate | None" = None


def digest(text: str) -> str:
    """The SHA-256 of text that has Unix line ends, so that it is the same in a checkout on any system."""
    return hashlib.sha256(text.encode()).hexdigest()


def write_certificate(certificate: Certificate, path: PathLike, *, force: bool = False) -> None:
    write_stored(path, _KIND, FORMAT, certificate.model_dump(mode="json"), force=force)


def read_certificate(path: PathLike) -> Certificate:
    content = read_stored(path, _KIND, FORMAT)
    try:
        return Certificate.model_validate({k: v for k, v in content.items() if k not in ("kind", "format")})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InvalidCertificate(f"{path} is damaged at {place}: {problem['msg']}.") from error
