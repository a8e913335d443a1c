"""What the attacks on a synthetic table reached."""

from typing import TYPE_CHECKING, Any

from leakspan.report.document import Block, Callout, Grid, Paragraph, Section, Tone, View
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    ZERO_FLOOR,
    Words,
    count,
    down,
    joined,
    percent,
    percent_up,
    say,
    up,
)

if TYPE_CHECKING:
    from leakspan.audit.synthetic.floor import GenerationFloor
    from leakspan.audit.synthetic.inference import RowInference

_GAMES = {
    "measurements": say(
        "One run's measurements, drawn again", "Les mesures d'une exécution, tirées à nouveau"
    ),
    "whole runs": say("Whole runs, choices included", "Exécutions entières, choix compris"),
    "rows": say("The rows alone", "Les lignes seules"),
    "outlier": say("An extreme person", "Une personne extrême"),
}


def generation_floor_view(floor: "GenerationFloor") -> View:
    title = say("Attack on a synthetic table", "Attaque contre une table synthétique")
    json = {"guarantee": floor.span.ceiling, **floor_json(floor)}
    return View(Section(title, floor_blocks(floor)), json, failed=floor.span.contradicted)


def row_inference_view(inference: "RowInference") -> View:
    title = say("Secrets guessed from synthetic rows", "Secrets devinés à partir de lignes synthétiques")
    return View(Section(title, inference_blocks(inference)), {"inference": inference})


def floor_json(floor: "GenerationFloor") -> dict[str, Any]:
    bounds = {"strict_bound": floor.strict_bound, "curve_bound": floor.curve_bound, "games": floor.games}
    return {"floor": bounds, "refuted": floor.span.contradicted}


def floor_blocks(floor: "GenerationFloor") -> list[Block]:
    reached = say(
        "Floor: attacks on this code, between made-up worst-case tables, show that ε is at least {curve} if "
        "its trade-off curve is Gaussian, and at least {strict} in any case (95 % confidence). The proved "
        "ceiling is {ceiling}.",
        "Plancher : des attaques contre ce code, entre des tables fictives au pire cas, montrent que ε vaut "
        "au moins {curve} si sa courbe de compromis est gaussienne, et au moins {strict} dans tous les cas "
        "(confiance de 95 %). Le plafond prouvé est {ceiling}.",
        curve=down(floor.curve_bound),
        strict=down(floor.strict_bound),
        ceiling=up(floor.span.ceiling.epsilon),
    )
    bug = say(
        "A floor above its ceiling points to a bug in leakspan. Do not release this table; report it.",
        "Un plancher au-dessus de son plafond signale un bogue de leakspan. "
        "Ne diffusez pas cette table ; signalez-le.",
    )
    header = [
        say("The attacker sees", "L'attaquant voit"),
        say("Trials", "Essais"),
        say("Curve bound", "Borne par la courbe"),
        say("Strict bound", "Borne stricte"),
    ]
    rows = [
        [_GAMES.get(name, name), count(game.trials), down(game.curve_bound), down(game.strict_bound)]
        for name, game in floor.games.items()
    ]
    summary = Callout(joined(reached, bug), Tone.BAD) if floor.span.contradicted else Callout(reached)
    zero = [] if all(game.curve_bound for game in floor.games.values()) else [Paragraph(ZERO_FLOOR)]
    return [summary, Grid(header, rows), *zero]


def inference_blocks(inference: "RowInference") -> list[Block]:
    if not inference.secrets:
        few = say(
            "There were too few people to guess secrets.", "Trop peu de personnes pour deviner un secret."
        )
        return [Callout(few)]
    method = say(
        "An attacker who knows a person's other columns guesses her secret from the nearest synthetic row. "
        "The risk is the share of her remaining doubt that being in the table removes. It is no floor.",
        "Un attaquant qui connaît les autres colonnes d'une personne devine son secret d'après la ligne "
        "synthétique la plus proche. Le risque est la part du doute restant que lève sa présence dans la "
        "table. Ce n'est pas un plancher.",
    )
    twin = say(
        "The rows attacked were made in the same way, without the fifth of the people who are the controls.",
        "Les lignes attaquées ont été produites de la même façon, sans le cinquième des personnes qui sert "
        "de témoin.",
    )
    header = [
        say("Secret", "Secret"),
        say("Members guessed", "Membres devinés"),
        say("Controls guessed", "Témoins devinés"),
        say("Risk", "Risque"),
        say("At most (95 %)", "Au plus (95 %)"),
        say("Risk of the real rows", "Risque des vraies lignes"),
    ]
    rows: list[list[Words]] = [
        [
            each.secret,
            *(percent(share, 2) for share in (each.members, each.controls, each.risk)),
            percent_up(each.high, 2),
            percent(each.real_risk, 2),
        ]
        for each in inference.secrets
    ]
    return [
        Paragraph(joined(method, twin) if inference.twin else method),
        Grid(header, rows),
        Callout(INTERNAL_EVIDENCE),
    ]
