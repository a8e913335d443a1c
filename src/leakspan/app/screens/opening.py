"""The first screen: choose a table, the demo, or a plan that was begun."""

import dataclasses
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from leakspan.app.folder import files_in, inside, is_table, table_of_plan
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.reading import reading_fields
from leakspan.app.screens.uploading import upload_button
from leakspan.app.screens.widgets import box, button, card, icon, text
from leakspan.app.tasks.tables import start_demo, start_plan
from leakspan.core.errors import LeakspanError
from leakspan.report.words import Words, count, say
from leakspan.tables.dialect import ReadOptions

TITLE = say("From a table to a dossier", "De la table au dossier")
_MOST_LISTED = 200


def show(screen: Screen) -> None:
    root, reader = screen.session.root, screen.session.reader
    text(
        say(
            "Start from a table of people. End with files that may leave, and a page on which an officer "
            "can decide. Everything stays on this computer.",
            "Partez d'une table de personnes. Repartez avec des fichiers diffusables, et une page sur "
            "laquelle un délégué peut décider. Tout reste sur cet ordinateur.",
        ),
        "lead",
    )
    files = files_in(root)
    plans = {file: table for file in files if (table := table_of_plan(file)) is not None}

    def begin(title: Words, work: Callable[[], Awaitable[Path]]) -> None:
        with progress.redrawn():
            text(title, "muted")
        progress.load(work, lambda plan: screen.go("table", plan=screen.shown(plan)))

    def open_table(name: str, options: ReadOptions | None = None) -> None:
        async def draft() -> Path:
            table = inside(root, name)
            try:
                return await reader.call(start_plan, root, table, options or ReadOptions())
            except LeakspanError:
                if options is None:
                    ask_how_to_read(name, table)
                raise

        if options is None:
            reading.clear()
            screen.fields.clear()
        begin(say("Reading {name}…", "Lecture de {name}…", name=name), draft)

    def ask_how_to_read(name: str, table: Path) -> None:
        stated = ReadOptions()

        def state(key: str, value: object) -> None:
            nonlocal stated
            stated = dataclasses.replace(stated, **{key: value})  # type: ignore[arg-type]
            open_table(name, stated)

        with reading, card(say("How is {name} written?", "Comment {name} est-il écrit ?", name=name)):
            reading_fields(screen, table, stated, state)

    def open_demo() -> None:
        words = say("Writing the demo's files…", "Écriture des fichiers de la démonstration…")
        begin(words, lambda: reader.call(start_demo, inside(root, "demo")))

    with box("columns-2"):
        lead = say(
            "CSV, Excel, Parquet, JSON Lines, SAS, SPSS or Stata. A copy goes into the app's folder.",
            "CSV, Excel, Parquet, JSON Lines, SAS, SPSS ou Stata. Une copie va dans le répertoire de "
            "travail.",
        )
        with card(say("Your table", "Votre table"), lead):
            upload_button(say("Choose a file", "Choisir un fichier"), open_table, "primary")
        lead = say(
            "Made-up loan applicants, with a plan that holds a release of each kind.",
            "Des demandeurs de prêt fictifs, et un plan qui contient une diffusion de chaque sorte.",
        )
        with card(say("The demo", "La démonstration"), lead):
            button(say("Open the demo", "Ouvrir la démonstration"), open_demo)
    progress, reading = Panel(screen), box()

    if plans:
        with card(say("Go on with a plan", "Reprendre un plan")), box("list", "ul"):
            for plan, table in list(plans.items())[:_MOST_LISTED]:
                address = screen.address("table", plan=screen.shown(plan))
                with box(tag="li"), box("entry", "a", href=address):
                    _entry("assignment", screen.shown(plan), table.name)
    if tables := [file for file in files if is_table(file) and file not in plans.values()]:
        with card(say("Tables in the folder", "Tables du répertoire")), box("list", "ul"):
            for file in tables[:_MOST_LISTED]:
                entry = partial(box, "entry", "button", type="button")
                with box(tag="li"), entry().on("click", partial(open_table, screen.shown(file), None), []):
                    size = say("{size} kB", "{size} ko", size=count(-(-file.stat().st_size // 1000)))
                    _entry("table_chart", screen.shown(file), size if file.is_file() else "Parquet")
    text(
        say("The app's folder is {folder}", "Le répertoire de travail est {folder}", folder=str(root)), "hint"
    )


def _entry(picture: str, name: str, note: Words) -> None:
    icon(picture)
    text(name, "name", "span")
    text(note, "muted", "span")
