"""The common scale of risk, against attackers who are worked out directly."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan.accounting.curves import claimed_trade_off
from leakspan.anonymise import risk
from leakspan.dossier import risk_ceiling
from leakspan.dossier.kinds.tables.standing import inference_span
from leakspan.dossier.scale import at_most, largest_epsilon


@pytest.mark.parametrize("epsilon", [0, 0.1, 1, 3, 20])
@pytest.mark.parametrize("delta", [0, 1e-6, 0.2])
def test_the_ceiling_is_the_best_attackers_gain_from_even_odds(epsilon, delta):
    ceiling = risk_ceiling(epsilon, delta)
    assert (1 + ceiling) / 2 == pytest.approx(claimed_trade_off(epsilon, delta).best_accuracy)
    assert largest_epsilon(ceiling, delta) == pytest.approx(epsilon, abs=1e-6)


def test_no_guess_among_many_answers_gains_more_than_the_ceiling():
    draws = np.random.default_rng(0)
    for _ in range(500):
        secrets, outcomes = draws.integers(2, 6, size=2)
        channel, prior = draws.dirichlet([3] * outcomes, secrets), draws.dirichlet([1] * secrets)
        epsilon = np.log(channel.max(axis=0) / channel.min(axis=0)).max()
        right = (prior[:, np.newaxis] * channel).max(axis=0).sum()
        assert (right - prior.max()) / (1 - prior.max()) <= risk_ceiling(epsilon) + 1e-12


def test_a_ceiling_near_certainty_is_never_shown_lower():
    shown = [at_most(risk_ceiling(epsilon)).en.split()[0] for epsilon in (1, 6, 30, math.inf)]
    assert shown == ["47", "99.6", "100", "100"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([*"abcd", None]), min_size=2, max_size=6), min_size=1, max_size=5))
def test_what_a_group_gives_away_lies_within_a_tables_span(groups):
    groups = [*groups, ["a", "b", "c", "d"]]
    everyone = [value for group in groups for value in group]
    labels = [str(number) for number, group in enumerate(groups) for _ in group]
    table = pl.DataFrame({"group": labels, "secret": everyone})
    measured = risk(table, qi="group", sensitive="secret", no_person=True)
    floor, ceiling = inference_span(measured.sensitive["secret"], measured.people)

    def share(people, values):
        return sum(value in values for value in people) / len(people)

    def gain(crowds, values):
        before = share([value for crowd in crowds for value in crowd], values)
        return max((share(crowd, values) - before) / (1 - before) for crowd in crowds if crowd)

    sets = (each for size in (2, 3, 4) for each in itertools.combinations("abcd", size))
    covered = [*map(tuple, "abcd"), *(each for each in sets if share(everyone, each) <= 0.5)]
    assert max(gain(groups, values) for values in covered) <= ceiling + 1e-9
    with_a_value = [[value for value in group if value] for group in groups]
    assert floor - 1e-9 <= max(gain(with_a_value, (value,)) for value in "abcd")
