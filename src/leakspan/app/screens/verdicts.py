"""A release on the officer's scale, and against the thresholds."""

from functools import partial

from leakspan.app.screens.frame import Screen
from leakspan.app.screens.purposes import PURPOSES, TABLE
from leakspan.app.screens.widgets import bar, box, button, icon, link, speak, text
from leakspan.dossier import ReleaseVerdict
from leakspan.dossier.scale import at_least, at_most
from leakspan.report.words import Words, joined, say

_UNPROTECTED = say(
    "An attacker can become certain of something about some people. Limit or leave out the sensitive values, "
    "or release synthetic rows instead.",
    "Un attaquant peut acquérir une certitude sur certaines personnes. Encadrez ou retirez les valeurs "
    "sensibles, ou diffusez plutôt des lignes synthétiques.",
)


def verdict_row(
    screen: Screen, verdict: ReleaseVerdict, note: Words | None, *, mendable: bool = False
) -> None:
    """With `mendable`, a miss has a button that writes its remedy in the plan."""
    with box("verdict", role="group", aria_label=verdict.name):
        with box("entry"):
            icon(PURPOSES[verdict.kind].icon)
            text(verdict.name, "name", "span")
        with box():
            floor, ceiling = verdict.floor or 0, verdict.ceiling
            bar(
                (floor, "reached"),
                (1 - floor, "unproved") if ceiling is None else (ceiling - floor, "possible"),
            )
            text(_risk(verdict), tag="div")
            text(verdict.terms, "hint", "div")
        text(note or "", "muted", "div")
        if verdict.meets is None:
            text("", tag="span")
        elif verdict.meets:
            text(say("Meets the thresholds", "Seuils respectés"), "badge good", "span")
        else:
            text(say("Misses a threshold", "Seuil manqué"), "badge bad", "span")
            with box("callout bad miss"):
                text(speak(joined(verdict.reason, verdict.remedy or "")).replace("`", ""))
                if (
                    mendable
                    and verdict.changes
                    and not any(key.startswith("thresholds.") for key in verdict.changes)
                ):
                    button(say("Make this change", "Faire ce changement"), partial(_mend, screen, verdict))
        if verdict.meets is not False and verdict.kind == TABLE.kind and verdict.ceiling == 1:
            with box("callout warning miss"):
                text(_UNPROTECTED)
                if screen.step != "tune":
                    label = say("Tune {name}", "Régler {name}", name=verdict.name)
                    link(label, screen.address("tune", release=verdict.key))


def _risk(verdict: ReleaseVerdict) -> Words:
    ceiling = say("No proved ceiling.", "Aucun plafond prouvé.")
    if verdict.ceiling is not None:
        ceiling = say("Risk: at most {risk}.", "Risque : au plus {risk}.", risk=at_most(verdict.ceiling))
    if verdict.floor is None:
        return ceiling
    if not verdict.floor:
        return joined(
            ceiling,
            say("The attack failed, which proves nothing.", "L'attaque a échoué, ce qui ne prouve rien."),
        )
    return joined(
        ceiling,
        say("An attack reached {risk}.", "Une attaque a atteint {risk}.", risk=at_least(verdict.floor)),
    )


def _mend(screen: Screen, verdict: ReleaseVerdict) -> None:
    screen.change_plan({tuple(key.split(".")): value for key, value in verdict.changes.items()})
    screen.go("tune" if screen.step == "tune" else "budget", release=verdict.key)
