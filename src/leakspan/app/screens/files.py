"""The plan and the schema as text: for keys that have no field, and to mend a file that cannot be read."""

import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from leakspan.app.folder import inside
from leakspan.app.project import plan_file, save_plan, save_schema, text_of
from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import explain, text_field
from leakspan.app.screens.frame import Screen
from leakspan.app.screens.widgets import box, button, card, text
from leakspan.core.errors import LeakspanError
from leakspan.report.words import say

TITLE = say("The files, as text", "Le texte des fichiers")


def show(screen: Screen) -> None:
    root = screen.session.root
    plan = plan_file(root, screen.name)
    words = say(
        "These two files are all that the app keeps. The command line reads the same ones.",
        "Ces deux fichiers sont tout ce que garde l'application. La ligne de commande lit les mêmes.",
    )
    text(words, "lead")
    _editor(screen, plan, save_plan)
    with suppress(ValueError, KeyError, TypeError):  # The plan is to be mended first.
        schema = inside(root, tomllib.loads(text_of(plan))["schema"], start=plan.parent)
        if schema.suffix == ".toml":
            _editor(screen, schema, save_schema)


def _editor(screen: Screen, file: Path, write: Callable[[Path, Path, str], None]) -> None:
    saved = text_of(file)

    def save() -> None:
        nonlocal saved
        try:
            if text_of(file) != saved:
                raise Refusal(
                    say(
                        "The file was changed elsewhere. Copy your text, and reload the page.",
                        "Le fichier a été modifié ailleurs. Copiez votre texte, puis rechargez la page.",
                    )
                )
            write(screen.session.root, inside(screen.session.root, file), field.control.value)
            saved = text_of(file)
            field.fail(None)
            screen.say_saved(file)
        except LeakspanError as error:
            field.fail(explain(error))

    with card():
        field = text_field(screen.shown(file), saved, bool, lines=18)
        field.control.props(remove="debounce")
        with box():
            button(say("Save {name}", "Enregistrer {name}", name=file.name), save, "primary")
