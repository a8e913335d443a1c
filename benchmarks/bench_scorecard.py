"""The scorecard beside InterpretML's DP-EBM and gradient boosting without privacy; then a million rows.

Test rows are those whose position modulo 5 is 4. Bounds are each column's least and greatest value, taken as
public. DP-EBM states an add/remove ε, so it gets the one with the same noise as our substitute ε. Both tools
start from a table in memory and skip no step but our fit check. Figures are means over the seeds.
"""

import json
import multiprocessing
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import data_folder, peak_gigabytes, peer_python, print_table
from leakspan.training import train
from leakspan.training.evaluation import class_scores, regression_scores

SEEDS, DELTA, EPSILONS, MANY_ROWS = 5, 1e-5, (1, 3), 1_000_000
TABLES = {
    "credit default": ("credit_default/UCI_Credit_Card.csv", ",", "default_payment_next_month"),
    "bank-full": ("bank_marketing/bank-full.csv", ";", "y"),
    "Adult": ("adult/adult.csv", ";", "salary-class"),
}


def split(name):
    path, separator, label = TABLES[name]
    frame = pl.read_csv(data_folder() / path, separator=separator, infer_schema_length=None)
    frame = frame.drop("ID", strict=False).with_columns(pl.col(label).cast(pl.String))
    columns = {
        column.name: {"bounds": [column.min(), column.max()], "step": 1}
        if column.dtype.is_numeric()
        else {"values": sorted(column.unique())}
        for column in frame
    }
    is_test = np.arange(frame.height) % 5 == 4
    schema = {"people": int(round(sum(~is_test), -3)), "columns": columns}
    return frame.filter(~is_test), frame.filter(is_test), schema, label


def ours(rows, schema, label, epsilon, seed):
    started = time.process_time()
    privacy = {"epsilon": epsilon, "delta": DELTA, "adjacency": "substitute", "seed": seed}
    model = train(rows, model="scorecard", schema=schema, label=label, fit_check=False, **privacy).model
    return model, time.process_time() - started


def theirs(rows, test, schema, label, epsilon):
    columns = schema["columns"]
    with tempfile.TemporaryDirectory() as folder:
        task = {"train": f"{folder}/train.csv", "test": f"{folder}/test.csv", "label": label, "seeds": SEEDS}
        task |= {"epsilon": epsilon, "delta": DELTA, "positive": columns[label]["values"][1]}
        task["bounds"] = {name: facts["bounds"] for name, facts in columns.items() if "bounds" in facts}
        rows.write_csv(task["train"])
        test.write_csv(task["test"])
        script = Path(__file__).parent / "peers" / "run_dp_ebm.py"
        command = [
            peer_python("interpret", "interpret-core==0.7.8"),
            "-W",
            "ignore",
            script,
            json.dumps(task),
        ]
        runs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [(np.array(run["shares"]), run["seconds"]) for run in runs]


def without_privacy(rows, test, label):
    from sklearn.ensemble import HistGradientBoostingClassifier

    features = pl.concat([rows, test]).drop(label).to_dummies(pl.selectors.string()).to_numpy()
    started = time.process_time()
    model = HistGradientBoostingClassifier(random_state=0).fit(
        features[: rows.height], rows[label].to_numpy()
    )
    return [(model.predict_proba(features[rows.height :])[:, 1], time.process_time() - started)]


def figures(runs, labels):
    scores = [class_scores(np.log(np.column_stack([1 - shares, shares])), labels) for shares, _ in runs]
    means = np.mean([(each.auc, each.log_loss, each.calibration_error) for each in scores], axis=0)
    return [*(f"{mean:.4f}" for mean in means), float(np.median([seconds for _, seconds in runs]))]


def beside_peers():
    lines = []
    for name in TABLES:
        rows, test, schema, label = split(name)
        labels = (test[label] == schema["columns"][label]["values"][1]).to_numpy().astype(int)
        lines.append(
            [name, "gradient boosting", "∞", *figures(without_privacy(rows, test, label), labels), ""]
        )
        for epsilon in EPSILONS:
            models = [ours(rows, schema, label, epsilon, seed) for seed in range(SEEDS)]
            own = figures([(model.probabilities(test)[:, 1], seconds) for model, seconds in models], labels)
            same_noise = models[0][0].accounting.epsilon.add_remove
            peer = figures(theirs(rows, test, schema, label, same_noise), labels)
            lines += [
                [name, "scorecard", epsilon, *own, 1],
                [name, "DP-EBM", epsilon, *peer, peer[-1] / own[-1]],
            ]
    print_table(["Table", "Model", "ε", "AUC", "Log-loss", "Calibration error", "CPU s", "CPU / ours"], lines)


def regression():
    rows, test, schema, _ = split("credit default")
    models = [ours(rows, schema, "LIMIT_BAL", 1, seed)[0] for seed in range(SEEDS)]
    scores = [regression_scores(model.numbers(test), test["LIMIT_BAL"].to_numpy()).r2 for model in models]
    print(f"R² for LIMIT_BAL at ε = 1: {np.mean(scores):.3f}.\n")


def from_disk(path, schema, label):
    started = time.process_time()
    train(
        path,
        model="scorecard",
        schema=schema,
        label=label,
        people=MANY_ROWS,
        epsilon=1,
        adjacency="substitute",
    )
    return time.process_time() - started, peak_gigabytes()


def write_many_rows(path):
    rows, _, schema, label = split("credit default")
    rows.sample(MANY_ROWS, with_replacement=True, seed=0).write_csv(path)
    return schema, label


def scaling():
    """Each step has a process of its own, since a child starts with its parent's peak of memory."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "many.csv")
        facts = fresh.submit(write_many_rows, path).result()
        seconds, memory = fresh.submit(from_disk, path, *facts).result()
    print(f"{MANY_ROWS:,} rows of credit default, from CSV and with the fit check: ", end="")
    print(f"{seconds:.1f} CPU s, {memory:.2f} GB at the peak.\n")


def main():
    data_folder()
    beside_peers()
    regression()
    scaling()


if __name__ == "__main__":
    main()
