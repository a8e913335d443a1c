"""Adult, and its 14 optima as ARX 3.9.2 and an exhaustive search both found them."""

import csv
from pathlib import Path

from leakspan.tables.detection.read import read_table

with (Path(__file__).parent / "adult_optima.csv").open() as file:
    OPTIMA = list(csv.DictReader(file))


def read_adult(data):
    return read_table(data / "adult" / "adult.csv")


def adult_hierarchies(data, names):
    return {name: data / "adult" / f"adult_hierarchy_{name}.csv" for name in names}


def levels_of(optimum):
    stated = {key.removeprefix("level_"): cell for key, cell in optimum.items() if key.startswith("level_")}
    return {name: int(level) for name, level in stated.items() if level}


def request_of(optimum, data):
    """The arguments of `anonymise` for one line."""
    qi = list(levels_of(optimum))
    sensitive = [optimum["sensitive"]] if optimum["sensitive"] else []
    request = {
        "k": int(optimum["k"]),
        "qi": qi,
        "sensitive": sensitive,
        "suppress": float(optimum["suppression_limit"]),
        "metric": optimum["metric"],
        "hierarchies": adult_hierarchies(data, qi + sensitive),
    }
    first, _, second = optimum["model"].partition("_")
    if first == "t":
        request |= {"t": float(optimum["l_or_t"]), "t_distance": second}
    elif first != "none":
        request |= {"l": float(optimum["l_or_t"]), "l_kind": first}
    return request | ({"c": float(optimum["c"])} if optimum["c"] else {})
