import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan import InputError
from leakspan.anonymise import anonymise, hierarchy_files
from leakspan.anonymise.automatic import automatic_hierarchy
from leakspan.anonymise.hierarchy import load_hierarchy
from leakspan.anonymise.labels import Interval, interval_of, members_of, set_of
from leakspan.anonymise.tally import coded
from leakspan.audit.linkage.coverage import coverage
from leakspan.tables.detection.read import read_table
from leakspan.tables.schema import ColumnType

COLUMNS = st.one_of(
    st.lists(kind | st.none(), min_size=1, max_size=50).map(
        lambda cells, dtype=dtype: pl.Series("q", cells, dtype)
    )
    for kind, dtype in [
        (st.integers(-(10**12), 10**12), pl.Int64),
        (st.integers(-5, 120), pl.Int64),
        (st.floats(-1e30, 1e30).map(lambda number: number + 0.0), pl.Float64),
        (st.integers(0, 10**6).map(lambda cents: cents / 100), pl.Float64),
        (st.dates(), pl.Date),
        (st.from_regex(r"[A-C][0-9]{1,3}", fullmatch=True), pl.String),
        (st.text("ab|\\é", min_size=1, max_size=3), pl.String),
    ]
)


def automatic(values, kind=ColumnType.CATEGORY):
    distinct = coded(pl.Series("q", values)).values
    return automatic_hierarchy(distinct, np.ones(len(distinct), np.int64), kind)


def assert_labels_say_what_they_cover(hierarchy, values):
    """Read as an attacker reads it, each label covers its own leaves and no other."""
    load_hierarchy(hierarchy, values)
    assert hierarchy.has_root
    outside = coded(values)
    for level in hierarchy.groups:
        covered = coverage(level, outside, None, 0, exact=True)
        for label in range(len(level.values)):
            runs = range(covered.starts[label], covered.starts[label + 1])
            found = {place for run in runs for place in range(covered.lows[run], covered.stops[run])}
            assert found & set(range(len(values))) == set(np.flatnonzero(level.codes == label))


@settings(max_examples=70)
@given(COLUMNS)
def test_every_value_lies_inside_its_own_label(cells):
    assert_labels_say_what_they_cover(automatic(cells), coded(cells).values)


def test_skewed_amounts_are_cut_at_round_quantiles():
    amounts = coded(pl.Series("q", np.random.default_rng(0).lognormal(8, 2, 1000).round(2))).values
    hierarchy = automatic(amounts)
    assert [len(level.values) for level in hierarchy.groups] == [1000, 32, 16, 8, 4, 2, 1]
    assert np.bincount(hierarchy.groups[3].codes).max() < 150
    assert_labels_say_what_they_cover(hierarchy, amounts)


def test_dates_rise_to_months_years_and_decades():
    days = pl.date_range(datetime.date(1950, 1, 1), datetime.date(2000, 1, 1), "10d", eager=True)
    assert ("1970-01-06", "1970-01", "1970", "1970-1974", "1970-1979", "1960-1979", "*") in automatic(
        days
    ).lines()


def test_french_postcodes_rise_to_their_region(data):
    codes = read_table(data / "french_files" / "codes_postaux_019HexaSmal.csv").frame["Code_postal"]
    hierarchy = automatic(codes, ColumnType.POSTCODE)
    lines = {line[0]: line[1:] for line in hierarchy.lines()}
    assert lines["26200"] == ("262**", "26***", "Auvergne-Rhône-Alpes", "*")
    assert lines["20000"] == ("200**", "20***", "Corse", "*")
    assert lines["97400"] == ("974**", "974**", "Outre-mer", "*")
    assert len(hierarchy.groups[3].values) == 14
    assert_labels_say_what_they_cover(hierarchy, coded(codes).values)


def test_codes_are_masked_from_the_right():
    codes = [f"{letter}{tens}{units}" for letter in "AB" for tens in "12" for units in "12"]
    assert automatic(codes).lines()[0] == ("A11", "A1*", "A**", "*")


def test_the_rarest_categories_merge_first():
    jobs = pl.Series("job", ["clerk", "judge", "nurse", "pilot"])
    hierarchy = automatic_hierarchy(jobs, np.array([50, 1, 9, 2]), ColumnType.CATEGORY)
    assert hierarchy.levels[1].to_list() == ["clerk", *["{judge|nurse|pilot}"] * 3]


def test_missing_joins_the_others_only_at_the_root():
    assert automatic([*range(40), None]).lines()[-1] == (None, None, None, None, "*")


@given(st.lists(st.text(min_size=1) | st.none(), min_size=1))
def test_sets_read_back(members):
    assert members_of(set_of(members)) == [member or "" for member in members]


@pytest.mark.parametrize("label", ["20-29", "20 – 29", "[20, 29]", "[20;29]", "20..29", "[20-29]"])
def test_intervals_of_other_tools_are_understood(label):
    assert interval_of(label, dates=False) == Interval(20, 29)


def test_round_and_reversed_brackets_leave_their_end_out():
    for label in ("[20, 30[", "[20, 30)"):
        assert 29.999 < interval_of(label, dates=False).high < 30
    assert interval_of("1990-13", dates=True) is None


def test_exported_hierarchies_can_be_edited_and_given_back(tmp_path):
    frame = pl.DataFrame(
        {"age/years": [21, 22, 38, 39, 70, None], "job": ["=a", "=a", "b;c", "b;c", "d", "e"]}
    )
    request = {"k": 2, "qi": frame.columns, "suppress": 0}
    first = anonymise(frame, export_hierarchies=tmp_path / "trees", **request)
    files = hierarchy_files(tmp_path / "trees")
    again = anonymise(frame, hierarchies=files, **request)
    for name in frame.columns:
        assert again.hierarchies[name].lines() == first.hierarchies[name].lines()
    files["job"].write_text(files["job"].read_text().replace("*", "any job"))
    assert anonymise(frame, k=6, qi=frame.columns, hierarchies=files).table["job"][0] == "any job"


@pytest.mark.parametrize(
    "content",
    [
        b"1.5;bas\xc3\xa9;*\n2;bas\xc3\xa9;*\n30;haut;*",
        b"\xef\xbb\xbf1.5,bas\xc3\xa9,*\r\n2.0,bas\xc3\xa9,*\r\n30,haut,*\r\n\r\n",
        b"1,50;bas\xc3\xa9;*;\r\n2,00;bas\xc3\xa9;*;\r\n30,00;haut;*;\r\n;;;\r\n",
        pytest.param(
            b"1,50;bas\xe9;*;\r\n2,00;bas\xe9;*;\r\n30,00;haut;*;\r\n;;;\r\n",
            marks=pytest.mark.xfail(
                reason="From one accented word, chardet takes Windows-1252 for Mac Roman."
            ),
        ),
        'q\tgroup\tall\n"1.5"\t basé \t*\n2\tbasé\t*\n30\thaut\t*\n'.encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "tree.csv").write_bytes(content)
    lines = load_hierarchy(tmp_path / "tree.csv", pl.Series("q", [1.5, 2, 30])).lines()
    assert lines == [("1.5", "basé", "*"), ("2", "basé", "*"), ("30", "haut", "*")]


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "cp850"])
def test_a_file_in_a_code_page_is_read_as_a_table_is(tmp_path, caplog, encoding):
    jobs = ["élève", "employé de bureau", "ingénieur", "retraité", "médecin généraliste"]
    (tmp_path / "tree.csv").write_bytes("".join(f"{job};*\n" for job in jobs).encode(encoding))
    assert load_hierarchy(tmp_path / "tree.csv", pl.Series("q", jobs)).lines() == [(job, "*") for job in jobs]
    assert f"was read as {encoding}." in caplog.text


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is empty"),
        ("a;x;*\nb;x\n", "needs 3 cells"),
        ("a;x;*\nb;;*\n", "no label at level 1 for 'b'"),
        ("a;x;*\nb;x;*\na;y;*\n", "lists 'a' more than once"),
        ("a;x;p;*\nb;x;q;*\n", "not a tree: at level 1, 'x'"),
        ("a" + ";x" * 64, "Too many levels"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, content, complaint):
    (tmp_path / "tree.csv").write_text(content)
    with pytest.raises(InputError, match=complaint):
        load_hierarchy(tmp_path / "tree.csv", pl.Series("q", ["a", "b"]))
