import numpy as np
import pytest
from scipy import stats

from leakspan.core.randomness import Randomness, Rehearsal
from leakspan.mechanisms import rounded_gaussian as plain

pytest.importorskip("cryptography")

from leakspan.mechanisms import bulk_gaussian as bulk

FALSE_ALARM = 1e-4


def both(bits, content):
    theirs = plain._kept_proposals(bits, len(content) // 12, bulk._Replay(content, Rehearsal(0)))
    return bulk.kept_proposals(bits, content, Rehearsal(0)), theirs


@pytest.mark.parametrize("bits", [0, 31, 50])
def test_the_same_bytes_give_the_draws_of_the_plain_sampler(bits):
    ours, theirs = both(bits, Rehearsal(bits).read(12 * 200_000))
    assert len(ours) > 170_000
    assert np.array_equal(ours, theirs)


def test_a_close_case_is_decided_exactly():
    """In the far tail a float's chance is 0. Zeros, which are under any true chance, must be kept."""

    class Zeros(Rehearsal):
        def read(self, count):
            return bytes(count)

    slot = int(np.searchsorted(plain._table()[0], 45 * 16))
    content = (slot << 47).to_bytes(8, "little") + bytes(4)
    assert bulk.kept_proposals(0, content, Zeros(0)).tolist() == [45]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_gets_noise_of_the_right_size(dtype):
    summed = np.linspace(-50, 50, 200_000, dtype=dtype)
    noise = bulk.noisy_sum(summed, 0.5, plain.noise_grid(3), Rehearsal(1)) - summed
    agrees = [stats.kstest(noise / (1.5 * k), "norm").pvalue > FALSE_ALARM for k in (0.96, 1, 1.04)]
    assert agrees == [False, True, False]


def test_no_stretch_of_noise_is_used_twice():
    drawn = np.concatenate([part for _ in range(2) for part in bulk.draws(50, 40_000, Randomness())])
    # Two equal draws come by chance with probability under 1e-6.
    assert len(np.unique(drawn)) == len(drawn) == 80_000


def test_the_low_bits_of_the_sum_do_not_reach_the_release():
    grid = plain.noise_grid(1)
    first, second = (bulk.noisy_sum(np.full(99, 1 + tiny), 1, grid, Rehearsal(2)) for tiny in (0.0, 1e-12))
    assert np.array_equal(first, second)
