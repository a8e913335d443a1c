"""Which training is audited: ours, ours on the user's module, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.games.claim import Claim
from leakspan.audit.games.results import Audited
from leakspan.audit.subjects.subject import Subject
from leakspan.audit.subjects.trainer import Trainer
from leakspan.audit.subjects.user_code import UserCode, user_code
from leakspan.core import checks
from leakspan.core.errors import InputError, import_extra
from leakspan.core.options import option
from leakspan.core.randomness import simulator
from leakspan.training.networks.network import initial_weights
from leakspan.training.networks.recipe import Architecture


@dataclass(frozen=True)
class TrainingChoice:
    audited: Audited
    code: UserCode | None
    device: str
    divisor: float | None
    fresh_weights: bool = False

    def subject(self, claim: Claim, data: Dataset, people: float, seed: int) -> Subject:
        """The divisor comes from `people`, which is the same on both sides of a game."""
        recipe, divisor = claim.recipe, claim.recipe.sampling_rate * people
        generator = simulator(seed, "initial weights")
        if self.code is None:
            from leakspan.audit.subjects.built_in import BuiltIn

            initial = initial_weights(recipe, data.inputs, data.classes, generator)
            return BuiltIn(recipe, claim.noise_multiplier, divisor, initial, self.fresh_weights)
        if self.audited is Audited.TRAINER:
            if self.divisor is not None:
                return Trainer(self.code, recipe, self.divisor, divisor_known=True)
            trainer = Trainer(self.code, recipe, divisor)
            return trainer.with_opacus_divisor(data) if "clip" in claim.stated else trainer
        from leakspan.audit.subjects.torch_module import TorchModule

        initial_seed = int(generator.integers(2**62))
        module = TorchModule(
            self.code, recipe, claim.noise_multiplier, divisor, self.device, initial_seed, self.fresh_weights
        )
        module.check(data)
        return module


def chosen_training(
    claim: Claim,
    *,
    trainer: Callable[..., Any] | str | None,
    module: Callable[..., Any] | str | None,
    device: str,
    divisor: float | None,
    fresh_weights: bool,
) -> TrainingChoice:
    if (
        fresh_weights
        and module is None
        and (trainer is not None or claim.recipe.model is not Architecture.MLP)
    ):
        raise InputError(
            f"{option('fresh_weights', True)} applies to {option('model', 'mlp')} and {option('module')}. A "
            "logistic model starts from zero, and a trainer chooses its own weights."
        )
    if trainer is None and divisor is not None:
        raise InputError(
            f"{option('divisor')} describes a {option('trainer')}. Our own DP-SGD divides by sampling rate "
            "× rows."
        )
    if trainer is not None and module is not None:
        raise InputError(
            f"Give {option('trainer')} or {option('module')}, not both: a trainer builds its own module."
        )
    if module is None and device != "cpu":
        raise InputError(
            f"{option('device')} applies to {option('module')} only. A trainer chooses its own device."
        )
    if (trainer is not None or module is not None) and claim.recipe.model is Architecture.MLP:
        raise InputError(
            f"{option('model')} describes the built-in models. Leave it out: your code defines the model."
        )
    if trainer is not None:
        if not {"sampling_rate", "steps"} <= set(claim.stated):
            raise InputError(
                f"State your trainer's {option('sampling_rate')} and {option('steps')}: its claim rests on "
                f"them, and they are never guessed. If it does not use DP-SGD, give {option('claim')} alone."
            )
        divisor = None if divisor is None else checks.positive("divisor", divisor)
        return TrainingChoice(Audited.TRAINER, user_code(trainer), device, divisor)
    if module is not None:
        import_extra("torch", "torch")
        return TrainingChoice(Audited.MODULE, user_code(module), device, None, fresh_weights)
    return TrainingChoice(Audited.BUILT_IN, None, device, None, fresh_weights)
