"""The bank's old model, made with no privacy: the rate of default among past applicants of the same kind.

Many kinds hold only a few people, so it remembers a little of each.
"""

from pathlib import Path

import polars as pl

KIND = ["job", "overdrafts", "sex"]


def fit(applicants, defaulted):
    past = applicants.select(*KIND, defaulted=pl.Series(defaulted))
    overall = past["defaulted"].mean()
    rates = past.group_by(KIND).agg(rate=(pl.col("defaulted").sum() + overall) / (pl.len() + 1))

    def rate_of_default(new):
        matched = new.join(rates, on=KIND, how="left", maintain_order="left")
        return matched["rate"].fill_null(overall).to_numpy()

    return rate_of_default


def predict(applicants):
    """It is fitted again at each call, so that the demo needs no file of weights."""
    past = pl.read_csv(Path(__file__).with_name("applicants.csv"), columns=[*KIND, "default"])
    return fit(past, past["default"] == "yes")(applicants)


def train(data, seed):
    """The attacker trains models of his own in the same way, to compare with."""
    return fit(data.features, data.labels)
