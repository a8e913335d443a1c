"""Published figures: a builder of cross-tabs, which shows their errors before anything is spent."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from leakspan.app.crosstabs import (
    COUNT,
    Crosstab,
    key_columns,
    statements_in,
    with_statement,
    without_statement,
)
from leakspan.app.project import text_of
from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import cuts_field, explain, select_field, text_field
from leakspan.app.screens.frame import Panel
from leakspan.app.screens.tuning.form import Form, margin, margins
from leakspan.app.screens.widgets import box, button, callout, card, folded, grid, speak, text
from leakspan.app.tasks.tuning import Foresight
from leakspan.core.errors import LeakspanError
from leakspan.core.files import write_text
from leakspan.report.document import Tone
from leakspan.report.words import Words, count, say
from leakspan.statistics.bulletins.statements import is_text
from leakspan.tables.schema import ColumnType

_FUNCTIONS: dict[str, Words] = {
    COUNT: say("Count", "Effectif"),
    "AVG": say("Mean", "Moyenne"),
    "SUM": say("Total", "Total"),
    "MEDIAN": say("Median", "Médiane"),
}
_ROWS_SHOWN, _COLUMNS_SHOWN = 5, 6
_NOTHING = say("nothing", "rien")


def show(form: Form) -> None:
    def list_tables(found: Foresight | None) -> None:
        with listing.redrawn(), box("list", "ul"):
            for each in statements_in(_statements(form)):
                with box("entry", "li"):
                    text(each.name, "name", "span")
                    text(margins(found.expected_errors.get(each.name, {})) if found else "", "muted", "span")
                    label = say("Remove {name}", "Retirer {name}", name=each.name)
                    button(say("Remove", "Retirer"), partial(remove, each.name), "plain", aria_label=label)

    def remove(name: str) -> None:
        save(without_statement(_statements(form), name))

    def save(statements: str) -> None:
        _save_statements(form, statements)
        sql.show(statements)

    lead = say(
        "All the tables share one ε, so each that you add makes the others a little noisier. Margins of "
        "error hold 95 times in 100.",
        "Tous les tableaux partagent un même ε : chaque ajout bruite un peu plus les autres. Les marges "
        "d'erreur valent 95 fois sur 100.",
    )
    with card(say("The tables", "Les tableaux"), lead):
        head, listing = box("stack"), Panel(form.screen)
        with folded(say("More settings, and the SQL", "Autres réglages, et le SQL")):
            with box("across"):
                hint = say(
                    "Rows with an empty or unlisted key are left out of that table.",
                    "Les lignes dont la clé est vide ou non listée sont écartées de ce tableau.",
                )
                label = say("Columns with empty cells", "Colonnes à cellules vides")
                form.several("incomplete", label, key_columns(form.screen.project.schema), hint)
            form.checkbox("non_negative", say("Show no negative count", "N'afficher aucun effectif négatif"))
            sql = text_field("SQL", _statements(form), partial(_save_statements, form), parse=str, lines=8)
    form.on_change(lambda: list_tables(None))
    with head:
        form.epsilon(list_tables)
        form.person_limits("max_rows", "choose_limits")
    with card(say("Add a table", "Ajouter un tableau")):
        _Builder(form, save)


def _statements(form: Form) -> str:
    stated: str = form.value("statements")
    return stated if is_text(stated) else text_of(form.screen.project.file.parent / stated)


def _save_statements(form: Form, statements: str) -> None:
    """Into the file that the plan names, if it names one."""
    statements, stated = statements.strip() + "\n", form.value("statements")
    statements_in(statements)
    if not is_text(stated) and not stated.endswith(".sql"):
        raise Refusal(
            say(
                "The app changes only files that end in .sql.",
                "L'application ne modifie que les fichiers en .sql.",
            )
        )
    if not is_text(stated):
        write_text((form.screen.project.file.parent / stated).resolve(), statements, force=True)
    form.change({("statements",): statements if is_text(stated) else stated})


class _Builder:
    def __init__(self, form: Form, save: Callable[[str], None]) -> None:
        self._form, self._save, self._schema = form, save, form.screen.project.schema
        keys, columns = key_columns(self._schema), self._schema.columns
        listed = [name for name in keys if columns[name].values]
        self._amounts = [name for name in keys if columns[name].type is ColumnType.NUMBER]
        self._keys = [*listed[:2], "", ""][:2]
        self._table = Crosstab((), of=next(iter(self._amounts), None))
        options: dict[str, Words] = {"": _NOTHING, **{name: name for name in keys}}
        with box("across"):
            for place, label in enumerate((say("Rows by", "En lignes"), say("Columns by", "En colonnes"))):
                select_field(label, options, self._keys[place], partial(self._set_key, place))
            functions = _FUNCTIONS if self._amounts else {COUNT: _FUNCTIONS[COUNT]}
            select_field(say("Figure", "Chiffre"), functions, COUNT, self._set_function)
            self._of = select_field(
                say("Of", "De"), self._amounts, self._table.of, lambda name: self._set(of=name)
            )
        self._bands = box("across")
        self._preview = Panel(form.screen, "tall")
        with box():
            button(say("Add this table", "Ajouter ce tableau"), self._add, "primary")
        self._trouble = text("", "error", role="alert")
        self._set_key(0, self._keys[0])
        form.listeners.append(self._set)

    def _set_key(self, place: int, name: str) -> None:
        self._keys[place] = name
        self._set(keys=tuple(dict.fromkeys(filter(None, self._keys))))
        self._bands.clear()
        with self._bands:
            for key in (each for each in self._table.keys if each in self._amounts):
                label = say("Bands of {name}", "Tranches de {name}", name=key)
                hint = say("Where each band begins.", "Le début de chaque tranche.")
                cuts = list(map(float, self._table.cuts_of(self._schema, key)))
                bounds = self._schema.columns[key].numeric_bounds
                cuts_field(label, cuts, partial(self._set_cuts, key), bounds, hint)

    def _set_cuts(self, key: str, cuts: list[float]) -> None:
        self._set(cuts={**self._table.cuts, key: cuts})

    def _set_function(self, function: str) -> None:
        self._set(function=function, word=speak(_FUNCTIONS[function]))

    def _set(self, **changes: Any) -> None:
        self._table = replace(self._table, **changes)
        self._of.box.set_visibility(self._table.function != COUNT)
        self._trouble.set_text("")

        async def foresee() -> tuple[str, Foresight]:
            name, statements = self._with_table()
            return name, await self._form.foresee(statements=statements)

        self._preview.load(foresee, lambda found: self._draw(found[1].expected_errors[found[0]]))

    def _with_table(self) -> tuple[str, str]:
        """Its name, and the bulletin with it. A table that is there already is not added again."""
        statements, table = _statements(self._form), self._table
        taken = {each.name.casefold(): each for each in statements_in(statements)}
        (own,) = statements_in(table.statement(self._schema))
        if same := next((each for each in taken.values() if each.sql == own.sql), None):
            return same.name, statements
        names = (own.name, *(f"{own.name} ({number})" for number in range(2, len(taken) + 3)))
        name = next(each for each in names if each.casefold() not in taken)
        return name, with_statement(statements, table.statement(self._schema, name))

    def _add(self) -> None:
        try:
            self._save(self._with_table()[1])
        except LeakspanError as error:
            self._trouble.set_text(speak(explain(error, brief=True)))

    def _draw(self, errors: dict[str, float | None]) -> None:
        table, error = self._table, errors[self._table.figure]
        sides = [table.headings(self._schema, key) for key in table.keys]
        rows, columns = [*sides, [table.figure], [table.figure]][:2] if sides else ([""], [table.figure])
        across = [*map(str, columns[:_COLUMNS_SHOWN]), *["…"] * (len(columns) > _COLUMNS_SHOWN)]
        down = [*map(str, rows[:_ROWS_SHOWN]), *["…"] * (len(rows) > _ROWS_SHOWN)]
        grid(
            [" × ".join(table.keys), *across],
            ([each, *[margin(error)] * len(across)] for each in down),
            "cells margins",
        )
        if people := self._schema.people:
            cells = math.prod(map(len, sides))
            words = say(
                "Cells: {cells}. One of average size holds about {people} people. No data was read for this.",
                "Cases : {cells}. Une case moyenne compte environ {people} personnes. Aucune donnée n'a été "
                "lue.",
                cells=count(cells),
                people=count(people // max(cells, 1)),
            )
            text(words, "hint")
            if table.function in ("AVG", "MEDIAN"):
                words = say(
                    "These margins are for a cell of that size. One with a tenth of the people has about ten "
                    "times the error.",
                    "Ces marges valent pour une case de cette taille. Avec dix fois moins de monde, l'erreur "
                    "est environ dix fois plus grande.",
                )
                callout(words)
            if table.function == COUNT and error is not None and 2 * error * cells > people:
                words = say(
                    "Most of these counts would be too noisy to use. Choose wider groups, or a larger ε.",
                    "La plupart de ces effectifs seraient trop bruités. Élargissez les groupes, ou augmentez "
                    "ε.",
                )
                callout(words, Tone.WARNING)
