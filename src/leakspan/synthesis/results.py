"""What `synthesise` and `verify` return."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Any

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.results import Result
from leakspan.ledger.book import Ledger
from leakspan.synthesis import releasing, worth
from leakspan.synthesis.compiling.swarm import Tuning
from leakspan.synthesis.frontend.source import compiled
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof.certificate import Certificate
from leakspan.synthesis.refuting.refuter import Witness


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Noise:
    """One draw: the `value` that it is added to, on `line` of the original, and why its scale is enough.

    `scale` is a Python expression, for data of sensitivity 1. `alignments` gives, for each direction of the
    proof, how the draw is shifted on a neighbouring input; all its shifts together are at most `bound`.
    `count` says that the value is a count, whose noise is in whole units whatever the sensitivity.
    """

    line: int
    value: str
    scale: str
    bound: str
    alignments: Mapping[str, str]
    count: bool = False


@dataclass(frozen=True)
class Step:
    """What a gated function `asks` on a `line` of the original, by which `mechanism`, for 1/`split` of ε."""

    line: int
    asks: str
    mechanism: str
    split: str


@dataclass(frozen=True)
class Synthesis(Result):
    """A private function and its proof; or, if the `verdict` is unknown, the `reason` for having none.

    - `name`: the function's name.
    - `private`, `differ`, `sensitivity`: its private parameters (with commas between), how one person can
      change them, and by how much. For records, `adjacency` says how.
    - `public`: its other parameters, which are not protected.
    - `original`, `source`: the text of the plain function, and of the module that holds the private one.
    - `noise`: each draw, with its scale and its alignment.
    - `takes`: the type of each parameter, which the function enforces.
    - `assumptions`: the conditions that it enforces. Of these, the search added `added_assumptions`.
    - `leaks`: the lines of the original that revealed private values.
    - `answers`: how many answers a loop that runs on `budget_left()` can pay for.
    - `grows_with_length`: the noise grows with the length of the private list.
    - `grows_with`, `piles_up`: the public lengths that it grows with; whether many draws add up in one total.
    - `abandoned`: places where less noise might have done, had the solver settled the question.
    - `steps`: for records and for selection, what the function asks of its data.
    - `gaussian`: it also takes the keyword `delta`, and uses Gaussian noise where that is less.
    - `query`: the SQL with which `query` gives the same figures, if there is one.
    - `trial`: the made-up arguments on which `expected_error` is measured.
    - `tuning`: the outcome of tuning the split of the budget, if a utility was given.
    - `certificate`: the proof.
    - `out`: the file that the module was written to, if any.
    """

    verdict: Verdict
    name: str
    private: str
    differ: Differ
    sensitivity: Fraction
    original: str = ""
    source: str = ""
    noise: tuple[Noise, ...] = ()
    takes: Mapping[str, Takes] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    added_assumptions: tuple[str, ...] = ()
    leaks: tuple[int, ...] = ()
    answers: str | None = None
    grows_with_length: bool = False
    tuning: Tuning | None = None
    certificate: Certificate | None = None
    reason: str | None = None
    out: Path | None = None
    adjacency: Adjacency | None = None
    public: tuple[str, ...] = ()
    grows_with: tuple[str, ...] = ()
    piles_up: bool = False
    abandoned: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    gaussian: bool = False
    query: str | None = None
    trial: worth.Trial | None = field(default=None, repr=False)

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """The private function, ready to call with its own arguments and the keyword `epsilon`."""
        if self.verdict is not Verdict.PROVED:
            raise PrivacyError(f"No private version of {self.name} was found. {self.reason}")
        return compiled(self.source, self.name)

    @functools.cached_property
    def expected_error(self) -> worth.ExpectedError | None:
        """The error at ε = 1 on made-up data. It is measured when first asked for, by calling `function`."""
        return None if self.trial is None else worth.expected_error(self.function, self.trial)

    def release(
        self,
        *arguments: Any,
        epsilon: float,
        ledger: PathLike | Ledger | None = None,
        adjacency: Adjacency | str | None = None,
        request_id: str | None = None,
        seed: int | None = None,
        **named: Any,
    ) -> releasing.FunctionRelease:
        """Charge `epsilon` to the `ledger`, then call `function` with the `arguments` and those `named`.

        A function of figures needs the `adjacency` under which they move no more than was proved. A retry
        with the same `request_id` gets the stored answer, for free. A `seed` makes a rehearsal, which carries
        no guarantee and needs no ledger.

        Example:

            >>> released = result.release(incomes, 0, 200_000, epsilon=0.5, ledger="budget.db")
        """
        signature = inspect.signature(self.function)
        assert self.certificate is not None
        try:
            given = signature.bind(*arguments, **named, epsilon=epsilon)
        except TypeError as error:
            raise InputError(f"{self.name}{signature} cannot be called so: {error}.") from error
        return releasing.release(self.function, self.certificate, given, ledger, adjacency, request_id, seed)

    @property
    def diff(self) -> str:
        definition = self.source[
            self.source.find("\n@mechanism" if "\n@mechanism" in self.source else "\n@gated") + 1 :
        ]
        lines = self.original.splitlines(), definition.splitlines()
        return "\n".join(difflib.unified_diff(*lines, "original", "private", n=1000, lineterm=""))


@dataclass(frozen=True)
class Verification(Result):
    """A `verdict`, with a `certificate` if proved, a `witness` if refuted, and a `reason` if unknown.

    - `name`: the function's name.
    - `private`, `differ`, `sensitivity`: its private parameter, how one person can change it, and by how
      much.
    - `claim`, `assumptions`: the ε that was claimed, and the conditions under which it was.
    - `takes`: the parameter types that a proof holds for. Only a `synthesised` function enforces them.
    - `noise`: the proof's bound and alignment for each draw.
    - `source`, `out`: the module that is printed from the proved program, and the file that holds it.
    """

    verdict: Verdict
    name: str
    private: str
    differ: Differ
    claim: str
    assumptions: tuple[str, ...]
    sensitivity: Fraction = Fraction(1)
    takes: Mapping[str, Takes] = field(default_factory=dict)
    synthesised: bool = False
    noise: tuple[Noise, ...] = ()
    certificate: Certificate | None = None
    witness: Witness | None = None
    reason: str | None = None
    source: str = ""
    out: Path | None = None

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """The function that the guarantee is for: it is printed from the program that was proved."""
        if self.verdict is not Verdict.PROVED:
            raise PrivacyError(f"{self.name} was not proved private. {self.reason or ''}".strip())
        return compiled(self.source, self.name)
