"""The columns: the role, type, bounds and treatment of each, and the risk that it adds."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from leakspan.anonymise.treatments import Treatment, treatments_of
from leakspan.app.project import Project
from leakspan.app.refusal import Refusal
from leakspan.app.screens import treatments
from leakspan.app.screens.fields import date, number, number_field, select_field, text_field, written
from leakspan.app.screens.frame import Panel, Screen, next_step
from leakspan.app.screens.purposes import TABLE, added_release
from leakspan.app.screens.widgets import bar, box, button, card, facts, folded, link, speak, text
from leakspan.app.tasks import tables
from leakspan.dossier.layout import Place
from leakspan.report.views.tables.scan import TYPE_NAMES
from leakspan.report.words import Words, count, given, joined, percent, say
from leakspan.tables.schema import Column, ColumnType, Role

TITLE = say("What does each column say?", "Que dit chaque colonne ?")
_PER_PAGE = 30
_ROLES: dict[Role, tuple[Words, Words]] = {
    Role.IDENTIFIER: (
        say("Names a person", "Identifiant"),
        say(
            "A name, a number, an address, free text. It is left out, or replaced by a code if you ask.",
            "Un nom, un numéro, une adresse, un texte libre. Elle est retirée, ou remplacée par un code si "
            "vous le demandez.",
        ),
    ),
    Role.QUASI: (
        say("Others may know it", "Connue d'autrui"),
        say(
            "A quasi-identifier, such as an age or a town. In a table it is blurred. When in doubt, choose "
            "this.",
            "Un quasi-identifiant, comme l'âge ou la commune. Dans une table, elle est floutée. Dans le "
            "doute, choisissez ce rôle.",
        ),
    ),
    Role.SENSITIVE: (
        say("Sensitive", "Sensible"),
        say(
            "What must not be learnt, such as a diagnosis. In a table it leaves unchanged.",
            "Ce qui ne doit pas s'apprendre, comme un diagnostic. Dans une table, elle sort telle quelle.",
        ),
    ),
    Role.OTHER: (
        say("Harmless", "Anodine"),
        say(
            "Nobody outside could know it, and it is no secret. In a table it leaves unchanged.",
            "Personne au-dehors ne peut la connaître, et elle n'a rien de secret. Dans une table, elle sort "
            "telle quelle.",
        ),
    ),
}


def public_facts(column: Column) -> Words:
    if column.bounds is not None:
        low, high = (str(end) if isinstance(end, datetime.date) else given(end) for end in column.bounds)
        return say("{low} to {high}", "de {low} à {high}", low=low, high=high)
    if column.values is not None:
        return say("listed values: {many}", "valeurs listées : {many}", many=count(len(column.values)))
    if column.type in (ColumnType.NUMBER, ColumnType.DATE):
        return say("no bounds", "sans bornes")
    return say("values not listed", "valeurs non listées")


def show(screen: Screen) -> None:
    names = list(screen.project.schema.columns)
    pages = [names[first : first + _PER_PAGE] for first in range(0, len(names), _PER_PAGE)]
    shown = next((page for page in pages if screen.query.get("column") in page), pages[0] if pages else [])
    rows: dict[str, _Row] = {}

    def measure() -> None:
        project = screen.project
        treat = {name: [str(rule) for rule in rules_of(project, name)] for name in project.schema.columns}
        total.load(lambda: screen.session.reader.call(tables.risks, project, treat), show_risks)

    def show_risks(risks: Mapping[str, float]) -> None:
        words = say(
            "Without their names, {share} of the people could still be picked out by the other columns. "
            "The bars share that risk out. A release will bring it down.",
            "Sans leur nom, {share} des personnes resteraient reconnaissables par les autres colonnes. Les "
            "barres répartissent ce risque. Une diffusion le fera baisser.",
            share=percent(sum(risks.values())),
        )
        text(words, "lead")
        for name, row in rows.items():
            row.show_risk(risks.get(name), max(risks.values(), default=0))

    def show_examples(examples: Mapping[str, Sequence[str]]) -> None:
        for name, row in rows.items():
            row.examples.set_text(" · ".join(examples.get(name, ())))

    total = Panel(screen, "two-lines")
    with card():
        with folded(say("What the roles mean", "Ce que signifient les rôles")):
            facts(_ROLES.values())
        with box("column-row heading", aria_hidden="true"):
            for title in (say("Column", "Colonne"), say("Role", "Rôle"), say("Type", "Type")):
                text(title, tag="span")
            text(say("Bounds and treatment", "Bornes et traitement"), tag="span")
            text(say("Risk that it adds", "Risque ajouté"), tag="span")
        project = screen.project
        rows |= {name: _Row(screen, project, name, measure) for name in shown}
        if len(pages) > 1:
            with box("tabs", "nav", aria_label=say("Pages of columns", "Pages de colonnes")):
                for place, page in enumerate(pages):
                    span = f"{place * _PER_PAGE + 1}–{place * _PER_PAGE + len(page)}"
                    current = {"aria_current": "page"} if page is shown else {}
                    link(span, screen.address("columns", column=page[0]), **current)

    async def examples() -> Mapping[str, Sequence[str]]:
        try:
            return await screen.session.reader.call(tables.examples, screen.project)
        except ValueError:  # The risks say why.
            return {}

    Panel(screen, "quiet").load(examples, show_examples)
    measure()
    next_step(screen)


def rules_of(project: Project, name: str, place: Place | None = None) -> tuple[Treatment, ...]:
    """A column's treatments in the table at `place`, or else in the plan's first table."""
    place = place or next(iter(_tables(project)), None)
    treat = {} if place is None else project.plan.wanted(place).treat or {}
    return treatments_of({name: treat.get(name, ())})


def _tables(project: Project) -> list[Place]:
    return [place for place in project.places if place.kind == TABLE.kind]


class _Row:
    def __init__(self, screen: Screen, project: Project, name: str, changed: Any) -> None:
        self._screen, self._name, self._changed = screen, name, changed
        column = project.schema.columns[name]
        with box("column-entry", role="group", aria_label=name):
            with box("column-row"):
                with box("column-name"):
                    text(name, "name", "div", title=name)
                    self.examples = text("", "muted", "div")
                roles = {role.value: words for role, (words, _) in _ROLES.items()}
                label = say("Role of {name}", "Rôle de {name}", name=name)
                select_field(label, roles, column.role and column.role.value, self._set_role, labelled=False)
                types = {kind.value: words for kind, words in TYPE_NAMES.items()}
                label = say("Type of {name}", "Type de {name}", name=name)
                self._type = select_field(label, types, column.type.value, self._set_type, labelled=False)
                self._opener = button("", self._toggle, "plain opener", aria_expanded="false")
                self._risk = box("risk")
            self._details = box("details")
        self._is_open = False
        self._summarise(project)
        if screen.query.get("open") == name:
            self._toggle()

    def show_risk(self, share: float | None, most: float) -> None:
        self._risk.clear()
        with self._risk:
            if share is None:
                text(say("left out", "retirée"), "muted", "span")
            else:
                bar((share / most if most else 0, "reached"))
                text(percent(round(share, 3), 2), "amount", "span")

    def _summarise(self, project: Project) -> None:
        parts = [public_facts(project.schema.columns[self._name])]
        if rules := rules_of(project, self._name):
            parts.append(treatments.summary(rules))
        self._opener.set_text(speak(joined(*parts, separator=", ")))

    def _change(self, changes: Mapping[str, object]) -> None:
        self._screen.change_schema({("columns", self._name, key): value for key, value in changes.items()})
        self._summarise(self._screen.project)
        self._changed()

    def _set_role(self, role: str) -> None:
        if self._name == self._screen.project.schema.person and role != Role.IDENTIFIER:
            raise Refusal(say("This column says who the person is.", "Cette colonne désigne la personne."))
        self._change({"role": role})
        if role == Role.IDENTIFIER:
            self._treat([])
        self._fill()

    async def _set_type(self, kind: str) -> None:
        screen = self._screen
        try:
            changes = await screen.session.reader.call(
                tables.retyped, screen.project, self._name, ColumnType(kind)
            )
            self._change({key: value for (_, _, key), value in changes.items()})
        except ValueError:
            self._type.show(screen.project.schema.columns[self._name].type.value)
            raise
        self._treat([])
        self._fill()

    def _toggle(self) -> None:
        self._is_open = not self._is_open
        self._opener.props["aria-expanded"] = str(self._is_open).lower()
        self._fill()

    def _fill(self) -> None:
        self._details.clear()
        if not self._is_open:
            return
        project = self._screen.project
        column = project.schema.columns[self._name]
        with self._details:
            with box("across"):
                self._fact_fields(column)
            if column.role is not Role.IDENTIFIER and column.type is not ColumnType.TEXT:
                text(
                    say("Treatment, in a table for someone", "Traitement, dans une table pour un tiers"),
                    tag="h3",
                )
                if not _tables(project):
                    text(
                        say(
                            "Setting one adds such a table to the releases.",
                            "En régler un ajoute une telle table aux diffusions.",
                        ),
                        "hint",
                    )
                treatments.Editor(self._screen, self._name, rules_of(project, self._name), self._treat)

    def _fact_fields(self, column: Column) -> None:
        if column.type in (ColumnType.NUMBER, ColumnType.DATE):

            def save_ends(_: object) -> None:
                """Both are read as they stand on the screen, since one alone cannot be judged."""
                ends: list[Any] = [
                    read(typed) if (typed := each.control.value.strip()) else None for each in fields
                ]
                if None not in ends and not ends[0] < ends[1]:
                    raise Refusal(
                        say(
                            "The lowest must be below the highest.",
                            "Le minimum doit être inférieur au maximum.",
                        )
                    )
                self._change({"bounds": None if None in ends else ends})
                for field in fields:
                    field.fail(None)

            read = date if column.type is ColumnType.DATE else number
            labels = say("Lowest possible", "Minimum possible"), say("Highest possible", "Maximum possible")
            stated = zip(labels, column.bounds or (None, None), strict=True)
            fields = [text_field(label, written(end), save_ends) for label, end in stated]
        if column.type is ColumnType.NUMBER:
            hint = say("0.01 for cents", "0,01 pour des centimes")
            number_field(
                say("Precision", "Précision"), column.step, lambda step: self._change({"step": step}), hint
            )
        if column.type in (ColumnType.CATEGORY, ColumnType.POSTCODE):
            hint = say(
                "One a line. Leave it empty if the list is not public.",
                "Une par ligne. Laissez vide si la liste n'est pas publique.",
            )
            self._list_field(say("Possible values", "Valeurs possibles"), "values", column.values, hint, 6)
        hint = say("One a line, such as -9.", "Un par ligne, comme -9.")
        label = say("Codes for “no value”", "Codes de valeur manquante")
        self._list_field(label, "missing", column.missing, hint, 2)

    def _list_field(
        self, label: Words, key: str, items: Sequence[str] | None, hint: Words, lines: int
    ) -> None:
        def parse(typed: str) -> list[str] | None:
            return [line.strip() for line in typed.split("\n") if line.strip()] or None

        text_field(
            label,
            "\n".join(items or ()),
            lambda new: self._change({key: new}),
            hint,
            parse=parse,
            lines=lines,
        )

    def _treat(self, rules: list[str]) -> None:
        """In every table of the plan. One table's own are set where it is tuned."""
        screen = self._screen
        if rules and not _tables(screen.project):
            screen.change_plan(added_release(screen.project, TABLE, speak(TABLE.name)))
        places = _tables(screen.project)
        if any(rules or rules_of(screen.project, self._name, place) for place in places):
            screen.change_plan(
                {(each.kind, each.name, "treat", self._name): rules or None for each in places}
            )
            self._summarise(screen.project)
            self._changed()
