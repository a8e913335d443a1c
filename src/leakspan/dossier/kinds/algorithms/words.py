"""What pages say about a synthesised algorithm."""

from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.cuts import with_cut
from leakspan.dossier.kinds.interface import Description, SheetEntry, Usefulness
from leakspan.dossier.kinds.words import NOT_MEASURED, describe_private, margins, private_sheet_entry
from leakspan.report.document import Code, Paragraph
from leakspan.report.words import about, joined, say


def describe_algorithm(wanted: AlgorithmPlan, finding: AlgorithmFinding) -> Description:
    cost = say(
        "Noise added in {function}, at 95 %: {margins}.",
        "Bruit ajouté dans {function}, à 95 % : {margins}.",
        function=finding.function,
        margins=margins(finding.noise),
    )
    if not wanted.input:
        cost = say(
            "Typical error on 1,000 made-up people: {margins}.",
            "Erreur typique sur 1 000 personnes fictives : {margins}.",
            margins=margins(finding.noise),
        )
    if not finding.noise:
        cost = say(
            "Noise can change what {function} answers.",
            "Le bruit peut changer la réponse de {function}.",
            function=finding.function,
        )
    untested = say(
        "Running time, and the real table: the attack ran on made-up lists, which one person may not be "
        "able to move as far.",
        "Le temps de calcul, et la vraie table : l'attaque a porté sur des listes fictives, qu'une seule "
        "personne ne peut pas forcément modifier autant.",
    )
    described = describe_private(
        finding, usefulness=_usefulness(wanted, finding), cost=cost, untested=untested
    )
    return with_cut(described, finding.cut)


def _usefulness(wanted: AlgorithmPlan, finding: AlgorithmFinding) -> Usefulness:
    """Only a function's author can say how much noise is too much, so it gets no score."""
    if not finding.noise:
        return NOT_MEASURED
    size = joined("±", about(max(size for _, size in finding.noise), 2), separator="\N{NO-BREAK SPACE}")
    if wanted.input:
        return Usefulness(None, say("No score. Noise: {size}", "Sans note. Bruit : {size}", size=size))
    return Usefulness(None, say("No score. Error: {size}", "Sans note. Erreur : {size}", size=size))


def algorithm_sheet_entry(wanted: AlgorithmPlan, finding: AlgorithmFinding) -> SheetEntry:
    if not wanted.input:
        of_records = say(
            "The folder holds the private program and its output. Each person's rows were limited as in a "
            "query.",
            "Le répertoire contient le programme protégé et son résultat. Les lignes de chaque personne ont "
            "été limitées comme dans une requête.",
        )
        return private_sheet_entry(finding, Paragraph(of_records))
    note = say(
        "The folder holds the private program and its output. Its input was this query, in the order of "
        "the keys listed with the output.",
        "Le répertoire contient le programme protégé et son résultat. Son entrée était cette requête, "
        "dans l'ordre des clés indiquées avec le résultat.",
    )
    return private_sheet_entry(finding, Paragraph(note), Code(wanted.input.strip()))
