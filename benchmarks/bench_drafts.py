"""What someone gets who accepts every default of `init`, and what microaggregation loses beside MDAV.

The draft's table is made alone, without the plan's other releases. Who stands alone is counted here, on the
text of the released file.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.harness import cpu_seconds, data_folder, print_table
from leakspan.anonymise.labels import members_of
from leakspan.dossier import init, run
from leakspan.tables import load_schema, read_table
from tests.anonymise import mdav

CREDIT, BANK, ACS = "credit_default/UCI_Credit_Card.csv", "bank_marketing/bank-full.csv", "acs/ma2019.csv"
LABEL = "default_payment_next_month"


def drafted_release(table):
    """The released cells as text, the sensitive columns, and the seconds that the run took."""
    with tempfile.TemporaryDirectory() as scratch:
        draft, folder = init(table, out=Path(scratch, "plan.toml")), Path(scratch, "dossier")
        draft.schema.write_text(draft.schema.read_text().replace("\ndrafted = true", ""))
        draft.plan.write_text(draft.plan.read_text().partition("[statistics.")[0])
        seconds = cpu_seconds(lambda: run(draft.plan, out=folder), 1)
        schema, file = load_schema(draft.schema), folder / "release/tables/anonymised/table.csv"
        cells = pl.read_csv(file, separator=schema.file.separator, infer_schema=False)
        return cells, schema.with_role("sensitive"), seconds


def drafts(data):
    rows = []
    for name in (CREDIT, BANK, ACS):
        cells, sensitive, seconds = drafted_release(data / name)
        sizes = cells.drop(sensitive).group_by(pl.all()).len()["len"]
        leaving = f"{cells.width} of {read_table(data / name).frame.width}"
        rows.append([name, leaving, len(sensitive), sizes.min(), (sizes == 1).sum(), seconds])
    print_table(["Table", "Columns", "Sensitive", "Smallest class", "Alone", "Run (s)"], rows)


def numbers(cells):
    """A set of codes counts as their mean."""
    return np.array(
        [
            [np.mean([*map(float, members_of(cell) or [cell.replace("*", "nan")])]) for cell in row]
            for row in cells.rows()
        ]
    )


def credit_model(data):
    table = pl.read_csv(data / CREDIT, infer_schema=False)
    held_out = np.arange(table.height) % 5 == 4
    with tempfile.TemporaryDirectory() as scratch:
        table.filter(~held_out).write_csv(path := Path(scratch, "credit.csv"))
        released, _, _ = drafted_release(path)
    features, test, scores = released.drop(LABEL).columns, table.filter(held_out), []
    for rows in (table.filter(~held_out), released):
        model = HistGradientBoostingClassifier(random_state=0).fit(numbers(rows[features]), rows[LABEL])
        scores.append(roc_auc_score(test[LABEL], model.predict_proba(numbers(test[features]))[:, 1]))
    print_table(
        ["Credit default, gradient boosting", "Original", "Release"],
        [["AUC", *(f"{auc:.4f}" for auc in scores)]],
    )


def microaggregation(data):
    rows = []
    for name, columns in {
        CREDIT: r"^(LIMIT_BAL|AGE|BILL_AMT\d|PAY_AMT\d)$",
        BANK: "^(age|balance|day|duration|campaign|pdays|previous)$",
        "german_credit/german_credit.csv": pl.Int64,
    }.items():
        frame = read_table(data / name).frame.select(pl.col(columns))
        frame = frame.gather_every(frame.height // 10_000 + 1)
        ratios = [mdav.released_error(frame, k) / mdav.mdav(frame, k) for k in (3, 5, 10)]
        one = frame.select(max(frame, key=pl.Series.n_unique))
        rows.append([name, *frame.shape, *ratios, mdav.released_error(one, 5) / mdav.optimum(one, 5)])
    print_table(
        ["Squared error", "Rows", "Columns", "/ MDAV, k = 3", "k = 5", "k = 10", "One column / optimum"], rows
    )


def main():
    data = data_folder()
    drafts(data)
    credit_model(data)
    microaggregation(data)


if __name__ == "__main__":
    main()
