"""What a PyTorch run has cost."""

from leakspan.report.document import Block, Bullets, Callout, Facts, Section, Tone, View
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.views.models.accounting import accounting_view
from leakspan.report.words import REHEARSAL, guarantee_words, say
from leakspan.training.pytorch.summary import Assumption, EngineReport

_ASSUMPTIONS = {
    Assumption.SEPARATE_LOSSES: say(
        "Each example's gradient depends on that example alone.",
        "Le gradient de chaque exemple ne dépend que de cet exemple.",
    ),
    Assumption.GHOST_NORMS: say(
        "Ghost clipping sees the whole gradient: the losses are one flat vector, and each parameter reaches "
        "them through its own layer only.",
        "L'écrêtage fantôme voit tout le gradient : les pertes forment un simple vecteur, et chaque "
        "paramètre n'y contribue que par sa propre couche.",
    ),
    Assumption.FRESH_BATCHES: say(
        "Each step was on the next batch of the private loader. At most its size was checked.",
        "Chaque étape a porté sur le lot suivant du chargeur confidentiel. Sa taille, tout au plus, a été "
        "vérifiée.",
    ),
    Assumption.REAL_ARITHMETIC: say(
        "The rounding of floats, as gradients are clipped and summed, can be neglected.",
        "Les arrondis en virgule flottante, lors de l'écrêtage et de la somme des gradients, sont "
        "négligeables.",
    ),
    Assumption.PUBLIC_SIZE: say(
        "The data set's exact size is public. The add/remove figure does not protect it.",
        "La taille exacte du jeu de données est publique. Le chiffre d'ajout/retrait ne la protège pas.",
    ),
    Assumption.NOMINAL_SIZE: say(
        "The data set's nominal size is public. Its exact size was not used.",
        "La taille nominale du jeu de données est publique. Sa taille exacte n'a pas servi.",
    ),
    Assumption.FIXED_SCHEDULE: say(
        "The noise and the number of steps were not chosen by watching the run.",
        "Le bruit et le nombre d'étapes n'ont pas été choisis en observant l'entraînement.",
    ),
    Assumption.IDEAL_NOISE: say(
        "Opacus's noise and batches cannot be predicted, and the low bits of its floats reveal nothing.",
        "Le bruit et les lots d'Opacus sont imprévisibles, et les derniers bits de ses nombres ne "
        "révèlent rien.",
    ),
}


def engine_view(report: EngineReport) -> View:
    figures = accounting_view(report.accounting)
    lead, *explanation = figures.section.blocks
    blocks: list[Block] = [lead]
    rehearsal = report.guarantee is not None and report.guarantee.rehearsal
    if rehearsal:
        blocks.append(Callout(REHEARSAL, Tone.WARNING))
    if report.guarantee is not None:
        own = say("Guarantee", "Garantie"), guarantee_words(report.guarantee)
        blocks.append(Facts([own, *renewal_facts(report.renewal)]))
    assumed = Bullets([_ASSUMPTIONS[assumption] for assumption in report.assumptions])
    blocks += [*explanation, Section(say("What the figures assume", "Hypothèses"), [assumed])]
    json = {
        **figures.json,
        "guarantee": report.guarantee,
        "rehearsal": rehearsal,
        "nominal_size": report.nominal_size,
        "assumptions": report.assumptions,
        "entry": report.entry,
    }
    return View(Section(figures.section.title, blocks), json)
