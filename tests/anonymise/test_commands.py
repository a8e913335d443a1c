import pytest

from leakspan.dossier.demo_data import write_examples

QI = "birth_date,sex,postcode"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("examples") / "bank", people=400)


def test_risk_prints_the_keys_that_scripts_rely_on(cli, files):
    found = cli("risk", files.applicants, "--qi", QI, "--sensitive", "default,job", "--json").json
    assert (found["rows"], found["k"]) == (400, 1)
    assert found["classes"] >= found["unique_rows"] > 390
    assert {"distinct_l", "entropy_l", "t"} <= set(found["sensitive"]["job"])
    assert found["sensitive"]["job"]["delta"] == "inf"


def test_a_release_is_written_measured_and_attacked(cli, files, tmp_path):
    out, trees = tmp_path / "release.csv", tmp_path / "trees"
    request = ("anonymise", files.applicants, "--schema", files.schema, "-k", 5, "--out", out, "--json")
    made = cli(*request, "--export-hierarchies", trees).json
    assert (set(made["levels"]), made["optimal"], made["rehearsal"]) == (set(QI.split(",")), True, False)
    measured = cli("risk", out, "--schema", files.schema, "--original", files.applicants, "--json").json
    assert (measured["k"], measured["rows"]) == (made["k"], 400 - made["suppressed_rows"])
    assert measured["sensitive"] == made["after"]["sensitive"]

    truth = ("--original", files.applicants, "--identity", "name,birth_date")
    attack = cli("link", out, files.electoral_roll, "--on", QI, *truth, "--json").json
    assert attack["unique_matches"] == 0
    assert 0 < attack["expected_correct"] <= measured["classes"]
    assert attack["before"]["correct_unique_matches"] > 300

    assert "already exists" in cli(*request).err
    again = cli(*request, "--force", "--hierarchies", trees, "--hierarchy", f"sex={trees / 'sex.csv'}").json
    assert (again["levels"], again["loss"]) == (made["levels"], made["loss"])


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        (("-k", 401), 1, "only 400 rows"),
        (("-k", 2, "--l", 3), 1, "only 2 different values"),
        (("-k", 2, "--hierarchy", "sex"), 2, "COL=FILE"),
        (("-k", 2, "--hierarchy", "sex=absent.csv"), 2, "Cannot read absent.csv"),
        (("-k", 2, "--compare-k", "many"), 2, "whole numbers"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(cli, files, tmp_path, flags, status, complaint):
    outputs = ("--out", tmp_path / "out.csv", "--report", tmp_path / "out.html")
    outcome = cli("anonymise", files.applicants, "--schema", files.schema, *outputs, *flags)
    assert outcome.status == status
    assert complaint in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("language", "limits"), [("en", "does not protect against"), ("fr", "ne protège pas")]
)
def test_pages_have_their_pictures_and_keep_text_as_text(cli, tmp_path, language, limits):
    table, out = tmp_path / "in.csv", tmp_path / "out.csv"
    table.write_text("<b>age,s\n" + "".join(f"{age},{'xy'[age % 2]}\n" for age in range(20, 60)))
    roles = ("--qi", "<b>age", "--sensitive", "s")
    commands = {
        ("risk", table, *roles, "--population", table, "--population-size", 900): 2,
        ("anonymise", table, *roles, "-k", 5, "--out", out, "--seed", 1, "--work", 0.001): 3,
        ("link", out, table, "--on", "<b>age", "--sensitive", "s", "--original", table): 1,
    }
    for command, pictures in commands.items():
        page = tmp_path / f"{command[0]}.html"
        assert cli(*command, "--report", page, "--lang", language).status == 0
        html = page.read_text()
        assert html.count("<figure") == pictures
        assert "<b>age" not in html
        assert (limits in html) == (command[0] != "link")


def test_a_table_without_uniques_does_not_claim_that_the_population_has_none(cli, files):
    shown = cli("risk", files.applicants, "--qi", "sex", "--population-size", 100_000).out
    assert "unknown" in shown
    assert "Zayatz" not in shown
