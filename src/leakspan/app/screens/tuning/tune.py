"""The releases of the plan, a tab each."""

from leakspan.app.screens.frame import Screen, next_step
from leakspan.app.screens.purposes import PURPOSES
from leakspan.app.screens.tuning import bulletin, others, table
from leakspan.app.screens.tuning.form import Form
from leakspan.app.screens.widgets import box, callout, folded, icon, link, text
from leakspan.report.words import say

TITLE = say("Weigh risk against usefulness", "Arbitrer entre risque et utilité")
_FORMS = {
    "tables": table.show,
    "synthetic": others.synthetic,
    "statistics": others.query,
    "bulletins": bulletin.show,
    "models": others.model,
    "existing": others.existing,
    "algorithms": others.algorithm,
}


def show(screen: Screen) -> None:
    places = screen.project.places
    if not places:
        callout(say("The plan has no release yet.", "Le plan n'a pas encore de diffusion."))
        with box():
            link(say("Choose one", "En choisir une"), screen.address("releases"), "button primary")
        return
    shown = next((place for place in places if place.key == screen.query.get("release")), places[0])
    with box("tabs", "nav", aria_label=say("Releases", "Diffusions")):
        for place in places:
            current = {"aria_current": "page"} if place == shown else {}
            with box(tag="a", href=screen.address("tune", release=place.key), **current):
                icon(PURPOSES[place.kind].icon)
                text(place.name, tag="span")
    form = Form(screen, shown)
    _FORMS[shown.kind](form)
    with folded(say("Its own recipient and purpose", "Son destinataire et sa finalité")), box("across"):
        quiet = Form(screen, shown)
        quiet.text("recipient", say("Recipient", "Destinataire"))
        quiet.text("purpose", say("Purpose", "Finalité"))
    if later := places[places.index(shown) + 1 :]:
        with box("actions"):
            label = say("Next: {name}", "Suite : {name}", name=later[0].name)
            link(label, screen.address("tune", release=later[0].key), "button primary")
    else:
        next_step(screen)
