import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from leakspan import InputError
from leakspan.dossier.demo_data import population, write_examples
from leakspan.tables import load_schema, read_private, read_table


@pytest.fixture(scope="module")
def drawn():
    return population(5000)


def test_the_seed_fixes_the_people():
    assert population(50).applicants.equals(population(50).applicants)
    assert not population(50).applicants.equals(population(50, seed=1).applicants)


def test_identifiers_are_distinct_and_clearly_synthetic(drawn):
    applicants = drawn.applicants
    assert applicants["customer_id"].n_unique() == applicants["email"].n_unique() == 5000
    assert applicants["email"].str.ends_with("@example.org").all()
    assert {"01000", "20000"} <= set(applicants["postcode"])
    assert applicants["branch"].n_unique() == 12


def test_the_pairs_join_each_applicant_to_the_same_person_on_the_roll(drawn):
    applicants = drawn.applicants[drawn.pairs["applicant"]].select(drawn.electoral_roll.columns)
    assert applicants.equals(drawn.electoral_roll[drawn.pairs["voter"]])
    assert 4000 < drawn.pairs.height < 4500
    assert drawn.electoral_roll.height == drawn.pairs.height + 10_000


def test_a_logistic_model_predicts_default_well_but_not_perfectly(drawn):
    columns = ["job", "income", "account_balance", "overdrafts", "card_payments", "loan_amount"]
    features = scale(drawn.applicants.select(columns).to_dummies("job").to_numpy())
    labels = (drawn.applicants["default"] == "yes").to_numpy()
    model = LogisticRegression().fit(features[:3000], labels[:3000])
    assert 0.76 < roc_auc_score(labels[3000:], model.decision_function(features[3000:])) < 0.84


def test_the_files_read_back_and_keep_to_their_schema(drawn, tmp_path):
    files = write_examples(tmp_path)
    schema = load_schema(files.schema)
    schema.require_checked()
    assert read_table(files.applicants).frame.equals(drawn.applicants)
    assert read_table(files.electoral_roll).frame.equals(drawn.electoral_roll)
    frame = read_private(files.applicants, schema, list(schema.columns))
    assert frame.columns == drawn.applicants.columns
    assert frame.null_count().sum_horizontal().item() == 0
    for name, column in schema.columns.items():
        if column.bounds:
            assert frame.select(pl.col(name).is_between(*column.bounds).all()).item()
        if column.values:
            assert set(frame[name]) == set(column.values)


def test_nothing_is_written_when_one_file_exists(tmp_path):
    (tmp_path / "electoral_roll.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_examples(tmp_path, people=20)
    assert [file.name for file in tmp_path.iterdir()] == ["electoral_roll.csv"]
