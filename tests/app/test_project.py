"""No plan or schema leads the app out of its folder, and a price or a consent covers just what was seen."""

import pytest

from leakspan import InputError
from leakspan.app.folder import dossiers_of, files_in, inside, next_dossier
from leakspan.app.project import as_python_reads_it, change_plan, change_schema, open_project
from leakspan.app.tasks import plans, tables
from leakspan.dossier import run
from leakspan.ledger import create_ledger, open_ledger
from leakspan.report.words import Language
from leakspan.tables import ReadOptions

HEAD = 'table = "t.csv"\nschema = "s.toml"\nbudget = { epsilon = 2, delta = 0, adjacency = "substitute" }\n'
SCHEMA = '[columns.a]\nrole = "quasi"\nvalues = ["x", "/", ".."]\n'
QUERY = '[statistics.s]\nsql = "SELECT COUNT(*) FROM data"\nepsilon = 1\n'
FUNCTION = '[algorithms.f]\nfunction = "f.py:f"\nprivate = "q"\nepsilon = 1\n'
EXISTING = '[existing.e]\nmodel = "m"\nnon_members = "n"\n'
NAMING_A_FILE = [
    HEAD.replace("t.csv", "PATH"),
    HEAD.replace("s.toml", "PATH"),
    HEAD.replace("delta = 0", 'delta = 0, ledger = "PATH"'),
    *(f'{HEAD}[tables.t]\nk = 2\n{key} = "PATH"' for key in ("key", "test", "like", "hierarchies.a")),
    f'{HEAD}[tables.t]\nk = 2\noutside = "PATH"\nidentity = ["a"]',
    f'{HEAD}[tables.t]\nk = 2\nearlier = ["PATH"]',
    f'{HEAD}[tables.t]\nk = 2\nchildren.sql = {{ table = "PATH", person = "a" }}',
    f'{HEAD}[tables.t]\nk = 2\nchildren.c = {{ table = "t.csv", person = "a", schema = "PATH" }}',
    *(f'{HEAD}{QUERY}{key}.title = "PATH"' for key in ("lookup", "also", "also_schema")),
    f'{HEAD}[bulletins.title]\nepsilon = 1\nstatements = "PATH"',
    f'{HEAD}[synthetic.s]\nepsilon = 1\ntest = "PATH"',
    f'{HEAD}[models.m]\nepsilon = 1\nlabel = "a"\ntest = "PATH"',
    HEAD + FUNCTION.replace("f.py", "PATH"),
    *(HEAD + EXISTING.replace(f'"{name}"', '"PATH"') for name in "mn"),
    *(f"{HEAD}{EXISTING}{line}" for line in ('members = "PATH"', 'trainer = "PATH:f"', 'files = ["PATH"]')),
]


@pytest.fixture
def root(tmp_path):
    folder = (tmp_path / "folder").resolve()
    (folder / "parts").mkdir(parents=True)
    (tmp_path / "secret").write_text(SCHEMA)
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "parts/0.parquet").symlink_to(tmp_path / "secret")
    (folder / "t.csv").write_text("a\n" + "x\n" * 30)
    (folder / "s.toml").write_text(SCHEMA)
    (folder / "f.py").write_text("def f(q): return 1")
    return folder


def opened(root, plan):
    (root / "plan.toml").write_text(plan)
    return open_project(root, "plan.toml")


@pytest.mark.parametrize("plan", NAMING_A_FILE)
def test_no_key_of_a_plan_leads_outside(root, plan):
    for path in ("../secret", str(root.parent / "secret"), "link", "parts", "parts/../../secret"):
        with pytest.raises(InputError, match="outside the app's folder"):
            opened(root, plan.replace("PATH", path))
    assert root / "s.toml" in opened(root, plan.replace("PATH", "s.toml")).files


def test_nor_the_part_of_a_name_before_a_colon(root):
    with pytest.raises(InputError, match="outside"):
        opened(root, HEAD + EXISTING.replace('"m"', '"../secret.py:/../folder/y"'))


def test_nor_does_a_hierarchy_of_any_schema(root):
    (root / "other.toml").write_text(f'{SCHEMA}hierarchy = "../secret"')
    for plan in (HEAD.replace("s.toml", "other.toml"), f'{HEAD}{QUERY}also_schema.o = "other.toml"'):
        with pytest.raises(InputError, match="outside"):
            opened(root, plan)


@pytest.mark.parametrize(
    "name", ["plan.ledger.db", "other.ledger.db-wal", "plan.editions.json", "formats.sas7bcat"]
)
def test_nor_a_link_that_the_library_would_look_for(root, name):
    (root / name).symlink_to(root.parent / "absent")
    with pytest.raises(InputError, match="outside"):
        opened(root, HEAD)
    with pytest.raises(InputError, match="outside"):
        tables.start_plan(root, root / "t.csv", ReadOptions())


def test_a_server_is_refused_without_showing_its_password(root):
    with pytest.raises(InputError, match="names a server") as caught:
        opened(root, HEAD.replace("delta = 0", 'delta = 0, ledger = "postgresql://me:hush@127.0.0.1:1/x"'))
    assert "hush" not in str(caught.value)


def test_plain_text_may_look_like_a_path(root):
    plan = f'title = "../x"\n{HEAD}[tables.t]\nk = 2\ndrop = ["/"]\nhierarchies.a = {{ x = "/", "/" = ".." }}'
    assert opened(root, plan).plan.title == "../x"


@pytest.mark.parametrize("name", ["..", "../secret", "/", "link", "a\0b", "//host/share"])
def test_an_address_cannot_lead_outside(root, name):
    with pytest.raises(InputError, match="outside"):
        inside(root, name)


def test_links_hidden_files_and_dossiers_are_not_listed(root):
    for name in (
        ".hidden/a.csv",
        "plan.dossier-2/manifest.json",
        "plan.dossier-10/manifest.json",
        "a/b/deep.csv",
    ):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    assert [file.name for file in files_in(root)] == ["deep.csv", "f.py", "s.toml", "t.csv"]
    assert list(dossiers_of(root / "plan.toml")) == [2, 10]
    assert next_dossier(root / "plan.toml").name == "plan.dossier-11"


@pytest.mark.parametrize(
    "changes", [{("table",): "../secret"}, {("statistics", "s", "epsilon"): -1}, {("budget",): None}]
)
def test_a_refused_edit_writes_nothing(root, changes):
    with pytest.raises(InputError):
        change_plan(opened(root, HEAD + QUERY), changes)
    assert (root / "plan.toml").read_text() == HEAD + QUERY


def test_only_a_real_change_makes_the_schema_a_draft_again(root):
    change_schema(opened(root, HEAD), {("columns", "a", "role"): "quasi"})
    assert not opened(root, HEAD).schema.drafted
    change_schema(opened(root, HEAD), {("columns", "a", "values"): ["x", "y"]})
    assert opened(root, HEAD).schema.drafted


def test_consent_is_to_one_text_and_one_function(root):
    assert opened(root, HEAD + QUERY + EXISTING).code == ()
    first = opened(root, HEAD + FUNCTION).code_digest()
    assert opened(root, HEAD + FUNCTION + QUERY).code_digest() == first
    assert opened(root, HEAD + FUNCTION.replace(":f", ":g")).code_digest() != first
    (root / "f.py").write_text("def f(q): return 2")
    assert opened(root, HEAD + FUNCTION).code_digest() != first


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("plan.toml", "epsilon = 1", "epsilon = 2"), ("t.csv", "a\n", "a\nx\n"), ("s.toml", "..", "y")],
)
def test_a_run_is_refused_if_anything_changed_since_its_price(root, file, old, new):
    project = opened(root, HEAD + QUERY)
    state = project.state()
    bill = plans.price(project, state)
    (root / file).write_text((root / file).read_text().replace(old, new))
    with pytest.raises(InputError, match="Nothing was spent"):
        plans.spend(open_project(root, "plan.toml"), state, bill, root / "out", Language.EN)
    assert not list(root.glob("*.db"))


def test_a_price_spends_nothing_and_leaves_tables_to_the_run(root):
    project = opened(root, f"{HEAD}{QUERY}[tables.impossible]\nk = 1000")
    bill = plans.price(project, project.state())
    assert ([quote.name for quote in bill.quotes], bill.before.epsilon, bill.after.epsilon) == (["s"], 0, 1)
    assert not list(root.glob("*.db"))


def test_code_is_shown_as_python_will_read_it():
    assert as_python_reads_it(b"# coding: utf-7\n# note+AAo-print(1)\n").endswith("# note\nprint(1)\n")
    assert as_python_reads_it("a = 1 # \u202e\rb\x0c".encode()) == "a = 1 # \\u202e\nb\\x0c"


def test_a_run_that_was_shown_as_free_never_spends_and_a_second_ledger_is_named(root):
    plan = HEAD.replace("delta = 0", 'delta = 0, ledger = "one.db"') + QUERY + "attack_trials = 100\n"
    (root / "first.toml").write_text(plan)
    run(root / "first.toml", out=root / "first")
    copy = opened(root, plan)
    free = plans.price(copy, copy.state())
    assert not free.spends

    create_ledger(root / "two.db", epsilon=2, delta=0, adjacency="substitute")
    other = opened(root, plan.replace("one.db", "two.db"))
    assert plans.price(other, other.state()).other_ledgers == ("one.db",)

    copy = opened(root, plan)
    (root / "first.editions.json").unlink()
    with pytest.raises(InputError, match="Nothing was spent"):
        plans.spend(copy, copy.state(), free, root / "out", Language.EN)
    assert len(open_ledger(root / "one.db").statement().paid) == 1
