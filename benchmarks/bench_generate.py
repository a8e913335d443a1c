"""Synthetic tables: error and time, beside smartnoise-synth's MST and AIM."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.harness import data_folder, peak_gigabytes, peer_python, print_table
from leakspan.audit import compare
from leakspan.generation import generate

TABLES = {
    "Adult": ("adult/adult.csv", ";", "salary-class", []),
    "bank-full": ("bank_marketing/bank-full.csv", ";", "y", []),
    "credit default": ("credit_default/UCI_Credit_Card.csv", ",", "default_payment_next_month", ["ID"]),
    "ACS": ("acs/ma2019.csv", ",", "SEX", ["PWGTP", "WGTP"]),
}
DELTA, SEEDS, FEW_VALUES, PEER_TIMES = 1e-5, (1, 2, 3), 12, 20
# The add/remove ε with the same Gaussian noise as substitute ε = 1.
PEER_EPSILON = 0.686


def split(name):
    """The rows to model, every fifth row as a test, a schema that takes their ranges as public, the label."""
    path, separator, label, unused = TABLES[name]
    frame = pl.read_csv(data_folder() / path, separator=separator, infer_schema_length=None, null_values="N")
    frame = frame.drop(unused)
    columns = {}
    for column in frame:
        values = column.drop_nulls()
        if values.dtype.is_numeric() and values.n_unique() > FEW_VALUES:
            step = 1 if (values == values.round()).all() else 0.1
            columns[column.name] = {"bounds": [values.min(), values.max()], "step": step}
        else:
            columns[column.name] = {"values": values.unique().sort().to_list()}
        if column.has_nulls():
            columns[column.name]["missing"] = ["N"]
    held = pl.int_range(frame.height, eager=True) % 5 == 4
    return frame.filter(~held), frame.filter(held), {"person": False, "columns": columns}, label


def timed(train, schema, label, epsilon, seed):
    started = time.process_time()
    made = generate(
        train, schema=schema, epsilon=epsilon, delta=DELTA, adjacency="substitute", target=label, seed=seed
    )
    seconds = time.process_time() - started
    return made.to_frame().cast(train.schema), seconds


def scores(train, test, label, rows):
    error = compare(train, rows).error
    return [error.one_way, error.two_way, error.three_way, auc(train, test, label, rows)]


def auc(train, test, label, rows):
    """Of scikit-learn's boosted trees, learnt on synthetic rows and tested on real ones."""
    texts = {c.name: pl.Enum(c.drop_nulls().unique().sort()) for c in train if c.dtype == pl.String}
    (x, y), (x_test, y_test) = (
        (coded.drop(label).to_numpy(), coded[label].to_numpy())
        for coded in (each.cast(texts).select(pl.col(train.columns).to_physical()) for each in (rows, test))
    )
    categories = [name in texts for name in train.columns if name != label]
    models = (
        HistGradientBoostingClassifier(categorical_features=categories, random_state=s) for s in range(3)
    )
    return fmean(roc_auc_score(y_test, model.fit(x, y).predict_proba(x_test)[:, 1]) for model in models)


def accuracy(epsilons=(1, 3)):
    lines = []
    for name in TABLES:
        train, test, schema, label = split(name)
        for epsilon in epsilons:
            runs = [timed(train, schema, label, epsilon, seed) for seed in SEEDS]
            figures = [[*scores(train, test, label, rows), seconds] for rows, seconds in runs]
            lines.append([name, epsilon, *map(fmean, zip(*figures, strict=True))])
    print_table(["Table", "ε", "1-way", "2-way", "3-way", "AUC", "CPU s"], lines)


def peers():
    train, test, schema, label = split("Adult")
    rows, ours = timed(train, schema, label, 1, SEEDS[0])
    lines = [["leakspan", *scores(train, test, label, rows), ours, 1]]
    python = peer_python("smartnoise-synth", "torch==2.13.0", "smartnoise-synth==1.0.8")
    script = Path(__file__).parent / "peers" / "run_smartnoise.py"
    with tempfile.TemporaryDirectory() as scratch:
        train.write_csv(real := Path(scratch, "real.csv"))
        for method in ("mst", "aim"):
            out, cap = Path(scratch, f"{method}.csv"), PEER_TIMES * ours
            arguments = [method, real, out, PEER_EPSILON, DELTA, cap]
            run = subprocess.run([python, script, *map(str, arguments)], capture_output=True, text=True)
            if out.exists():
                seconds = float(run.stdout.split()[-1])
                lines.append([method, *scores(train, test, label, pl.read_csv(out)), seconds, seconds / ours])
            elif run.returncode == -signal.SIGPROF:
                lines.append([method, *["–"] * 4, f"stopped at {cap:.0f}", f"over {PEER_TIMES}"])
            else:
                sys.exit(run.stderr)
    print_table(["Adult, ε = 1", "1-way", "2-way", "3-way", "AUC", "CPU s", "Times ours"], lines)


def million():
    """Run last: the memory is the peak of the whole process."""
    train, _, schema, label = split("bank-full")
    with tempfile.TemporaryDirectory() as scratch:
        train.sample(10**6, with_replacement=True, seed=0).write_csv(table := Path(scratch, "real.csv"))
        started = time.process_time()
        options = {"adjacency": "substitute", "target": label, "seed": 1, "out": Path(scratch, "rows.csv")}
        made = generate(table, schema=schema, epsilon=1, delta=DELTA, **options)
        seconds = time.process_time() - started
    print_table(["Rows in", "Rows out", "CPU s", "GB"], [[10**6, made.rows, seconds, peak_gigabytes()]])


def main():
    train, _, schema, label = split("Adult")
    timed(train.head(2000), schema, label, 1, 0)  # Compiles the kernels.
    accuracy()
    peers()
    million()


if __name__ == "__main__":
    main()
