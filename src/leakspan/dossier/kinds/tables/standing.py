"""An anonymised table on the common scale of risk, and how it could meet an organisation's thresholds."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from leakspan.anonymise.measures import Disclosure
from leakspan.anonymise.models import TOLERANCE, Distance
from leakspan.core.rounding import exact, round_down
from leakspan.dossier.kinds.interface import Mend, Standing, Usefulness
from leakspan.dossier.kinds.tables.finding import TableFinding, Way
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.parts import Thresholds
from leakspan.dossier.scale import at_least, doubt_removed
from leakspan.report.document import Callout, Tone
from leakspan.report.words import Words, count, joined, say

_LIKE_EARLIER = say(
    "Give it the labels of the earlier deliveries, with `like`, or send it to someone who has none of them.",
    "Reprenez les libellés des livraisons antérieures, avec `like`, ou destinez-la à qui n'en a aucune.",
)
_ATTACK_KNOWS_MORE = say(
    "Add to `qi` each column that the attack matches on, or drop it.",
    "Ajoutez à `qi` chaque colonne que l'attaque utilise, ou retirez-la.",
)
_EVEN_ODDS = 0.5

Changes: TypeAlias = dict[str, object]


def table_standing(wanted: TablePlan, finding: TableFinding, alarms: Sequence[Callout]) -> Standing:
    """The attacker knows a person's quasi-identifiers, and so her group.

    He picks her row at most once in k times, and `inference_span` bounds what the group says of her sensitive
    values. No ceiling is given once he has more than her group at hand.
    """
    after = finding.after
    k = after.k if finding.earlier is None else min(after.k, finding.earlier.crowding.k)
    spans = [inference_span(column, finding.before.people) for column in after.sensitive.values()]
    floor = max([doubt_removed(1 / after.rows, finding.found_after), *(low for low, _ in spans)])
    ceiling = max([1 / k, *(high for _, high in spans)])
    aim = say("Picking her row", "Retrouver sa ligne")
    if ceiling > 1 / k:
        aim = say("Guessing a sensitive value", "Deviner une valeur sensible")
    terms = say(
        "{aim}, for an attacker who knows only the generalised columns (k = {k})",
        "{aim}, pour qui ne connaît que les colonnes généralisées (k = {k})",
        aim=aim,
        k=count(k),
    )
    unproved = _why_unproved(wanted, finding, alarms)
    return Standing(
        ceiling=None if unproved else ceiling,
        floor=floor if unproved else min(floor, ceiling),
        terms=unproved or terms,
        usefulness=_usefulness(wanted, finding),
        k=k,
        alone=max(_alone(finding).values()),
        mend=partial(_mend, wanted, finding, undone=unproved is not None),
    )


def inference_span(column: Disclosure, people: int) -> tuple[float, float]:
    """The floor and the ceiling of the risk that a group gives away what one of the `people` holds.

    A value that the share p of all people hold, and the share q of her group, carries the risk
    (q − p) / (1 − p). No q is above alpha, above p (1 + β) or, under the equal distance, above p + t.

    The last two also hold for a set of values, such as "a cancer" or "under 20,000", which a group of
    different values can give away. The ceiling covers each set that at most half of all people hold: of a
    commoner one, any group that lacks one rare value would make him certain. Where people hold several
    values, a set's shares are those of the pairs of a person and a value, which t alone bounds.

    The measures count only people with a value, but the attacker does not know that she has one: a column
    of "yes" or nothing has p = 1. So his doubt starts from the share of everyone, and q is no larger for it.

    Some value reaches alpha in some group, and some value reaches p (1 + β). Whichever they are, the risk is
    at least the least that they could give: hence the floor. The two often meet.
    """
    reach = column.t if column.t_distance is Distance.EQUAL else 1
    rise, known = 1 + column.beta, _known_share(column, people)
    shares = _shares(column)
    highest = [(p, min(column.alpha, p * rise, p + reach)) for p in shares]
    for p in _largest_set(column, known):
        one_each = column.reference.prevalence.sum() <= 1 + TOLERANCE
        highest.append((p, min(1, p + reach, p * rise if one_each else 1)))
    ceiling = max((doubt_removed(known * p, q) for p, q in highest), default=0.0)
    by_alpha = (doubt_removed(p, column.alpha) for p in shares)
    by_beta = (doubt_removed(p, p * rise) for p in shares if p * rise <= column.alpha + TOLERANCE)
    return min(max(min(by_alpha, default=0.0), min(by_beta, default=0.0)), ceiling), ceiling


def _shares(column: Disclosure) -> set[float]:
    return {float(share) for share in column.reference.prevalence if share > 0}


def _known_share(column: Disclosure, people: int) -> float:
    return min((column.reference.people or sum(column.reference.counts)) / people, 1)


def _largest_set(column: Disclosure, known: float) -> list[float]:
    """A bound on the share of two values or more that at most half of all people hold, if there are any.

    The bound on a set's risk grows with its share, so this one stands for all.
    """
    most = _EVEN_ODDS / known if known else 0
    rare = sorted(float(share) for share in column.reference.shares if 0 < share <= most)
    return [min(most, sum(rare), 1)] if len(rare) > 1 and rare[0] + rare[1] <= most + TOLERANCE else []


def _why_unproved(wanted: TablePlan, finding: TableFinding, alarms: Sequence[Callout]) -> Words | None:
    """A column that gives detail back tells the rows of her group apart, by her quasi-identifiers alone.

    What a group says of a sensitive value is measured neither in a child table nor across deliveries, where
    a group that gains one row shows that row's.
    """
    causes = (
        (finding.exposed_identifiers, say("a column names people", "une colonne nomme des personnes")),
        (
            finding.linked_by,
            say("a person's rows can be tied together", "les lignes d'une personne sont reliées"),
        ),
        (
            finding.gives_back,
            say("another column gives the detail back", "une autre colonne restitue le détail"),
        ),
        (
            _split(finding),
            say("an earlier delivery may split them", "une livraison antérieure peut les scinder"),
        ),
        (
            any(alarm.tone is Tone.BAD for alarm in alarms),
            say("people can be picked out: see its alarm", "des personnes sont repérables : voir son alerte"),
        ),
        (
            any(child.sensitive for child in (wanted.children or {}).values()),
            say(
                "a child table's sensitive values are not covered",
                "les valeurs sensibles d'une table liée ne sont pas couvertes",
            ),
        ),
        (
            finding.earlier is not None and finding.roles.sensitive,
            say(
                "two deliveries together can give a sensitive value away",
                "deux livraisons réunies peuvent révéler une valeur sensible",
            ),
        ),
    )
    for cause in (words for applies, words in causes if applies):
        return say(
            "Groups of {k} or more, but {cause}",
            "Groupes d'au moins {k}, mais {cause}",
            k=count(finding.after.k),
            cause=cause,
        )
    return None


def _split(finding: TableFinding) -> bool:
    earlier = finding.earlier
    return earlier is not None and (earlier.crowding.below_k > 0 or bool(earlier.unread))


def _alone(finding: TableFinding) -> dict[str, int]:
    """The people who stand alone without the sensitive columns, by what the attacker holds."""
    own, joined, earlier = finding.as_released, finding.joined, finding.earlier
    return {
        "table": finding.after.unique_rows if own is None else own.unique_without_sensitive,
        "children": 0 if joined is None else joined.without_sensitive.unique_people,
        "earlier": 0 if earlier is None else earlier.crowding.unique_people,
    }


def _usefulness(wanted: TablePlan, finding: TableFinding) -> Usefulness:
    kept, advice = 1 - finding.loss, None
    words = say("{share} of the detail is kept", "{share} du détail est conservé", share=at_least(kept))
    if finding.loss_by_k is not None:
        advice = say(
            "What costs it is {keys}: with k alone, {share} of the detail is kept. Loosen that, or drop the "
            "sensitive columns.",
            "La cause en est {keys} : avec k seul, {share} du détail est conservé. Assouplissez cela, ou "
            "retirez les colonnes sensibles.",
            keys=", ".join(f"`{key}`" for key in ("l", "t") if getattr(wanted, key) is not None),
            share=at_least(1 - finding.loss_by_k),
        )
    return Usefulness(kept, words, advice)


def remedies(
    wanted: TablePlan, finding: TableFinding, missed: Thresholds, *, undone: bool
) -> dict[Way, Changes]:
    """The changes that could meet the thresholds, by what they do about the sensitive columns.

    `Way.CLOSENESS` is sure to, if the table can be made at all. The others must be tried.
    With no kept column, tie or child table left, nobody stands alone unless k is 1.
    """
    changes: dict[str, object] = {}
    roles, least_k, earlier = finding.roles, missed.min_k or 1, finding.earlier
    telling: list[str] = []
    limits: dict[str, float] = {}
    if missed.max_risk is not None:
        least_k = max(least_k, math.ceil(1 / exact(missed.max_risk)))
        limits = {
            name: _closeness(column, finding.before.people, missed.max_risk)
            for name, column in finding.after.sensitive.items()
        }
        telling += [*finding.gives_back, *(name for name, t in limits.items() if t < 0 or earlier)]
    unproved = missed.max_risk is not None and undone
    if unproved or missed.max_alone is not None:
        least_k = max(least_k, 2)
        if unproved or _alone(finding)["table"] > (missed.max_alone or 0):
            telling += [*finding.exposed_identifiers, *finding.linked_by, *roles.keep]
        if wanted.children:
            changes["children"] = None
    larger: Changes = {"k": least_k} if least_k > wanted.k else {}
    if missed.max_risk is None:
        return {Way.CLOSENESS: larger | changes | _dropping(wanted, telling)}

    def without(names: Sequence[str]) -> Changes:
        kept = [t for name, t in limits.items() if name not in names]
        return larger | _requiring(wanted, kept, finding) | changes | _dropping(wanted, names)

    found = {Way.CLOSENESS: without(telling)}
    if found[Way.CLOSENESS].get("t") is not None:
        risks = {
            name: inference_span(each, finding.before.people)[1]
            for name, each in finding.after.sensitive.items()
        }
        over = [name for name, risk in risks.items() if risk > missed.max_risk and name not in telling]
        if larger or not over:
            found[Way.GROUPS] = larger | changes | _dropping(wanted, telling)
        if over:
            found[Way.DROPPING] = without([*telling, *over])
    return found


def _mend(wanted: TablePlan, finding: TableFinding, missed: Thresholds, *, undone: bool) -> Mend:
    """Of the remedies that were tried, the one that keeps most. A dropped column counts as wholly lost."""
    ways, earlier, roles = remedies(wanted, finding, missed, undone=undone), finding.earlier, finding.roles

    def lost(way: Way) -> float:
        dropped: Any = ways[way].get("drop", ())
        return finding.remedy_losses[way] * len(roles.qi) + len(set(dropped) & set(roles.sensitive))

    tried = [way for way in Way if way in ways and way in finding.remedy_losses]
    best = min(tried, key=lost, default=Way.CLOSENESS)
    advice = []
    if best in tried:
        words = say(
            "That keeps {share} of the detail.",
            "Cela conserve {share} du détail.",
            share=at_least(1 - finding.remedy_losses[best]),
        )
        advice.append(words)
    if best is Way.DROPPING and Way.CLOSENESS in tried:
        words = say(
            "To keep the sensitive values instead takes `t = {t}`, and leaves {share}.",
            "Garder plutôt les valeurs sensibles demande `t = {t}`, et en laisse {share}.",
            t=str(ways[Way.CLOSENESS]["t"]),
            share=at_least(1 - finding.remedy_losses[Way.CLOSENESS]),
        )
        advice.append(words)
    if _split(finding) or (earlier is not None and earlier.crowding.k < finding.after.k):
        advice.append(_LIKE_EARLIER)
    elif finding.withheld:
        advice.append(_ATTACK_KNOWS_MORE)
    return Mend(ways[best], joined(*advice) if advice else None)


def _closeness(column: Disclosure, people: int, risk: float) -> float:
    """A t that keeps `inference_span` within `risk`. It is below 0 if the empty cells alone are too telling.

    Under t-closeness q ≤ p + t, and his belief starts at p times the share of people with a value.
    """
    known = _known_share(column, people)
    shares = (p for p in (*_shares(column), *_largest_set(column, known)) if known * p < 1)
    return min((1 if risk >= 1 else risk * (1 - known * p) - (1 - known) * p for p in shares), default=1)


def _requiring(wanted: TablePlan, limits: Sequence[float], finding: TableFinding) -> dict[str, object]:
    """The keys that hold the sensitive columns that stay to their `limits` of t. With none, l and t go."""
    if not limits:
        return {key: None for key in ("l", "l_kind", "c", "t") if getattr(wanted, key) is not None}
    if min(limits) >= 1:
        return {}
    t, required = round_down(max(min(limits) - 2 * TOLERANCE, 0), 2), finding.required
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
