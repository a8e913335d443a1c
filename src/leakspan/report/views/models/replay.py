"""What the replay of a trainer showed, or why there was none."""

from leakspan.audit.subjects.replay import Replay, ReplayObstacle
from leakspan.report.document import Block, Callout, Tone
from leakspan.report.words import about, flag, joined, say

_OBSTACLES = {
    ReplayObstacle.NO_OPTIMISER: say(
        "It steps none of PyTorch's own optimisers.",
        "Il n'utilise aucun des optimiseurs fournis par PyTorch.",
    ),
    ReplayObstacle.NO_CLIP: say("State {clip}.", "Indiquez {clip}.", clip=flag("clip")),
    ReplayObstacle.NO_DIVISOR: say("State {divisor}.", "Indiquez {divisor}.", divisor=flag("divisor")),
    ReplayObstacle.FAILS: say(
        "It fails on a table with an outlier, or its gradients are then not finite.",
        "Il échoue sur une table contenant une valeur aberrante, ou ses gradients ne sont alors pas finis.",
    ),
    ReplayObstacle.NOT_REPEATABLE: say(
        "One seed gives different runs. Draw all its randomness from the seed, for the audit only.",
        "Une même graine donne des essais différents. Tirez tout son aléa de la graine, pour l'audit "
        "seulement.",
    ),
    ReplayObstacle.UNCONFIRMED: say(
        "One record changed some first steps by more than the clip allows, but not clearly so on average. "
        "That may be a bug, or random draws that depend on the records.",
        "Un dossier a modifié certaines premières étapes plus que l'écrêtage ne le permet, mais pas "
        "nettement en moyenne. Ce peut être une erreur, ou des tirages qui dépendent des dossiers.",
    ),
}


def replay_blocks(replay: Replay | None) -> list[Block]:
    if replay is None:
        return []
    if replay.obstacle is not None:
        missing = say("The trainer could not be replayed.", "L'entraînement n'a pas pu être rejoué.")
        tone = Tone.WARNING if replay.obstacle is ReplayObstacle.UNCONFIRMED else Tone.NOTE
        return [Callout(joined(missing, _OBSTACLES[replay.obstacle]), tone)]
    size = say(
        "The ratio of one record's effect on the first step to the most that the clip allows is {ratio}.",
        "Le rapport entre l'effet d'un dossier sur la première étape et le maximum permis par l'écrêtage est "
        "de {ratio}.",
        ratio=about(replay.ratio or 0, 2),
    )
    if not replay.faults:
        return [Callout(joined(say("Replay found no fault.", "Le rejeu n'a trouvé aucun défaut."), size))]
    faulty = say(
        "Replay refutes the claim, so no ε below applies.",
        "Le rejeu réfute l'annonce : aucun ε ci-dessous ne s'applique.",
    )
    causes = say(
        "Look for a scaler or class weights fitted on the private rows, for repeated rows, or for faulty "
        "clipping.",
        "Cherchez une mise à l'échelle ou des poids de classes calculés sur les lignes privées, des lignes "
        "répétées ou un écrêtage défectueux.",
    )
    return [Callout(joined(faulty, size, causes), Tone.BAD)]
