"""A job on a screen: what it is doing, a way to cancel it, and then its outcome."""

import re
from collections.abc import Callable
from typing import Any

from nicegui import ui

from leakspan.app.jobs import Job, Returned
from leakspan.app.screens.frame import Panel
from leakspan.app.screens.widgets import box, button, speak, text
from leakspan.report.words import Words, say

_SECONDS_BETWEEN_LOOKS = 0.3
_OF_SO_MANY = re.compile(r"\((\d+) of (\d+)\)$")
# The library announces its steps in English. Only these are shown.
_STEPS_IN_FRENCH = {
    r"Preparing (.+)": "Préparation de {}",
    r"Making and attacking (.+) \((\d+) of (\d+)\)": "Production et attaque de {} ({} sur {})",
    r"Checking (\w+\.[\w-]+)": "Vérification de {}",
    r"Writing the report": "Rédaction du rapport",
    r"(?:Starting a new|Using the) ledger .*": "Ouverture du registre",
}


def watch(
    panel: Panel,
    job: Job[Returned],
    title: Words,
    show: Callable[[Returned], object],
    failed: Callable[[Any], object] | None = None,
    note: Words = "",
) -> None:
    """`failed` gets the job's error, in place of the screen."""
    releases_done = 0.0

    def look() -> None:
        nonlocal releases_done
        label = next(filter(_in_french, reversed(job.steps)), "")
        if french := _in_french(label):
            step.set_text(
                speak(say("{label}", "{french}", label=re.sub(" ledger .*", " ledger", label), french=french))
            )
        within = job.bar.done / job.bar.total if job.bar is not None and job.bar.total else 0
        if found := _OF_SO_MANY.search(label):
            releases_done = max(releases_done, (int(found[1]) - 1 + 0.9 * within) / int(found[2]))
        meter.props["indeterminate"] = not releases_done
        meter.set_value(releases_done)

    with panel.redrawn(), box("waiting"):
        text(title, "name", role="status")
        meter = ui.linear_progress(show_value=False, size="6px").props("indeterminate rounded")
        meter.props["aria-label"] = speak(title)
        with box("across spread"):
            step = text("", "muted")
            button(say("Cancel", "Annuler"), job.cancel)
        text(note, "hint")
        ui.timer(_SECONDS_BETWEEN_LOOKS, look)
    panel.load(job.result, show, failed, dimmed=False)


def _in_french(label: str) -> str:
    matches = ((re.fullmatch(pattern, label), french) for pattern, french in _STEPS_IN_FRENCH.items())
    return next((french.format(*found.groups()) for found, french in matches if found), "")
