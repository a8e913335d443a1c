"""`leakspan anonymise`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from leakspan.anonymise.models import DEFAULT_WORK, USUAL_K, Diversity, Labels, Method, Metric
from leakspan.cli.anonymity_flags import HierarchyFlags, MeasureFlags, assignments, column_flag
from leakspan.cli.engine_flags import EngineFlags
from leakspan.cli.shell import Common, names, shown
from leakspan.cli.table_flags import Country, TableFlags
from leakspan.core.errors import InputError
from leakspan.report.document import View


def _method_flag(name: str, description: str, **settings: Any) -> Any:
    return typer.Option(name, help=description, rich_help_panel="Method", **settings)


@dataclass(frozen=True)
class _ModelFlags:
    k: Annotated[int, typer.Option("-k", "--k", help="The fewest people in a class.")]
    l: Annotated[float | None, typer.Option("--l", help="The least diversity in a class.")] = None  # noqa: E741
    l_kind: Annotated[Diversity, typer.Option(help="How diversity is counted.")] = Diversity.DISTINCT
    c: Annotated[float | None, typer.Option("--c", help="The c of recursive (c, l)-diversity.")] = None
    t: Annotated[float | None, typer.Option("--t", help="A class's greatest distance from the whole.")] = None


@dataclass(frozen=True)
class _MethodFlags:
    method: Annotated[Method, _method_flag("--method", "One level a column, or one a class.")] = (
        Method.OPTIMAL
    )
    metric: Annotated[Metric, _method_flag("--metric", "What to keep low.")] = Metric.LOSS
    suppress: Annotated[float, _method_flag("--suppress", "The share of rows that may go.")] = 0.05
    labels: Annotated[Labels | None, _method_flag("--labels", "What local recoding writes.")] = None
    work: Annotated[float, _method_flag("--work", "Stop the search after so many million rows.")] = (
        DEFAULT_WORK
    )


@dataclass(frozen=True)
class _SteeringFlags:
    treat: Annotated[
        list[str] | None,
        column_flag(
            "--treat",
            "round:100, clamp:0,5000, bands:18,30, group:{a|b}, shift:30 or days-since:COL.",
            "COL=RULE",
        ),
    ] = None
    weight_of: Annotated[
        list[str] | None, _method_flag("--weight-of", "How much its detail matters; else 1.", metavar="COL=W")
    ] = None
    levels: Annotated[
        list[str] | None, _method_flag("--levels", "Its least and greatest level.", metavar="COL=MIN:MAX")
    ] = None
    country: Country = None

    def arguments(self) -> dict[str, Any]:
        rules: dict[str, list[str]] = {}
        for item in self.treat or []:
            for name, rule in assignments("--treat", "COL=RULE", [item]).items():
                rules.setdefault(name, []).append(rule)
        weights = assignments("--weight-of", "COL=W", self.weight_of)
        ranges = assignments("--levels", "COL=MIN:MAX", self.levels)
        try:
            return {
                "treat": rules,
                "weight_of": {name: float(weight) for name, weight in weights.items()},
                "levels": {name: _levels(ends) for name, ends in ranges.items()},
                "country": self.country,
            }
        except ValueError:
            raise InputError(
                "--weight-of takes a number, as in age=2.5, and --levels whole numbers, as in age=1:3."
            ) from None


def _levels(ends: str) -> int | list[int | None]:
    return [int(end) if end.strip() else None for end in ends.split(":")] if ":" in ends else int(ends)


@shown
def command(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV, Excel, Parquet, SAS, SPSS, Stata…")],
    out: Annotated[str, typer.Option(metavar="TABLE", help="Where to write the release.")],
    model: _ModelFlags,
    measuring: MeasureFlags,
    method: _MethodFlags,
    steering: _SteeringFlags,
    trees: HierarchyFlags,
    reading: TableFlags,
    engines: EngineFlags,
    common: Common,
    keep: Annotated[str | None, column_flag("--keep", "Release these as they are.")] = None,
    drop: Annotated[str | None, column_flag("--drop", "Leave these out.")] = None,
    pseudonymise: Annotated[
        str | None, column_flag("--pseudonymise", "Replace these by keyed codes.")
    ] = None,
    key_file: Annotated[Path | None, column_flag("--key-file", "The key; else a fresh one.", "FILE")] = None,
    export_hierarchies: Annotated[
        Path | None, column_flag("--export-hierarchies", "Write the hierarchies used, to edit.", "DIR")
    ] = None,
    like: Annotated[
        Path | None, _method_flag("--like", "Give the labels of an earlier delivery.", metavar="RECIPE")
    ] = None,
    save_recipe: Annotated[
        Path | None, _method_flag("--save-recipe", "Keep these labels for --like; internal.", metavar="FILE")
    ] = None,
    compare_k: Annotated[
        str | None, _method_flag("--compare-k", "Also try these k; a report tries six.", metavar="2,10,50")
    ] = None,
) -> View:
    """Generalise a table until everyone hides among k people, losing as little as possible."""
    from leakspan.anonymise.release import anonymise
    from leakspan.report.views.tables.anonymise import anonymise_view

    if common.report is not None and common.report.resolve() == Path(out).resolve():
        raise InputError("--out and --report name the same file. Give each its own.")
    result = anonymise(
        engines.source(table),
        **vars(model),
        **vars(method),
        **steering.arguments(),
        **measuring.arguments(trees),
        keep=names(keep),
        drop=names(drop),
        pseudonymise=names(pseudonymise),
        key=key_file,
        like=like,
        save_recipe=save_recipe,
        compare_k=USUAL_K if compare_k is None and common.report else _whole_numbers(compare_k),
        options=reading.options(),
        out=out,
        export_hierarchies=export_hierarchies,
        seed=common.seed,
        force=common.force,
    )
    return anonymise_view(result)


def _whole_numbers(listed: str | None) -> list[int]:
    try:
        return [int(item) for item in names(listed)]
    except ValueError:
        raise InputError(f"--compare-k takes whole numbers, such as 2,10,50, not {listed!r}.") from None
