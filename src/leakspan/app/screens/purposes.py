"""The kinds of release, by what people come to do. Each starts with keys that are safe as they are."""

from collections.abc import Callable
from dataclasses import dataclass

from leakspan.app.crosstabs import Crosstab, key_columns
from leakspan.app.documents import Key
from leakspan.app.project import Project
from leakspan.app.screens.widgets import language
from leakspan.dossier.kinds.drafts import categories, counting_people
from leakspan.dossier.kinds.registry import kind_of
from leakspan.report.words import Words, say
from leakspan.tables.schema import Role, Schema

_FIRST_DELTA = 1e-5


@dataclass(frozen=True)
class Purpose:
    """`kind` is its heading in a plan, `name` is proposed for the release, and `first` gives its keys."""

    kind: str
    icon: str
    title: Words
    explanation: Words
    name: Words
    first: Callable[[Schema], dict[str, object]]


def _first_table(schema: Schema) -> dict[str, object]:
    """As `init` drafts it: an exact value leaves unchanged only if someone asks for that."""
    exact = [name for name in schema.with_role(Role.OTHER) if schema.columns[name].values is None]
    return {"k": 5, "method": "local", "labels": "means", **({"drop": exact} if exact else {})}


def _first_bulletin(schema: Schema) -> dict[str, object]:
    keys = [name for name in categories(schema) if name in key_columns(schema)]
    limits = {} if schema.person is None else {"choose_limits": True}
    return {
        "epsilon": 1,
        "language": language().value,
        "non_negative": True,
        **limits,
        "statements": Crosstab(tuple(keys[:1])).statement(schema),
    }


def _first_model(schema: Schema) -> dict[str, object]:
    return {"model": "scorecard", "label": next(reversed(categories(schema)), ""), "epsilon": 1}


TABLE = Purpose(
    "tables",
    "table_rows",
    say("A table for someone", "Une table pour un tiers"),
    say(
        "Real rows, blurred until each person looks like several others. For a contractor or a researcher "
        "whom you trust somewhat. It has no ε.",
        "De vraies lignes, floutées jusqu'à ce que chacun ressemble à plusieurs autres. Pour un prestataire "
        "ou un chercheur de confiance. Elle n'a pas d'ε.",
    ),
    say("table", "table"),
    _first_table,
)
COMMON = (
    TABLE,
    Purpose(
        "synthetic",
        "auto_awesome",
        say("Synthetic rows", "Des lignes synthétiques"),
        say(
            "Made-up rows that are nobody's, with the table's main patterns. For testing software, teaching "
            "or exploring.",
            "Des lignes inventées, qui ne sont celles de personne et gardent les grandes tendances. Pour "
            "tester un logiciel, enseigner ou explorer.",
        ),
        say("rows", "lignes"),
        lambda schema: {"epsilon": 1},
    ),
    Purpose(
        "bulletins",
        "pivot_table_chart",
        say("Published figures", "Des chiffres à publier"),
        say(
            "Cross-tabs of counts, totals and means, with a little noise and their margins of error, as an "
            "Excel workbook.",
            "Des tableaux croisés d'effectifs, de totaux et de moyennes, légèrement bruités, avec leurs "
            "marges d'erreur, dans un classeur Excel.",
        ),
        say("figures", "chiffres"),
        _first_bulletin,
    ),
    Purpose(
        "models",
        "model_training",
        say("A model", "Un modèle"),
        say(
            "A scorecard that predicts one column from the others, and gives its reasons. Noise limits "
            "what it learns of anyone.",
            "Une grille de score qui prédit une colonne à partir des autres et motive ses réponses. Un bruit "
            "limite ce qu'elle retient de chacun.",
        ),
        say("model", "modele"),
        _first_model,
    ),
)
FOR_ANALYSTS = (
    Purpose(
        "statistics",
        "query_stats",
        say("One SQL query", "Une requête SQL"),
        say("Its answer, with noise and intervals.", "Sa réponse, bruitée, avec des intervalles."),
        say("query", "requete"),
        lambda schema: {"sql": counting_people(schema), "epsilon": 0.5},
    ),
    Purpose(
        "algorithms",
        "code",
        say("A Python function", "Une fonction Python"),
        say("Its result, made private with a proof.", "Son résultat, rendu confidentiel avec une preuve."),
        say("function", "fonction"),
        lambda schema: {"function": "function.py:name", "private": "data", "epsilon": 0.5},
    ),
    Purpose(
        "existing",
        "policy",
        say("A model trained elsewhere", "Un modèle entraîné ailleurs"),
        say("It is attacked, but gets no guarantee.", "Il est attaqué, mais ne reçoit aucune garantie."),
        say("existing", "existant"),
        lambda schema: {"model": "", "non_members": ""},
    ),
)
PURPOSES = {purpose.kind: purpose for purpose in (*COMMON, *FOR_ANALYSTS)}


def added_release(project: Project, purpose: Purpose, name: str) -> dict[Key, object]:
    """The changes that add a release, under a free name, and a budget if it is the first to need one."""
    keys = purpose.first(project.schema)
    changes: dict[Key, object] = {(purpose.kind, free_name(project, name)): keys}
    if project.plan.budget is None and kind_of(purpose.kind).envelope is not None:
        changes["budget",] = {"epsilon": keys["epsilon"], "delta": _FIRST_DELTA, "adjacency": "substitute"}
    return changes


def free_name(project: Project, name: str) -> str:
    taken = {place.name.casefold() for place in project.places}
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each.casefold() not in taken)
