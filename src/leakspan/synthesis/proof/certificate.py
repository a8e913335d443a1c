"""A proof as data: enough to check it again with no search."""

import hashlib
from typing import Annotated

import pydantic
from pydantic import Field, StrictBool, StrictInt

from leakspan.core.files import PathLike
from leakspan.core.stored import read_stored, write_stored
from leakspan.synthesis.errors import InvalidCertificate
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof.world import Direction

FORMAT = 2
_KIND = "certificate"


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")


class Shift(_Part):
    """`constant` sensitivities, plus each factor times the distance of its term.

    It applies `when` the comparisons that come so many places after the draw have those outcomes.
    With `switch`, the aligned run first takes the shadow's place.
    """

    when: tuple[tuple[Annotated[StrictInt, Field(ge=0)], StrictBool], ...]
    switch: StrictBool
    constant: StrictInt
    factors: dict[str, StrictInt]


class Charge(_Part):
    """A draw adds `weight` times the size of its shift to a counter."""

    counter: Annotated[StrictInt, Field(ge=0)]
    weight: Annotated[StrictInt, Field(ge=1)]


class LoopProof(_Part):
    """`rank` is not negative before a pass that is followed by another, and falls by 1 or more in it."""

    invariants: tuple[str, ...]
    rank: str


class Proof(_Part):
    """For each draw its shifts, of which the first that applies is taken; and for each loop its proof."""

    direction: Direction
    alignments: tuple[tuple[Shift, ...], ...]
    loops: tuple[LoopProof, ...]


class Certificate(_Part):
    """Says that `function`, in the file with this digest, is `claim`-differentially private, with δ = 0.

    That holds for every value of `epsilon` and of the parameters that meets `assume`, and for lists of
    any length that `differ` by `sensitivity`. Counter k never ends above `bounds[k]`.
    `takes` gives the type that the proof assumes of each parameter; format 1 did not store it.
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
    charges: tuple[Charge, ...]
    proofs: tuple[Proof, ...]


def digest(text: str) -> str:
    """Of the text with Unix line ends, so that a checkout on another system keeps it."""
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
