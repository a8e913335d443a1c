import json
import math
import random
from datetime import date

import numpy as np
import pandas as pd
import pytest

from benchmarks import bench_analysts as analysts
from benchmarks.bench_synthesis import EXAMPLES
from leakspan import InputError, PrivacyError
from leakspan.audit import probe
from leakspan.core.functions import load_function
from leakspan.core.randomness import Rehearsal
from leakspan.ledger import BudgetExceeded, create_ledger, renew_ledger
from leakspan.report import show, to_json
from leakspan.synthesis import check_certificate, drawing_from, synthesise
from leakspan.synthesis.folding import facts, requests
from leakspan.synthesis.proof.certificate import digest

MEAN = f"{EXAMPLES}/algorithms/mean_income.py:mean_income"
HEAD = "import math\nimport statistics\nimport numpy as np\nfrom collections import Counter, defaultdict\n"
GATED = [name for name, case in analysts.CASE_BY_NAME.items() if case.differ == "record"]


def of_records(reference, private="xs", adjacency="add-remove", **options):
    return synthesise(reference, private=private, differ="record", adjacency=adjacency, **options)


def noiseless(function, *arguments):
    with drawing_from(Rehearsal(0)):
        return function(*arguments, epsilon=10**9)


@pytest.mark.parametrize("name", [*GATED, "top_k", "best_product", "winner_and_margin"])
def test_an_analysts_function_without_its_noise_is_the_original(name):
    case = analysts.CASE_BY_NAME[name]
    truth = case.measured(analysts.PLAIN[name](*case.arguments))
    for adjacency in ("substitute", "add-remove")[: 1 if name == "survey_answers" else 2]:
        found = noiseless(analysts.synthesised(name, adjacency).function, *case.arguments)
        assert case.measured(found) == pytest.approx(truth, rel=5e-3 if "median" in name else 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*GATED, "top_k", "best_product", "all_marginals", "winner_and_margin", "first_week_over"]
)
def test_its_error_is_near_that_of_the_best_known_mechanism(name):
    assert 0.5 < analysts.error_ratio(name, analysts.synthesised(name), runs=150) < analysts.GOAL


VALUES = ["x", "x * 2 - c", "min(x, c)", "abs(x - 3)", "x > c", "1", "-x", "(x if x % 2 else 1)", "half(x)"]
TESTS = ["x > 2", "x != c", "x % 2 == 0 or x > 5", "not x"]
FOLDS = [
    "y = sum({v} for x in xs)",
    "y = sum([{v} for x in xs if {t}]) + len(xs)",
    "zs = [{v} for x in xs]\ny = sum(zs) / len(zs)",
    "zs = [x for x in xs if {t}]\nc = c + 1\ny = len(xs)",
    "y = len([x for x in xs if {t}]) / len(xs)",
    "y = np.var([float({v}) for x in xs])",
    "y = statistics.pstdev(map(lambda x: float({v}), xs))",
    "m = np.mean(xs)\ny = sum(1 for x in xs if x > m + 0.01)",
    "y = sum(1 for x in xs if x > sum(x for x in xs) / len(xs) + 0.01)",
    "a = np.array(xs)\ny = (a[(a > c) & (a < 7)] * 2).sum()",
    "y = 0\nfor x in xs:\n    if {t}:\n        continue\n    z = {v}\n    z += 1\n    y = y + z",
    "y = n = 0\nfor x in xs:\n    if {t}:\n        y += {v}\n"
    "    elif {u}:\n        y -= 1\n    else:\n      "
    "  n += 1\ny += 100 * n",
    "d = {{'a': 0, 'b': 0}}\nfor x in xs:\n    if {t}:\n"
    "        d['a'] += {v}\n    else:\n        d['b'] += "
    "1\ny = d['a'] - 7 * d['b']",
    "d = defaultdict(int)\nfor x in xs:\n    d[x > c] += {v}\ny = d[True]",
    "d = {{}}\nfor k in range(2):\n    d[k] = 5\nfor x in xs:\n    d[x % 2] = d.get(x % 2, 0) + 1\ny = d[1]",
    "zs = []\nfor x in xs:\n    if {t}:\n        zs.append({v})\ny = sum(zs)",
    "y = sum(sum(1 for x in xs if x > c) for c in [1, 4])",
    "y = 0\nfor k in range(3):\n    c += 1\n    y += sum({v} for x in xs)",
    "y = sum({v} for x in xs)\nif c > 2:\n    c = 1\n    y += sum({v} for x in xs)\ny += sum({v} for x in "
    "xs)",
    "y = total([{v} for x in xs], c) + total(xs, 2)",
    "y = int(np.histogram(xs, bins=3, range=(0, 6))[0] @ [1, 10, 100])",
    "y = 0\nfor i in range(len(xs)):\n    x = xs[i]\n    y += {v}",
    "zs = [x for x in xs if {t}]\ny = sum(zs) / len(zs) if zs else -1",
    "try:\n    y = sum({v} for _, x in enumerate(xs))\nexcept ValueError:\n    y = 0",
    "g = defaultdict(list)\nfor x in xs:\n    g[x > c].append({v})\n"
    "y = {{k: sum(vs) for k, vs in g.items()}}.get(True, 0)",
    "y = sum(k * sum({v} for x in xs if x % 3 == k and {t}) for k in range(3))",
    "y = 0\nfor k in [2, 0, 2]:\n    g = [x for x in xs if k == x // 3]\n"
    "    y = 3 * y + len(g) - sum(g) + len(xs)",
    "y = 0\nfor k in range(3):\n    k += c\n    y += sum(1 for x in xs if x == k)",
    "y = round(100 * sum({v} for x in xs) / (len(xs) + 0.37), 3)",
    "y = Counter('big' if {t} else 'small' for x in xs)['big'] + xs.count(c)",
]
HELPERS = """
def half(x):
    return x / 2
def total(vs, c):
    t = 0
    for x in vs:
        t += min(x, c)
    return t
"""


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 300), marks=pytest.mark.slow)])
def test_a_random_function_of_records_computes_what_python_computes(seeds, written):
    for seed in seeds:
        pick, lines = random.Random(seed), ["out = []"]
        for form in (FOLDS[seed % len(FOLDS)], pick.choice(FOLDS)):
            lines += [
                *form.format(v=pick.choice(VALUES), t=pick.choice(TESTS), u=pick.choice(TESTS)).split("\n"),
                "out.append(y)",
            ]
        text = HEAD + HELPERS + "\n    ".join(["def f(xs, c):", *lines, "return out"])
        reference, adjacency = written(text), pick.choice(["add-remove", "substitute"])
        private = of_records(reference, adjacency=adjacency, bounds={"xs": (0, 8)})
        xs, c = [pick.randint(0, 8) for _ in range(pick.randint(1, 9))], pick.randint(1, 5)
        assert noiseless(private.function, xs, c) == pytest.approx(
            load_function(reference)(xs, c), abs=0.01
        ), text


FRAMES = [
    "return df[df.age > 30]['income'].sum()",
    "return df.loc[df['region'].isin(['n']), 'income'].clip(upper=20).mean()",
    "return df['region'].value_counts()",
    "return df.groupby('region').size()",
    "df['rich'] = df['income'] > 15\n    return df.groupby('rich')['age'].median()",
    "return sum(row.income for row in df.itertuples() if row.region == 's') / df.shape[0]",
]
SCHEMA = {
    "columns": {"age": {"bounds": [0, 100]}, "income": {"bounds": [0, 50]}, "region": {"values": ["n", "s"]}}
}


@pytest.mark.parametrize("body", FRAMES)
def test_a_function_of_a_frame_takes_its_bounds_and_keys_from_the_schema(body, written):
    frame = pd.DataFrame({"age": [20, 35, 50, 65], "income": [10, 30, 16, 40], "region": list("nnsn")})
    reference = written(f"def f(df):\n    {body}\n")
    found = noiseless(of_records(reference, "df", schema=SCHEMA).function, frame)
    assert analysts.flat(found) == pytest.approx(analysts.flat(load_function(reference)(frame)), abs=0.02)


def test_a_column_that_is_not_there_is_named_and_not_taken_for_zeros(written):
    reference = written("def f(df):\n    return (df['incme'] > 0).sum()")
    with pytest.raises(InputError, match="Did you mean 'income'"):
        of_records(reference, "df", schema=SCHEMA)
    with pytest.raises(InputError, match="Did you mean 'income'"):
        of_records(reference, "df").function(pd.DataFrame({"income": [1]}), epsilon=1)


ADVICE = {
    "return sum(xs)": ("has no bounds. Give `bounds=", {"bounds": {"xs": (0, 9)}}),
    "return Counter(xs)": ("must be public", {"keys": {"xs": [1, 2]}}),
    "return [x > 1 for x in xs]": ('adjacency="substitute"', {"adjacency": "substitute"}),
    "return max(xs)": ("ask for a high quantile", None),
    "return sum(xs[i] > xs[i - 1] for i in range(len(xs)))": ("own items", None),
    "return xs[0]": ("one by one", None),
    "return [x for x in xs]": ("one by one", None),
    "last = n = 0\n    for x in xs:\n        n += x > last\n        last = x\n    return n": (
        "from one person to the next",
        None,
    ),
    "for x in xs:\n        if x > 1:\n            return 1": ("A loop over people may", None),
    "return sum(1 for x in xs if x > sum(y < x for y in xs))": ("one by one", None),
    "n = 0\n    while sum(x > n for x in xs) > 5:\n        n += 1\n    return n": ("must be known", None),
    "return sum(1 for x in xs if np.random.random() < x)": ("not among the calls", None),
    "return sum(a * b > 0 for a, b in zip(xs, [1, 2]))": ("Name each of them as private", None),
}


@pytest.mark.parametrize("body", ADVICE)
def test_a_refusal_names_its_line_and_its_advice_works(body, written):
    advice, remedy = ADVICE[body]
    reference = written(f"{HEAD}def f(xs):\n    {body}\n")
    with pytest.raises(InputError, match=r"\.py:\d+: ") as refusal:
        of_records(reference)
    assert advice in str(refusal.value)
    assert remedy is None or of_records(reference, **remedy).expected_error is not None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"adjacency": None}, "need an adjacency"),
        ({"bounds": {"income_": (0, 1)}}, "Did you mean"),
        ({"bounds": {"incomes": (1, math.inf)}}, "two finite numbers"),
        ({"sensitivity": 2}, "does not apply"),
        ({"schema": {**SCHEMA, "drafted": True}}, "still a draft"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        of_records(MEAN, "incomes", **options)


@pytest.mark.parametrize(
    ("place", "name", "bug"),
    [
        (facts.Facts, "interval", lambda self, value, at: ("0", "0.001")),
        (requests.Request, "each", lambda self, facts: "lambda x: x * 1e9"),
    ],
)
def test_a_bug_in_finding_folds_leaks_nothing(place, name, bug, monkeypatch):
    monkeypatch.setattr(place, name, bug)
    function = of_records(MEAN, "incomes", "substitute").function
    # A private function passes its claim on at most 1 % of seeds.
    found = probe(function, epsilon=1, pairs=[([0, 0], [0, 9])], arguments={"cap": 9}, calls=4_000, seed=1)
    assert 0.3 < found.strict_bound <= 1


FIRST_QUIET = """
def f(xs, limits, few):
    for limit in limits:
        if sum(1 for x in xs if x > limit) < few:
            return limit
"""


@pytest.fixture(scope="module")
def first_quiet(tmp_path_factory):
    file = tmp_path_factory.mktemp("quiet") / "f.py"
    file.write_text(FIRST_QUIET)
    return of_records(f"{file}:f")


def test_the_prover_decides_on_counts_so_that_noise_does_not_grow_with_their_number(first_quiet):
    assert (first_quiet.certificate.decision.differ, first_quiet.certificate.decision.bounds) == (
        "monotone",
        ("1", "1"),
    )
    scales = []
    with drawing_from(lambda scale: scales.append(scale) or 0):
        assert first_quiet.function(list(range(30)), list(range(200)), 5, epsilon=1) == 25
    assert set(scales) == {2}


EDITS = [
    ("", ""),
    (" + laplace(count_scale)", ""),
    ('adjacency="add-remove"', 'adjacency="substitute"'),
    ("import gated", "import gated\n\ndef laplace(scale):\n    return 0"),
    ("import gated", "import gated\n\ngated = 1"),
    ("import gated", "import gated\nimport os"),
    ("@gated(", "@print\n@gated("),
    ("def f(xs,", "def f(xs: exec('1'),"),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_only_the_gate_that_is_stated_passes_the_check(old, new, first_quiet, tmp_path):
    assert old in first_quiet.source
    (tmp_path / "f.py").write_text(text := first_quiet.source.replace(old, new), encoding="utf-8")
    certificate = first_quiet.certificate.model_copy(update={"source_sha256": digest(text)})
    if not old:
        assert check_certificate(certificate, tmp_path / "f.py") == first_quiet.certificate
        return
    with pytest.raises(PrivacyError, match="does not prove"):
        check_certificate(certificate, tmp_path / "f.py")


def test_many_sums_are_warned_about_and_gain_delta_if_it_is_allowed(written):
    reference = written("def f(xs, cuts):\n    return [sum(x <= cut for x in xs) for cut in cuts]")
    pure, gaussian = of_records(reference), of_records(reference, delta=1e-6)
    assert (pure.grows_with, pure.gaussian, gaussian.gaussian) == (("len(cuts)",), False, True)
    with drawing_from(Rehearsal(0)):
        errors = gaussian.function([0] * 500, [1] * 100, epsilon=1, delta=1e-6)
    # σ is 45, and Laplace noise would give 141. One seed in 10,000 is four standard errors out.
    assert np.std(errors) == pytest.approx(45, rel=0.3)


def test_the_command_reports_what_is_public_and_what_the_function_is_worth(cli, tmp_path):
    out, proof = tmp_path / "private.py", tmp_path / "proof.json"
    function, flags = (
        f"{analysts.FILE}:income_of_patients",
        ("--differ", "record", "--adjacency", "add-remove", "--out", out),
    )
    lists = ("--private", "incomes", "--private", "is_patient", "--bounds", "incomes=0,1000")
    keys = cli("synthesise", function, *lists, *flags, "--certificate", proof, "--json").json
    assert (keys["public"], check_certificate(proof, out).private) == ([], "incomes,is_patient")
    assert 500 < keys["expected_error"]["rms"] < 2_000
    assert load_function(f"{out}:income_of_patients")([500] * 900, [1, 1, 0] * 300, epsilon=1)[
        1
    ] == pytest.approx(600, abs=40)
    for language, words in (("en", "Expected error"), ("fr", "Erreur attendue")):
        shown = cli("synthesise", MEAN, "--private", "incomes", *flags, "--force", "--lang", language).out
        assert (words in shown, "SELECT AVG(income) FROM data" in shown) == (True, True)


def test_noise_that_piles_up_is_warned_about(written):
    result = synthesise(written("def f(q):\n    return sum(x * x for x in q)"), private="q", differ="one")
    assert to_json(result)["piles_up"]
    assert result.expected_error.rms > 100


def test_a_release_is_charged_once_and_a_mistake_costs_nothing(tmp_path, capsys):
    ledger = create_ledger(tmp_path / "b.db", epsilon=1, delta=0, adjacency="add-remove")
    result, incomes = of_records(MEAN, "incomes"), [40.0] * 2_000
    for wrong in ((incomes, math.nan), (incomes,), ("text", 100), (incomes, None)):
        with pytest.raises(InputError):
            result.release(*wrong, epsilon=0.6, ledger=ledger)
    with pytest.raises(InputError, match="must be charged"):
        result.release(incomes, 100, epsilon=0.6)
    with pytest.raises(InputError, match="not add-remove"):
        of_records(MEAN, "incomes", "substitute").release(incomes, 100, epsilon=0.6, ledger=ledger)
    assert not ledger.statement().paid
    first, again = (
        result.release(incomes, cap=100, epsilon=0.6, ledger=ledger, request_id="r") for _ in range(2)
    )
    assert (first.output, again.output, again.replayed) == (pytest.approx(40, abs=2), first.output, True)
    (entry,) = ledger.statement().paid
    assert (float(entry.charge.add_remove.epsilon), float(entry.charge.substitute.epsilon)) == (0.6, 1.2)
    assert (to_json(first)["guarantee"]["epsilon"], "40.0" in json.dumps(entry.charge.details)) == (
        0.6,
        False,
    )
    with pytest.raises(BudgetExceeded):
        result.release(incomes, 100, epsilon=0.6, ledger=ledger)
    renew_ledger(ledger, epsilon=2, delta=0, period="May")
    show(result.release(incomes, 100, epsilon=0.6, ledger=ledger))
    assert "For a person in all periods ε = 3," in " ".join(capsys.readouterr().out.split())


def test_a_release_of_figures_needs_the_adjacency_under_which_they_move(tmp_path):
    ledger = create_ledger(tmp_path / "b.db", epsilon=2, delta=0, adjacency="substitute")
    result = synthesise(f"{EXAMPLES}/algorithms/partial_sum.py:partial_sum", private="q", differ="one")
    with pytest.raises(InputError, match="under which"):
        result.release([1], epsilon=1, ledger=ledger)
    with pytest.raises(InputError, match="whole number"):
        result.release([0.5], epsilon=1, ledger=ledger, adjacency="substitute")
    assert result.release([500], epsilon=1, ledger=ledger, adjacency="substitute").output == pytest.approx(
        500, abs=30
    )
    assert [entry.charge.add_remove for entry in ledger.statement().paid] == [None]
    assert result.release([5], epsilon=1, adjacency="add-remove", seed=1).guarantee.rehearsal


def test_the_text_that_a_ledger_names_by_its_digest_does_not_change():
    assert of_records(MEAN, "incomes").certificate.source_sha256 == (
        "63eebb63226d3f85d06acc021c8f9adacf570d91ee75c96665016c86d572010e"
    )


def test_a_lone_column_is_refused_if_the_schema_says_that_people_have_several_rows(written):
    columns = {"id": {"type": "text"}, "income": {"type": "number", "bounds": [0, 9]}}
    schema = {"person": "id", "columns": columns}
    with pytest.raises(InputError, match="tells people apart by 'id'"):
        of_records(written("def f(incomes):\n    return sum(incomes)\n"), "incomes", schema=schema)


@pytest.mark.parametrize("adjacency", ["substitute", "add-remove"])
@pytest.mark.parametrize(
    "body",
    [
        "old = df[df.age > 30]\n    return [len(old), old['income'].mean()]",
        "return [len(df), df['income'].clip(upper=20).sum()]",
        "return [df['income'].count(), df['income'].mean()]",
        "return [len(df), (df['income'] + df['age']).mean(), df['income'].fillna(0).mean()]",
        "return [df['income'].sum() / len(df), df['income'].var(ddof=0)]",
    ],
)
def test_a_missing_cell_is_passed_over_by_a_frames_statistics_but_counted_by_len(body, adjacency, written):
    frame = pd.DataFrame({"age": [20, 35, 50, 65], "income": [10, None, 16, 40], "region": list("nnsn")})
    reference = written(f"def f(df):\n    {body}\n")
    found = noiseless(of_records(reference, "df", adjacency, schema=SCHEMA).function, frame)
    assert found == pytest.approx(load_function(reference)(frame), abs=0.02)


@pytest.mark.parametrize(("size", "sql"), [("len(df)", "COUNT(*)"), ("df.income.count()", "COUNT(income)")])
def test_the_suggested_query_counts_the_same_people(size, sql, written):
    reference = written(f"def f(df):\n    return [{size}, df.income.mean()]\n")
    assert f"SELECT {sql}, AVG(income) FROM data" == of_records(reference, "df", schema=SCHEMA).query


def test_bounds_are_not_advised_where_they_would_not_help(written):
    body = "def f(xs):\n    return sum({} for x in xs)\n"
    days = "min((x['left'] - x['came']).days, 30)"
    with pytest.raises(InputError, match=r"has no bounds\. Clip it at both ends"):
        of_records(written(body.format(days)))
    stay = of_records(written(body.format(f"max({days}, 0)"))).function
    assert noiseless(stay, [{"came": date(2025, 1, 1), "left": date(2025, 1, 4)}]) == pytest.approx(3)


def test_a_schema_s_person_counts_for_as_many_rows_as_are_allowed(written, cli, tmp_path):
    reference = written("def f(df):\n    return df.groupby('region')['income'].sum()\n")
    schema = {"person": "id", "columns": {"id": {"type": "text"}, **SCHEMA["columns"]}}
    frame = pd.DataFrame({"id": list("aaab"), "region": list("nnsn"), "income": [10, 20, 5, 1]})
    wide = of_records(reference, "df", schema=schema, max_groups=2, max_rows=2)
    assert noiseless(wide.function, frame) == pytest.approx({"n": 31, "s": 5})
    one_row = of_records(reference, "df", schema=schema, max_groups=2)
    assert noiseless(one_row.function, frame) == pytest.approx({"n": 16, "s": 5})
    assert "max_rows" not in of_records(reference, "df", schema=SCHEMA, max_rows=2).source


RATES = """
def rate(part, whole):
    return part / whole
def f(xs, keys):
    people = {{key: 0 for key in keys}}
    for x in xs:
        people[x] += 1
    return [{} for n in people.values()]
"""


@pytest.mark.parametrize(
    ("figure", "of_four"), [("8 / n", 2), ("round(8 // n)", 2), ("math.log2(n)", 2), ("int(rate(8, n))", 2)]
)
def test_a_figure_that_a_noisy_zero_leaves_undefined_does_not_lose_the_others(figure, of_four, written):
    result = of_records(written(HEAD + RATES.format(figure)))
    released = result.release(["a"] * 4, ["a", "rare"], epsilon=10**6, seed=1)
    assert (released.output, released.raised) == ([of_four, None], None)


def test_any_other_failure_after_the_charge_keeps_the_noisy_answers(written, tmp_path, capsys):
    ledger = create_ledger(tmp_path / "b.db", epsilon=100, delta=0, adjacency="add-remove")
    result = of_records(written("def f(xs):\n    return ['few', 'many'][len(xs) // 100]\n"))
    first, again = (result.release([0] * 500, epsilon=100, ledger=ledger, request_id="r") for _ in range(2))
    assert (first.output, first.raised, first.answers) == (None, "IndexError", [{"size": 500}])
    assert (again.replayed, again.answers, len(ledger.statement().paid)) == (True, first.answers, 1)
    show(first)
    assert "IndexError" in capsys.readouterr().out
