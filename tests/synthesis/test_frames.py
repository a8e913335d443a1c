"""With no noise, a function of a frame gives what pandas gives, missing cells, dates and codes included."""

import math
from datetime import date

import numpy as np
import pandas as pd
import pytest

from leakspan import InputError
from leakspan.core.functions import load_function
from leakspan.core.options import as_flag, spelling_options
from leakspan.core.randomness import Rehearsal
from leakspan.report import show
from leakspan.synthesis import drawing_from, synthesise, worth
from leakspan.synthesis.folding import made_up

FRAME = pd.DataFrame(
    {
        "age": [20, 35, 50, 65, 80, 31, 18],
        "pay": [10, None, 16, 40, None, 3, 7],
        "region": ["w", "n", "s", "w", "w", "s", None],
        "sex": [1, 2, 2, 1, 2, 2, 2],
        "year": [3, 4, 4, 3, 4, 4, 5],
        "seen": pd.to_datetime(["2024-01-05", "2024-03-01", "2024-03-09", None, *["2025-07-01"] * 3]),
    }
)
SCHEMA = {
    "columns": {
        "age": {"bounds": [0, 80]},
        "pay": {"bounds": [0, 50]},
        "region": {"values": ["w", "s", "n"]},
        "sex": {"values": ["1", "2"]},
        "year": {"bounds": [0, 9]},
        "seen": {"type": "date", "bounds": [date(2024, 1, 1), date(2025, 12, 31)]},
    }
}
HEAD = """import math
import numpy as np
import pandas as pd
from collections import Counter
ZONES = {"n": "cold", "s": "warm", "w": "warm"}
RATES = {"n": 1, "s": 3}
BANDS = ["young", "middle", "old"]
def spread(figures):
    return max(figures) - min(figures)
"""
MEANS = "df.groupby('region')['age'].mean()"
CODES = [
    "(df.sex == 2).sum(), df.sex.isin([1]).sum(), len(df[df.sex != 1]), (df.sex >= 2).mean()",
    "ages = df.groupby('sex')['age'].mean(); 1 - ages[2] / ages[1]",
    "Counter(row.sex for row in df.itertuples())[2]",
    "[sum(row.age for row in df.itertuples() if row.sex == code) for code in (1, 2)]",
]
BODIES = [
    # A Series gives its values, in its own order.
    f"max({MEANS}), sorted({MEANS}), [age for age in {MEANS}], spread({MEANS})",
    f"means = {MEANS}; means.tolist(), means.idxmax(), means.idxmin(), means.mean(), np.mean(means)",
    f"means = {MEANS}; means[means > 38], (means + 0.2).round(), round(-means / 7, 1)",
    f"means = {MEANS}; means.loc['s'], means.iloc[0], (df.pay - means['s']).mean(), np.mean(df.pay)",
    f"means = {MEANS}; means /= means.sum(); 100 * means, means.cumsum(), means.nsmallest(2)",
    f"{MEANS}.sort_values(ascending=False).index.tolist(), list({MEANS}.values), {MEANS}[:1]",
    "df.region.value_counts().head(2).index.tolist(), df.region.value_counts().sort_index().tolist()",
    "df.region.value_counts(normalize=True).round(3).to_dict()",
    "df[df.age > 30].groupby('region').size() / df.groupby('region').size()",
    "df.groupby('region').size() / len(df), df.groupby('region').age.sum().max()",
    "a, b = df.groupby('sex').size(); a - b",
    "sums = df.groupby('sex')[['pay', 'age']].sum(); (sums['pay'] / sums['age']).tolist()",
    "df.groupby('region').agg(n=('age', 'size'), age=('age', 'mean'))",
    "df.groupby('region')['age'].agg(['sum', 'count']).to_dict(), df.groupby('region').agg({'age': 'sum'})",
    f"(df.age > df.region.map({MEANS})).sum()",
    # A comparison with a missing cell is false, and the person still counts.
    "(df.pay > 8).mean(), len(df[df.pay > 8]) / len(df), df.pay.between(5, 20).mean(), df.pay.ge(10).mean()",
    "len(df[~(df.pay > 8)]), len(df[(df.pay > 8) | (df.age > 30)]), (df.pay * 2 != 20).sum()",
    "np.where(df.pay > 8, 2, 1).sum(), (df.pay + df.age).fillna(1).mean(), (df.pay * 2).isna().sum()",
    "sum(math.isnan(row.pay) for row in df.itertuples()), sum(pay < 9 for pay in df.pay) / len(df)",
    "df['old'] = df[df.age > 40]['age']; df.old.mean(), df.old.count()",
    "df.dropna(subset=['pay']).age.mean(), len((df.pay * 2).dropna()), df.pay.isnull().sum(), df.empty",
    "df.assign(rich=df.pay > 8).groupby('rich').size()",
    # Dates, text and tables.
    "(df.seen.dt.month == 3).mean(), (df.seen >= '2024-03-05').sum(), (df.seen.dt.dayofweek > 3).sum()",
    "df.groupby(df.seen.dt.year).size().tolist(), df.seen.dt.month.value_counts()[7]",
    "sum(row.year == 4 for row in df.itertuples()), sum(day.year == 2024 for day in df.seen)",
    "(df.region.str.upper() == 'W').mean(), df.region.dropna().str.startswith('s').sum()",
    "(df.region.map(ZONES) == 'warm').sum(), df.region.map(ZONES).value_counts()",
    "df.region.map(RATES).mean(), df.groupby('sex').size(), df.groupby(['sex', df.age > 30]).size()[2, True]",
    "df.groupby(pd.cut(df.age, [18, 35, 65, 79], labels=BANDS), observed=False).size().tolist()",
    "pd.cut(df.pay, bins=[3, 10, 40], labels=['b', 'a'], right=False).value_counts(sort=False)",
    # Rounding can take a value past its bound.
    "sum(math.ceil(age / 12) for age in df.age), sum(round(age, -2) for age in df.age)",
    "np.average(df.age, weights=df.year), sum(min(row.age / row.year, 15) for row in df.itertuples())",
    # Other spellings.
    f"means = {MEANS}; (df.region.value_counts() / means).tolist(), means.iloc[:2], means.loc[means > 38]",
    f"means = {MEANS}; (means[means > 38] - means).fillna(-1)",
    f"means = {MEANS}; n = 0; for age in df.age: n += age > means.max(); n",
    "df.groupby('region').count()['pay'], ((df.age > 30) + (df.year > 3)).sum(), (df.age**0.5).sum()",
    "(df.age // 20 * 20).value_counts().sort_index(), (df.age > 30).astype('int').mean()",
    "x = df.age * 1; x -= 10; df['year'] *= 2; x.mean(), df.year.sum()",
    "df.age.quantile([0.25, 0.5]).index.tolist()",
    "out = {'n': df.region.value_counts()}; out['m'] = out['n'] * 2; max(out['n']), min(out['m'])",
    "out = []; for key, group in df.groupby('region'): out.append((key, len(group), group.age.mean())); out",
    "out = {}; for key, group in df.groupby('sex'): out[key] = (group.pay > 8).mean(); out",
    "{key: group.age.mean() for key, group in df.groupby('sex')}",
    "n = {}; for sex in df.sex:;     if sex in n: n[sex] += 1;     else: n[sex] = 1; n[2]",
    *CODES,
]


def private(body, written, adjacency="add-remove"):
    *before, last = body.split("; ")
    reference = written(HEAD + "\n    ".join(["def f(df):", *before, f"return {last}"]))
    result = synthesise(reference, private="df", differ="record", adjacency=adjacency, schema=SCHEMA)
    return load_function(reference), result.function


def leaves(value):
    if isinstance(value, pd.Series | pd.DataFrame | dict):
        return [leaf for pair in value.items() for leaf in leaves(pair)]
    if isinstance(value, list | tuple | np.ndarray):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def noiseless(function, frame):
    with drawing_from(Rehearsal(0)):
        return leaves(function(frame, epsilon=10**9))


@pytest.fixture(autouse=True)
def few_made_up_people(monkeypatch):
    monkeypatch.setattr(made_up, "MADE_UP_SIZE", 5)
    monkeypatch.setattr(worth, "_RUNS", 1)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("adjacency", ["substitute", pytest.param("add-remove", marks=pytest.mark.slow)])
def test_it_computes_what_pandas_computes(body, adjacency, written):
    original, function = private(body, written, adjacency)
    assert noiseless(function, FRAME) == pytest.approx(leaves(original(FRAME.copy())), abs=2e-3)


@pytest.mark.parametrize("body", CODES)
def test_a_code_may_come_as_text_as_it_does_in_a_plan(body, written):
    original, function = private(body, written)
    found = noiseless(function, FRAME.astype({"sex": str}))
    assert found == pytest.approx(leaves(original(FRAME)), abs=2e-3)


def test_a_share_of_a_key_that_nobody_has_is_nan_and_the_others_are_kept(written):
    _, function = private("df[df.age > 30].groupby('region').size() / df.groupby('region').size()", written)
    n, share_of_n, *others = noiseless(function, FRAME[FRAME.region != "n"])
    assert (n, math.isnan(share_of_n), others) == ("n", True, ["s", 1, "w", pytest.approx(2 / 3)])


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (f"{MEANS}.diff()", "call .to_dict"),
        ("(df.seen.dt.quarter == 1).sum()", "one by one"),
        (f"{MEANS}.loc[:'s']", "call .to_dict"),
        ("df.groupby('sex')[['age', 'pay']].sum() / 2", "one column"),
        ("df.count()", "name one column"),
        ("df.size", "name one column"),
        ("df.groupby('sex').count()", "name one column"),
        ("(df.index > 3).sum()", "one by one"),
        ("df.age.corr(df.pay)", r"\.corr\(…\) is not known"),
        ("pd.cut(df.age, 3).value_counts()", "a list of edges and a list of labels"),
        ("df.groupby('age').size()", "--keys age=A,B,C or a --schema that states them"),
        ("sum(spread([age]) for age in df.age)", "--bounds spread=LOW,HIGH, or clip"),
    ],
)
def test_what_would_be_computed_wrongly_is_refused(body, advice, written):
    with spelling_options(as_flag), pytest.raises(InputError, match=advice):
        private(body, written)


def test_the_report_says_how_many_of_a_persons_rows_are_kept(written, capsys):
    schema = {"person": "id", "columns": {"id": {"type": "text"}, **SCHEMA["columns"]}}
    reference = written("def f(df):\n    return df.groupby('region').size()")
    terms = {"adjacency": "add-remove", "schema": schema, "max_rows": 3, "max_groups": 2}
    show(synthesise(reference, private="df", differ="record", **terms))
    assert "at most 3 for a key, and keys: at most 2." in " ".join(capsys.readouterr().out.split())
