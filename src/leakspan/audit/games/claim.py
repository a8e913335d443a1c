"""The claim under test: a recipe, and the noise that was stated, calibrated or used by a trained model."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leakspan.accounting.accountant import DEFAULT_DELTA
from leakspan.accounting.calibration import calibrate
from leakspan.accounting.events import Steps
from leakspan.core import checks
from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.training.model import Model
from leakspan.training.networks.recipe import Recipe


@dataclass(frozen=True)
class Claim:
    """The claim under test. `stated` names the settings of the recipe that the user gave explicitly."""

    recipe: Recipe
    stated: tuple[str, ...]
    noise_multiplier: float
    delta: float

    def after(self, steps: int) -> Steps:
        return Steps(self.recipe.sampling_rate, self.noise_multiplier, steps)

    @property
    def whole(self) -> Steps:
        return self.after(self.recipe.steps)


def claim_of(
    settings: Recipe | Mapping[str, Any] | None,
    *,
    epsilon: float | None,
    adjacency: Adjacency | str | None,
    noise_multiplier: float | None,
    delta: float | None,
    trained: Model | None,
) -> Claim:
    """A trained model supplies whatever is left as None."""
    stated = _stated(settings)
    recipe = Recipe(**stated) if trained is None else dataclasses.replace(trained.recipe, **stated)
    if delta is None:
        delta = DEFAULT_DELTA if trained is None else trained.accounting.delta
    delta = checks.share("delta", delta, zero=False, one=False)

    if epsilon is not None:
        if noise_multiplier is not None:
            raise InputError(
                f"Give {option('epsilon')} or {option('noise_multiplier')}, not both: each fixes the other."
            )
        if adjacency is None:
            raise InputError(
                f"Say what {option('epsilon')} means, with {option('adjacency', 'add-remove')} or "
                f"{option('adjacency', 'substitute')}. Most libraries report add-remove."
            )
        noise_multiplier = calibrate(
            epsilon=epsilon,
            adjacency=adjacency,
            sampling_rate=recipe.sampling_rate,
            steps=recipe.steps,
            delta=delta,
        ).noise_multiplier
    elif noise_multiplier is None:
        if trained is None:
            raise InputError(
                f"Say which training to audit: give {option('epsilon')} with {option('adjacency')}, or "
                f"{option('noise_multiplier')}, or {option('trained')} with a trained model."
            )
        noise_multiplier = trained.noise_multiplier
    return Claim(recipe, tuple(stated), checks.non_negative("noise multiplier", noise_multiplier), delta)


def _stated(settings: Recipe | Mapping[str, Any] | None) -> dict[str, Any]:
    if isinstance(settings, Recipe):
        return dataclasses.asdict(settings)
    known = [field.name for field in dataclasses.fields(Recipe)]
    for name in settings or ():
        if name not in known:
            raise InputError(f"A recipe has no setting {name!r}. {suggestion(name, known)}")
    return {name: value for name, value in (settings or {}).items() if value is not None}
