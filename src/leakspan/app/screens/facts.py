"""Confirming the public facts: the one step that turns a drafted schema into one that releases accept."""

from collections.abc import Mapping, Sequence

from leakspan.app.documents import edited
from leakspan.app.project import save_schema, text_of
from leakspan.app.refusal import Refusal
from leakspan.app.screens.columns import public_facts
from leakspan.app.screens.fields import checkbox_field, explain, number_field, text_field
from leakspan.app.screens.frame import Panel, Screen, next_step
from leakspan.app.screens.widgets import blocks, box, button, callout, card, link, text
from leakspan.app.tasks import tables
from leakspan.core.errors import LeakspanError
from leakspan.report.document import Tone
from leakspan.report.views.tables.scan import problem_blocks
from leakspan.report.words import say
from leakspan.tables import ColumnType, Role, Scan

TITLE = say("Are these facts public?", "Ces faits sont-ils publics ?")
_STATEMENT = say(
    "I could have given each of these facts without seeing the data.",
    "J'aurais pu donner chacun de ces faits sans voir les données.",
)


def show(screen: Screen) -> None:
    project = screen.project
    schema, seen = project.schema, dict(project.facts)
    text(
        say(
            "Releases show these bounds and values, and no guarantee covers them. They were first read from "
            "your data, so a highest salary or a rare illness may point to one person. Replace each by what "
            "the form, the law or the product allows.",
            "Les diffusions montrent ces bornes et ces valeurs, qu'aucune garantie ne couvre. Elles ont "
            "d'abord été lues dans vos données : un salaire maximal ou une maladie rare peut désigner "
            "quelqu'un. Remplacez-les par ce qu'admettent le formulaire, la loi ou le produit.",
        ),
        "lead",
    )

    def change(key: str, value: object) -> None:
        screen.change_schema({(key,): value})
        seen.clear()
        seen.update(screen.project.facts)
        ask()

    def show_review(found: tuple[Scan, Mapping[str, Sequence[str]]]) -> None:
        scan, rare = found
        for name, values in rare.items():
            if values and name in notes:
                words = say(
                    "Fewer than five rows hold {values}. Listing a value can tell that its holder is here.",
                    "Moins de cinq lignes contiennent {values}. Lister une valeur peut trahir sa présence.",
                    values=", ".join(values),
                )
                with notes[name]:
                    callout(words, Tone.WARNING)
        blocks(problem_blocks(scan.problems or ()))

    def ask() -> None:
        confirmation.clear()
        with confirmation:
            if screen.project.schema.drafted:
                _ask(screen, seen)
            else:
                callout(say("These facts are confirmed.", "Ces faits sont confirmés."), Tone.GOOD)
                next_step(screen)

    notes = {}
    with card():
        with box("fact-list"):
            for name, column in schema.columns.items():
                if column.role is not Role.IDENTIFIER or column.bounds or column.values:
                    text(name, "name", "div")
                    with box() as notes[name]:
                        text(" · ".join(column.values) if column.values else public_facts(column), tag="div")
                    label = say("Change {name}", "Modifier {name}", name=name)
                    address = screen.address("columns", column=name, open=name)
                    link(say("Change", "Modifier"), address, aria_label=label)
        with box("across"):
            label = say("Number of people", "Nombre de personnes")
            hint = say("A round figure, never the exact count.", "Un chiffre rond, jamais le compte exact.")
            field = number_field(label, schema.people, lambda many: change("people", many), hint, whole=True)
            field.box.classes(remove="narrow")
            if any(column.type is ColumnType.POSTCODE for column in schema.columns.values()):
                label = say("Country of the postcodes", "Pays des codes postaux")
                hint = say(
                    "Two letters, such as GB. ZZ if unknown.", "Deux lettres, comme FR. ZZ si inconnu."
                )
                text_field(label, schema.country, lambda code: change("country", code), hint)
        Panel(screen).load(lambda: screen.session.reader.call(tables.review, project), show_review)
    confirmation = box("stack")
    ask()


def _ask(screen: Screen, seen: Mapping[str, object]) -> None:
    def confirm() -> None:
        try:
            if not statement.control.value:
                raise Refusal(say("Tick this first, if it is true.", "Cochez d'abord ceci, si c'est vrai."))
            if (project := screen.project).facts != seen:
                raise Refusal(
                    say(
                        "The facts changed after this page showed them. Reload it.",
                        "Les faits ont changé depuis l'affichage de cette page. Rechargez-la.",
                    )
                )
            confirmed = edited(text_of(project.schema_file), {("drafted",): None})
            save_schema(project.root, project.schema_file, confirmed)
            screen.go("releases")
        except LeakspanError as error:
            statement.fail(explain(error))

    with card(classes="decision"):
        statement = checkbox_field(_STATEMENT, False, lambda ticked: None)
        button(say("Confirm the public facts", "Confirmer les faits publics"), confirm, "primary")
