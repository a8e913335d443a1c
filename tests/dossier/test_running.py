import json
import re
from dataclasses import replace
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakspan import Adjacency, InputError, PrivacyError
from leakspan.dossier import check, init, price_plan, run
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.algorithms.release import algorithm_input
from leakspan.dossier.kinds.models.holdout import held_out
from leakspan.dossier.kinds.statistics import release as statistics_release
from leakspan.dossier.layout import DATA_SHEET, FINDINGS, REPORT
from leakspan.ledger import create_ledger, open_ledger, renew_ledger
from leakspan.report.reading import read_page
from leakspan.statistics import release as query_release
from leakspan.tables import load_schema
from tests.dossier.parts import ALGORITHM, BUDGET, MODEL, STATISTICS, TABLE


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def paid(plan):
    return open_ledger(plan.with_suffix(".ledger.db")).statement().paid


def test_the_release_folder_holds_the_releases_and_their_cards_alone(dossier):
    assert files(dossier.folder / "release") == [
        "algorithms/alerts/output.json",
        "algorithms/alerts/program.py",
        "data-sheet.html",
        "models/credit/model-card.html",
        "models/credit/model.json",
        "models/credit/weights.safetensors",
        "statistics/jobs/table.csv",
        "tables/contractor/table.csv",
    ]
    assert dossier.findings.ledger.spent_epsilon <= dossier.findings.ledger.cap.epsilon == 4
    assert "outside the ε guarantee" in (dossier.folder / "report.html").read_text()


def test_the_data_sheet_is_the_same_whatever_the_table_holds(plan, tmp_path):
    written = plan(BUDGET, TABLE, STATISTICS)
    first = run(written, out=tmp_path / "first", seed=1)
    table = written.with_name("applicants.csv")
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:400]))
    second = run(written, out=tmp_path / "second", seed=1)
    assert first.findings.tables != second.findings.tables
    assert len({(each.folder / "release/data-sheet.html").read_text() for each in (first, second)}) == 1


def test_a_dry_run_prices_everything_and_writes_nothing(plan, cli):
    written = plan(BUDGET, TABLE, STATISTICS, MODEL)
    before = files(written.parent)
    priced = cli("run", written, "--dry-run", "--json").json
    assert [each["guarantee"] and round(each["guarantee"]["epsilon"], 3) for each in priced["releases"]] == [
        None,
        1,
        2,
    ]
    assert priced["spent"]["epsilon"] == pytest.approx(3, abs=1e-3)
    assert files(written.parent) == before


@pytest.mark.parametrize(
    ("last", "status", "message"),
    [
        (MODEL.replace("epsilon = 2", "epsilon = 3.5"), 1, r"plan\.toml: statistics\.jobs: Over budget"),
        (MODEL.replace("epsilon = 2", "epsilon = 5"), 1, "the models alone"),
        (MODEL.replace("epsilon", "epsilno"), 2, r"plan\.toml: models\.credit\.epsilno .* 'epsilon'"),
        (MODEL.replace('"default"', '"defualt"'), 2, r"plan\.toml: models\.credit: .* 'default'"),
        (MODEL.replace('"gradient"', '"gradiant"'), 2, r"models\.credit\.canaries.* 'gradient'"),
        (MODEL + 'secrets = ["incom"]', 2, r"models\.credit: secrets: .* 'income'"),
        (MODEL.replace("models.credit", "modles.credit"), 2, r"modles .* 'models'"),
        (MODEL.replace("models.credit", 'models."../x"'), 2, "letters, digits"),
        (MODEL.replace("models.credit", "models.JOBS"), 2, "two releases"),
        (TABLE.replace("k = 5", "k = 5000"), 1, r"tables\.contractor: .*5,000"),
        (TABLE + 'outside = "electoral_roll.csv"', 2, "identity"),
        (ALGORITHM.replace("limit = 2", "limt = 2"), 2, r"algorithms\.alerts: arguments: .* 'limit'"),
        (ALGORITHM.replace("GROUP BY branch", "GROUP BY branch LIMIT 2"), 2, "no noise yet"),
        ("x = " + "[" * 5000, 2, "plan.toml"),
        (TABLE.replace('"income"', '"incom"'), 2, r"tables\.contractor: drop: .* 'income'"),
        (TABLE + 'l_kind = "recursive"', 2, r"tables\.contractor: .* Give `c`"),
        (TABLE + 'outside = "electoral_rol.csv"\nidentity = ["name"]', 2, "outside: .* 'electoral_roll.csv'"),
        (MODEL.replace('"postcode"', '"postcod"'), 2, r"models\.credit: drop: .* 'postcode'"),
        (ALGORITHM.replace("branches.py", "branch.py"), 2, r"alerts: function: .* 'first_branches.py'"),
        (TABLE + 'labels = "means"', 2, 'Add `method = "local"`'),
        (TABLE + 'qi = "sex"', 2, r"contractor\.qi: write it as a list"),
        (MODEL.replace("models.credit", "models"), 2, "models: each release needs a heading"),
        (MODEL.replace("600", "6_000_000_000"), 2, r"models\.credit\.audit_runs"),
        (MODEL + 'hold_out = 0\nsecrets = ["job"]', 2, "other people's rows"),
    ],
    ids=range(24),
)
def test_a_mistake_anywhere_is_named_before_anything_is_spent(plan, cli, last, status, message):
    written = plan(BUDGET, STATISTICS, last)
    before = files(written.parent)
    outcome = cli("run", written, "--out", written.parent / "dossier")
    assert outcome.status == status
    assert re.search(message, outcome.err), outcome.err
    assert files(written.parent) == before


def test_a_column_that_the_table_lacks_is_the_schemas_mistake(plan):
    written = plan(BUDGET, STATISTICS)
    schema = written.with_name("applicants.toml")
    schema.write_text(schema.read_text().replace("columns.income", "columns.incom"))
    with pytest.raises(InputError, match=r"applicants\.toml: columns: .* 'income'"):
        price_plan(written)


def test_a_table_that_changes_during_the_run_is_not_answered_from(plan, tmp_path, monkeypatch):
    written = plan(BUDGET, STATISTICS, STATISTICS.replace("jobs", "again"))
    table, attack = written.with_name("applicants.csv"), statistics_release.attack_query

    def attack_while_a_row_goes(*arguments, **options):
        table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
        return attack(*arguments, **options)

    monkeypatch.setattr(statistics_release, "attack_query", attack_while_a_row_goes)
    with pytest.raises(InputError, match="changed during the run"):
        run(written, out=tmp_path / "dossier")
    assert len(paid(written)) == 1


def test_a_second_run_is_free_until_the_table_changes(plan, tmp_path):
    written = plan(BUDGET, STATISTICS)
    first, second = run(written, out=tmp_path / "a"), run(written, out=tmp_path / "b", language="fr")
    assert (
        len({(each.folder / "release/statistics/jobs/table.csv").read_text() for each in (first, second)})
        == 1
    )
    assert (len(paid(written)), price_plan(written).quotes[0].paid) == (1, True)
    assert check(second.folder).passed

    table = written.with_name("applicants.csv")
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    run(written, out=tmp_path / "c")
    assert len(paid(written)) == 2


@pytest.mark.parametrize(
    ("module", "step"),
    [(query_release, "add_noise"), (statistics_release, "attack_query")],
    ids=["unanswered", "answered"],
)
def test_an_interrupted_run_resumes_within_a_budget_that_has_no_room(
    plan, tmp_path, monkeypatch, module, step
):
    written = plan(BUDGET.replace("epsilon = 4", "epsilon = 1"), STATISTICS)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(module, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(written, out=tmp_path / "dossier")
    assert (len(paid(written)), [path.name for path in tmp_path.iterdir()]) == (1, ["work"])
    assert check(run(written, out=tmp_path / "dossier").folder).passed
    assert len(paid(written)) == 1


def test_an_existing_ledger_is_charged_and_its_cap_must_be_the_plans(plan, tmp_path):
    written = plan(BUDGET, STATISTICS)
    create_ledger(written.with_suffix(".ledger.db"), epsilon=3, delta=1e-5, adjacency="substitute")
    with pytest.raises(InputError, match="has the cap ε = 3"):
        run(written, out=tmp_path / "dossier")
    with pytest.raises(PrivacyError, match=r"no envelope for training\. .* `training` share"):
        price_plan(plan(BUDGET.replace("epsilon = 4", "epsilon = 3"), MODEL))


def test_a_team_ledger_leaves_no_address_in_the_dossier(plan, tmp_path, postgres_url):
    create_ledger(postgres_url, epsilon=4, delta=1e-5, adjacency="substitute")
    made = run(plan(BUDGET, f'ledger = "{postgres_url}"\n', STATISTICS), out=tmp_path / "dossier")
    assert len(open_ledger(postgres_url).statement().paid) == 1
    assert not [name for name in files(made.folder) if b"postgresql:" in (made.folder / name).read_bytes()]


def test_a_rehearsal_repeats_is_marked_and_charges_nothing(plan, tmp_path):
    written = plan(BUDGET, STATISTICS, ALGORITHM)
    first, second = (run(written, out=tmp_path / name, seed=3) for name in "ab")
    assert first.digest == second.digest
    assert not written.with_suffix(".ledger.db").exists()
    for name in files(first.folder / "release"):
        assert name.endswith(".py") or "rehearsal" in (first.folder / "release" / name).read_text()
    checked = check(first.folder)
    assert (checked.passed, checked.rehearsal) == (True, True)


def test_a_release_that_its_attack_contradicts_is_withheld(plan, cli, tmp_path, monkeypatch):
    attack = statistics_release.attack_query

    def attack_on_less_noise(preview, **options):
        leaky = statistics_release.preview_query(
            preview.sql, schema=preview.mechanism.parts[0].plan.schema, adjacency="substitute", epsilon=8
        )
        return attack(leaky, **options)

    monkeypatch.setattr(statistics_release, "attack_query", attack_on_less_noise)
    outcome = cli("run", plan(BUDGET, STATISTICS), "--out", tmp_path / "dossier", "--json")
    assert (outcome.status, outcome.json["releases"][0]["withheld"]) == (1, True)
    assert files(tmp_path / "dossier/release") == ["data-sheet.html"]
    assert "withheld" in check(tmp_path / "dossier").faults[0].fault


@pytest.mark.parametrize("lucky", [1, 3, 4])
def test_an_attack_withholds_a_release_only_if_it_succeeds_four_times(plan, tmp_path, monkeypatch, lucky):
    attack, seeds = statistics_release.attack_query, []

    def lucky_at_first(preview, *, trials, seed):
        seeds.append(seed)
        found = attack(preview, trials=trials, seed=seed)
        beyond = replace(found.span, floor=replace(found.span.floor, epsilon=1.01))
        return replace(found, span=beyond) if len(seeds) <= lucky else found

    monkeypatch.setattr(statistics_release, "attack_query", lucky_at_first)
    made = run(plan(BUDGET, STATISTICS), out=tmp_path / "dossier", seed=0)
    assert len(set(seeds)) == min(lucky + 1, 4)
    assert made.findings.withheld == (("jobs",) if lucky == 4 else ())
    assert check(made.folder).passed == (lucky < 4)


def test_force_does_not_take_a_strangers_file_with_it(plan, tmp_path):
    written = plan(TABLE)
    run(written, out=tmp_path / "dossier")
    run(written, out=tmp_path / "dossier", force=True)
    (tmp_path / "dossier/budget.db").write_text("a year of charges")
    with pytest.raises(InputError, match=r"budget\.db"):
        run(written, out=tmp_path / "dossier", force=True)


@pytest.mark.parametrize(
    ("adjacency", "figure", "groups", "differ", "sensitivity"),
    [
        ("substitute", "COUNT(*)", 1, "all", 3),
        ("substitute", "SUM(amount)", 2, "all", Fraction("37.5")),
        ("add-remove", "COUNT(*)", 1, "one", 3),
        ("add-remove", "COUNT(DISTINCT id)", 2, "monotone", 1),
        ("add-remove", "SUM(amount)", 2, "all", 30),
    ],
)
def test_an_algorithms_neighbours_follow_from_the_adjacency(adjacency, figure, groups, differ, sensitivity):
    columns = {"key": {"values": ["a", "b", "c"]}, "amount": {"bounds": [-2.5, 10], "step": 0.5}}
    sql = f"SELECT key, {figure} FROM data GROUP BY key"
    wanted = AlgorithmPlan(
        function="f.py:f", private="q", input=sql, epsilon=1, max_groups=groups, max_rows=3
    )
    found = algorithm_input(wanted, load_schema({"person": "id", "columns": columns}), Adjacency(adjacency))
    assert (found.differ, found.sensitivity) == (differ, sensitivity)


def test_an_algorithm_sees_the_true_sums_in_the_columns_own_units(plan, tmp_path):
    written = plan(
        BUDGET.replace("epsilon = 4", "epsilon = 1e6").replace("substitute", "add-remove"),
        """
        [algorithms.total]
        function = "total.py:total"
        private = "balances"
        input = "SELECT sex, SUM(account_balance) FROM data GROUP BY sex"
        epsilon = 1e5
        probe_calls = 500
        """,
    )
    written.with_name("total.py").write_text("def total(balances):\n    return sum(balances)\n")
    made = run(written, out=tmp_path / "dossier")
    output = json.loads((made.folder / "release/algorithms/total/output.json").read_text())
    truth = pl.read_csv(written.with_name("applicants.csv"))["account_balance"].clip(-5000, 50000).sum()
    # The noise has scale 0.5, and passes 15 with a chance under 1e-13.
    assert (output["keys"], output["output"]) == (["F", "M"], pytest.approx(truth, abs=15))
    assert paid(written)[0].charge.substitute.epsilon == 2 * 10**5
    assert check(made.folder).passed


cells = st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from([0.0, 1.5, None]))


@given(st.lists(cells, max_size=30), cells, st.integers(0, 30))
def test_one_more_row_adds_at_most_itself_to_the_training_rows(rows, extra, position):
    def trained_on(rows):
        frame = pl.DataFrame(rows, schema={"text": pl.String, "number": pl.Float64}, orient="row")
        return sorted(map(repr, frame.filter(~held_out(frame, None, 0.5)).rows()))

    without, with_extra = trained_on(rows), trained_on([*rows[:position], extra, *rows[position:]])
    assert with_extra in (without, sorted([*without, repr(extra)]))


def test_people_are_held_out_whole_and_equal_rows_are_not():
    frame = pl.DataFrame({"id": [str(row // 3) for row in range(6000)], "sex": ["F"] * 6000})
    by_person = frame.with_columns(out=held_out(frame, "id", 0.2))
    assert by_person.group_by("id").agg(pl.col("out").n_unique())["out"].max() == 1
    for chosen in (by_person["out"], held_out(frame.select("sex"), None, 0.2)):
        assert 0.17 < chosen.mean() < 0.23


@pytest.mark.parametrize(
    "table", ["german_credit/german_credit.csv", "bank_marketing/bank.csv", "adult/adult.csv"]
)
@pytest.mark.slow
def test_a_drafted_plan_is_refused_until_checked_and_then_fits(data, tmp_path, table):
    draft = init(data / table, out=tmp_path / "plan.toml")
    with pytest.raises(InputError, match="still a draft"):
        price_plan(draft.plan)
    draft.schema.write_text(draft.schema.read_text().replace("\ndrafted = true", ""))
    priced = price_plan(draft.plan)
    assert [quote.kind for quote in priced.quotes] == ["tables", "statistics", "models"]
    roles = priced.releases[0].result.roles
    assert not {"credit_amount", "balance", "duration"} & {*roles.keep, *roles.sensitive}


def test_a_plan_runs_again_for_the_next_period_and_every_page_states_both_guarantees(plan):
    file = plan(BUDGET, STATISTICS)
    first = run(file, out=file.parent / "first")
    cap = first.findings.ledger.cap
    assert "renewal" not in (first.folder / FINDINGS).read_text()
    renew_ledger(first.ledger, epsilon=cap.epsilon, delta=cap.delta, period="spring")
    table = file.parent / "applicants.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))

    second = run(file, out=file.parent / "second")
    renewal = second.findings.ledger.renewal
    assert (renewal.cap, renewal.total.epsilon) == (cap, 2 * cap.epsilon)
    assert check(second.folder).passed
    for page in (REPORT, DATA_SHEET):
        text = " ".join(each.text for each in read_page((second.folder / page).read_text()).passages)
        assert "Period “spring”" in text
        assert f"ε = {2 * cap.epsilon:g}," in text
