"""The stored form of a recipe, an accounting, a guarantee and an encoding.

These keys, in this order, are in `model.json`, in ledgers and in the hashes that identify paid requests.
Changing one would make a paid model pay again. Write a new setting only where it differs from its default.
"""

from collections.abc import Sequence
from typing import Any

from leakspan.accounting.accountant import Accounting
from leakspan.core.guarantee import Guarantee
from leakspan.training.encoding import Bucketed, Encoding, Feature, OneHot, Scaled
from leakspan.training.networks.recipe import Activation, Recipe
from leakspan.training.reliability import Band


def recipe_record(recipe: Recipe) -> dict[str, Any]:
    return {
        "model": recipe.model,
        "hidden": recipe.hidden,
        "optimiser": recipe.optimiser,
        "sampling_rate": recipe.sampling_rate,
        "steps": recipe.steps,
        "learning_rate": recipe.learning_rate,
        "clip": recipe.clip,
        **({} if recipe.activation is Activation.RELU else {"activation": recipe.activation}),
    }


def accounting_record(accounting: Accounting) -> dict[str, Any]:
    epsilon = accounting.epsilon
    return {
        "schedule": [
            {
                "sampling_rate": each.sampling_rate,
                "noise_multiplier": each.noise_multiplier,
                "count": each.count,
            }
            for each in accounting.schedule
        ],
        "delta": accounting.delta,
        "epsilon": {
            "add_remove": epsilon.add_remove,
            "substitute": epsilon.substitute,
            "group": epsilon.group,
        },
    }


def guarantee_record(guarantee: Guarantee) -> dict[str, Any]:
    return {
        "epsilon": guarantee.epsilon,
        "delta": guarantee.delta,
        "adjacency": guarantee.adjacency,
        "unit": guarantee.unit,
        "rehearsal": guarantee.rehearsal,
    }


def calibration_record(bands: Sequence[Band]) -> list[dict[str, Any]]:
    return [
        {"label": band.label, "predicted": band.predicted, "observed": band.observed, "margin": band.margin}
        for band in bands
    ]


def encoding_record(encoding: Encoding) -> dict[str, Any]:
    return {"features": [_feature_record(feature) for feature in encoding.features]}


def _feature_record(feature: Feature) -> dict[str, Any]:
    settings: dict[str, Any]
    match feature:
        case Scaled():
            settings = {
                "low": feature.low,
                "high": feature.high,
                "mean": feature.mean,
                "scale": feature.scale,
            }
        case OneHot():
            settings = {"values": feature.values}
        case Bucketed():
            settings = {"postcode": feature.postcode}
    return {"column": feature.column, **settings, "kind": feature.kind}
