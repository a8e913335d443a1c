"""A recipe: the generalisation of one delivery, stored so that the next one gets the same labels.

It lists the original values under each label, so it is as private as the table. It promises nothing by
itself: the new delivery is held to its own k, l and t. Classes that fail are suppressed by the optimal
method, and widened by the local one.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import polars as pl
from pydantic import BaseModel, ConfigDict, model_validator

from leakspan.anonymise import labels
from leakspan.anonymise.hierarchy import Hierarchy, HierarchySource
from leakspan.anonymise.inputs import gather_hierarchies
from leakspan.anonymise.models import Distance, Labels, Method
from leakspan.anonymise.roles import Names, Roles, as_names
from leakspan.anonymise.stored_classes import StoredClasses
from leakspan.anonymise.tally import Tally, tally
from leakspan.anonymise.treatments import Rules, Treatment, treatments_of
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file
from leakspan.core.options import option
from leakspan.core.stored import read_stored, write_stored
from leakspan.tables.cells import as_text
from leakspan.tables.folding import by_folded, folded
from leakspan.tables.schema import Schema
from leakspan.tables.toml import validated

_KIND, _FORMAT = "recipe", 1
_NOTICE = "Internal: this file lists values from the private table. Do not send it with the release."


class Recipe(BaseModel):
    """`labels` has, for each generalised column, the values under each label. "" stands for missing.

    Local recoding gives one value several labels, so it has `classes` instead.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    roles: dict[Literal["qi", "sensitive", "keep", "drop", "pseudonymise"], tuple[str, ...]]
    person: str | None
    treat: dict[str, tuple[str, ...]]
    labels: dict[str, dict[str, tuple[str, ...]]]
    classes: StoredClasses | None = None

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes is not None and set(self.classes.kinds) != set(self.roles.get("qi", ())):
            raise ValueError("its classes are not those of its quasi-identifiers, so the file is damaged")
        return self

    def method(self, stated: Method, style: Labels | None) -> tuple[Method, Labels]:
        """The recipe's method and labels. The optimal method is the default, so it counts as not stated."""
        own = (
            (Method.OPTIMAL, Labels.HIERARCHY) if self.classes is None else (Method.LOCAL, self.classes.style)
        )
        if stated not in (Method.OPTIMAL, own[0]) or style not in (None, own[1]):
            raise InputError(
                f"The recipe was made with {option('method', own[0].value)} and "
                f"{option('labels', own[1].value)}. Give the same, or leave out {option('like')}."
            )
        return own

    def completed_roles(self, stated: Mapping[str, Names]) -> dict[str, Names]:
        """The recipe's roles, for the columns that are given none."""
        named = {name for names in stated.values() for name in as_names(names)}
        return {
            role: (*as_names(stated[role]), *(name for name in names if name not in named))
            for role, names in self.roles.items()
        }

    def require_hidden(self, roles: Roles, stated: Mapping[str, Names]) -> None:
        """What the earlier delivery dropped or pseudonymised must not leave on the schema's word alone."""
        named = {name for names in stated.values() for name in as_names(names)}
        for role in ("drop", "pseudonymise"):
            shown = [name for name in self.roles.get(role, ()) if name in {*roles.released} - named]
            if shown:
                raise InputError(
                    f"The recipe's delivery hid {', '.join(map(repr, shown))}, which the schema would now "
                    f"release. Add {option(role, shown)}, or state another role yourself."
                )

    def rules(self, stated: Rules | None) -> Rules:
        if stated and set(treatments_of(stated)) != set(treatments_of(self.treat)):
            raise InputError(
                f"The recipe has other treatments. Leave out {option('treat')} or {option('like')}."
            )
        return self.treat

    def levels(self, qi: Sequence[str]) -> dict[str, int]:
        """The level of each column, in its hierarchy from `hierarchies`. Local recoding has none."""
        if changed := set(qi) ^ set(self.roles.get("qi", ())):
            raise InputError(
                f"{min(changed)!r} is a quasi-identifier in only one of the recipe and this request. Give "
                f"the same ones, or leave out {option('like')}."
            )
        return {name: int(name in self.labels) for name in qi} if self.classes is None else {}

    def hierarchies(
        self, table: Tally, given: Mapping[str, HierarchySource], schema: Schema | None, country: str | None
    ) -> dict[str, Hierarchy]:
        def usual(values: pl.Series) -> Hierarchy:
            name = values.name
            own = {name: given[name]} if name in given else {}
            counted = tally(values.to_frame(), [name])[0]
            return gather_hierarchies(
                counted, own, schema, generalised=[name], distance=Distance.EQUAL, country=country
            )[name]

        return {name: self._hierarchy(table.columns[name].values, usual) for name in table.qi}

    def _hierarchy(self, values: pl.Series, usual: Callable[[pl.Series], Hierarchy]) -> Hierarchy:
        """The distinct `values` of a new delivery, their labels, and a root.

        A new value takes the label of another spelling of it, or a stored label that covers it. Failing that,
        it takes its label in the `usual` hierarchy, at a level that gives all the old values theirs: so a new
        month is labelled as a month. Otherwise it is `*`.
        """
        text, stored = as_text(values).fill_null(""), self.labels.get(values.name, {})
        known = {value: label for label, under in stored.items() for value in under}
        found = text.replace_strict(known, default=None, return_dtype=pl.String) if known else text
        found = found.zip_with(values.is_not_null() | found.is_not_null(), text)
        if values.dtype == pl.String and found.has_nulls():
            alike = by_folded(pair for pair in known.items() if any(map(str.isalpha, pair[0])))
            found = found.fill_null(pl.Series([alike.get(folded(cell)) for cell in text], dtype=pl.String))
        for label in stored:
            if found.has_nulls():
                found = found.fill_null(
                    pl.select(pl.when(_covered(label, values)).then(pl.lit(label))).to_series()
                )
        if found.has_nulls():
            found = _continued(found, values, known, usual).fill_null(labels.ROOT)
        if list(stored) == [labels.ROOT]:
            found = pl.repeat(labels.ROOT, len(values), eager=True)
        return Hierarchy(
            (as_text(values), found.replace("", None), pl.repeat(labels.ROOT, len(values), eager=True))
        )


def _covered(label: str, values: pl.Series) -> pl.Series:
    is_date = values.dtype.is_temporal()
    if values.dtype != pl.String and (interval := labels.interval_of(label, dates=is_date)):
        numbers = (values.cast(pl.Date).to_physical() if is_date else values).cast(pl.Float64)
        return numbers.is_between(interval.low, interval.high)
    return as_text(values).str.starts_with(label.rstrip("*")) & (label.endswith("*") and label != labels.ROOT)


def _continued(
    found: pl.Series, values: pl.Series, known: Mapping[str, str], usual: Callable[[pl.Series], Hierarchy]
) -> pl.Series:
    old = pl.Series(values.name, [value for value in known if value], pl.String)
    typed = old.str.to_date(strict=False) if values.dtype == pl.Date else old.cast(values.dtype, strict=False)
    if typed.has_nulls():
        return found
    tree = usual(pl.concat([typed, values]).unique())
    for level in tree.levels[1:]:
        if level.gather(tree.leaves_of(typed)).to_list() == [known[value] for value in old]:
            return found.fill_null(level.gather(tree.leaves_of(values)))
    return found


def check_recipe_request(
    like: PathLike | None,
    save: PathLike | None,
    levels: object,
    *,
    spared: Sequence[object],
    force: bool,
) -> None:
    """Refuse now, before any work. `spared` are the request's other files."""
    if like is not None and levels:
        raise InputError(f"The recipe fixes the levels. Leave out {option('levels')} or {option('like')}.")
    if save is None:
        return
    if any(
        isinstance(path, str | os.PathLike) and Path(path).resolve() == Path(save).resolve()
        for path in spared
    ):
        raise InputError(f"The recipe would replace {save}. Give {option('save_recipe')} another name.")
    check_output_file(save, force=force)


def recipe_of(
    roles: Roles,
    treatments: Sequence[Treatment],
    trees: Mapping[str, Hierarchy],
    levels: Mapping[str, int],
    earlier: Recipe | None,
    classes: StoredClasses | None,
) -> Recipe:
    """An `earlier` recipe that was followed keeps its labels, even those that this delivery lacks."""
    under: dict[str, dict[str, list[str]]] = {name: {} for name, level in levels.items() if level}
    for name, groups in under.items():
        before = {} if earlier is None else earlier.labels[name]
        pairs = {value: label for label, values in before.items() for value in values}
        for value, label in zip(trees[name].levels[0], trees[name].levels[levels[name]], strict=True):
            pairs[value or ""] = label or ""
        for value, label in pairs.items():
            groups.setdefault(label, []).append(value)
    rules: dict[str, list[str]] = {}
    for rule in treatments:
        rules.setdefault(rule.column, []).append(str(rule))
    stated = {
        "qi": roles.qi,
        "sensitive": roles.sensitive,
        "keep": roles.keep,
        "drop": roles.drop,
        "pseudonymise": roles.pseudonymise,
    }
    return Recipe.model_validate(
        {"roles": stated, "person": roles.person, "treat": rules, "labels": under, "classes": classes}
    )


def write_recipe(recipe: Recipe, path: PathLike, *, force: bool) -> None:
    write_stored(path, _KIND, _FORMAT, {"notice": _NOTICE, "recipe": recipe.model_dump()}, force=force)


def read_recipe(path: PathLike) -> Recipe:
    return validated(read_stored(path, _KIND, _FORMAT).get("recipe", {}), Recipe, source=path)
