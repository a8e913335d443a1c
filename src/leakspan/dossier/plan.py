"""A plan: one table, its schema, a budget, and the releases wanted. Paths start at the plan's folder."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from types import GenericAlias
from typing import Any, Self

from pydantic import (
    Field,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from leakspan.core.files import PathLike
from leakspan.core.stored import check_format
from leakspan.dossier import limits
from leakspan.dossier.kinds.registry import AnyKind, all_kinds, kind_of
from leakspan.dossier.layout import Place
from leakspan.dossier.parts import Budget, Count, Name, Part, ReleasePlan, Thresholds
from leakspan.tables.toml import read_toml, validated

PLAN_FORMAT = 1


class Plan(Part):
    """What every plan states. `plan_class` adds a field for each kind, such as `tables`: releases by name."""

    format: Count = PLAN_FORMAT
    title: str | None = None
    curator: str | None = None
    recipient: str | None = None
    purpose: str | None = None
    table: str
    schema_file: str = Field(alias="schema")
    budget: Budget | None = None
    thresholds: Thresholds = Thresholds()

    def releases(self) -> Iterator[tuple[Place, ReleasePlan]]:
        """Each release and what is wanted of it, in the order in which they are made."""
        for kind in all_kinds():
            for name, wanted in getattr(self, kind.key).items():
                yield Place(kind.key, name), wanted

    def wanted(self, place: Place) -> Any:
        return getattr(self, place.kind)[place.name]

    @property
    def adds_noise(self) -> bool:
        """Some release is differentially private, and draws on the budget."""
        return any(kind_of(place.kind).envelope is not None for place, _ in self.releases())

    @field_validator("*", mode="before")
    @classmethod
    def _check_named(cls, releases: object, info: ValidationInfo) -> object:
        named = isinstance(releases, dict) and all(isinstance(it, dict | Part) for it in releases.values())
        if info.field_name not in Plan.model_fields and not named:
            raise ValueError(
                "each release needs a heading with a name of its own, such as [statistics.by_job]"
            )
        return releases

    @model_validator(mode="after")
    def _check_releases(self) -> Self:
        names = [place.name for place, _ in self.releases()]
        limits.RELEASES.check(len(names))
        if not names:
            *others, last = (f"[{kind.key}.NAME]" for kind in all_kinds())
            raise ValueError(f"the plan asks for no release. Add {', '.join(others)} or {last}")
        name, times = Counter(map(str.casefold, names)).most_common(1)[0]
        if times > 1:
            raise ValueError(f"two releases are called {name!r}. Give each its own name")
        if self.budget is None and self.adds_noise:
            *others, last = (kind.key.value for kind in all_kinds() if kind.envelope is not None)
            raise ValueError(f"{', '.join(others)} and {last} need a [budget]: epsilon, delta and adjacency")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find by name a class that was made at run time."""
        return _plan_from, (self.model_dump(by_alias=True),)


@cache
def plan_class(kinds: tuple[AnyKind, ...]) -> type[Plan]:
    fields: dict[str, Any] = {kind.key.value: (by_name(kind.wanted), {}) for kind in kinds}
    return create_model("Plan", __base__=Plan, **fields)


def by_name(part: type[Part]) -> GenericAlias:
    """The type `dict[Name, part]`."""
    return GenericAlias(dict, (Name, part))


def _plan_from(content: Mapping[str, Any]) -> Plan:
    return plan_class(all_kinds()).model_validate(content)


def load_plan(path: PathLike) -> Plan:
    content = read_toml(path)
    check_format(path, content.get("format", PLAN_FORMAT), PLAN_FORMAT)
    return validated(content, plan_class(all_kinds()), source=path)
