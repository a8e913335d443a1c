"""Each release as one row on the common scale, and the rows that stand for several."""

from collections.abc import Sequence
from dataclasses import dataclass

from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.interface import Description, Standing
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.kinds.words import private_standing
from leakspan.dossier.layout import Place
from leakspan.dossier.scale import at_least, at_most
from leakspan.dossier.verdicts import ReleaseVerdict, total_tests
from leakspan.report.document import Callout, Gauge, GaugeRow, Gauges, Tone
from leakspan.report.sheet import LABEL, NAME, clipped
from leakspan.report.words import Text, Words, count, say, verdict

_MEETS = Callout(verdict(say("Met", "Respectés")), Tone.GOOD)
_MISSES = Callout(verdict(say("Missed", "Non respectés")), Tone.BAD)
_NONE_APPLIES = Callout(verdict(say("None applies", "Sans objet")))
_NONE_STATED = Callout(verdict(say("None stated", "Aucun fixé")))
_NONE_FOR_TOTAL = Callout(verdict(say("None for the total", "Aucun pour le total")))
_WITHHELD = Callout(verdict(say("Withheld", "Bloquée")), Tone.BAD)
_ALARM = verdict(say("Alarm", "Alerte"))
_ARROW = "→\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Entry:
    """All that the report's first pages know of one release."""

    place: Place
    described: Description
    verdict: ReleaseVerdict

    @property
    def alarm(self) -> Tone | None:
        """The tone of its gravest alarm."""
        tones = {alarm.tone for alarm in self.described.alarms}
        return Tone.BAD if Tone.BAD in tones else Tone.WARNING if tones else None

    @property
    def gravity(self) -> tuple[float, ...]:
        """Greater for a release that the officer has more need to see."""
        found = self.verdict
        flags = (self.place.withheld, self.alarm is Tone.BAD, found.meets is False, self.alarm is not None)
        return (*flags, found.ceiling is None, found.ceiling or 0, found.floor or 0)


def entries_of(findings: Findings) -> list[Entry]:
    pairs = zip(findings.described(), findings.verdicts(), strict=True)
    return [Entry(place, described, judged) for (place, described), judged in pairs]


def table_of(rows: Sequence[GaugeRow]) -> Gauges:
    header = [
        say("Release", "Diffusion"),
        say("Risk, from 0 to 100 %", "Risque, de 0 à 100 %"),
        say("Usefulness", "Utilité"),
        say("Thresholds", "Seuils"),
    ]
    return Gauges(header, rows)


def release_row(entry: Entry, findings: Findings) -> GaugeRow:
    place, plan = entry.place, findings.plan
    labels: list[Words] = [kind_of(place.kind).title]
    if recipient := plan.wanted(place).recipient:
        labels.append(clipped(f"{_ARROW}{recipient}", LABEL, lines=2))
    marks = [_mark(entry.verdict.meets, findings), *([_WITHHELD] if place.withheld else [])]
    marks += [] if entry.alarm is None else [Callout(_ALARM, entry.alarm)]
    gauge = gauge_of(entry.described.standing, findings)
    name = clipped(place.name, NAME, lines=2)
    return GaugeRow(name, labels, gauge, entry.verdict.terms, entry.verdict.usefulness or "", marks)


def others_row(others: Sequence[Entry], findings: Findings) -> GaugeRow:
    """The worst figure of each column, so that no release is worse than the page shows."""
    standings = [entry.described.standing for entry in others]
    ceilings = [each.ceiling for each in standings if each.ceiling is not None]
    ceiling = max(ceilings) if len(ceilings) == len(others) else None
    floor = max((each.floor for each in standings if each.floor is not None), default=None)
    conditional = any(each.guarantee is None for each in standings)
    gauge = Gauge(
        floor or 0, ceiling, _risk_words(ceiling, floor), conditional, findings.plan.thresholds.max_risk
    )
    shares = [share for entry in others if (share := entry.verdict.usefulness_share) is not None]
    least = say("No score", "Sans note")
    if shares:
        least = say("Lowest score: {share}", "Note la plus basse : {share}", share=at_least(min(shares)))
    judged = {entry.verdict.meets for entry in others}
    marks = [_mark(False if False in judged else None if None in judged else True, findings)]
    marks += [_WITHHELD] if any(entry.place.withheld for entry in others) else []
    if alarms := {entry.alarm for entry in others} - {None}:
        marks.append(Callout(_ALARM, Tone.BAD if Tone.BAD in alarms else Tone.WARNING))
    return GaugeRow(
        say("{others} others", "{others} autres", others=count(len(others))),
        [say("All are listed on the next pages", "Toutes figurent aux pages suivantes")],
        gauge,
        say("The worst of them, in each column", "La pire d'entre elles, dans chaque colonne"),
        least,
        marks,
    )


def total_rows(entries: Sequence[Entry], findings: Findings) -> list[GaugeRow]:
    """What holds for someone who has every release. The ledger's guarantee is its cap, spent or not."""
    together = say("Together", "Ensemble")
    if (total := findings.total) is None:
        terms = say("No guarantee covers them together", "Aucune garantie ne les couvre ensemble")
        row = GaugeRow(together, [], Gauge(0, None, _risk_words(None, None)), terms, "", [], is_total=True)
        return [row] if len(entries) > 1 else []
    standing = private_standing(total.cap)
    covered = sum(entry.described.standing.guarantee is not None for entry in entries)
    label = say("The whole budget, spent or not", "Tout le budget, dépensé ou non")
    if findings.ledger is not None and findings.ledger.renewal is not None:
        label = say("The whole budget, over all its periods", "Tout le budget, toutes périodes")
    remark = say(
        "Covers only the releases with an ε: {covered} of {all}",
        "Ne couvre que les diffusions dotées d'un ε : {covered} sur {all}",
        covered=count(covered),
        all=count(len(entries)),
    )
    if covered == len(entries):
        remark = say("Covers every release", "Couvre toutes les diffusions")
    tests = [holds for _, holds, _ in total_tests(total.cap, findings.plan.thresholds)]
    gauge = Gauge(0, standing.ceiling, _risk_words(standing.ceiling, None), covered < len(entries))
    marks = [_mark(all(tests), findings) if tests else _NONE_FOR_TOTAL]
    return [GaugeRow(together, [label], gauge, standing.terms, remark, marks, is_total=True)]


def gauge_of(standing: Standing, findings: Findings) -> Gauge:
    return Gauge(
        standing.floor or 0,
        standing.ceiling,
        _risk_words(standing.ceiling, standing.floor),
        conditional=standing.guarantee is None,
        limit=findings.plan.thresholds.max_risk,
    )


def _mark(meets: bool | None, findings: Findings) -> Callout:
    if meets is None:
        return _NONE_APPLIES if findings.plan.thresholds else _NONE_STATED
    return _MEETS if meets else _MISSES


def _risk_words(ceiling: float | None, floor: float | None) -> Text:
    above = verdict(say("No ceiling is proved", "Aucun plafond prouvé"))
    if ceiling is not None:
        above = say("At most {risk}", "Au plus {risk}", risk=at_most(ceiling))
    if floor is None:
        return above
    below = say("an attack reached {risk}", "une attaque a atteint {risk}", risk=at_least(floor))
    if not floor:
        below = say("a failed attack proves nothing", "l'échec d'une attaque ne prouve rien")
    return say("{above}; {below}", "{above} ; {below}", above=above, below=below)
