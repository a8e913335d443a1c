"""Survey weights in `risk`, against the negative binomial's own sum."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from leakspan import InputError
from leakspan.anonymise import risk
from leakspan.report import to_json


@pytest.mark.parametrize(("size", "weight"), [(1, 1), (1, 50), (1, 20_000), (2, 7.5), (400, 90)])
def test_the_risk_is_the_mean_of_one_over_the_population_count(size, weight):
    others = np.arange(600_000)
    expected = (stats.nbinom.pmf(others, size, 1 / weight) / (size + others)).sum()
    survey = risk(pl.DataFrame({"x": ["a"] * size, "w": [weight] * size}), qi="x", weight="w").survey
    assert (survey.highest, survey.population) == pytest.approx((expected, size * weight), rel=1e-6)


def test_a_person_is_weighed_once_and_the_schema_names_the_weight():
    table = pl.DataFrame({"who": [1, 1, 1, 2], "x": list("aaab"), "w": [10, 10, 30, None]})
    schema = {"person": "who", "weight": "w", "columns": {"x": {"role": "quasi"}, "w": {"type": "number"}}}
    survey = to_json(risk(table, schema=schema))["survey"]
    assert (survey["population"], survey["highest"], survey["expected_uniques"]) == pytest.approx(
        (11, 1, 1.1)
    )
    assert risk(table.drop("w"), schema=schema).survey is None


@pytest.mark.parametrize("weights", [[1, -2], ["1", "many"]])
def test_weights_that_are_no_counts_are_refused(weights):
    with pytest.raises(InputError, match="must hold numbers"):
        risk(pl.DataFrame({"x": ["a", "b"], "w": weights}), qi="x", weight="w")
