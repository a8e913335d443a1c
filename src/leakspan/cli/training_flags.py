"""The flags that describe a training recipe, shared by `train` and `audit`."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from leakspan.training.kinds import ModelKind
from leakspan.training.networks.recipe import Activation, Optimiser, Recipe


def _flag(name: str, description: str, default: str) -> Any:
    return typer.Option(name, help=description, show_default=default, rich_help_panel="Training")


@dataclass(frozen=True)
class TrainingFlags:
    model: Annotated[ModelKind | None, _flag("--model", "The kind of model.", "logistic")] = None
    hidden: Annotated[int | None, _flag("--hidden", "Units in the MLP's hidden layer.", "128")] = None
    activation: Annotated[Activation | None, _flag("--activation", "Of the MLP's hidden layer.", "relu")] = (
        None
    )
    optimiser: Annotated[Optimiser | None, _flag("--optimiser", "How the weights are updated.", "sgd")] = None
    sampling_rate: Annotated[
        float | None, _flag("--sampling-rate", "Each person's chance of joining a batch.", "suits the model")
    ] = None
    steps: Annotated[int | None, _flag("--steps", "The number of updates.", "suits the model")] = None
    learning_rate: Annotated[
        float | None, _flag("--learning-rate", "The size of an update.", "suits the model and optimiser")
    ] = None
    clip: Annotated[float | None, _flag("--clip", "The longest gradient that a person may give.", "1")] = None

    def given(self) -> dict[str, Any]:
        """The settings that the user stated, by their names in `Recipe`."""
        return {name: value for name, value in dataclasses.asdict(self).items() if value is not None}

    def recipe(self) -> Recipe | None:
        """None for a scorecard, unless settings of DP-SGD were given with it: `train` refuses those."""
        settings = self.given()
        if self.model is ModelKind.SCORECARD:
            del settings["model"]
        return Recipe(**settings) if settings else None
