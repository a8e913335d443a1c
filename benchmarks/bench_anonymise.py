"""Anonymising and measuring tables, against ARX's recorded times and against pycanon and anjana.

Times are CPU times on a table already read; for Adult beside ARX, so are the hierarchies. Except under
"search", each is one whole call of `anonymise` or `risk`, with the release, its check and its shuffle.
ARX's times are recorded, not measured here: on the million rows, beside leakspan on one core; on Adult,
in a separate run on a busy machine, so those ratios are rough.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import cpu_seconds, data_folder, peak_gigabytes, peer_python, print_table
from leakspan.anonymise import anonymise, risk
from leakspan.anonymise.search import search
from leakspan.anonymise.tally import tally
from leakspan.tables.detection.read import read_table
from leakspan.tables.table import Table
from tests.anonymise.adult import OPTIMA, adult_hierarchies, levels_of, read_adult, request_of

SCRIPTS = Path(__file__).parent / "peers"
ARX_SECONDS_ON_A_MILLION = 26.8
ARX_LOCAL = {"seconds": 3.0, "discernibility": 253_100}


def timed(work, repeats=3):
    results = []
    seconds = cpu_seconds(lambda: results.append(work()), repeats)
    return results[-1], seconds


def peer(name, version, *arguments):
    command = [peer_python(name, f"{name}=={version}"), SCRIPTS / f"run_{name}.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])


def search_again(table, result):
    """From the rows and the hierarchies to the optimum, without the release."""
    counted, _ = tally(table.frame, result.roles.qi, result.roles.sensitive)
    references = {name: column.reference for name, column in result.before.sensitive.items()}
    allowed = result.allowed_suppressed_rows
    return search(
        counted, result.hierarchies, references, result.required, metric=result.metric, allowed=allowed
    )


def adult_optima(data, adult):
    rows = []
    for optimum in OPTIMA:
        request = request_of(optimum, data)
        request["hierarchies"] = anonymise(adult, **request).hierarchies
        result, whole = timed(partial(anonymise, adult, **request))
        found, searching = timed(partial(search_again, adult, result))
        assert result.levels == found.levels == levels_of(optimum)
        arx = float(optimum["arx_warm_cpu_s"])
        rows.append([optimum["id"], optimum["model"], searching, whole, arx, arx / searching, arx / whole])
    print_table(
        ["Adult", "Model", "Search (s)", "Whole call (s)", "ARX (s)", "ARX / search", "ARX / whole"], rows
    )


def million_rows(data, adult):
    """Adult's rows drawn with replacement, then each cell redrawn from its column with probability 0.2."""
    random, size, frame = np.random.default_rng(0), 1_000_000, adult.frame
    drawn = random.integers(frame.height, size=size)
    redrawn = (
        np.where(random.random(size) < 0.2, random.integers(frame.height, size=size), drawn) for _ in frame
    )
    table = Table(pl.DataFrame([column.gather(rows) for column, rows in zip(frame, redrawn, strict=True)]))
    trees = adult_hierarchies(data, frame.columns)
    result, seconds = timed(partial(anonymise, table, k=5, qi=frame.columns, hierarchies=trees), 1)
    _, measuring = timed(partial(four_measures, table), 1)
    print_table(
        ["1M rows: distinct", "Loss", "Optimal", "leakspan (s)", "ARX (s)", "Peak (GB)", "Four measures (s)"],
        [
            [
                *(result.before.classes, result.loss, result.optimal, seconds),
                *(ARX_SECONDS_ON_A_MILLION, peak_gigabytes(), measuring),
            ]
        ],
    )


def twelve_columns(data):
    table = read_table(data / "credit_default" / "UCI_Credit_Card.csv")
    qi, others = table.frame.columns[1:13], ["ID", *table.frame.columns[13:]]
    result, seconds = timed(partial(anonymise, table, k=5, qi=qi, drop=others), 1)
    print_table(
        ["Credit default: quasi-identifiers", "Nodes", "Loss", "Lower bound", "Optimal", "leakspan (s)"],
        [[len(qi), result.nodes, result.loss, result.lower_bound, result.optimal, seconds]],
    )


def local_recoding(data, adult):
    qi = adult.frame.columns[:-1]
    request = {"qi": qi, "keep": "salary-class", "hierarchies": adult_hierarchies(data, qi)}
    request["hierarchies"] = anonymise(adult, k=5, method="local", **request).hierarchies
    result, seconds = timed(partial(anonymise, adult, k=5, method="local", **request))
    print_table(
        ["Local recoding of Adult, k = 5", "Discernibility", "Time (s)"],
        [
            ["leakspan", result.discernibility, seconds],
            ["ARX", ARX_LOCAL["discernibility"], ARX_LOCAL["seconds"]],
        ],
    )


def four_measures(table):
    qi = [name for name in table.frame.columns if name != "occupation"]
    return risk(table, qi=qi, sensitive="occupation", largest_set=0)


def against_pycanon(adult):
    ours, seconds = timed(partial(four_measures, adult))
    with tempfile.TemporaryDirectory() as folder:
        adult.frame.write_csv(path := Path(folder) / "adult.csv")
        theirs = peer("pycanon", "1.3.6", path, "occupation")
    column = ours.sensitive["occupation"]
    assert (ours.k, column.distinct_l) == (theirs["k"], theirs["distinct_l"])
    assert abs(column.t - theirs["t"]) < 1e-9
    print_table(
        ["Adult", "leakspan (s)", "pycanon (s)", "pycanon / leakspan"],
        [["k, distinct l, entropy l, t", seconds, theirs["seconds"], theirs["seconds"] / seconds]],
    )


def against_anjana(data, adult):
    qi = adult.frame.columns
    ours, seconds = timed(partial(anonymise, adult, k=5, qi=qi, hierarchies=adult_hierarchies(data, qi)))
    theirs = peer("anjana", "1.2.3", data / "adult", 5, 5)
    print_table(
        ["Adult", "leakspan (s)", "anjana (s)", "anjana / leakspan", "leakspan's Loss", "anjana's Loss"],
        [["k = 5, 5 %", seconds, theirs["seconds"], theirs["seconds"] / seconds, ours.loss, theirs["loss"]]],
    )


def main():
    data = data_folder()
    adult = read_adult(data)
    adult_optima(data, adult)
    local_recoding(data, adult)
    million_rows(data, adult)
    twelve_columns(data)
    against_pycanon(adult)
    against_anjana(data, adult)


if __name__ == "__main__":
    main()
