"""`risk`: how easily the people of a table are singled out, and what their equivalence classes reveal."""

import itertools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from leakspan.anonymise import limits
from leakspan.anonymise.distributions import Distribution, distributions, warn_of_missing_codes
from leakspan.anonymise.hierarchy import HierarchySource
from leakspan.anonymise.inputs import gather_hierarchies
from leakspan.anonymise.measures import Measures, measure
from leakspan.anonymise.models import Distance
from leakspan.anonymise.places import open_to_measure
from leakspan.anonymise.population import (
    PopulationRisk,
    PopulationUniques,
    population_risk,
    population_uniques,
)
from leakspan.anonymise.roles import Names, Roles, stated_roles
from leakspan.anonymise.survey import SurveyRisk, survey_risk
from leakspan.anonymise.tally import Tally
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.schema import ColumnType, Role, Schema, SchemaSource, load_schema

if TYPE_CHECKING:
    from leakspan.tables.engines.opening import EngineSource

_log = logging.getLogger("leakspan")

_USUAL_SET_SIZE = 3
_USUAL_SETS = 500
_SETS_KEPT_PER_SIZE = 5


@dataclass(frozen=True)
class Singling:
    """How many people these columns, by themselves, set apart from everyone else."""

    columns: tuple[str, ...]
    people: int


@dataclass(frozen=True)
class Risk(Measures, Result):
    """The `Measures` of a table, with its risks of re-identification.

    - `qi`: the quasi-identifiers that were measured.
    - `person`: the column whose people were counted; None if rows were.
    - `no_person`: the owner stated that each row is a different person.
    - `threshold`: the chance of re-identification above which a person counts as at risk.
    - `against_original`: t was measured against the original table's distributions, not this table's.
    - `singling`: the sets of quasi-identifiers that single out the most people.
    - `population`: the journalist and marketer risks, if a population table was given.
    - `uniques`: estimates of how many people are unique in the population, if its size was given.
    - `survey`: the risks that the survey weights imply, if there are any.
    """

    qi: tuple[str, ...]
    person: str | None
    threshold: float
    against_original: bool
    singling: tuple[Singling, ...]
    population: PopulationRisk | None
    uniques: PopulationUniques | None
    no_person: bool = False
    survey: SurveyRisk | None = None


def risk(
    table: "EngineSource",
    *,
    qi: Names = (),
    sensitive: Names = (),
    person: str | None = None,
    no_person: bool = False,
    schema: SchemaSource | None = None,
    t_distance: Distance | str = "equal",
    hierarchies: Mapping[str, HierarchySource] | None = None,
    recursive_l: int = 2,
    count_missing: bool = False,
    others_known: bool = False,
    original: "EngineSource | Mapping[str, Distribution] | None" = None,
    threshold: float = 0.2,
    population: "EngineSource | None" = None,
    population_size: int | None = None,
    largest_set: int | None = None,
    options: ReadOptions | None = None,
    weight: str | None = None,
) -> Risk:
    """Measure a table as it stands: k, l, t and the risks of re-identification.

    A missing quasi-identifier is a value like any other.

    - `table`: a path or a frame. One in PostgreSQL, on Spark or in a large Parquet file is counted there.
    - `qi`: the quasi-identifiers, the columns that an outsider could know.
    - `sensitive`: the columns whose values must not be learnt.
    - `person`: count the people in this column, not rows. Without it, a table whose key repeats is refused.
    - `no_person`: state that each row is a different person, though a key repeats.
    - `schema`: a schema or its path, for the roles, types and hierarchies that the arguments leave out.
    - `t_distance`: the ground distance of t-closeness: "equal", "ordered" or "hierarchical".
    - `hierarchies`: for sensitive columns, their labels (hierarchical distance) or their order (ordered).
    - `recursive_l`: the l at which recursive (c, l)-diversity is measured.
    - `count_missing`: let an empty sensitive cell count as a value. By default it adds no diversity.
    - `others_known`: for each sensitive column, take the other ones as quasi-identifiers.
    - `original`: the table that this one was made from, or its distributions, to measure t against.
    - `threshold`: the chance of re-identification above which a person counts as at risk.
    - `population`: a table of everyone, one row each, for the journalist and marketer risks.
    - `population_size`: the number of people that the table is a random sample of.
    - `largest_set`: rank the sets of up to so many quasi-identifiers; by default 3, if they are few.
    - `options`: how to read the file, where detection is not wanted.
    - `weight`: the column of survey weights; by default the schema's, if the table has it.

    Example:

        >>> found = risk("patients.csv", qi=["age", "sex", "postcode"], sensitive="diagnosis")
        >>> print(found.k, found.share_at_risk(0.2))
    """
    distance = checks.choice("t_distance", t_distance, Distance)
    checks.whole("recursive_l", recursive_l, least=1)
    checks.share("threshold", threshold)
    facts = None if schema is None else load_schema(schema)
    roles = stated_roles({"qi": qi, "sensitive": sensitive}, person, facts, no_person=no_person)
    set_size = _set_size(len(roles.qi), largest_set)
    with open_to_measure(table, options, None if facts is None else _admitting_labels(facts), roles) as place:
        if person is None and roles.person is not None and roles.person not in place.columns:
            _log.warning("The table lacks the schema's person column, %s, so rows are counted.", roles.person)
            roles = replace(roles, person=None)
        counted = place.tally(roles)
        if weight is None and facts is not None and facts.weight in place.columns:
            weight = facts.weight
        survey = None
        if weight is not None:
            weighed = replace(roles, sensitive=() if weight in roles.qi else (weight,))
            survey = survey_risk(place.tally(weighed), weight)

    if isinstance(original, Mapping):
        require_columns(roles.sensitive, list(original))
        references = original
    else:
        if not count_missing:
            warn_of_missing_codes(counted, facts)
        source = counted if original is None else _tally(original, roles, options, facts)
        trees = gather_hierarchies(source, hierarchies or {}, facts, generalised=(), distance=distance)
        references = distributions(source, distance, trees, count_missing=count_missing, schema=facts)
    measures = measure(
        counted, references, distance=distance, recursive_l=recursive_l, others_known=others_known
    )
    return Risk(
        **vars(measures),
        qi=roles.qi,
        person=roles.person,
        no_person=roles.no_person,
        threshold=threshold,
        survey=survey,
        against_original=original is not None,
        singling=rank_column_sets(counted, set_size),
        population=None
        if population is None
        else population_risk(counted, _tally(population, Roles(roles.qi))),
        uniques=None if population_size is None else _estimated_uniques(measures, population_size),
    )


def rank_column_sets(table: Tally, largest: int) -> tuple[Singling, ...]:
    """For each size up to `largest`, the sets of quasi-identifiers that single out the most people."""
    ranked: list[Singling] = []
    for size in range(1, largest + 1):
        sets = [
            Singling(names, _singled_out(table, names)) for names in itertools.combinations(table.qi, size)
        ]
        ranked += sorted(sets, key=lambda found: -found.people)[:_SETS_KEPT_PER_SIZE]
    return tuple(ranked)


def _singled_out(table: Tally, names: tuple[str, ...]) -> int:
    groups = table.groups(names)
    alone = (table.people_in(groups) == 1)[groups]
    return table.people_among(alone)


def _set_size(columns: int, asked: int | None) -> int:
    def sets_up_to(largest: int) -> int:
        return sum(math.comb(columns, size) for size in range(1, largest + 1))

    if asked is None:
        return max(size for size in range(1, _USUAL_SET_SIZE + 1) if sets_up_to(size) <= _USUAL_SETS)
    largest = min(checks.whole("largest_set", asked), columns)
    limits.COLUMN_SETS.check(sets_up_to(largest), f"Lower {option('largest_set')}.")
    return largest


def _admitting_labels(schema: Schema) -> Schema:
    """The schema without its quasi-identifying numbers and dates, which a release holds as labels."""
    columns = {
        name: column
        for name, column in schema.columns.items()
        if column.role is not Role.QUASI or column.type not in (ColumnType.NUMBER, ColumnType.DATE)
    }
    return schema.model_copy(update={"columns": columns})


def _tally(
    table: "EngineSource", roles: Roles, options: ReadOptions | None = None, schema: Schema | None = None
) -> Tally:
    with open_to_measure(table, options, schema) as place:
        return place.tally(roles)


def _estimated_uniques(measures: Measures, size: int) -> PopulationUniques:
    limits.POPULATION.check(checks.whole("population_size", size, least=1))
    sample = sum(people * classes for people, classes in measures.class_sizes.items())
    if size < sample:
        raise InputError(f"The population cannot be {size:,} people: the table alone counts {sample:,}.")
    return population_uniques(measures.class_sizes, size)
