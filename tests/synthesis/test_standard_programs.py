import math

import pytest

from benchmarks import bench_synthesis as standard
from leakspan.synthesis import Verdict, verify


@pytest.mark.parametrize("name", standard.PROGRAMS)
@pytest.mark.slow
def test_each_standard_program_gets_its_known_bounds_and_no_more_noise_than_published(name):
    expected, result = standard.PROGRAMS[name], standard.synthesised(name)
    assert result.certificate.bounds == expected.bounds
    assert not result.grows_with_length
    assert all(standard.variance_ratio(result, expected, cut_off) <= 1 + 1e-9 for cut_off in (1, 2, 10, 100))
    assert verify(result.function, private="q", differ=expected.differ).verdict is Verdict.PROVED
    # A private function is refuted by at most 1 % of seeds.
    assert not standard.is_refuted_by_probe(name, result, calls=4_000)


@pytest.mark.parametrize("name", standard.BROKEN)
def test_each_broken_mechanism_is_refuted_by_two_neighbours_and_an_output(name):
    result = standard.verified(name)
    assert result.verdict is Verdict.REFUTED
    assert result.certificate is None
    witness = result.witness
    changes = [abs(a - b) for a, b in zip(witness.first, witness.second, strict=True)]
    assert (sum(changes) if result.differ == "one" else max(changes)) == 1
    assert witness.first_at_least > math.exp(witness.claimed) * witness.second_at_most
