"""The computed floor of a private program."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from leakspan.synthesis import synthesise
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Core
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.refuting.distribution import Calculator
from leakspan.synthesis.refuting.floor import best_witness, witness_loss
from leakspan.synthesis.runtime import drawing_from

DEMO = Path(__file__).parents[2] / "examples/demo/first_branches.py"
ARGUMENTS = {"threshold": 80, "limit": 3, "epsilon": 1}


@pytest.fixture(scope="module")
def demo():
    made = synthesise(f"{DEMO}:first_branches", private="defaults", differ="all")
    program, scales = Core.model_validate(made.certificate.core).program, []

    def without_noise(values):
        scales.clear()
        with drawing_from(lambda scale: scales.append(float(scale)) or 0):
            return made.function(list(values), **ARGUMENTS)

    loss, witness = best_witness(program, Differ.ALL, ARGUMENTS, 12, without_noise)
    return program, loss, witness, (scales[0], scales[-1])


def test_the_demos_floor_is_tight_and_agrees_with_a_formula(demo):
    _, loss, witness, scales = demo
    noise = np.arange(-2000, 2001)
    on_level, on_value = (np.exp(-np.abs(noise) / scale) * math.tanh(0.5 / scale) for scale in scales)

    def chance(values):
        over = [
            np.array([on_value[value + noise >= 80 + shift].sum() for shift in noise[1800:2201]])
            for value in values
        ]
        return on_level[1800:2201] @ np.prod([*(1 - each for each in over[:9]), *over[9:]], axis=0)

    assert witness.output == "[9, 10, 11]"
    true = math.log(chance(witness.first) / chance(witness.second))
    assert 0.8 < true - 0.02 < loss <= true <= 1


def test_only_neighbours_give_a_floor(demo):
    program, loss, witness, _ = demo
    assert witness_loss(program, Differ.ALL, ARGUMENTS, witness) == loss
    far = replace(witness, first=(*witness.first[:-1], witness.first[-1] + 1))
    for differ, wrong in ((Differ.ALL, far), (Differ.ONE, witness), (Differ.MONOTONE, witness)):
        assert witness_loss(program, differ, ARGUMENTS, wrong) == 0


def test_following_one_output_leaves_its_probability_alone(demo):
    calculator = Calculator(demo[0], Effort())
    call = {"defaults": [0, 1, 0], "threshold": 1, "limit": 2, "epsilon": 4}
    whole = calculator.distribution(call).probabilities
    for output, probability in whole.items():
        assert calculator.distribution(call, only=output).probabilities[output] == pytest.approx(probability)
