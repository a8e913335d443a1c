"""Opacus's accountant interface, answered by our accountant under a named adjacency."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from opacus.accountants import IAccountant

from leakspan.accounting.events import Steps
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.guarantee import Adjacency
from leakspan.training.networks.pricing import epsilon_with_sampler

History: TypeAlias = list[tuple[float, float, int]]
"""Opacus's record of a run: (noise multiplier, sampling rate, steps)."""

_FORMAT = 2


class Accountant(IAccountant):  # type: ignore[misc]
    """Records each step. Given a `plan`, it refuses any step that the plan's price does not cover.

    Two runs may have the same settings, so settings cannot identify steps. Instead, each save gives a
    random name to the steps since the last save, a "stretch", which never changes afterwards. A checkpoint
    lists every stretch that led to it, and loading it adds the stretches not yet counted. So going back to
    this run's own past costs nothing more, while another run, or another branch of this one, costs all its
    steps.
    """

    def __init__(self, adjacency: Adjacency, rehearsal: bool) -> None:
        self.history: History = []
        self._stretches: dict[str, History] = {}
        self._unsaved: History = []
        self.adjacency = adjacency
        self.rehearsal = rehearsal
        self.plan: Steps | None = None

    @classmethod
    def mechanism(cls) -> str:
        return "leakspan"

    def __len__(self) -> int:
        return sum(count for _, _, count in self.history)

    @property
    def schedule(self) -> tuple[Steps, ...]:
        return tuple(Steps(rate, noise, count) for noise, rate, count in self.history)

    def step(self, *, noise_multiplier: float, sample_rate: float) -> None:
        history = _joined(self.history, [(noise_multiplier, sample_rate, 1)])
        self._check_plan(history)
        self.history = history
        self._unsaved = _joined(self._unsaved, [(noise_multiplier, sample_rate, 1)])

    def get_epsilon(self, delta: float, **tolerances: float) -> float:
        """Opacus's `eps_error` and `delta_error` are accepted, and not needed."""
        return epsilon_with_sampler(self.schedule, self.adjacency, delta)

    def state_dict(self, destination: dict[str, Any] | None = None) -> dict[str, Any]:
        if self._unsaved:
            self._stretches[uuid.uuid4().hex], self._unsaved = self._unsaved, []
        stretches = {name: list(steps) for name, steps in self._stretches.items()}
        ours = {"format": _FORMAT, "rehearsal": self.rehearsal, "stretches": stretches}
        return {**super().state_dict(destination), **ours}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a checkpoint's steps. Going back to an earlier point of this run refunds none."""
        stretches = with_stretches(state_dict, uuid.uuid4().hex)["stretches"]
        new = {name: _joined([], steps) for name, steps in stretches.items() if name not in self._stretches}
        history = _joined(self.history, (steps for stretch in new.values() for steps in stretch))
        self._check_plan(history)
        self.history = history
        self._stretches |= new
        self.rehearsal |= bool(state_dict["rehearsal"])

    def _check_plan(self, history: History) -> None:
        """Fewer steps, more noise and a lower rate are all post-processings of the planned run."""
        plan = self.plan
        if plan is None:
            return
        if sum(count for _, _, count in history) > plan.count:
            raise PrivacyError(
                f"The target ε pays for {plan.count:,} steps, and this one would pass it. The model is "
                "unchanged and still within the target. To train longer, start again with more epochs."
            )
        if any(noise < plan.noise_multiplier or rate > plan.sampling_rate for noise, rate, _ in history):
            raise PrivacyError(
                f"The target ε needs a noise multiplier of {plan.noise_multiplier:.6g} or more, at a "
                f"sampling rate of {plan.sampling_rate:.6g}. For a schedule of your own, use make_private."
            )


def with_stretches(state: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A saved accountant in today's format. Format 1 named no steps, so all become one stretch, `name`."""
    if state.get("mechanism") != Accountant.mechanism():
        raise InputError(
            "This checkpoint was not saved by leakspan's engine, so its sampling and noise cannot be "
            "vouched for. Report on that run with account_engine, or train again."
        )
    if "format" not in state:
        return {**state, "format": _FORMAT, "stretches": {name: state["history"]}}
    if state["format"] != _FORMAT:
        raise InputError("This checkpoint was saved by a later version of leakspan. Upgrade to load it.")
    return dict(state)


def _joined(first: History, second: Iterable[tuple[float, float, int]]) -> History:
    history = list(first)
    for noise, rate, count in second:
        steps = Steps(rate, noise, count)
        setting = (steps.noise_multiplier, steps.sampling_rate)
        earlier = history.pop()[2] if history and history[-1][:2] == setting else 0
        history.append((*setting, earlier + steps.count))
    return history
