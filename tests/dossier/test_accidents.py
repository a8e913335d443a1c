"""No accident wastes the budget, or resets it in silence."""

import errno
import resource
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

from leakspan import InputError, PrivacyError
from leakspan.core import files
from leakspan.dossier import check, init, price_plan, run, running, write_answer
from leakspan.dossier.kinds.statistics import release as statistics_release
from leakspan.dossier.plan import load_plan
from leakspan.ledger import Charge, Cost, create_ledger, open_ledger
from leakspan.statistics import release as query_release
from leakspan.tables.write import write_table
from leakspan.training.networks import job as training_job
from tests.dossier.parts import BUDGET, MODEL, STATISTICS

STORED = Path(__file__).parent / "format_1.zip"
ANSWER = "release/statistics/jobs/table.csv"
SQL = "SELECT job, COUNT(*) AS n, AVG(income) AS mean FROM data WHERE sex = 'F' GROUP BY job ORDER BY n"
ATTACKS = []
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02"


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture(autouse=True)
def one_attack(monkeypatch):
    """Attacks take most of a run's time, and are not what is tested here."""
    attack = statistics_release.attack_query

    def first_attack(*arguments, **options):
        if not ATTACKS:
            ATTACKS.append(attack(*arguments, **options))
        return ATTACKS[0]

    monkeypatch.setattr(statistics_release, "attack_query", first_attack)


def paid(ledger):
    return len(open_ledger(ledger).statement().paid)


@pytest.fixture(params=["as format 1 left it", "run again since"])
def folder(request, tmp_path):
    """A plan that has been paid for."""
    folder = tmp_path / "work"
    shutil.unpack_archive(STORED, folder)
    plan = folder / "plan.toml"
    head = plan.read_text().partition("[tables.")[0].partition("[statistics.")[0]
    plan.write_text(head + STATISTICS)
    if request.param == "run again since":
        running._keep_receipts(plan, price_plan(plan).setting, open_ledger(folder / "plan.ledger.db"))
    return folder


def naming(plan, ledger):
    plan.write_text(plan.read_text().replace("[budget]", f'[budget]\nledger = "{ledger}"'))
    return plan


def test_a_moved_ledger_is_not_replaced_by_a_new_one(folder, tmp_path):
    (folder / "plan.ledger.db").rename(tmp_path / "moved.db")
    with pytest.raises(PrivacyError, match=r"plan\.editions\.json shows .* no ledger at"):
        run(folder / "plan.toml", out=tmp_path / "out")
    assert not list(folder.glob("*.db"))
    assert price_plan(naming(folder / "plan.toml", "../moved.db")).quotes[0].paid


@pytest.mark.parametrize("change", ["nothing", "the table", "no editions", "no ledger"])
def test_a_copied_plan_starts_no_ledger_of_its_own(folder, tmp_path, change):
    copy = shutil.copy(folder / "plan.toml", folder / "copy.toml")
    if change == "the table":
        table = folder / "applicants.csv"
        table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    elif change != "nothing":
        (folder / {"no editions": "plan.editions.json", "no ledger": "plan.ledger.db"}[change]).unlink()
    with pytest.raises(PrivacyError, match="already paid for"):
        run(copy, out=tmp_path / "out")
    assert not list(folder.glob("copy.*.*"))


def test_a_copy_elsewhere_is_told_the_ledger_and_can_start_a_second_on_purpose(folder, tmp_path, cli):
    copy = tmp_path / "copy.toml"
    copy.write_text((folder / "plan.toml").read_text().replace('"applicants.', '"work/applicants.'))
    refused = cli("run", copy, "--dry-run")
    assert (refused.status, 'ledger = "work/plan.ledger.db"' in refused.err) == (1, True)
    assert cli(*shlex.split(refused.err.rpartition(": leakspan ")[2])).status == 0
    assert cli("run", copy, "--dry-run").status == 0


def test_a_renamed_plan_on_the_same_ledger_pays_nothing(folder, tmp_path):
    before = paid(folder / "plan.ledger.db")
    renamed = naming((folder / "plan.toml").rename(folder / "final.toml"), "plan.ledger.db")
    again = run(renamed, out=tmp_path / "out").folder
    assert (again / ANSWER).read_bytes() == (folder / "dossier" / ANSWER).read_bytes()
    assert paid(folder / "plan.ledger.db") == before


def test_init_names_the_ledger_that_has_paid_for_the_table(folder, tmp_path):
    table = folder / "applicants.csv"
    assert load_plan(init(table, out=tmp_path / "a/p.toml").plan).budget.ledger == "../work/plan.ledger.db"
    given = init(table, out=tmp_path / "b/p.toml", ledger=tmp_path / "bank.db")
    assert load_plan(given.plan).budget.ledger == "../bank.db"


def test_a_ledger_is_named_and_an_older_copy_of_it_is_refused(plan, cli, tmp_path):
    written = plan(BUDGET, STATISTICS)
    ledger = written.with_suffix(".ledger.db")
    assert "(new:" in cli("run", written, "--dry-run").out
    first = cli("run", written, "--out", tmp_path / "a", "--json").json
    backup = shutil.copy(ledger, tmp_path / "backup.db")
    second = cli("run", plan(BUDGET, STATISTICS.replace("jobs", "more")), "--out", tmp_path / "b", "--json")
    assert [(each["ledger"], each["new_ledger"]) for each in (first, second.json)] == [
        (str(ledger), True),
        (str(ledger), False),
    ]
    shutil.copy(backup, ledger)
    with pytest.raises(PrivacyError, match="an older copy"):
        price_plan(written)


def test_two_first_runs_at_once_pay_once(plan, tmp_path, monkeypatch):
    written = plan(BUDGET, STATISTICS)

    def priced_then_overtaken(*arguments, **options):
        priced = price_plan(*arguments, **options)
        monkeypatch.setattr(running, "price_plan", price_plan)
        run(written, out=tmp_path / "quick")
        return priced

    monkeypatch.setattr(running, "price_plan", priced_then_overtaken)
    run(written, out=tmp_path / "slow")
    assert (tmp_path / "slow" / ANSWER).read_bytes() == (tmp_path / "quick" / ANSWER).read_bytes()
    assert (paid(written.with_suffix(".ledger.db")), price_plan(written).quotes[0].paid) == (1, True)


def test_a_ledger_whose_creation_was_killed_is_created_again(plan, tmp_path):
    written = plan(BUDGET, STATISTICS)
    written.with_suffix(".ledger.db").touch()
    assert run(written, out=tmp_path / "out").new_ledger


def test_a_plan_that_ran_out_of_memory_in_training_still_fits(plan, cli, tmp_path, monkeypatch):
    written = plan(BUDGET, MODEL)
    monkeypatch.setattr(training_job, "dp_sgd_steps", failing(MemoryError))
    assert "not enough memory. Entry 1 is paid for" in cli("run", written, "--out", tmp_path / "out").err
    assert price_plan(written).quotes[0].paid


@pytest.fixture(params=["query", "train"])
def command(request, inputs, tmp_path):
    """A command that takes all of its ledger's envelope, the step that draws its noise, and its output."""
    ledger = tmp_path / "budget.db"
    create_ledger(ledger, epsilon=2, delta=1e-5, adjacency="substitute", envelopes={"training": (1, 1e-5)})
    shared = ("--schema", inputs / "applicants.toml", "--ledger", ledger, "--epsilon", 1)
    table = inputs / "applicants.csv"
    if request.param == "query":
        return ("query", table, SQL, *shared), (query_release, "add_noise"), "answer.csv"
    training = ("--label", "default", "--adjacency", "substitute", "--steps", 5, "--drop", "postcode")
    return ("train", table, *shared, *training), (training_job, "dp_sgd_steps"), "model"


@pytest.mark.parametrize("named", [(), ("--request-id", "march")])
def test_a_command_takes_over_its_interrupted_charge(command, named, cli, tmp_path, monkeypatch):
    arguments, step, out = command
    for accident in (SystemExit(143), MemoryError):
        with monkeypatch.context() as patch:
            patch.setattr(*step, failing(accident))
            assert cli(*arguments, *named, "--out", tmp_path / out).status != 0
    outcome = cli(*arguments, *named, "--out", tmp_path / out)
    assert (outcome.status, paid(tmp_path / "budget.db")) == (0, 1)
    assert f"Taking over the unanswered charge in entry 1 of {tmp_path / 'budget.db'}" in outcome.err


def test_a_full_disk_says_what_is_kept_and_how_to_get_it(command, cli, tmp_path, monkeypatch):
    arguments, _, out = command
    arguments = (*arguments, "--request-id", "march")
    with monkeypatch.context() as patch:
        patch.setattr(files, "_flush", failing(OSError(errno.ENOSPC, "No space left on device")))
        failed = cli(*arguments, "--out", tmp_path / out)
    assert failed.status == 2
    assert "No space left on device. It was not written. The charge and its answer are kept" in failed.err
    advice = shlex.split(failed.err.rpartition(": leakspan ")[2])
    assert cli(*advice[:-1], tmp_path / "saved" / out).status == 0
    assert cli(*arguments, "--out", tmp_path / "replayed" / out).status == 0
    saved, replayed = (
        {file.name: file.read_bytes() for file in (tmp_path / name).rglob("*.*")}
        for name in ("saved", "replayed")
    )
    assert saved == replayed != {}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.parquet", "a.xlsx"])
def test_every_format_says_when_there_is_no_room_for_it(tmp_path, name):
    frame, limits = pl.DataFrame({"n": range(100)}), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(InputError, match="File too large"):
            write_table(frame, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_the_answers_of_format_1_are_written_as_its_dossier_holds_them(tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    names = ("statistics/jobs/table.csv", "models/credit", "algorithms/alerts/output.json")
    for entry, name in zip(open_ledger(tmp_path / "plan.ledger.db").statement().paid, names, strict=True):
        write_answer(tmp_path / "plan.ledger.db", entry.number, out=tmp_path / "out" / name)
    for name in (names[0], f"{names[1]}/weights.safetensors", names[2]):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "dossier/release" / name).read_bytes()


def test_an_answer_must_exist_and_never_replaces_its_ledger(cli, tmp_path):
    ledger = create_ledger(tmp_path / "budget.db", epsilon=1, delta=0, adjacency="substitute")
    ledger.release(Charge("statistics", "count", substitute=Cost(1)), lambda: b"7")
    assert "no answer for entry 2" in cli("budget", "answer", ledger.name, 2, "--out", tmp_path / "a").err
    assert "ledger itself" in cli("budget", "answer", ledger.name, 1, "--out", ledger.name, "--force").err
    assert ledger.answer(1) == b"7"


def test_check_passes_over_a_file_browsers_litter_and_nothing_else(tmp_path):
    shutil.unpack_archive(STORED, tmp_path)
    dossier = tmp_path / "dossier"

    def add(name, content):
        (dossier / name).parent.mkdir(parents=True, exist_ok=True)
        (dossier / name).write_bytes(content)

    litter = (".DS_Store", "release/Thumbs.db", "evidence/Desktop.ini", "._report.html", "__MACOSX/a/._b")
    for name in litter:
        add(name, APPLE_DOUBLE)
    checked = check(dossier)
    assert (checked.faults, set(checked.ignored)) == ((), set(litter))
    foreign = {"release/._people.csv", "__MACOSX/people.csv", "release/.DS_Store/people.csv", ".hidden"}
    for name in foreign:
        add(name, b"name,diagnosis")
    (dossier / "Thumbs.db").symlink_to(tmp_path / "applicants.csv")
    assert {each.subject for each in check(dossier).faults} == {*foreign, "Thumbs.db"}
