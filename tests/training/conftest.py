import datetime

import numpy as np
import polars as pl
import pytest
import tomlkit

JOBS = ["clerk", "nurse", "farmer"]


def loans(rows, seed):
    """Defaults depend on a number, a category, a date and a postcode."""
    generator = np.random.default_rng(seed)
    income, job = generator.lognormal(10, 0.5, rows), generator.integers(3, size=rows)
    days, department = generator.integers(700, size=rows), generator.choice([1, 13, 75], rows)
    risk = -2 * (np.log(income) - 10) + (job - 1) + (days - 350) / 200 + 2 * (department == 75) - 1
    return pl.DataFrame(
        {
            "id": [f"c{row}" for row in range(rows)],
            "note": ["called back"] * rows,
            "income": income.round(2),
            "job": np.array(JOBS)[job],
            "opened": [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in days],
            "postcode": [f"{number:02}100" for number in department],
            "default": np.where(generator.logistic(size=rows) < risk, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def table():
    return loans(3021, seed=0)


@pytest.fixture(scope="session")
def held_out():
    return loans(1500, seed=1)


@pytest.fixture
def schema():
    return {
        "person": "id",
        "people": 3000,
        "columns": {
            "id": {"role": "identifier", "type": "text"},
            "note": {"type": "text"},
            "income": {"type": "number", "bounds": [0, 1e9]},
            "job": {"type": "category", "values": JOBS},
            "opened": {"type": "date"},
            "postcode": {"type": "postcode"},
            "default": {"type": "category", "values": ["no", "yes"]},
        },
    }


@pytest.fixture
def request_for(schema):
    """The arguments of a quick, seeded `train`."""
    from leakspan.training import Recipe

    usual = {"schema": schema, "label": "default", "epsilon": 3, "adjacency": "substitute", "seed": 1}
    return lambda **changes: {**usual, "recipe": Recipe(steps=5), **changes}


@pytest.fixture
def train_command(cli, tmp_path, monkeypatch, table, schema):
    """Run `leakspan train` in a folder that holds loans.csv and loans.toml."""
    monkeypatch.chdir(tmp_path)
    table.write_csv("loans.csv")
    (tmp_path / "loans.toml").write_text(tomlkit.dumps(schema))
    usual = "--schema loans.toml --epsilon 3 --adjacency substitute --steps 5 --out model"

    def call(*flags, source="loans.csv"):
        label = [] if "--label" in flags else ["--label", "default"]
        return cli("train", source, *usual.split(), *label, *flags)

    return call
