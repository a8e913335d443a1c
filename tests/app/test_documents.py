"""Editing a plan or a schema changes the keys that were asked for, and keeps every comment."""

import datetime
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan.app.documents import changed, edited

TEXT = """\
# c1: the head
drafted = true  # c2
title = 'as typed'
budget = { epsilon = 1e0, delta = 0 }  # c3

# c4: about the contractor
[tables.contractor]  # c5
k = 5   # c6
drop = [
    "a",  # c7
    # c8
    "b",
]
treat.age = "round:5"  # c9

# c10: about the figures
[bulletins.yearly]
statements = '''
# not a comment
'''

[tables.late]
k = 2
# c11"""
WORDS = st.text(st.characters(exclude_categories=["Cs"]), max_size=12) | st.sampled_from(
    ['"""', 'a\n"', "\\\n", "a\r\n"]
)
VALUES = (
    st.none() | WORDS | st.integers(0, 9) | st.lists(WORDS, max_size=3) | st.just(datetime.date(1990, 1, 2))
)
KEYS = st.sampled_from(
    [
        ("drafted",),
        ("purpose",),
        ("budget", "epsilon"),
        ("budget", "ledger"),
        ("thresholds", "min_k"),
        ("tables", "contractor", "k"),
        ("tables", "contractor", "drop"),
        ("tables", "contractor", "treat", "age"),
        ("tables", "late", "treat", 'a "b".c'),
        ("tables", "new", "k"),
        ("bulletins", "yearly", "statements"),
        ("models", "new", "label"),
    ]
)
REMOVALS = st.sampled_from([("tables", "contractor"), ("tables", "late"), ("bulletins", "yearly")])


def comments(text):
    return sorted(re.findall(r"# c\d+", text))


@settings(max_examples=150)
@given(st.lists(st.tuples(KEYS, VALUES) | st.tuples(REMOVALS, st.none()), max_size=5))
def test_any_run_of_edits_gives_the_content_asked_for_and_keeps_each_comment(edits):
    text, content = TEXT, tomllib.loads(TEXT)
    for key, value in edits:
        text, content = edited(text, {key: value}), changed(content, {key: value})
    assert tomllib.loads(text) == content
    assert comments(text) == comments(TEXT)


def test_nothing_else_is_rewritten():
    assert edited(TEXT, {("tables", "contractor", "k"): 10}) == TEXT.replace("k = 5 ", "k = 10 ") + "\n"
    assert edited(TEXT, {("budget", "epsilon"): 1, ("absent", "key"): None}) == TEXT + "\n"


def test_a_comment_stays_where_its_key_or_table_stood():
    assert edited(TEXT, {("drafted",): None}).startswith("# c1: the head\n# c2\ntitle")
    assert re.search(
        r"# c10: about the figures\n+\[bulletins", edited(TEXT, {("tables", "contractor"): None})
    )


@pytest.mark.parametrize(
    ("changes", "written"),
    [
        ({("models", "m"): {"label": "y", "epsilon": 1}}, '[models.m]\nlabel = "y"\nepsilon = 1\n'),
        ({("tables", "late", "treat", "age"): ["round:5"]}, 'treat = {age = ["round:5"]}'),
        (
            {("bulletins", "b"): {"statements": 'SELECT "a"\nFROM data;\n'}},
            '"""\nSELECT "a"\nFROM data;\n"""',
        ),
    ],
)
def test_new_keys_are_written_as_a_person_would(changes, written):
    assert written in edited(TEXT, changes)


def test_the_last_treatment_takes_its_empty_table_with_it_but_not_the_release():
    text = edited('[tables.t]\ntreat = { age = "round:5" }\n', {("tables", "t", "treat", "age"): None})
    assert tomllib.loads(text) == {"tables": {"t": {}}}
