"""The gate is private whatever runs behind it. These bodies are written to leak."""

import itertools
import math
import random
import sys
from collections import Counter, namedtuple
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from leakspan import InputError, PrivacyError
from leakspan.audit import probe
from leakspan.core.functions import load_function
from leakspan.core.randomness import Rehearsal
from leakspan.ledger.accidents import is_accident
from leakspan.ledger.privacy_filter import epsilon_for
from leakspan.mechanisms import quantiles
from leakspan.statistics import query
from leakspan.synthesis import drawing_from, synthesise
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.inputs import Takes
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.records import people, scores, spending
from leakspan.synthesis.records.checker import check_gated

ADD_REMOVE = 'differ="record", adjacency="add-remove"'
SUBSTITUTE = 'differ="record", adjacency="substitute"'
COUNTED = f'{SUBSTITUTE}, size="public"'


@pytest.fixture
def behind(written):
    def make(body, gate=ADD_REMOVE, top=""):
        head = f"import math\nimport numpy as np\nfrom leakspan.synthesis import gated\n{top}\n"
        return load_function(
            written(
                f'{head}@gated(private=["d"], {gate})\ndef f(d, w=None, *, epsilon, delta=0):\n    {body}\n'
            )
        )

    return make


def exactly(function, *arguments):
    with drawing_from(lambda scale: 0):
        return function(*arguments, epsilon=1)


REFUSED = {
    "the data inside the handle": ("return d._records", ""),
    "the handle as a result": ("return d", ""),
    "the handle in one person's code": ("return d.count(lambda x: d.size())", ""),
    "a method that keeps what it is given": ("seen = []\n    d.count(seen.append)\n    return seen", ""),
    "a generator shared by all": ("g = (k for k in range(9))\n    return d.count(lambda x: next(g))", ""),
    "a global that is set": ("return d.count(h)", "def h(x):\n    global last\n    last = x"),
    "an attribute that is set": ("return d.count(h)", "def h(x):\n    h.count = x"),
    "printing": ("return d.count(lambda x: print(x))", ""),
    "a file": ("return d.count(lambda x: np.array(x).tofile('x'))", ""),
    "an import": ("return d.count(h)", "def h(x):\n    import os"),
    "an import by its builtin": ("return d.count(lambda x: __import__('os'))", ""),
    "a module by another name": ("return d.count(lambda x: os)", "import os"),
    "attributes by format": ("return '{0._records}'.format(d)", ""),
    "attributes by a pattern": ("match d:\n        case int(real=r):\n            return r", ""),
    "unset memory": ("return d.count(lambda x: np.abs([1.0], where=False)[0])", ""),
    "unset memory by a dictionary": ("return d.count(lambda x: np.abs([1.0], **w)[0])", ""),
    "unset memory by bytes": ("return b''.join([np.ones(9).cumsum(0, 'g')])", ""),
    "a warning after the person's turn": ("return d.count(lambda x: x.append(h()))", "async def h(): pass"),
    "the error that the caller handles": ("return d.count(h)", "def h(x):\n    raise"),
    "an error that Python would print": (
        "return d.count(lambda x: next(h(x)))",
        "def h(x):\n    try:\n        yield 1\n    finally:\n        raise ValueError(x)",
    ),
}


@pytest.mark.parametrize("way", REFUSED)
def test_a_way_out_is_refused(way, behind):
    body, top = REFUSED[way]
    with pytest.raises(InputError):
        behind(body, top=top)([1, 2], epsilon=1)


@pytest.mark.parametrize(
    "way",
    [
        "Counter.copy(int)",
        "str(np.ones(9).cumsum(0, 'g'), 'latin1')",
        "np.linspace(0, 1, dtype='V16', retstep=True)",
    ],
)
def test_neither_a_maker_of_classes_nor_raw_memory_can_be_had(way, behind):
    with pytest.raises((AttributeError, TypeError)):
        behind(f"{way}", top="from collections import Counter")([1], epsilon=1)


def test_text_and_counters_work_as_usual(behind):
    body = "return isinstance(w, str), str.upper(w), str(1), np.array([1], str)[0], Counter(w, b=1)['b']"
    assert exactly(behind(body), [], "bb") == (True, "BB", "1", "1", 3)


def test_a_date_that_python_cannot_hold_is_a_missing_cell(behind):
    frame = pl.DataFrame({"day": [1, 10**8], "x": [1, 1]}).cast({"day": pl.Date})
    for table in (frame, frame.to_arrow()):
        assert exactly(behind("return [d.count(lambda r: r[k], split=2) for k in ('day', 'x')]"), table) == [
            1,
            2,
        ]
    assert exactly(behind("return d.count(lambda day: day.year == 1970)"), frame["day"]) == 1


@pytest.mark.parametrize("then", ["raise error", "raise ValueError(n) from error"])
def test_a_lack_of_memory_after_the_noise_earns_no_free_retry(then, behind):
    body = f"n = d.size()\n    try:\n        [0] * 10**18\n    except Exception as error:\n        {then}"
    with pytest.raises(InputError, match="memory") as caught:
        behind(body)([1], epsilon=1)
    assert not is_accident(caught.value)


@pytest.mark.parametrize(
    "signature", ["d, *, epsilon, delta=0.9", "d, delta=0.9, *, epsilon", "epsilon=99, /, d=0, **named"]
)
def test_a_program_that_chooses_its_own_budget_has_no_certificate(signature, written):
    result = synthesise(
        written("def f(d):\n    return len(d)\n"), private="d", differ="record", adjacency="add-remove"
    )
    check_gated(result.certificate, result.source, Effort())
    with pytest.raises(Undecided, match="own delta"):
        check_gated(result.certificate, result.source.replace("d, *, epsilon", signature), Effort())


CARRIED = {
    "a public list": ("return d.total(lambda x: w.append(x) or len(w), 0, 9), w", ""),
    "a constant": ("return d.total(lambda x: SEEN.append(x) or len(SEEN), 0, 9), SEEN", "SEEN = []"),
    "a default": (
        "return d.total(h, 0, 9), []",
        "def h(x, seen=[]):\n    seen.append(x)\n    return len(seen)",
    ),
    "a closure": (
        "n = 0\n    def h(x):\n        nonlocal n\n        n += 1\n        return n\n    return d.total(h, "
        "0, 9), [] * n",
        "",
    ),
    "a record that people share": ("return d.total(lambda x: x.append(0) or len(x), 0, 9), []", ""),
    "an array": (
        "a = np.zeros(1)\n    return d.total(lambda x: np.maximum(a + 1, 0, out=a)[0], 0, 9), list(a[a > 0])",
        "",
    ),
}


@pytest.mark.parametrize("way", CARRIED)
def test_nothing_is_carried_from_one_person_to_the_next_or_out(way, behind):
    body, top = CARRIED[way]
    assert exactly(behind(body, top=top), [[]] * 3, []) == (3, [])


def test_a_person_who_fails_or_overflows_adds_zero_or_a_bound_and_nothing_is_said(behind, capsys, recwarn):
    function = behind("return d.total(lambda x: np.log(x) * 0 + 10 / x, -5, 5)")
    assert exactly(function, [10, 0, -1, "text", None, math.nan, object(), [], 1e-320, 1]) == 1 + 5 + 5
    assert (capsys.readouterr().err, list(recwarn)) == ("", [])


def test_the_budget_cannot_be_spent_twice(behind):
    with pytest.raises(PrivacyError, match="more than its budget"):
        behind("return d.count(lambda x: x, split=2), d.size(split=2), d.size(split=1000)")([1], epsilon=1)
    with pytest.raises(InputError, match="split"):
        behind("return d.size(split=0.5)")([1], epsilon=1)


def test_the_number_of_people_is_public_only_under_substitution(behind):
    with pytest.raises(InputError, match="only under substitution"):
        behind("return d.size()", f'{ADD_REMOVE}, size="public"')
    with pytest.raises(InputError, match="how many"):
        behind("return d.flip(lambda x: x)", SUBSTITUTE)([1], epsilon=1)


def test_a_person_counts_once_in_any_kind_of_table(behind):
    function = behind("return d.count(lambda row: str(row['x']), ['1', '2'])", f'{ADD_REMOVE}, person="id"')
    rows = [{"id": 7, "x": 1}] * 5 + [{"id": 8, "x": 2}, {"id": 9, "x": None}, {"id": None, "x": 1}]
    named = [namedtuple("Row", "id x")(**row) for row in rows]
    for table in (rows, named, pd.DataFrame(rows), pl.DataFrame(rows), pl.DataFrame(rows).to_arrow()):
        assert exactly(function, table) == {"1": 1, "2": 1}
    with pytest.raises(InputError, match="no column 'id'"):
        exactly(function, pd.DataFrame({"x": [1]}))


def test_a_whole_number_and_its_text_are_one_key(behind):
    for keys in ([1, 2], ["1", "2"]):
        counts = exactly(behind("return d.count(lambda x: x, w)"), [1, "1", "2", "x", "3"], keys)
        assert counts == dict(zip(keys, [2, 1], strict=True))


def test_items_that_name_no_person_never_count_as_people(behind):
    function = behind("return d.size()", f'{ADD_REMOVE}, person="id"')
    assert exactly(function, [{"id": 7}, (7, 1), (7, 2)]) == 1
    with pytest.raises(InputError, match="must hold rows"):
        exactly(function, [(7, 1), (7, 2)])


class Ledger:
    """Stands in for the noise, and keeps each question with the noise that it would have had."""

    def __init__(self, monkeypatch):
        self.asked = []
        real = spending.Spending.noisy

        def noisy(spent, sums, moved, split):
            with drawing_from(lambda scale: scale):
                scales = real(spent, [0] * len(sums), moved, split)
            self.asked.append(("sums", sums, scales, moved))
            return sums

        def choice(values, weight, source, counts=None):
            spread = np.repeat(np.array(values, float) * float(weight), 1 if counts is None else counts)
            self.asked.append(("choice", spread - np.logaddexp.reduce(spread), None, None))
            return 0

        monkeypatch.setattr(spending.Spending, "noisy", noisy)
        monkeypatch.setattr(people, "exponential_choice", choice)
        monkeypatch.setattr(quantiles, "exponential_choice", choice)
        monkeypatch.setattr(scores, "exponential_choice", choice)

    def loss(self, function, first, second):
        """The exact privacy loss between two inputs."""
        sides = []
        for data in (first, second):
            self.asked = []
            function(data, epsilon=1)
            sides.append(self.asked)
        total = 0
        for (kind, one, scales, moved), (_, other, same, _) in zip(*sides, strict=True):
            assert scales == same
            if kind == "choice":
                total += abs(one - other).max()
            elif moved.l1:
                assert sum((a - b) ** 2 for a, b in zip(one, other, strict=True)) <= moved.l2_squared
                total += float(
                    sum(Fraction(abs(a - b)) / scale for a, b, scale in zip(one, other, scales, strict=True))
                )
        return total


KEYED = "lambda x: (x[0], x[1]), -2, 5, keys='ab'"
QUESTIONS = [
    "d.count(lambda x: x[1] > 0)",
    "d.count(lambda x: x[0], 'ab')",
    *(f"d.{method}({KEYED})" for method in ("total", "moments", "variance")),
    *(f"d.{method}(lambda x: x[1], 3, 5, everyone=True)" for method in ("total", "moments", "variance")),
    "d.quantile(lambda x: x[1], 0.5, -2, 5)",
    "d.quantile(lambda x: (x[0], x[1]), 0.25, -2, 5, keys='ab')",
    "d.best(lambda x, c: c * x[1], [-1, 0, 1], -2, 5)",
    "d.best(lambda x, c: x[0] == c, 'abcdefgh', 0, 1)",
]
PEOPLE = [("a", -9), ("a", 9), ("b", 9), ("b", 3.3), ("c", 1), None]


@pytest.mark.parametrize("gate", [ADD_REMOVE, SUBSTITUTE, COUNTED])
@pytest.mark.parametrize("question", QUESTIONS)
def test_no_neighbour_loses_more_than_epsilon_and_some_lose_a_good_part_of_it(
    question, gate, behind, monkeypatch
):
    function, ledger = behind(f"return {question}", gate), Ledger(monkeypatch)
    losses = []
    for others in ([("a", 9)] * 6, [("a", -9), ("b", 1), ("b", 9)]):
        if gate != ADD_REMOVE:
            pairs = [(one, other) for at, one in enumerate(PEOPLE) for other in PEOPLE[:at]]
            losses += [ledger.loss(function, [*others, one], [*others, other]) for one, other in pairs]
        if gate != COUNTED:
            losses += [ledger.loss(function, others, [*others, one]) for one in PEOPLE]
    assert 0.25 < max(losses) <= 1 + 1e-9


@pytest.mark.parametrize(
    ("differ", "moves"), [("all", (2, -2, -2)), ("monotone", (2, 0, 0)), ("one", (-2, 0, 0))]
)
@pytest.mark.parametrize("question", ["d.top(1)", "d.top(2, lowest=True)", "d.noisy()"])
def test_figures_lose_no_more_than_epsilon(question, differ, moves, behind, monkeypatch):
    function = behind(f"return {question}", f'differ="{differ}", sensitivity="2", step="1/10"')
    ledger = Ledger(monkeypatch)
    losses = [ledger.loss(function, base, list(np.add(base, moves))) for base in ([0, 50, 50], [50, 0, 0])]
    assert 0.3 < max(losses) <= 1 + 1e-9


def test_the_order_of_a_dictionary_shows_nothing(behind):
    assert list(exactly(behind("return d.noisy()", 'differ="all"'), {"b": 9, "a": 1})) == ["a", "b"]


def test_randomised_response_turns_answers_over_at_its_rate(behind):
    # At the true rate, one seed in 15,000 is four standard errors out; a rate for ε = 1.15 is nine away.
    with drawing_from(Rehearsal(1)):
        turned = Counter(behind("return d.flip(lambda x: x)", COUNTED)([0] * 20_000, epsilon=1))[True]
    assert turned / 20_000 == pytest.approx(1 / (1 + math.e), abs=4 * 0.00314)


def test_gaussian_noise_is_chosen_where_it_is_less_and_spends_no_more_than_its_budget(behind, monkeypatch):
    variances = []
    monkeypatch.setattr(spending, "gaussian_draw", lambda variance, source: variances.append(variance) or 0)
    function = behind("return [d.count(lambda x: x > k, split=w) for k in range(w)]")
    function([1], 2, epsilon=1, delta=1e-6)
    function([1], 50, epsilon=1, delta=0)
    assert not variances
    function([1], 50, epsilon=1, delta=1e-6)
    spent = epsilon_for(sum(1 / (2 * variance) for variance in variances), Fraction(1, 10**6))
    assert (len(variances), float(spent)) == (50, pytest.approx(1, abs=1e-3))


def test_the_probe_finds_nearly_epsilon_and_no_more(behind):
    # A private function passes its claim on at most 1 % of seeds.
    function = behind("return d.total(lambda x: x * 1e9, 0, 1)")
    assert 0.7 < probe(function, epsilon=1, pairs=[([0], [0, 1])], calls=8_000, seed=1).strict_bound <= 1


NOON, DAY = datetime(2020, 1, 1, 12), np.datetime64("2020-01-01")
# Five people, one more who changes the type of their column, and a test that the five pass.
RETYPED = {
    "rows of an array": (np.array, [1, 2], [3, np.nan], "str(x[0]) == '1'"),
    "rows of objects": (np.array, [1, 2], [3, None], "x.sum() == 3"),
    "tables of objects": (np.array, [[1, 2]], [[3, None]], "x.sum() == 3"),
    "rows with gaps": (np.array, [1.5, np.nan], [3, None], "(x * 2)[0] == 3 and np.isnan(x[1])"),
    "rows beside text": (lambda v: pd.DataFrame(v).to_numpy(), [1, 2], [3, "?"], "x.sum() == 3"),
    "rows of times": (np.array, [DAY], [DAY - np.timedelta64(1, "ns")], "x[0] >= w"),
    "flags in a frame": (lambda v: pl.Series(v).to_pandas(), [True], [None], "x.sum() == 1"),
    "lists in a frame": (lambda v: pl.Series(v).to_pandas(), [1], [None], "str(x[0]) == '1'"),
    "times in a frame": (pd.Series, NOON, "?", "x >= w"),
    "the unit of times": (np.array, DAY, DAY + np.timedelta64(1, "ns") - np.timedelta64(999, "D"), "x >= w"),
    "the unit of spans": (np.array, np.timedelta64(1, "D"), np.timedelta64(1, "ns"), "x is None"),
    "the scale of decimals": (pl.Series, Decimal("1.5"), Decimal("2.125"), "str(x) == '1.5'"),
}


@pytest.mark.parametrize("way", RETYPED)
def test_one_person_does_not_change_how_the_others_are_read(way, behind):
    column, usual, odd, test = RETYPED[way]
    function = behind(f"return d.count(lambda x: {test})")
    without, with_one = (
        exactly(function, column([usual] * 5 + more), date(2020, 1, 1)) for more in ([], [odd])
    )
    assert (without, with_one - without in (0, 1)) == (5, True)


def test_a_cell_that_pandas_cannot_give_raises_nothing(behind):
    days = pd.array(pa.array([1, 10**8], pa.int32()).cast(pa.date32()), pd.ArrowDtype(pa.date32()))
    zoned = pd.Series(np.array([1, 10**13], "datetime64[s]")).dt.tz_localize("UTC").dt.tz_convert("CET")
    for column in (pd.Series(days), zoned):
        for values in (column, column.array, pd.Index(column)):
            assert exactly(behind("return d.count(lambda x: x.year == 1970)"), values) == 1
        assert exactly(behind("return d.count(lambda x: x['t'].year == 1970)"), column.to_frame("t")) == 1


@pytest.mark.parametrize("label", ["columns", "column_names", "to_arrow"])
def test_a_person_s_label_is_not_taken_for_an_attribute(label, behind):
    assert exactly(behind("return d.count(lambda x: x == 1)"), pd.Series({"ann": 1, label: 1})) == 2
    function = behind("return d.count(lambda r: r['x'] == 1)", f'{ADD_REMOVE}, columns=["x"]')
    assert exactly(function, pd.DataFrame({"x": [1], label: ["secret"]})) == 1


def test_a_masked_cell_is_missing(behind):
    assert exactly(behind("return d.count(lambda x: x is None)"), np.ma.array([1, 2], mask=[0, 1])) == 1
    assert (
        exactly(behind("return d.count(lambda x: np.isnan(x[1]))"), np.ma.array([[1, 2]], mask=[[0, 1]])) == 1
    )


@pytest.mark.parametrize(
    "key", [lambda n: Decimal(10**18 + n), lambda n: NOON.replace(hour=n), lambda n: UUID(int=n), bytes]
)
def test_two_people_never_become_one_nor_one_two(key, behind):
    """Merged with another, a person who comes would move that other's rows as well as add their own."""
    function = behind("return d.size()", f'{ADD_REMOVE}, person="id"')
    keys = [key(1), key(2), key(3), key(1), None]
    named = [namedtuple("Row", "id")(each) for each in keys]
    for table in ([{"id": each} for each in keys], named, pd.DataFrame({"id": keys}), pa.table({"id": keys})):
        assert exactly(function, table) == 3
    assert exactly(function, [{"id": each} for each in (7, 7.0, "7", Decimal("7.00"), np.int8(7))]) == 1


def test_runaway_recursion_for_one_person_prints_nothing(behind, monkeypatch, capfd):
    monkeypatch.setattr("sys.unraisablehook", sys.__unraisablehook__)
    helper = (
        "def h(x, open):\n    del open[-1]\n    return open and x and h(x, open)\n"
        "def started():\n    g = (k for k in 'ab')\n    next(g)\n    return g\n"
    )
    function = behind("return d.count(lambda x: h(x, [started() for _ in range(9_000)]))", top=helper)
    for data in ([0], [0, 1]):
        assert (exactly(function, data), capfd.readouterr().err) == (0, "")


def test_a_mistake_in_a_question_is_raised_even_if_the_function_catches_it(behind):
    with pytest.raises(InputError, match="lower bound"):
        behind("try:\n        d.total(lambda x: x, 1, 0)\n    except ValueError:\n        return 0")(
            [], epsilon=1
        )


def rows_of(*people):
    return [{"id": at, 0: key, 1: value} for at, rows in enumerate(people) for key, value in rows]


SEVERAL = [
    [("a", 9)] * 5,
    [("a", -9), ("b", -9)] * 3,
    [("b", 9), ("a", 9)] * 2,
    [("a", 3), ("a", 4.1), ("a", 9)],
]


@pytest.mark.parametrize("gate", [ADD_REMOVE, SUBSTITUTE])
@pytest.mark.parametrize("question", [*(each for each in QUESTIONS if "quantile" not in each), "d.size()"])
def test_a_person_with_many_rows_loses_no_more_than_epsilon(question, gate, behind, monkeypatch):
    function = behind(f"return {question}", f'{gate}, person="id", max_groups=2, max_rows=2')
    ledger, others = Ledger(monkeypatch), [[("a", 1)], [("b", 9)] * 3]
    pairs = [([], one) for one in SEVERAL] + list(itertools.combinations(SEVERAL, 2)) * (gate == SUBSTITUTE)
    losses = [ledger.loss(function, *(rows_of(*others, side) for side in pair)) for pair in pairs]
    assert 0.25 < max(losses) <= 1 + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("gate", [ADD_REMOVE, SUBSTITUTE])
@pytest.mark.parametrize(("groups", "rows"), [(1, 1), (1, 3), (2, 2), (3, 1), (9, 3)])
def test_nor_does_any_mix_of_keys_bounds_and_bad_cells(groups, rows, gate, behind, monkeypatch):
    """The others stay within the limits, so only this person's keys and rows are drawn, afresh each time."""
    ledger, others, choose = Ledger(monkeypatch), [[("a", 1)], [("b", 9)], [("c", -1)]], random.Random(0)
    cells = [-9, -2, 0, 3.3, 5, 1e308, math.inf, -math.inf, math.nan, None, "text"]
    extremes = [[(key, x) for key in keys] * 4 for keys in ("ab", "c", "abc") for x in (-9, 9)]
    mixed = [[(choose.choice("abcz"), choose.choice(cells)) for _ in range(size)] for size in (1, 4, 7, 30)]
    everyone = [[], *extremes, *mixed]
    pairs = itertools.combinations(everyone, 2) if gate == SUBSTITUTE else (([], one) for one in everyone)
    tables = [[rows_of(*others, side) for side in pair] for pair in pairs]
    for question in [*QUESTIONS, "d.size()"]:
        limits = f'{gate}, person="id", max_groups={groups}, max_rows={rows}'
        function = behind(f"return {question}".replace("'ab'", "'abc'"), limits)
        with drawing_from(Rehearsal(0)):
            assert 0.1 < max(ledger.loss(function, *pair) for pair in tables) <= 1 + 1e-9, question


def test_a_person_keeps_only_so_many_groups_and_rows_of_a_quantile(behind, monkeypatch):
    gate = f'{ADD_REMOVE}, person="id", max_groups=2, max_rows=3'
    function = behind("return d.count(lambda x: x[0], 'abc')", gate)
    with drawing_from(Rehearsal(0)):
        kept = {
            tuple(function(rows_of([(k, 0) for k in "abc" * 9]), epsilon=10**9).values()) for _ in range(40)
        }
    assert kept == {(0, 3, 3), (3, 0, 3), (3, 3, 0)}
    function = behind("return d.quantile(lambda x: x[1], 0.5, 0, 9)", gate)
    others = [[("a", 1)]] * 9
    assert 0.3 < Ledger(monkeypatch).loss(function, rows_of(*others), rows_of(*others, [("a", 9)] * 50)) <= 1


def test_the_gate_bounds_people_as_a_query_does(behind):
    rows = [(1, "a", 2), (1, "a", 8), (1, "a", 11), (1, "b", 1), (2, "a", 4), (3, "b", 3), (3, "b", 6)]
    table = pl.DataFrame(rows, ["id", "k", "x"], orient="row")
    columns = {"id": {"type": "number"}, "k": {"values": ["a", "b"]}, "x": {"bounds": [0, 10]}}
    asked = "lambda r: (r['k'], r['x']), 0, 10, 'ab', split=3"
    body = (
        f"return [list(v.values()) for v in (d.total({asked}), d.moments({asked}).mean, d.variance({asked}))]"
    )
    ours = exactly(behind(body, f'{ADD_REMOVE}, person="id", max_groups=2, max_rows=2'), table)
    theirs = query(
        table,
        "SELECT k, SUM(x), AVG(x), VAR_POP(x) FROM data GROUP BY k",
        schema={"person": "id", "columns": columns},
        epsilon=10**6,
        adjacency="add-remove",
        max_groups=2,
        max_rows=2,
        seed=1,
    )
    figures = [[estimate.value for estimate in list(row.values())[1:]] for row in theirs.rows]
    assert np.transpose(ours) == pytest.approx(np.array(figures), rel=1e-3)


def deciding(behind, question, gate, differ, move, takes=Takes.NUMBERS):
    """A gated function whose decision shows what it was given."""
    function = behind(
        f"return {question}", f"{gate}, decision=shown", "def shown(q, epsilon):\n    return q, epsilon"
    )
    declared = {"private": "q", "differ": differ, "sensitivity": move, "takes": {"q": takes}}
    vars(function.__wrapped__.__globals__["shown"])["declared"] = declared
    return function


def path_loss(function, first, second, differ, move):
    """By group privacy: ε for each move on the shortest path between the two lists."""
    (one, epsilon), (other, same) = function(first, epsilon=1), function(second, epsilon=1)
    gaps = [(a - b) / Fraction(move) for a, b in zip(one, other, strict=True)]
    rises, falls = math.ceil(max(0, *gaps)), math.ceil(-min(0, *gaps))
    assert epsilon == same
    return epsilon * (max(rises, falls) if differ == "all" else rises + falls)


@pytest.mark.parametrize("differ", ["all", "monotone"])
@pytest.mark.parametrize("gate", [ADD_REMOVE, SUBSTITUTE])
def test_a_decision_on_sums_gets_epsilon_over_the_moves_that_a_person_makes(gate, differ, behind):
    function = deciding(behind, "d.decide(lambda x, c: c * x, [-1, 1], {}, -2, 5)", gate, differ, "1/4")
    pair = ([3], [3, 9]) if gate == ADD_REMOVE else ([3, -9], [3, 9])
    assert path_loss(function, *pair, differ, "1/4") == 1


@pytest.mark.parametrize("differ", ["all", "monotone"])
@pytest.mark.parametrize("gate", [ADD_REMOVE, SUBSTITUTE])
@pytest.mark.parametrize("asked", ["c * x[1] > 0, [-1, 1], {}", "c * x[1], [-1, 1], {}, -2, 5"])
def test_so_does_a_decision_on_people_with_many_rows(asked, gate, differ, behind):
    limits = f'{gate}, person="id", max_rows=3'
    function = deciding(behind, f"d.decide(lambda x, c: {asked})", limits, differ, "1/4")
    everyone = [[], *SEVERAL, [("a", math.nan), ("a", 9)] * 9, [("a", 9), ("a", -9)] * 9]
    pairs = itertools.combinations(everyone, 2) if gate == SUBSTITUTE else (([], one) for one in everyone)
    losses = [
        path_loss(function, *(rows_of([("a", 1)], side) for side in pair), differ, "1/4") for pair in pairs
    ]
    assert max(losses) == 1


@pytest.mark.parametrize(
    ("kind", "moves"), [("all", (2, 2, 2, -2, -2, -2)), ("monotone", (2,) * 6), ("one", (2, 0, 0, 0, 0, 0))]
)
@pytest.mark.parametrize("differ", ["all", "monotone"])
def test_so_does_a_decision_on_windows(differ, kind, moves, behind):
    gate = f'differ="{kind}", sensitivity="2", step="1/10"'
    function = deciding(behind, "d.decide([(0, 3, 7), (3, 9, 7), (1, 2, 9)], {})", gate, differ, "1/1000")
    assert 0.99 < path_loss(function, [1.3] * 6, np.add(1.3, moves).round(1), differ, "1/1000") <= 1


@pytest.mark.parametrize(
    ("differ", "move", "bounds"), [("one", "1", ""), ("all", "1/2", ""), ("all", "1", ", 0, 5")]
)
def test_a_decision_that_was_proved_for_other_lists_is_refused(differ, move, bounds, behind):
    whole = next(kind for kind in Takes if kind.is_list and kind.element is Takes.WHOLE)
    function = deciding(
        behind, f"d.decide(lambda x, c: x, [1], {{}}{bounds})", ADD_REMOVE, differ, move, whole
    )
    for data in ([], [0.5]):
        with pytest.raises(InputError, match="other neighbours"):
            function(data, epsilon=1)


def test_the_text_of_a_decision_s_error_is_hidden():
    def decision(q, epsilon):
        return Fraction(q[0].numerator, 0)

    decision.declared = {"private": "q", "differ": "all", "sensitivity": "1", "takes": {"q": Takes.NUMBERS}}
    for count in (7, 8):
        with pytest.raises(ZeroDivisionError) as caught:
            spending.Spending(Fraction(1), Fraction(0), decision).decide([count], Fraction(1), (1, 1), {}, 1)
        assert (str(caught.value), caught.value.__context__) == ("", None)


@pytest.mark.parametrize(("differ", "moves"), [("all", (-1, 0, 1)), ("monotone", (0, 1))])
def test_a_winner_and_its_margin_lose_no_more_than_epsilon_even_on_ties(differ, moves, monkeypatch):
    """Exactly, on the coarsest grid, where ties are common. Margins are read before they are rounded."""
    monkeypatch.setattr(scores, "_UNITS_PER_STEP", 1)
    monkeypatch.setattr(scores, "max", lambda gap, least: gap + 1, raising=False)
    budget, noises = SimpleNamespace(epsilon=lambda split: Fraction(3), answers=[]), range(-7, 8)

    def law(values):
        figures = scores.Scores(values, scores.Differ(differ), Fraction(1), Fraction(1), budget)
        found, scales = Counter(), []
        for draws in itertools.product(noises, repeat=3):
            waiting = iter(draws)
            with drawing_from(lambda scale, waiting=waiting: scales.append(scale) or next(waiting)):
                found[tuple(figures.lead())] += math.exp(-sum(map(abs, draws)) / scales[0])
        return found

    flat = law([0, 0, 0])
    moved = [
        law([a, b, c]) for a, b, c in {(moves[0], moves[-1], moves[0]), (moves[-1], moves[0], moves[-1])}
    ]
    losses = [abs(math.log(each[key] / flat[key])) for each in moved for key in flat if max(key) <= 3]
    assert 2.9 < max(losses) <= 3.01
