"""The result of `link`."""

import math
from collections.abc import Iterator

from leakspan.audit.linkage.attack import Linkage
from leakspan.audit.linkage.scoring import Matches
from leakspan.core.stored import jsonable
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.tables.classes import AFTER_LABEL, BEFORE_LABEL, listed, size_plot
from leakspan.report.words import INTERNAL_EVIDENCE, Words, count, down, flag, joined, percent, say


def linkage_view(result: Linkage) -> View:
    attacks: list[tuple[Words, str, Matches]] = [(say("Release", "Table diffusée"), plots.ATTACK, result)]
    if result.before is not None:
        attacks = [(BEFORE_LABEL, plots.BEFORE, result.before), (AFTER_LABEL, plots.AFTER, result)]
    columns = [list(_rows(matches)) for _, _, matches in attacks]
    blocks = [
        Paragraph(_summary(result), lead=True),
        *_cautions(result),
        Grid(
            [say("Outside people", "Personnes de la table externe"), *(name for name, _, _ in attacks)],
            [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)],
        ),
        *_notes(result),
        size_plot(
            [(name, colour, matches.candidates) for name, colour, matches in attacks],
            say("Rows that could be hers", "Lignes qui pourraient être la sienne"),
            say(
                "The people of the outside table who match at least one row, by their number of candidates.",
                "Les personnes de la table externe qui correspondent à une ligne au moins, selon leur nombre "
                "de candidates.",
            ),
        ),
        Callout(INTERNAL_EVIDENCE),
    ]
    return View(Section(say("Linkage attack", "Attaque par recoupement"), blocks), jsonable(result))


def _summary(result: Linkage) -> Words:
    attack = say(
        "We looked for {people} outside people in the release, by {columns}. The attack narrowed {unique} of "
        "them down to a single row. Picking among each person's candidates would be right about {right} "
        "times.",
        "Nous avons cherché {people} personnes d'une table externe dans la table diffusée, par {columns}. "
        "L'attaque en a ramené {unique} à une seule ligne. Choisir parmi les lignes candidates de chacune "
        "réussirait environ {right} fois.",
        people=count(result.outside_people),
        columns=listed(result.on),
        unique=count(result.unique_matches),
        right=_expected(result),
    )
    if result.before is None:
        return attack
    before = say(
        "On the original table, these figures were {unique} and {right}.",
        "Sur la table d'origine, ces chiffres étaient de {unique} et {right}.",
        unique=count(result.before.unique_matches),
        right=_expected(result.before),
    )
    return joined(attack, before)


def _expected(matches: Matches) -> Words:
    expected = matches.expected_correct
    return count(math.floor(expected)) if expected >= 100 else down(expected)


def _cautions(result: Linkage) -> Iterator[Block]:
    if result.unread:
        yield Callout(
            say(
                "Some values of {columns} match nobody, so these figures may show false safety. If its "
                "labels are names, give {trees}; if the tables spell it differently, align them first.",
                "Certaines valeurs de {columns} ne correspondent à personne : ces chiffres peuvent "
                "rassurer à tort. Si ses libellés sont des noms, donnez {trees} ; si les deux tables "
                "l'écrivent autrement, harmonisez-les d'abord.",
                columns=listed(result.unread),
                trees=flag("hierarchies"),
            ),
            Tone.WARNING,
        )
    if result.means:
        yield Callout(
            say(
                "Taken for class means, and matched to the nearest one: {columns}. Without the truth, the "
                "successes may be too many. With it, only those whose own row can be traced are counted.",
                "Lues comme des moyennes de classe et rapprochées de la plus proche : {columns}. Sans la "
                "vérité, les réussites peuvent être trop nombreuses. Avec elle, seules comptent celles dont "
                "la ligne peut être retracée.",
                columns=listed(result.means),
            )
        )


def _rows(matches: Matches) -> Iterator[tuple[Words, Words]]:
    yield say("With a candidate row", "Ayant une ligne candidate"), count(matches.matched)
    yield say("With exactly one", "En ayant une seule"), count(matches.unique_matches)
    if matches.correct_unique_matches is not None:
        yield say("… and it is their own", "… qui est bien la leur"), count(matches.correct_unique_matches)
    yield say("Expected correct picks", "Choix corrects attendus"), _expected(matches)
    for name, inference in matches.sensitive.items():
        yield (
            say("Whose candidates agree on {name}", "Dont les candidates s'accordent sur {name}", name=name),
            count(inference.disclosed),
        )
        yield (
            say("… on a value other than the commonest", "… sur une valeur non majoritaire"),
            count(inference.uncommon),
        )
        if inference.correct is not None:
            yield say("… on their true value", "… sur leur vraie valeur"), count(inference.correct)


def _notes(result: Linkage) -> Iterator[Block]:
    sentences = [
        say(
            "Always guessing the commonest value of {name} is right for {share} of the rows.",
            "Parier toujours sur la valeur la plus fréquente de {name} réussit pour {share} des lignes.",
            name=name,
            share=percent(inference.commonest_share),
        )
        for name, inference in result.sensitive.items()
    ]
    if result.true_pairs is None:
        truth = say(
            "The truth was not given, so the correct picks are estimated: whoever matches a row is taken to "
            "be in the table, as far as its rows allow.",
            "La vérité n'ayant pas été fournie, les choix corrects sont estimés : toute personne "
            "correspondant à une ligne est supposée présente, dans la limite des lignes disponibles.",
        )
    else:
        truth = say(
            "Outside people who really are in the private table: {people}.",
            "Personnes de la table externe réellement présentes dans la table privée : {people}.",
            people=count(result.true_pairs),
        )
    limit = say(
        "This is one attack. Someone who knows more columns may do better.",
        "Ce n'est qu'une attaque parmi d'autres : qui connaît plus de colonnes peut faire mieux.",
    )
    yield Paragraph(joined(*sentences, truth, limit))
