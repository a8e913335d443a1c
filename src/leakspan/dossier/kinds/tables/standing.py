"""An anonymised table on the common scale of risk, and how it could meet an organisation's thresholds."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from leakspan.anonymise.measures import Disclosure
from leakspan.anonymise.models import TOLERANCE, Distance
from leakspan.core.rounding import exact, round_down
from leakspan.dossier.kinds.interface import Mend, Standing, Usefulness
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.parts import Thresholds
from leakspan.dossier.scale import at_least, doubt_removed
from leakspan.report.document import Callout, Tone
from leakspan.report.words import count, say

_LIKE_EARLIER = say(
    "Give it the labels of the earlier deliveries, with `like`, or send it to someone who has none of them.",
    "Reprenez les libellés des livraisons antérieures, avec `like`, ou destinez-la à qui n'en a aucune.",
)
_ATTACK_KNOWS_MORE = say(
    "Add to `qi` each column that the attack matches on, or drop it.",
    "Ajoutez à `qi` chaque colonne que l'attaque utilise, ou retirez-la.",
)


def table_standing(wanted: TablePlan, finding: TableFinding, alarms: Sequence[Callout]) -> Standing:
    """The attacker knows a person's quasi-identifiers, and so her group.

    He picks her row at most once in k times, and `inference_span` bounds what the group says of her sensitive
    values. No ceiling is given once more than her group is plainly at hand: under a grave alarm, where her
    rows are tied together, or where an earlier delivery splits the groups.
    """
    after = finding.after
    spans = [inference_span(column) for column in after.sensitive.values()]
    floor = max([doubt_removed(1 / after.rows, finding.found_after), *(low for low, _ in spans)])
    ceiling = max([1 / after.k, *(high for _, high in spans)])
    aim = say("Picking her row", "Retrouver sa ligne")
    if ceiling > 1 / after.k:
        aim = say("Guessing a sensitive value", "Deviner une valeur sensible")
    terms = say(
        "{aim}, for an attacker who knows only the generalised columns (k = {k})",
        "{aim}, pour qui ne connaît que les colonnes généralisées (k = {k})",
        aim=aim,
        k=count(after.k),
    )
    undone = finding.linked_by or _split(finding) or any(alarm.tone is Tone.BAD for alarm in alarms)
    if undone:
        terms = say("k = {k}, which an alarm undoes", "k = {k}, qu'une alerte rend caduc", k=count(after.k))
    kept = 1 - finding.loss
    useful = say("{share} of the detail is kept", "{share} du détail est conservé", share=at_least(kept))
    return Standing(
        ceiling=None if undone else ceiling,
        floor=floor if undone else min(floor, ceiling),
        terms=terms,
        usefulness=Usefulness(kept, useful),
        k=after.k if finding.earlier is None else min(after.k, finding.earlier.crowding.k),
        alone=max(_alone(finding).values()),
        mend=partial(_mend, wanted, finding, undone=bool(undone)),
    )


def inference_span(column: Disclosure) -> tuple[float, float]:
    """The floor and the ceiling of the risk that a group gives one of its people's value away.

    A value that the share p of all people hold, and the share q of her group, carries the risk
    (q − p) / (1 − p). No q is above alpha, above p (1 + β) or, under the equal distance, above p + t: hence
    the ceiling. Some value reaches alpha in some group, and some value reaches p (1 + β). Whichever they are,
    the risk is at least the least that they could give: hence the floor. The two often meet.
    """
    shares = {float(share) for share in column.reference.prevalence if share > 0}
    reach = column.t if column.t_distance is Distance.EQUAL else 1
    rise = 1 + column.beta
    ceiling = max((doubt_removed(p, min(column.alpha, p * rise, p + reach)) for p in shares), default=0.0)
    by_alpha = (doubt_removed(p, column.alpha) for p in shares)
    by_beta = (doubt_removed(p, p * rise) for p in shares if p * rise <= column.alpha + TOLERANCE)
    return min(max(min(by_alpha, default=0.0), min(by_beta, default=0.0)), ceiling), ceiling


def _split(finding: TableFinding) -> bool:
    return finding.earlier is not None and finding.earlier.crowding.below_k > 0


def _alone(finding: TableFinding) -> dict[str, int]:
    """The people who stand alone without the sensitive columns, by what the attacker holds."""
    own, joined, earlier = finding.as_released, finding.joined, finding.earlier
    return {
        "table": finding.after.unique_rows if own is None else own.unique_without_sensitive,
        "children": 0 if joined is None else joined.without_sensitive.unique_people,
        "earlier": 0 if earlier is None else earlier.crowding.unique_people,
    }


def _mend(wanted: TablePlan, finding: TableFinding, missed: Thresholds, *, undone: bool) -> Mend:
    """With no kept column, tie or child table left, nobody stands alone unless k is 1."""
    changes: dict[str, object] = {}
    roles, least_k = finding.roles, missed.min_k or 1
    if missed.max_risk is not None:
        least_k = max(least_k, math.ceil(1 / exact(missed.max_risk)))
        changes |= _closeness(finding, missed.max_risk)
    unproved = missed.max_risk is not None and undone
    if unproved or missed.max_alone is not None:
        least_k = max(least_k, 2)
        crowded = unproved or _alone(finding)["table"] > (missed.max_alone or 0)
        telling = (*finding.exposed_identifiers, *finding.linked_by, *roles.keep) if crowded else ()
        changes |= _dropping(wanted, telling)
        if wanted.children:
            changes["children"] = None
    if least_k > wanted.k:
        changes = {"k": least_k, **changes}
    if _split(finding):
        return Mend(changes, _LIKE_EARLIER)
    return Mend(changes, _ATTACK_KNOWS_MORE if finding.withheld else None)


def _closeness(finding: TableFinding, risk: float) -> dict[str, object]:
    """Under t-closeness q − p ≤ t, so t = risk × (1 − p) will do for the commonest value, and so for all."""
    columns = finding.after.sensitive.values()
    shares = [share for column in columns for share in column.reference.prevalence.tolist() if share < 1]
    if not shares:
        return {}
    t, required = round_down(max(risk * (1 - max(shares)) - 2 * TOLERANCE, 0), 2), finding.required
    if required.t_distance is not Distance.EQUAL:
        return {"t": t, "t_distance": Distance.EQUAL.value}
    return {"t": t} if required.t is None or required.t > t else {}


def _dropping(wanted: TablePlan, names: Iterable[str]) -> dict[str, object]:
    dropped = list(dict.fromkeys(names))
    if not dropped:
        return {}
    changes: dict[str, object] = {"drop": [*(wanted.drop or ()), *dropped]}
    for key, stated in wanted.roles.items():
        if set(stated) & set(dropped):
            changes[key] = [name for name in stated if name not in dropped] or None
    return changes | {f"treat.{name}": None for name in wanted.treat or () if name in dropped}
