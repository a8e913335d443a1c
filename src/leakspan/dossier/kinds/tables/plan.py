"""A table's keys in a plan, and the part that `init` drafts."""

from typing import Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from leakspan.anonymise.limits import QUASI_IDENTIFIERS
from leakspan.anonymise.models import Distance, Diversity, Labels, Method, Metric
from leakspan.anonymise.treatments import Treatment, treatments_of
from leakspan.dossier.kinds.drafts import commented_unless, toml_string
from leakspan.dossier.parts import Count, Name, Names, Part, Positive, ReleasePlan, Share
from leakspan.tables.schema import Role, Schema

_DRAFT = """
# A table in which at least k people share every combination of quasi-identifiers. It has no ε.
# Identifiers are dropped. Sensitive and other columns leave unchanged, unless `drop` lists them.
[tables.anonymised]
k = 5
method = "local"              # groups of similar people; "optimal" gives each column one set of labels
labels = "means"              # a number leaves as its group's mean; remove this line with "optimal"
drop = {drop}
# treat = {{ amount = "round:100" }}    # also clamp:0,5000, bands:18,30,45, shift:30, days-since:COLUMN
# weight_of = {{ age = 3 }}             # keep more of a column's detail
# l = 2                       # at least so many different sensitive values in each group
# outside = "register.csv"    # a table to attack the release with,
# identity = ["name"]         # and the columns that name a person in both
"""


class ChildPlan(Part):
    """More rows about the same people. `person` is this table's heading for their key."""

    table: str
    person: str
    schema_file: str | None = Field(default=None, alias="schema")
    keep: Names = ()
    sensitive: Names = ()
    drop: Names = ()
    treat: dict[str, str | tuple[str, ...]] | None = None

    @property
    def released(self) -> tuple[str, ...]:
        return (self.person, *self.keep, *self.sensitive)

    @property
    def treatments(self) -> tuple[Treatment, ...]:
        return treatments_of(self.treat or {})

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        named = [*self.released, *self.drop]
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f"{name!r} is given two roles. Choose one")
        for name in self.treat or ():
            if name not in self.released[1:]:
                raise ValueError(f"{name!r} has a treatment, but is under neither `keep` nor `sensitive`")
        return self


class TablePlan(ReleasePlan):
    """The options of `anonymise`, then those of the linkage attack and of `compare`."""

    k: Count
    qi: Names | None = None
    sensitive: Names | None = None
    keep: Names | None = None
    drop: Names | None = None
    pseudonymise: Names | None = None
    key: str | None = None
    l: Positive | None = None  # noqa: E741
    l_kind: Diversity | None = None
    c: Positive | None = None
    t: Share | None = None
    t_distance: Distance | None = None
    method: Method | None = None
    metric: Metric | None = None
    suppress: Share | None = None
    labels: Labels | None = None
    hierarchies: dict[str, str | tuple[float, ...] | dict[str, str | tuple[str, ...]]] | None = None
    treat: dict[str, str | tuple[str, ...]] | None = None
    weight_of: dict[str, Positive] | None = None
    levels: dict[str, StrictInt | tuple[StrictInt, StrictInt]] | None = None
    work: Positive | None = None
    compare_k: tuple[Count, ...] | None = None
    outside: str | None = None
    on: Names | None = None
    identity: Names | None = None
    label: str | None = None
    test: str | None = None
    like: str | None = None
    save_recipe: StrictBool | None = None
    children: dict[Name, ChildPlan] | None = None
    earlier: Names | None = None

    @property
    def roles(self) -> dict[str, Names]:
        return {key: getattr(self, key) or () for key in ("qi", "sensitive", "keep", "drop", "pseudonymise")}

    @model_validator(mode="after")
    def _check_children(self) -> Self:
        if len({name.casefold() for name in self.children or ()}) < len(self.children or ()):
            raise ValueError("two child tables' names differ only in case, so their files could be one")
        return self

    @model_validator(mode="after")
    def _check_outside(self) -> Self:
        if self.outside is None and (self.on or self.identity):
            raise ValueError("`on` and `identity` describe an `outside` table, and none is named")
        if self.outside is not None and not self.identity:
            raise ValueError("an `outside` table needs `identity`: the columns that name a person in both")
        return self


def draft_table(schema: Schema, label: str | None) -> str:
    exact = [name for name in schema.with_role(Role.OTHER) if schema.columns[name].values is None]
    part = _DRAFT.format(drop=f"[{', '.join(map(toml_string, exact))}]")
    return commented_unless(0 < len(schema.with_role(Role.QUASI)) <= QUASI_IDENTIFIERS.most, part)
