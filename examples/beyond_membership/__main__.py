"""Run the studies. Repeat the command to resume it.

cd examples && python -m beyond_membership --data DIR --out DIR
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leakspan import InputError, LeakspanError, showing_progress

from .datasets import Sources
from .figures import draw, table
from .measuring import Outcome, measure
from .studies import CANARIES, SEED, STUDIES, Study


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with showing_progress():
            outcomes = _outcomes(options)
        figures = table(outcomes)
        (options.out / "results.md").write_text(figures, encoding="utf-8")
        draw(outcomes, options.out / "results.png")
    except (LeakspanError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Repeat the command to resume.", file=sys.stderr)
        return 130
    print(figures, end="")
    return int(any(attack.exceeds_substitute for each in outcomes for attack in each.attacks.values()))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m beyond_membership", description='Reproduce "Beyond Membership". It resumes.'
    )
    parser.add_argument("--data", type=Path, default=Path(), help="holds a folder for each data set")
    parser.add_argument("--out", type=Path, required=True, help="the folder for progress and results")
    parser.add_argument("--features", type=Path, help="the folder of cached features (default: --out)")
    parser.add_argument("--purchase100", type=Path, help="the file dataset_purchase, to replace Location30")
    parser.add_argument("--study", action="append", choices=STUDIES, help="repeatable (default: all)")
    parser.add_argument("--canary", action="append", choices=CANARIES, help="repeatable (default: all)")
    parser.add_argument("--rate", action="append", type=float, help="a sampling rate; repeatable")
    parser.add_argument("--seed", type=int, default=SEED)
    for name in ("runs", "rows", "steps", "hidden"):
        parser.add_argument(f"--{name}", type=count, help="replaces each study's own setting")
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def _outcomes(options: argparse.Namespace) -> list[Outcome]:
    sources = Sources(options.data, options.features or options.out, options.purchase100)
    studies = [_adjusted(STUDIES[name], options) for name in dict.fromkeys(options.study or STUDIES)]
    studies = [study for study in studies if study.canaries]
    if not studies:
        raise InputError("None of these studies plays those canaries.")
    records = sources.load(study.dataset for study in studies if study.dataset)
    return [
        measure(study, rate, records.get(study.dataset), seed=options.seed, folder=options.out / "progress")
        for study in studies
        for rate in dict.fromkeys(options.rate or study.rates)
    ]


def _adjusted(study: Study, options: argparse.Namespace) -> Study:
    def given(*names: str) -> dict[str, int]:
        return {name: value for name in names if (value := getattr(options, name)) is not None}

    if options.purchase100 and study.dataset == "location30":
        study = replace(study, name="Purchase100 MLP", dataset="purchase100")
    if study.recipe.model == "mlp":
        study = study.with_recipe(**given("hidden"))
    canaries = tuple(canary for canary in study.canaries if canary in (options.canary or CANARIES))
    return replace(study.with_recipe(**given("steps")), canaries=canaries, **given("runs", "rows"))


if __name__ == "__main__":
    sys.exit(main())
