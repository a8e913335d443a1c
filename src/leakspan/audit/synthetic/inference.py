"""Attribute inference from synthetic rows: guess a person's secret from the nearest row.

Any useful table lets one guess better than chance, for everybody. What counts is how much better the guess
is for the people whom the table was made from than for a control group (Giomi et al. 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leakspan.audit.bounds import lower_limit, upper_limit
from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError
from leakspan.core.progress import announce
from leakspan.core.randomness import Rehearsal, simulation_seed, simulator
from leakspan.core.results import Result
from leakspan.generation.curator import bounded
from leakspan.generation.layout import Layout
from leakspan.generation.preview import GenerationPreview
from leakspan.generation.release import synthesised
from leakspan.generation.results import Answer, SyntheticTable
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.private import read_private
from leakspan.tables.schema import Role
from leakspan.tables.table import TableSource

_PEOPLE = 1000
_ROWS_SEARCHED = 30_000
_PEOPLE_AT_ONCE = 250
_CONTROL_SHARE = 5
_LEAST_PEOPLE = 10
# Two one-sided limits on each of two rates.
_LEVEL = 0.05 / 4


@dataclass(frozen=True)
class SecretRisk:
    """The shares of `members` and of `controls` whose `secret` was guessed.

    `risk` is (members − controls)/(1 − controls), with a 95 % interval from `low` to `high`. `real_risk` is
    what the same attack reaches on the real rows.
    """

    secret: str
    members: float
    controls: float
    risk: float
    low: float
    high: float
    real_risk: float


@dataclass(frozen=True)
class RowInference(Result):
    """Internal evidence: one risk for each of the `secrets`. It is no floor.

    With `twin`, the rows attacked were made as the release was, but without the control group.
    """

    secrets: tuple[SecretRisk, ...]
    twin: bool


def attack_rows(
    table: TableSource,
    preview: GenerationPreview,
    *,
    secrets: Sequence[str] = (),
    release: SyntheticTable | None = None,
    control: TableSource | None = None,
    options: ReadOptions | None = None,
    seed: int | None = None,
) -> RowInference:
    """Guess people's `secrets` from synthetic rows, knowing all their other columns.

    `table` is the real one, read with `options`, and `preview` has the settings. `secrets` are by default the
    sensitive columns, or else the target or the last column. Give the `release` together with a `control`
    table of people who are not in `table`. Without them, a fifth of the people are the controls, and a twin
    of the release is made from the others. A `seed` makes the attack repeatable.

    Example:

        >>> attack_rows("applicants.csv", preview, secrets=["default"]).secrets[0].risk
    """
    if (release is None) != (control is None):
        raise InputError("Give the release together with its control group, or neither.")
    layout, seed = preview.mechanism.layout, simulation_seed(seed)
    names = chosen_secrets(preview, secrets)
    announce("Guessing secrets from the synthetic rows")
    random, source = simulator(seed, "row inference"), Rehearsal(seed)
    members = read_private(table, layout.schema, layout.read, options)
    if release is None or control is None:
        members, controls = _split(members, layout, random)
        answer = synthesised(preview.mechanism, members, source)
    else:
        answer, controls = release.answer, read_private(control, layout.schema, layout.read, options)
    groups = [_bins(bounded(each, layout.schema.person, 1, source), answer) for each in (members, controls)]
    real, *people = (each[random.permutation(len(each))] for each in (groups[0], *groups))
    sizes = [min(len(each), _PEOPLE) for each in people]
    if min(sizes) < _LEAST_PEOPLE:
        return RowInference((), release is None)
    attacked = real[: sizes[0]], people[1][: sizes[1]]
    places = [layout.modelled.index(name) for name in names]
    hits, real_hits = (
        np.array([_guessed(group, rows[:_ROWS_SEARCHED], places) for group in attacked]).T
        for rows in (_bins(answer.frame, answer), real)
    )
    risks = tuple(_risk(*each, np.array(sizes)) for each in zip(names, hits, real_hits, strict=True))
    return RowInference(risks, release is None)


def chosen_secrets(preview: GenerationPreview, stated: Sequence[str]) -> list[str]:
    layout = preview.mechanism.layout
    for name in stated:
        if layout.schema.column(name) and name not in layout.modelled:
            raise InputError(f"The secret {name!r} is not modelled, so the rows say nothing of it.")
    sensitive = [name for name in layout.schema.with_role(Role.SENSITIVE) if name in layout.modelled]
    return list(stated) or sensitive or [preview.mechanism.target or layout.modelled[-1]]


def _split(frame: pl.DataFrame, layout: Layout, random: np.random.Generator) -> list[pl.DataFrame]:
    person = layout.schema.person
    keys = np.arange(frame.height) if person is None else frame[person].rank("dense").fill_null(0).to_numpy()
    is_control = random.permutation(frame.height + 1)[keys] % _CONTROL_SHARE == 0
    return [frame.filter(~is_control), frame.filter(is_control)]


def _bins(frame: pl.DataFrame, answer: Answer) -> Integers:
    values = answer.layout.values(frame).values()
    columns = zip(answer.measurements.codings, values, strict=True)
    return np.column_stack([coding.of(column) for coding, column in columns])  # type: ignore[arg-type]


def _guessed(people: Integers, rows: Integers, secrets: Sequence[int]) -> Integers:
    """For each secret, how many people share its bin with the row that shares most of their other bins."""
    hits, small = np.zeros(len(secrets), np.int64), np.ascontiguousarray(rows.T, np.uint8)
    for start in range(0, len(people), _PEOPLE_AT_ONCE):
        batch = people[start : start + _PEOPLE_AT_ONCE].astype(np.uint8)
        shared = np.zeros((len(batch), len(rows)), np.uint8)
        for own, column in zip(batch.T, small, strict=True):
            shared += own[:, None] == column
        for at, secret in enumerate(secrets):
            nearest = np.argmax(shared - (batch[:, secret, None] == small[secret]), axis=1)
            hits[at] += np.sum(small[secret, nearest] == batch[:, secret])
    return hits


def _risk(secret: str, hits: Integers, real_hits: Integers, sizes: Integers) -> SecretRisk:
    def excess(members: float, controls: float) -> float:
        return float(max((members - controls) / (1 - controls), -1)) if controls < 1 else 0.0

    (members, controls), least, most = (
        hits / sizes,
        *(f(hits, sizes, _LEVEL) for f in (lower_limit, upper_limit)),
    )
    low, high = excess(least[0], most[1]), excess(most[0], least[1])
    risk, real_risk = excess(members, controls), excess(*(real_hits / sizes))
    return SecretRisk(secret, float(members), float(controls), risk, min(low, risk), high, real_risk)
