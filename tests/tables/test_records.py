"""Where rows end: files are built from known rows, and the cut is compared with how they were written."""

import random

import polars as pl
import pytest

from leakspan import InputError
from leakspan.tables import ReadOptions, load_schema, read_private, read_table, records
from leakspan.tables.private import require_certain_rows

SCHEMA = load_schema({"columns": {"n": {"type": "number"}, "note": {"type": "text"}}})
PLAIN = "".join(f"{n},fine\n" for n in range(500))
PIECES = ['"', ",", "\n", "\n", "a", "\n1,b,c\n"]


def quoted_row(draw):
    texts = ("".join(draw.choices(PIECES, k=draw.choice([0, 0, 1, 2, 3]))) for _ in range(3))
    return ",".join('"' + text.replace('"', '""') + '"' if text else "x" for text in texts)


def unquoted_row(draw):
    return ",".join(draw.choice(["x", "x", "x", '"', '"a', 'a"', 'a"b']) for _ in range(3))


def cut(rows, draw):
    """The records, and whether there is doubt, with the lines in batches of any size."""
    lines, size = pl.Series("\n".join(rows).split("\n")), draw.choice([3, 1000, 1000])
    batches = [lines[at : at + size] for at in range(0, len(lines), size)]
    found = pl.concat(records.record_batches(batches, ",", 3)).drop_nulls().to_list()
    return found, records.first_doubtful_line(batches, ",", 3) is not None


@pytest.mark.parametrize("files", [150, pytest.param(800, marks=pytest.mark.slow)])
def test_rows_are_cut_as_they_were_written_or_are_in_doubt(files):
    draw, certain = random.Random(files), 0
    for _ in range(files):
        rows = [quoted_row(draw) for _ in range(4)]
        assert cut(rows, draw)[0] == rows
        for _ in range(draw.randint(1, 3)):
            rows.insert(draw.randint(0, len(rows)), unquoted_row(draw))
        found, in_doubt = cut(rows, draw)
        assert in_doubt or found == rows
        certain += not in_doubt
    assert certain > files / 3


@pytest.mark.parametrize("note", ["\nlater", "\n", "\n" * 200 + "end", ",\nlater"])
def test_a_stray_quote_does_not_take_a_later_notes_quote(tmp_path, note):
    path = tmp_path / "t.csv"
    path.write_text(f'n,note\n1,"stray\n{PLAIN}2,"{note}"\n')
    require_certain_rows(path, SCHEMA)
    assert read_private(path, SCHEMA, ["n"]).height == read_table(path).frame.height == 502


def test_a_note_is_one_row_in_a_file_with_trailing_separators(tmp_path):
    (tmp_path / "t.csv").write_text(f'n,note\n1,"\n{PLAIN}",\n2,b,\n')
    assert read_private(tmp_path / "t.csv", SCHEMA, ["n"])["n"].to_list() == [1, 2]


def test_two_strays_that_spell_a_record_are_refused_until_the_schema_says_which(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(f'n,note\n0,a\n1,"stray\n{PLAIN}2,5"\n')
    with pytest.raises(InputError, match=r"line 3: a quote.*multiline = true.*multiline = false"):
        require_certain_rows(path, SCHEMA)
    for multiline, rows in [(True, 2), (False, 503)]:
        options = ReadOptions(multiline=multiline)
        require_certain_rows(path, SCHEMA, options)
        assert read_private(path, SCHEMA, ["n"], options).height == rows
