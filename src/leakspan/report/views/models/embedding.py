"""What `embed` made."""

from leakspan.report.document import Block, Callout, Facts, Paragraph, Section, Tone, View
from leakspan.report.words import Words, count, say
from leakspan.training.pretrained.embedding import Embedding
from leakspan.training.pretrained.inputs import Medium

_MEDIA = {Medium.IMAGES: say("image", "image"), Medium.SENTENCES: say("sentence", "phrase")}


def embedding_view(embedding: Embedding) -> View:
    rows, dimensions = embedding.features.shape
    lead = say(
        "Each {medium} is now a row of {dimensions} numbers, which `train` and `audit` can use.",
        "Chaque {medium} est désormais une ligne de {dimensions} nombres, utilisable par `train` et `audit`.",
        medium=_MEDIA[embedding.medium],
        dimensions=count(dimensions),
    )
    labelled = embedding.labels is not None
    facts: list[tuple[Words, Words]] = [
        (say("Encoder", "Encodeur"), embedding.encoder),
        (say("Rows", "Lignes"), count(rows)),
        (say("Labels", "Étiquettes"), say("included", "incluses") if labelled else say("none", "aucune")),
    ]
    if embedding.out is not None:
        name = (
            say("Already up to date", "Déjà à jour") if embedding.cached else say("Written to", "Écrit dans")
        )
        facts.append((name, str(embedding.out)))
    warning = say(
        "The features are as personal as the inputs. Only a model from `train` carries a guarantee.",
        "Ces variables sont aussi personnelles que les données d'origine. Seul un modèle issu de `train` "
        "porte une garantie.",
    )
    blocks: list[Block] = [Paragraph(lead, lead=True), Facts(facts), Callout(warning, Tone.WARNING)]
    json = {
        "rows": rows,
        "dimensions": dimensions,
        "medium": embedding.medium,
        "encoder": embedding.encoder,
        "labelled": labelled,
        "cached": embedding.cached,
        "out": embedding.out,
    }
    return View(Section(say("Pretrained features", "Variables préentraînées"), blocks), json)
