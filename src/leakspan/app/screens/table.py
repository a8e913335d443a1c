"""The table: its first rows, how it was read, and who the person is."""

from leakspan.app.folder import files_in, is_table, name_in
from leakspan.app.screens.fields import select_field
from leakspan.app.screens.frame import Panel, Screen, next_step
from leakspan.app.screens.reading import reading_fields
from leakspan.app.screens.uploading import upload_button
from leakspan.app.screens.widgets import as_field, box, callout, card, confirm, folded, grid, text
from leakspan.app.tasks import tables
from leakspan.core.options import spelling_options
from leakspan.report.document import Tone
from leakspan.report.views.tables.scan import note_words, reading_facts
from leakspan.report.words import Words, count, joined, say

TITLE = say("Was the table read correctly?", "La table est-elle bien lue ?")
# Not text, so no column can be called so.
_EACH_ROW, _EACH_ROW_REALLY = 0, 1


def show(screen: Screen) -> None:
    project, reader = screen.project, screen.session.reader
    if not project.table.exists():
        words = say("There is no file {name}.", "Le fichier {name} n'existe pas.", name=project.plan.table)
        callout(words, Tone.BAD)

    async def read_otherwise(key: str, value: object) -> None:
        redraft = await reader.call(tables.read_otherwise, screen.project, key, value)

        def apply() -> None:
            screen.change_schema(redraft.changes, redraft.draft)
            reload()

        if not redraft.lost:
            return apply()
        lead = say(
            "Read this way, the table no longer has {names}, and what you stated there is lost.",
            "Lue ainsi, la table n'a plus {names}, et ce que vous en avez déclaré est perdu.",
            names=", ".join(redraft.lost),
        )
        return confirm(
            say("Read it this way?", "La lire ainsi ?"),
            lead,
            say("Read it so", "La lire ainsi"),
            apply,
            reload,
        )

    def reload() -> None:
        screen.go("table", reading="open")

    async def look() -> tables.Look:
        try:
            return await reader.call(tables.look, screen.project)
        except Exception:
            reading.props["open"] = True
            raise

    with card(project.table.name):
        Panel(screen, "tall").load(look, _preview)
        is_open = "reading" in screen.query
        with folded(say("Read it another way", "La lire autrement"), is_open=is_open) as reading:
            reading_fields(screen, project.table, project.schema.file.options(), read_otherwise)
        with folded(say("Use a newer export of this table", "Utiliser un export plus récent de cette table")):
            _other_file(screen)
    lead = say(
        "Every guarantee is about people. If someone can have several rows, name the column that tells "
        "people apart.",
        "Toute garantie porte sur des personnes. Si quelqu'un peut avoir plusieurs lignes, désignez la "
        "colonne qui distingue les personnes.",
    )
    with card(say("Who is the person?", "Qui est la personne ?"), lead):
        _person(screen)
    next_step(screen)


def _preview(look: tables.Look) -> None:
    size = say(
        "Rows: {rows}. Columns: {columns}.",
        "Lignes : {rows}. Colonnes : {columns}.",
        rows=count(look.rows),
        columns=count(len(look.columns)),
    )
    reading = (
        say("{name}: {value}.", "{name} : {value}.", name=name, value=value)
        for name, value in reading_facts(look.table.dialect)
    )
    text(joined(size, *reading), "muted")
    head = look.table.frame
    grid(head.columns, ([cell or "" for cell in row] for row in head.iter_rows()), "cells")
    with spelling_options(as_field):
        for note in look.table.notes:
            callout(note_words(note))


def _other_file(screen: Screen) -> None:
    project = screen.project

    def use(name: str) -> None:
        screen.change_plan({("table",): name_in(project.file.parent, project.root / name)})
        screen.go("table")

    hint = say(
        "The plan keeps its ledger, since the people are the same. Releases from a new file are paid for "
        "anew.",
        "Le plan garde son registre, car les personnes sont les mêmes. Les diffusions d'un nouveau fichier "
        "sont imputées à nouveau.",
    )
    names = [screen.shown(file) for file in files_in(project.root) if is_table(file)]
    with box("across"):
        select_field(say("File", "Fichier"), names, screen.shown(project.table), use, hint)
    upload_button(say("Choose another file", "Choisir un autre fichier"), use, numbered=True)


def _person(screen: Screen) -> None:
    schema = screen.project.schema

    def save(choice: str | int) -> None:
        person = choice if isinstance(choice, str) else False if choice == _EACH_ROW_REALLY else None
        changes: dict[tuple[str, ...], object] = {("person",): person}
        if person:
            changes["columns", str(choice), "role"] = "identifier"
        screen.change_schema(changes)
        look_for_a_key()

    def look_for_a_key() -> None:
        warning.load(lambda: screen.session.reader.call(tables.repeating_key, screen.project), warn)

    def warn(key: str | None) -> None:
        now = screen.project.schema
        if key is not None and key != now.person:
            words = say(
                "{column} repeats, as if people had several rows. If they do, choose it: otherwise they are "
                "protected less than the figures will say.",
                "{column} se répète, comme si des personnes avaient plusieurs lignes. Si c'est le cas, "
                "choisissez-la : sinon, elles seront moins protégées que ne le diront les chiffres.",
                column=key,
            )
            callout(words, Tone.WARNING)

    options: dict[str | int, Words] = {
        _EACH_ROW: say("Each row is a different person", "Chaque ligne est une personne distincte"),
        _EACH_ROW_REALLY: say(
            "Each row is a different person, even if a key repeats",
            "Chaque ligne est une personne distincte, même si une clé se répète",
        ),
    }
    for name in schema.columns:
        options[name] = say("Rows with the same {name}", "Les lignes de même {name}", name=name)
    value = schema.person or (_EACH_ROW_REALLY if schema.no_person else _EACH_ROW)
    select_field(say("One person is", "Une personne, c'est"), options, value, save).box.classes("wide")
    warning = Panel(screen, "quiet")
    look_for_a_key()
