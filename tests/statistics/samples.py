"""A small loan table, and short ways to run each stage of a query on it."""

import datetime

import numpy as np
import polars as pl

from leakspan.statistics import preview_query, query
from leakspan.statistics.aggregates import aggregating
from leakspan.statistics.shuffling import Salt

REGIONS = ["north", "south", "east", "west"]
COLUMNS = {
    "region": {"values": REGIONS},
    "shop": {"type": "text"},
    "amount": {"bounds": [-20, 100], "step": 0.01},
    "age": {"bounds": [18, 99], "step": 1},
    "score": {"type": "number"},
    "day": {"type": "date", "bounds": ["2022-01-01", "2024-12-31"]},
    "default": {"values": ["no", "yes"]},
}
BY_PERSON = {"person": "customer", "people": 1000, "columns": COLUMNS}
BY_ROW = {"person": False, "columns": COLUMNS}
NO_NOISE = 1e11
ZONES = pl.DataFrame(
    {"region": ["north", "south", "east"], "zone": ["cold", "warm", "cold"], "rate": [1, 2, 5]}
)
CARD_SCHEMA = {
    "person": "holder",
    "columns": {"spend": {"bounds": [0, 500], "step": 1}, "brand": {"values": ["a", "b"]}},
}
OTHERS = {"lookup": {"zones": ZONES}, "also_schema": {"cards": CARD_SCHEMA}}


def loans(rows=2000, customers=500, seed=0):
    random = np.random.default_rng(seed)
    amounts = pl.Series(random.integers(-2000, 10001, rows) / 100)
    return pl.DataFrame(
        {
            "customer": random.integers(customers, size=rows),
            "region": random.choice(REGIONS, rows),
            "shop": random.choice(["75001", "75002", "13001"], rows),
            "amount": amounts.scatter(range(0, rows, 17), None),
            "age": random.integers(18, 100, rows),
            "score": random.normal(size=rows),
            "day": [
                datetime.date(2022, 1, 1) + datetime.timedelta(int(n))
                for n in random.integers(1096, size=rows)
            ],
            "default": random.choice(["no", "yes"], rows, p=[0.8, 0.2]),
        }
    )


def cards(rows=600, customers=700):
    random = np.random.default_rng(1)
    holders = random.integers(customers, size=rows).astype(str)
    return pl.DataFrame(
        {
            "holder": holders,
            "spend": random.integers(501, size=rows),
            "brand": random.choice(["a", "b"], rows),
        }
    )


def priced(sql, schema=BY_PERSON, adjacency="add-remove", **options):
    cost = {} if "accuracy" in options else {"epsilon": 1}
    return preview_query(sql, schema=schema, adjacency=adjacency, **cost | options)


def rehearse(table, sql, schema=BY_ROW, **options):
    """As a service asks, with no fit check: any table must be answered, in silence."""
    usual = {"adjacency": "add-remove", "epsilon": NO_NOISE, "seed": 0, "fit_check": False}
    return query(table, sql, schema=schema, **usual | options)


def before_noise(table, mechanism, salt="0", portable=True, also=None):
    reading = aggregating(
        table, mechanism.plan, mechanism.bounding, mechanism.sources, None, Salt(salt, portable), also
    )
    with reading as read:
        return read()


def values(result):
    return [tuple(getattr(cell, "value", cell) for cell in row.values()) for row in result.rows]
