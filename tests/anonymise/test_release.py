import dataclasses
import hmac

import polars as pl
import pytest

from leakspan import InputError, PrivacyError
from leakspan.anonymise import Infeasible, anonymise, release, risk
from leakspan.tables.detection.read import read_table

KEY = b"0123456789abcdef"


@pytest.fixture
def people():
    return pl.DataFrame(
        {
            "email": [f"user{number}@example.org" for number in range(6)],
            "age": [30, 31, 32, 50, 51, 52],
            "illness": list("abcabc"),
            "note": ["=1+1", "@cmd", "+x", "-x", "plain", None],
        }
    )


def test_a_column_without_a_role_is_refused(people, tmp_path):
    with pytest.raises(InputError, match="No role was stated for 'illness', 'note'"):
        anonymise(people, k=2, qi="age", out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_direct_identifiers_are_dropped_or_flagged(people):
    result = anonymise(people, k=2, qi="age", keep=["note", "illness"])
    assert (result.table.columns, result.roles.detected) == (["age", "illness", "note"], ("email",))
    assert anonymise(people, k=2, qi="age", keep=["email", "note", "illness"]).exposed_identifiers == (
        "email",
    )


def test_identifiers_listed_in_a_label_are_flagged(people):
    request = {"k": 2, "qi": ["email", "age"], "drop": ["note", "illness"]}
    assert anonymise(people, method="local", **request).exposed_identifiers == ("email",)
    erased = {"email": [[email, "*"] for email in people["email"]]}
    assert anonymise(people, hierarchies=erased, **request).exposed_identifiers == ()


def test_a_schema_gives_roles_and_arguments_override_them(people):
    roles = {"email": "identifier", "age": "quasi", "illness": "sensitive", "note": "other"}
    schema = {"columns": {name: {"role": role} for name, role in roles.items()}}
    assert anonymise(people, k=2, schema=schema).table.columns == ["age", "illness", "note"]
    assert anonymise(people, k=2, schema=schema, drop="note").table.columns == ["age", "illness"]
    with pytest.raises(InputError, match="No role was stated for 'age'"):
        anonymise(people, k=2, schema=schema, qi="note")
    with pytest.raises(InputError, match="still a draft"):
        anonymise(people, k=2, schema={**schema, "drafted": True})


def test_pseudonyms_are_keyed(people, tmp_path):
    def codes(**request):
        result = anonymise(people, k=2, qi="age", pseudonymise="email", drop=["note", "illness"], **request)
        return set(result.table["email"])

    (tmp_path / "key").write_bytes(KEY + b"\r\n")
    assert codes(key=KEY) == codes(key=tmp_path / "key")
    assert len(codes(key=KEY) | codes(key=KEY[::-1]) | codes() | codes()) == 24
    column_key = hmac.digest(KEY, b"email", "sha256")
    assert "p" + hmac.digest(column_key, b"user0@example.org", "sha256").hex()[:32] in codes(key=KEY)
    with pytest.raises(InputError, match="could be guessed"):
        codes(key=b"secret")


def test_a_pseudonym_that_ties_rows_together_is_flagged():
    frame = pl.DataFrame({"who": [1, 1, 2, 3], "q": list("aaaa")})
    assert anonymise(frame, k=3, qi="q", person="who", pseudonymise="who").linked_by == ("who",)
    assert anonymise(frame.tail(3), k=3, qi="q", person="who", pseudonymise="who").linked_by == ()
    assert anonymise(frame, k=3, qi="q", person="who").table.columns == ["q"]


def test_formulas_stay_text(people, tmp_path):
    anonymise(people, k=2, qi="age", keep=["note", "illness"], out=tmp_path / "out.csv")
    cells = [line.split(",")[-1] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert sorted(cells) == ["", "'+x", "'-x", "'=1+1", "'@cmd", "plain"]


def test_a_seed_makes_a_repeatable_rehearsal(people):
    first, second = (anonymise(people, k=2, qi="age", keep="note", drop="illness", seed=1) for _ in range(2))
    assert first.rehearsal
    assert first.table.equals(second.table)


@pytest.mark.parametrize("demand", [{"k": 3}, {"k": 1, "l": 2}, {"k": 1, "t": 0.1}])
def test_a_faulty_search_is_caught_before_anything_is_written(people, tmp_path, monkeypatch, demand):
    solve = release.solve

    def leaky(problem):
        recoding, optimum = solve(problem)
        return dataclasses.replace(recoding, labels={"age": problem.table.frame["age"]}), optimum

    monkeypatch.setattr(release, "solve", leaky)
    with pytest.raises(PrivacyError, match="failed its final check"):
        anonymise(people, qi="age", sensitive="illness", drop="note", out=tmp_path / "out.csv", **demand)
    assert not list(tmp_path.iterdir())


def test_l_above_the_number_of_values_says_why(people):
    with pytest.raises(Infeasible, match="'illness' has only 3 different values"):
        anonymise(people, k=2, l=4, qi="age", sensitive="illness", drop="note")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"qi": ()}, "No quasi-identifier"),
        ({"qi": "agee"}, "Did you mean 'age'"),
        ({"keep": "age"}, "both `qi` and `keep`"),
        ({"person": "age"}, "whose row it is"),
        ({"person": "note", "drop": ()}, "people cannot be counted"),
        ({"l": 2.5}, "whole number for distinct"),
        ({"l": 2, "l_kind": "recursive"}, "Give `c`"),
        ({"c": 2}, "belongs to recursive"),
        ({"t": 1.5}, "at most 1"),
        ({"t": 0.5, "sensitive": ()}, "none is named"),
        ({"suppress": 5}, "below 1"),
        ({"labels": "means"}, 'method="local"'),
        ({"key": KEY}, "Give `pseudonymise`"),
        ({"hierarchies": {"ag": "tree.csv"}}, "Did you mean 'age'"),
    ],
)
def test_a_bad_request_names_its_cause(people, change, complaint):
    with pytest.raises(InputError, match=complaint):
        anonymise(people, **{"k": 2, "qi": "age", "sensitive": "illness", "drop": "note", **change})


@pytest.mark.parametrize("method", ["optimal", "local"])
def test_odd_column_names_and_empty_columns(method):
    frame = pl.DataFrame({"count": [1, 2, 3, 4], "len": [None] * 4, "1": list("xyxy"), "0": [5] * 4})
    result = anonymise(
        frame, k=2, qi=["count", "len", "0"], sensitive="1", l=2, method=method, compare_k=[4, 9]
    )
    assert result.table.columns == frame.columns
    assert [point.k for point in result.trade_off] == [2, 4]


@pytest.mark.parametrize("method", ["optimal", "local"])
@pytest.mark.parametrize(
    ("file", "qi", "sensitive"),
    [
        (
            "german_credit/german_credit.csv",
            "age personal_status job housing foreign_worker",
            "credit_history",
        ),
        ("credit_default/UCI_Credit_Card.csv", "SEX AGE EDUCATION MARRIAGE LIMIT_BAL", "PAY_0"),
        ("bank_marketing/bank-full.csv", "age job marital education balance", "loan"),
    ],
)
def test_public_tables_need_no_hierarchy(data, tmp_path, file, qi, sensitive, method):
    table, roles = read_table(data / file), {"qi": qi.split(), "sensitive": sensitive}
    others = set(table.frame.columns) - {*qi.split(), sensitive}
    result = anonymise(table, k=5, l=2, drop=others, method=method, out=tmp_path / "out.csv", **roles)
    measured = risk(tmp_path / "out.csv", largest_set=0, **roles)
    assert measured.k >= 5
    assert measured.sensitive[sensitive].distinct_l >= 2
    assert measured.rows + result.suppressed_rows == table.frame.height
    assert result.loss < 0.3


@pytest.mark.parametrize("folder", ["trees", "trees/out.csv"])
def test_exporting_hierarchies_never_removes_the_release(people, tmp_path, folder):
    paths = {"out": tmp_path / "trees" / "out.csv", "export_hierarchies": tmp_path / folder}
    with pytest.raises(InputError, match="would remove"):
        anonymise(people, k=2, qi="age", drop=["illness", "note"], force=True, **paths)
    assert not list(tmp_path.iterdir())
