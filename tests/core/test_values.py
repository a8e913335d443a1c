import math
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from leakspan import Adjacency, Evidence, Guarantee, InputError, Span
from leakspan.core.errors import MissingExtra, import_extra
from leakspan.core.functions import load_function
from leakspan.core.randomness import randomness, simulator
from leakspan.core.rounding import float_above, round_down, round_up

CEILING = Guarantee(1, 1e-5, Adjacency.SUBSTITUTE, "person")


def floor(epsilon, delta=1e-5, adjacency=Adjacency.SUBSTITUTE):
    return Evidence("canary", epsilon, delta, adjacency, 0.95, 1000)


def test_a_floor_above_its_ceiling_is_a_contradiction():
    assert [Span(CEILING, each).contradicted for each in (None, floor(1), floor(1.01))] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("other", [floor(0.5, adjacency=Adjacency.ADD_REMOVE), floor(0.5, delta=0)])
def test_a_span_refuses_a_floor_that_answers_another_question(other):
    with pytest.raises(InputError):
        Span(CEILING, other)


@pytest.mark.parametrize(
    "fields", [(-1, 0, "substitute"), (math.nan, 0, "substitute"), (1, 1, "substitute"), (1, 0, "x")]
)
def test_an_impossible_guarantee_is_refused(fields):
    with pytest.raises(InputError):
        Guarantee(*fields, "person")


@given(st.floats(-1e300, 1e300), st.fractions(-(10**20), 10**20))
def test_rounding_never_favours_us(number, fraction):
    assert round_down(number) <= number <= round_up(number)
    assert fraction <= float_above(fraction)


def test_rounding_keeps_round_numbers():
    assert (round_up(0.1), round_down(0.3), round_up(3.0001), round_down(2.9999)) == (0.1, 0.3, 3.01, 2.99)
    assert float_above(Fraction(1, 2)) == 0.5


def test_only_a_seed_repeats_and_it_marks_a_rehearsal():
    assert randomness(None).read(16) != randomness(None).read(16)
    assert randomness(1).read(5000) == randomness(1).read(5000) != randomness(2).read(5000)
    assert (randomness(0).rehearsal, randomness(None).rehearsal) == (True, False)
    assert simulator(1, "a", 2).random() == simulator(1, "a", 2).random() != simulator(1, "a", "2").random()


def test_draws_are_uniform():
    """False-alarm rate 1e-3 each. Taking three bits modulo 6 would fail."""
    source = randomness(5)
    for draw in (lambda: source.below(6), lambda: tuple(source.permutation(3))):
        counts = Counter(draw() for _ in range(6000))
        assert len(counts) == 6
        assert chisquare(list(counts.values())).pvalue > 1e-3
    assert chisquare(list(Counter(source.below(8) % 6 for _ in range(6000)).values())).pvalue < 1e-3


def test_a_missing_extra_gives_the_install_command():
    with pytest.raises(MissingExtra, match=r'pip install "\.\[torch\]"'):
        import_extra("no_such_module", "torch")


def test_loading_a_users_function(tmp_path):
    (tmp_path / "mine.py").write_text("def double(x):\n    return 2 * x\n")
    assert load_function(f"{tmp_path}/mine.py:double")(4) == 8
    with pytest.raises(InputError, match="Did you mean 'double'"):
        load_function(f"{tmp_path}/mine.py:doubel")
    with pytest.raises(InputError, match=r"FILE\.py:FUNCTION"):
        load_function(f"{tmp_path}/mine.py")
