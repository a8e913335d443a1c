"""Synthetic rows, models, queries and functions: the kinds that a few fields are enough for."""

import ast
import tomllib
from contextlib import suppress
from pathlib import Path

import tomlkit

from leakspan.app.folder import files_in, is_table, name_in
from leakspan.app.project import text_of
from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import text_field
from leakspan.app.screens.tuning.form import Form, margins
from leakspan.app.screens.uploading import upload_button
from leakspan.app.screens.widgets import box, callout, card, text
from leakspan.app.tasks.tuning import Foresight
from leakspan.report.document import Tone
from leakspan.report.words import count, say

_LEAVE_OUT = say("Leave out", "Retirer")
_FEWER_COLUMNS = say(
    "Fewer columns share the noise better.", "Moins de colonnes, moins de bruit pour chacune."
)
_MODEL_SUFFIXES = (".txt", ".json", ".ubj")
_LONGEST_SOURCE = 2**20


def synthetic(form: Form) -> None:
    def advise(found: Foresight) -> None:
        people, needed = form.screen.project.schema.people, found.people_needed or 0
        if people is not None and people < needed:
            words = say(
                "At this ε, the rows show how columns go together only from about {needed} people, and the "
                "table has {people}. Raise ε, or leave out columns.",
                "À cet ε, les lignes ne rendent les liens entre colonnes qu'à partir de {needed} personnes "
                "environ, et la table en compte {people}. Augmentez ε, ou retirez des colonnes.",
                needed=count(needed),
                people=count(people),
            )
            callout(words, Tone.WARNING)

    lead = say(
        "Identifiers and free text are left out, or plainly made up. Findings on these rows must be checked "
        "on the real ones.",
        "Les identifiants et les textes libres sont retirés, ou visiblement inventés. Tout résultat obtenu "
        "sur ces lignes doit être vérifié sur les vraies.",
    )
    with card(say("Synthetic rows", "Lignes synthétiques"), lead):
        form.epsilon(advise)
        with box("across"):
            hint = say(
                "Its ties to the others are kept best.", "Ses liens avec les autres sont les mieux gardés."
            )
            label = say("Column that matters most", "Colonne la plus importante")
            form.select("target", label, form.columns(), hint, none=say("none", "aucune"))
            form.several("drop", _LEAVE_OUT, form.columns(), _FEWER_COLUMNS)
        with box("across"):
            hint = say(
                "By default, about as many as the table.", "Par défaut, à peu près autant que la table."
            )
            form.number("rows", say("Rows to make", "Lignes à produire"), hint, whole=True).box.classes(
                remove="narrow"
            )
        form.person_limits("max_rows")


def model(form: Form) -> None:
    lead = say(
        "Unless the plan names a test table, a fifth of the people are kept back to test and attack it.",
        "Sauf si le plan désigne une table de test, un cinquième des personnes sert à le tester et à "
        "l'attaquer.",
    )
    with card(say("A model", "Un modèle"), lead):
        form.epsilon(lambda found: None)
        with box("across"):
            columns = form.screen.project.schema.columns
            labels = [
                name
                for name in form.columns()
                if columns[name].values or columns[name].step or columns[name].type == "number"
            ]
            hint = say("A category or a number.", "Une catégorie ou un nombre.")
            form.select("label", say("Column to predict", "Colonne à prédire"), labels, hint)
            hint = say(
                "What will not be known when it predicts.", "Ce qui sera inconnu au moment de prédire."
            )
            form.several("drop", _LEAVE_OUT, form.columns(), hint)
        hint = say("The attack will try to guess these.", "L'attaque tentera de les deviner.")
        with box("across"):
            form.several("secrets", say("Secrets to test", "Secrets à éprouver"), form.columns(), hint)


def query(form: Form) -> None:
    def show_errors(found: Foresight) -> None:
        text(
            say(
                "Margins of error: {errors}",
                "Marges d'erreur : {errors}",
                errors=margins(found.expected_errors),
            )
        )

    with card(say("One SQL query", "Une requête SQL")):
        hint = say("The table is called data.", "La table s'appelle data.")
        form.text("sql", "SQL", hint, lines=5)
        form.epsilon(show_errors)
        form.person_limits("max_rows", "max_groups")


def algorithm(form: Form) -> None:
    def parse_arguments(typed: str) -> dict[str, object]:
        try:
            return tomllib.loads(typed)
        except (ValueError, RecursionError):
            raise Refusal(
                say("Write one a line, as in limit = 3.", "Écrivez-en un par ligne, comme limit = 3.")
            ) from None

    lead = say(
        "The file is only read here. You will be asked before it is run.",
        "Ici, le fichier est seulement lu. Votre accord sera demandé avant de l'exécuter.",
    )
    with card(say("A Python function", "Une fonction Python"), lead):
        functions = _functions(form)
        with box("across"):
            form.select("function", say("Function", "Fonction"), list(functions))
            hint = say("The parameter that gets the data.", "Le paramètre qui reçoit les données.")
            private = form.value("private")
            text_field(
                say("Private parameter", "Paramètre confidentiel"),
                private if isinstance(private, str) else ", ".join(private),
                lambda names: form.change({("private",): names[0] if len(names) == 1 else names}),
                hint,
                parse=lambda typed: typed.replace(",", " ").split(),
            )
        _upload(form)
        hint = say(
            "One COUNT or SUM by public keys. If it is empty, the function gets the column of its "
            "parameter's name, or else whole rows.",
            "Un COUNT ou un SUM par clés publiques. À défaut, la fonction reçoit la colonne qui porte le nom "
            "de son paramètre, ou sinon des lignes entières.",
        )
        with box("across"):
            form.text("input", say("Its input, in SQL", "Son entrée, en SQL"), hint, lines=3)
            label, stated = (
                say("Public arguments", "Arguments publics"),
                tomlkit.dumps(form.value("arguments") or {}),
            )
            hint = say("One a line, as in limit = 3.", "Un par ligne, comme limit = 3.")
            form.screen.fields["arguments"] = text_field(
                label,
                stated,
                lambda given: form.save("arguments", given),
                hint,
                parse=parse_arguments,
                lines=3,
            )
        form.epsilon()
        form.person_limits("max_rows", "max_groups")


def existing(form: Form) -> None:
    lead = say(
        "The attack tries to tell the people of this plan's table, on whom the model was trained, from "
        "others.",
        "L'attaque tente de distinguer les personnes de la table, qui ont servi à entraîner le modèle, des "
        "autres.",
    )
    with card(say("A model trained elsewhere", "Un modèle entraîné ailleurs"), lead):
        files = _files(form)
        models = [name for name, file in files.items() if file.suffix in _MODEL_SUFFIXES or is_table(file)]
        with box("across"):
            hint = say(
                "A LightGBM or XGBoost file, a table of its predictions, or a function that loads it.",
                "Un fichier LightGBM ou XGBoost, une table de ses prédictions, ou une fonction qui le "
                "charge.",
            )
            form.select("model", say("Model", "Modèle"), [*models, *_functions(form)], hint)
            hint = say(
                "Similar people, whom it never saw.", "Des personnes semblables, qu'il n'a jamais vues."
            )
            tables = [name for name, file in files.items() if is_table(file)]
            form.select("non_members", say("Other people", "Autres personnes"), tables, hint)
        _upload(form)
        columns = list(form.screen.project.schema.columns)
        with box("across"):
            form.select("label", say("Column that it predicts", "Colonne qu'il prédit"), columns)
            form.several(
                "drop", say("Columns that it does not take", "Colonnes qu'il ne reçoit pas"), columns
            )


def _upload(form: Form) -> None:
    label = say("Add a file to the folder", "Ajouter un fichier au répertoire")
    upload_button(label, lambda name: form.screen.go("tune", release=form.place.key), numbered=True)


def _files(form: Form) -> dict[str, Path]:
    """By their paths from the plan."""
    project = form.screen.project
    return {name_in(project.file.parent, file): file for file in files_in(project.root)}


def _functions(form: Form) -> list[str]:
    """FILE.py:FUNCTION for each function in the folder. The files are parsed, not run."""
    found = []
    for name, file in _files(form).items():
        if file.suffix == ".py" and file.stat().st_size < _LONGEST_SOURCE:
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                body = ast.parse(text_of(file)).body
                found += [f"{name}:{each.name}" for each in body if isinstance(each, ast.FunctionDef)]
    return found
