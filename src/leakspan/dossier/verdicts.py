"""Whether a release meets an organisation's thresholds, why not, and what would mend it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from leakspan.core.guarantee import Guarantee
from leakspan.core.rounding import round_down
from leakspan.dossier.kinds.interface import Standing
from leakspan.dossier.layout import Kind, Place
from leakspan.dossier.parts import ReleasePlan, Thresholds
from leakspan.dossier.scale import at_least, at_most, largest_epsilon, risk_ceiling
from leakspan.report.words import Words, adjacency_name, count, given, guarantee_words, joined, percent, say

_USEFULNESS = "min_usefulness"
# A table's shares are floats: 0.75 may come out a hair above 0.75.
_ROUNDING = 1e-9
_ALL_DIGITS = 12

_NONE_STATED = say("The plan states no threshold.", "Le plan ne fixe aucun seuil.")
_NONE_APPLIES = say("None of the thresholds applies to it.", "Aucun des seuils ne s'y applique.")
_MEETS = say("It meets the thresholds that apply to it.", "Les seuils qui s'y appliquent sont respectés.")
_NOT_YET = say("Its usefulness is known only once it is made.", "Son utilité ne sera connue qu'après coup.")
_NO_SCORE = say("Its usefulness has no score to judge.", "Son utilité n'a pas de note à juger.")
_REFUTED = say("An attack did better than it allows.", "Une attaque a fait mieux que ce qui est admis.")
_CAP_IS_FIXED = say(
    "A ledger's cap and adjacency never change: only the organisation can accept them, in its thresholds.",
    "Le plafond et l'adjacence d'un registre ne changent pas : seul l'organisme peut les admettre, dans ses "
    "seuils.",
)
_MUST_FIT = say("The releases must then fit in that budget.", "Les diffusions devront tenir dans ce budget.")
_PAID_ANEW = say("A changed release is paid for again.", "Une diffusion modifiée est imputée à nouveau.")


@dataclass(frozen=True)
class ReleaseVerdict:
    """The release `name`, of the kind `kind`, against the plan's thresholds.

    - `meets`: whether it meets them; None if none applies. `missed` has the keys of those that it misses.
    - `reason`, `remedy`: why, and what would mend a miss.
    - `changes`: the remedy as data. It maps plan keys, such as "statistics.jobs.epsilon", to their new
      values; None removes a key. It is empty if no key can mend the release.
    - `ceiling`, `floor`: its risk from 0 to 1, on the scale of `risk_ceiling`. A ceiling of None says that
      nothing is proved, and a floor of None that no attack was run. `terms` says what the ceiling rests on.
    - `usefulness`, `usefulness_share`: in a few words, and from 0 to 1. Each is None where it is unknown.
    """

    kind: Kind
    name: str
    meets: bool | None
    missed: tuple[str, ...]
    reason: Words
    remedy: Words | None
    changes: Mapping[str, object] = field(hash=False)
    ceiling: float | None
    floor: float | None
    terms: Words
    usefulness: Words | None
    usefulness_share: float | None

    @property
    def key(self) -> str:
        return Place(self.kind, self.name).key


@dataclass(frozen=True)
class Total:
    """The guarantee of all the releases with an ε together. It is `fixed` once its ledger exists."""

    cap: Guarantee
    fixed: bool


def holds_back(missed: tuple[str, ...]) -> bool:
    """A release that misses a threshold on risk stays out of `release/`. One that is of little use does not.

    Usefulness is measured on the private data, without noise. If it decided which files leave, their mere
    presence would tell something that no ε covers. A noisy release's risk follows from public figures.
    """
    return any(key != _USEFULNESS for key in missed)


def judge(
    place: Place,
    wanted: ReleasePlan,
    standing: Standing,
    thresholds: Thresholds,
    total: Total | None,
    *,
    paid: bool,
) -> ReleaseVerdict:
    """`paid` says that the ledger has been charged for the release as it stands."""
    total = None if standing.guarantee is None else total
    tests = [*_own_tests(standing, thresholds), *(total_tests(total.cap, thresholds) if total else ())]
    misses = {key: reason for key, holds, reason in tests if not holds}
    reason: Words = _MEETS if tests else _NONE_APPLIES if thresholds else _NONE_STATED
    useful = standing.usefulness
    if misses:
        reason = joined(*misses.values())
    elif thresholds.min_usefulness is not None and (useful is None or useful.share is None or useful.at_most):
        reason = joined(reason, _NOT_YET if useful is None else _NO_SCORE)
    missed = Thresholds(**{key: getattr(thresholds, key) for key in misses})
    changes, remedy = _remedy(place, wanted, standing, missed, total, paid=paid)
    return ReleaseVerdict(
        kind=place.kind,
        name=place.name,
        meets=not misses if tests else None,
        missed=tuple(misses),
        reason=reason,
        remedy=joined(*remedy) if remedy else None,
        changes=changes,
        ceiling=standing.ceiling,
        floor=standing.floor,
        terms=standing.terms,
        usefulness=None if useful is None else useful.words,
        usefulness_share=None if useful is None else useful.share,
    )


def missed_by(standing: Standing, limits: Thresholds) -> Thresholds:
    """Those of the thresholds on one release that it misses."""
    return Thresholds(
        **{key: getattr(limits, key) for key, holds, _ in _own_tests(standing, limits) if not holds}
    )


def total_tests(cap: Guarantee, limits: Thresholds) -> Iterator[tuple[str, bool, Words]]:
    """Each threshold on the budget: its key, whether it is met, and what to say if it is not."""
    for key, letter, value, limit in (
        ("max_total_epsilon", "ε", cap.epsilon, limits.max_total_epsilon),
        ("max_total_delta", "δ", cap.delta, limits.max_total_delta),
    ):
        if limit is not None:
            words = say(
                "The budget ({cap}) has its {letter} above {limit}.",
                "Le budget ({cap}) a un {letter} supérieur à {limit}.",
                letter=letter,
                cap=guarantee_words(replace(cap, rehearsal=False)),
                limit=given(limit),
            )
            yield key, value <= limit, words
    if limits.adjacency is not None:
        words = say(
            "The budget's adjacency is {stated}, not {required}.",
            "L'adjacence du budget est par {stated}, non par {required}.",
            stated=adjacency_name(cap.adjacency),
            required=adjacency_name(limits.adjacency),
        )
        yield "adjacency", cap.adjacency is limits.adjacency, words


def stated_share(share: float) -> Words:
    return percent(share, _ALL_DIGITS)


def _own_tests(standing: Standing, limits: Thresholds) -> Iterator[tuple[str, bool, Words]]:
    ceiling, guarantee, useful = standing.ceiling, standing.guarantee, standing.usefulness
    if limits.max_risk is not None and ceiling is None:
        yield "max_risk", False, say("Its risk has no ceiling.", "Son risque n'a pas de plafond.")
    elif limits.max_risk is not None and ceiling is not None:
        words = say(
            "Its risk can reach {risk}, above {limit}.",
            "Son risque peut atteindre {risk}, au-delà de {limit}.",
            risk=at_most(ceiling),
            limit=stated_share(limits.max_risk),
        )
        yield "max_risk", ceiling <= limits.max_risk + _ROUNDING, words
    if limits.max_epsilon is not None and guarantee is not None:
        words = say(
            "Its guarantee ({terms}) has an ε above {limit}.",
            "Sa garantie ({terms}) a un ε supérieur à {limit}.",
            terms=standing.terms,
            limit=given(limits.max_epsilon),
        )
        refuted = ceiling is None
        yield (
            "max_epsilon",
            not refuted and guarantee.epsilon <= limits.max_epsilon,
            _REFUTED if refuted else words,
        )
    if limits.min_k is not None and standing.k is not None:
        words = say(
            "The size of its smallest group is {k}, below {limit}.",
            "La taille de son plus petit groupe est {k}, en deçà de {limit}.",
            k=count(standing.k),
            limit=count(limits.min_k),
        )
        yield "min_k", standing.k >= limits.min_k, words
    if limits.max_alone is not None and standing.alone is not None:
        words = say(
            "People who stand alone in it: {alone}, above {limit}.",
            "Personnes isolées : {alone}, au-delà de {limit}.",
            alone=count(standing.alone),
            limit=count(limits.max_alone),
        )
        yield "max_alone", standing.alone <= limits.max_alone, words
    if limits.min_usefulness is not None and useful is not None and useful.share is not None:
        words = say(
            "Its usefulness is {share}, below {limit}.",
            "Son utilité est de {share}, en deçà de {limit}.",
            share=at_least(useful.share),
            limit=stated_share(limits.min_usefulness),
        )
        holds = useful.share >= limits.min_usefulness - _ROUNDING
        if not (holds and useful.at_most):
            yield _USEFULNESS, holds, words


def _remedy(
    place: Place,
    wanted: ReleasePlan,
    standing: Standing,
    missed: Thresholds,
    total: Total | None,
    *,
    paid: bool,
) -> tuple[dict[str, object], list[Words]]:
    """The changes by their full keys, and the sentences that give them."""
    own: Mapping[str, object] = {}
    budget: dict[str, object] = {}
    accepted: dict[str, object] = {}
    advice: list[Words] = []
    if standing.guarantee is not None and standing.ceiling is not None:
        own = _smaller_guarantee(wanted, standing.guarantee, missed)
        advice += [_PAID_ANEW] if own and paid else []
    elif standing.guarantee is None and holds_back(tuple(missed.stated(without=set()))):
        mend = standing.mend(missed)
        own, advice = mend.changes, [] if mend.advice is None else [mend.advice]
    asked = {
        "epsilon": missed.max_total_epsilon,
        "delta": missed.max_total_delta,
        "adjacency": missed.adjacency,
    }
    if total is not None and (asked := {key: value for key, value in asked.items() if value is not None}):
        budget = {} if total.fixed else dict(asked)
        advice.append(_CAP_IS_FIXED if total.fixed else _MUST_FIT)
    useful = standing.usefulness
    if missed.min_usefulness is not None and useful is not None and useful.share is not None:
        accepted = {_USEFULNESS: round_down(useful.share, 2) or None}
        advice.append(_more_useful(standing, accepted))
    sentences = [
        *_instructions(own, say("In its part of the plan", "Dans sa partie du plan")),
        *_instructions(budget, say("Under [budget]", "Sous [budget]")),
    ]
    by_heading = ((place.key, own), ("budget", budget), ("thresholds", accepted))
    changes = {f"{heading}.{key}": value for heading, keys in by_heading for key, value in keys.items()}
    return changes, [*sentences, *advice]


def _smaller_guarantee(wanted: ReleasePlan, guarantee: Guarantee, missed: Thresholds) -> dict[str, object]:
    if missed.max_risk is None:
        return {} if missed.max_epsilon is None else wanted.changes_for(missed.max_epsilon)
    # Where δ takes up most of the risk that is allowed, no useful ε is left: δ must fall too.
    delta = guarantee.delta
    if risk_ceiling(0, delta) > missed.max_risk / 2:
        delta = round_down(missed.max_risk / 100, 1)
    epsilon = round_down(largest_epsilon(missed.max_risk, delta), 2)
    changes = wanted.changes_for(min(epsilon, missed.max_epsilon or epsilon))
    return changes if delta == guarantee.delta else {**changes, "delta": delta}


def _more_useful(standing: Standing, accepted: Mapping[str, object]) -> Words:
    """No setting is sure to reach a usefulness, so the remedy that is sure is to accept this one."""
    gain: Words = say(
        "A smaller `k` or fewer `qi` may help.", "Moins de `qi` ou un `k` plus petit peut aider."
    )
    if standing.guarantee is not None:
        gain = say(
            "A larger `epsilon` may help, and is paid for again.",
            "Un `epsilon` plus grand peut aider, et sera imputé à nouveau.",
        )
    if standing.usefulness is not None and standing.usefulness.advice is not None:
        gain = standing.usefulness.advice
    where = say("To accept it as it is, under [thresholds]", "Pour l'admettre ainsi, sous [thresholds]")
    return joined(gain, *_instructions(accepted, where))


def _instructions(changes: Mapping[str, object], where: Words) -> list[Words]:
    written = [
        f"`{key} = {json.dumps(value, ensure_ascii=False)}`"
        for key, value in changes.items()
        if value is not None
    ]
    removed = [f"`{key}`" for key, value in changes.items() if value is None]
    steps = [say("write {keys}", "écrivez {keys}", keys=", ".join(written))] if written else []
    steps += [say("remove {keys}", "supprimez {keys}", keys=", ".join(removed))] if removed else []
    if not steps:
        return []
    return [say("{where}, {steps}.", "{where}, {steps}.", where=where, steps=joined(*steps, separator=", "))]
