"""The kinds of model by name. The command line imports this, so it stays light."""

from enum import StrEnum


class ModelKind(StrEnum):
    SCORECARD = "scorecard"
    LOGISTIC = "logistic"
    MLP = "mlp"
