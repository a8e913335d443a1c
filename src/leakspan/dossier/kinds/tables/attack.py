"""The linkage attack on a plan's table."""

from dataclasses import fields, replace
from functools import partial

import numpy as np
import polars as pl

from leakspan.anonymise.models import Labels
from leakspan.anonymise.release import Anonymisation, rows_of
from leakspan.anonymise.treatments import Action, treated
from leakspan.audit.linkage.attack import Linkage, link
from leakspan.audit.linkage.scoring import Matches
from leakspan.audit.linkage.truth import pairs_by_identity
from leakspan.core.errors import InputError
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.mistakes import named
from leakspan.tables.detection.read import read_table
from leakspan.tables.table import Table

_MOST_TARGETS = 100_000


def attack_table(result: Anonymisation, wanted: TablePlan, context: RunContext) -> Linkage:
    """Treatments are public, so the attacker applies them too. Of a shift, he knows only the greatest."""
    original, identity = rows_of(result).treated, wanted.identity or ()
    if changed := [rule.column for rule in result.treatments if rule.column in identity]:
        raise InputError(
            f"identity: {changed[0]!r} has a treatment, so it no longer names a person. Use others."
        )
    shifts: dict[str, float] = {}
    if wanted.outside is None:
        # With no outside table, the attacker is given the best one: the people's true quasi-identifiers.
        rows = pl.int_range(0, original.height, -(-original.height // _MOST_TARGETS), eager=True)
        outside = original[rows].select(result.roles.qi)
        pairs = pl.DataFrame({"original": rows, "outside": range(len(rows))})
    else:
        outside, pairs = read_table(context.file("outside", wanted.outside)).frame, None
        rules = [rule for rule in result.treatments if rule.column in outside.columns]
        shifts = {rule.column: float(rule.numbers[0]) for rule in rules if rule.action is Action.SHIFT}
        with named("outside"):
            outside = treated(outside, [rule for rule in rules if rule.action is not Action.SHIFT], None, b"")
    shared = wanted.on or [name for name in result.roles.qi if name in outside.columns]
    if not shared:
        raise InputError(f"outside: It has none of the quasi-identifiers {', '.join(result.roles.qi)}.")
    released, person = rows_of(result), result.roles.person
    attack = partial(
        link,
        outside=outside,
        on=shared,
        sensitive=result.roles.sensitive,
        tolerance={name: days for name, days in shifts.items() if name in shared},
    )
    trees = {name: result.hierarchies[name] for name in shared if name in result.hierarchies}
    if result.labels is not Labels.MEANS:
        return attack(
            released.values,
            person=person,
            original=Table(original),
            identity=identity,
            pairs=pairs,
            hierarchies=trees,
        )
    # A person's own class need not have the nearest means, so `link` could not trace her row by its values.
    # Local recoding keeps every row, and here it is known where each went.
    if pairs is None:
        truth = pairs_by_identity(identity, original, outside)
        pairs = pl.DataFrame({"original": truth.rows, "outside": truth.people})
    before = attack(Table(original), person=person, pairs=pairs)
    after = attack(
        released.values,
        person=person if person in released.values.columns else None,
        pairs=pairs.with_columns(original=np.argsort(released.origins)[pairs["original"].to_numpy()]),
        hierarchies=trees,
    )
    return replace(
        after, before=Matches(**{field.name: getattr(before, field.name) for field in fields(Matches)})
    )
