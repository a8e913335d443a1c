"""The fields of one release. Each is a key under its heading in the plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from leakspan.app.screens.fields import Field, checkbox_field, number_field, select_field, text_field
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.ledger import epsilon_words
from leakspan.app.screens.widgets import box, callout, text
from leakspan.app.tasks.tuning import Foresight, foresee
from leakspan.dossier.layout import Place
from leakspan.report.document import Tone
from leakspan.report.words import Words, about, guarantee_words, joined, say
from leakspan.tables.schema import Role

_LIMITS = {
    "max_rows": say("Rows counted for one person", "Lignes comptées par personne"),
    "max_groups": say("Groups counted for one person", "Groupes comptés par personne"),
    "choose_limits": say("Let the run choose it, privately", "Laisser l'exécution la choisir, avec du bruit"),
}


@dataclass
class Form:
    """`listeners` are called after each change."""

    screen: Screen
    place: Place
    listeners: list[Callable[[], None]] = field(default_factory=list)

    def value(self, key: str) -> Any:
        return self.screen.project.keys_of(self.place).get(key)

    def change(self, changes: Mapping[tuple[str, ...], object]) -> None:
        self.screen.change_plan(
            {(self.place.kind, self.place.name, *key): new for key, new in changes.items()}
        )
        for each in self.screen.fields.values():
            each.forget_report()
        for listener in self.listeners:
            listener()

    def save(self, key: str, value: object) -> None:
        self.change({(key,): value if value == 0 and value is not False else value or None})

    def on_change(self, listener: Callable[[], None]) -> None:
        """It is also called now."""
        self.listeners.append(listener)
        listener()

    def columns(self) -> list[str]:
        """Those that a release can use."""
        schema = self.screen.project.schema
        return [
            name
            for name, role in schema.roles.items()
            if role is not Role.IDENTIFIER and name != schema.person
        ]

    def number(self, key: str, label: Words, hint: Words | None = None, **options: Any) -> Field:
        return self._kept(key, number_field(label, self.value(key), partial(self.save, key), hint, **options))

    def text(self, key: str, label: Words, hint: Words | None = None, **options: Any) -> Field:
        return self._kept(key, text_field(label, self.value(key), partial(self.save, key), hint, **options))

    def checkbox(self, key: str, label: Words, hint: Words | None = None) -> Field:
        return self._kept(key, checkbox_field(label, bool(self.value(key)), partial(self.save, key), hint))

    def select(
        self,
        key: str,
        label: Words,
        options: Sequence[str],
        hint: Words | None = None,
        *,
        none: Words | None = None,
    ) -> Field:
        """With `none`, the key may be left out, and that is what its option is called."""
        shown: dict[str, Words] = ({} if none is None else {"": none}) | {each: each for each in options}
        value = self.value(key) or ("" if none is not None else None)
        return self._kept(key, select_field(label, shown, value, partial(self.save, key), hint))

    def several(self, key: str, label: Words, options: Sequence[str], hint: Words | None = None) -> Field:
        saving = partial(self.save, key)
        return self._kept(key, select_field(label, options, self.value(key), saving, hint, multiple=True))

    def epsilon(self, show: Callable[[Foresight], None] | None = None) -> None:
        """The field for ε. If `show` is given, the release is priced at each change, and shown through it."""

        def explain(found: Foresight) -> None:
            guarantee = found.guarantee
            text(epsilon_words(guarantee.epsilon, guarantee.delta), "name")
            text(guarantee_words(guarantee), "hint")
            assert show is not None
            show(found)

        hint = say("Smaller is safer.", "Plus petit, plus sûr.")
        with box("across"):
            self.number("epsilon", "ε (epsilon)", hint, required=True)
            panel = Panel(self.screen, "beside")
        if show is not None:
            self.on_change(lambda: panel.load(self.foresee, explain))

    async def foresee(self, **trying: object) -> Foresight:
        return await self.screen.session.reader.call(foresee, self.screen.project, self.place, trying)

    def person_limits(self, *keys: str) -> None:
        """If people can have several rows: the fields for these limits on one person, and what they cut."""
        if (person := self.screen.project.schema.person) is None:
            return
        words = say(
            "People can have several rows ({person}), and each counts only up to a limit. What lies beyond "
            "it is cut, so counts and totals come out too low, and no margin of error shows that. Set the "
            "limit from what you know of the business. A higher one takes more noise.",
            "Une personne peut avoir plusieurs lignes ({person}), et ne compte que jusqu'à une limite. Le "
            "reste est écarté : effectifs et totaux sont alors sous-estimés, sans que la marge d'erreur le "
            "montre. Fixez-la d'après votre connaissance du métier. Plus haute, elle demande plus de bruit.",
            person=person,
        )
        callout(words, Tone.WARNING)
        with box("across"):
            for key in keys:
                if key == "choose_limits":
                    hint = say(
                        "It takes a little of ε. The margins shown here then grow with the limit that is "
                        "chosen.",
                        "Cela prend un peu d'ε. Les marges affichées ici croîtront avec la limite choisie.",
                    )
                    self.checkbox(key, _LIMITS[key], hint)
                else:
                    self.number(
                        key, _LIMITS[key], say("1 by default.", "1 par défaut."), whole=True
                    ).box.classes(remove="narrow")

    def _kept(self, key: str, made: Field) -> Field:
        self.screen.fields[key] = made
        return made


def margins(errors: Mapping[str, float | None]) -> Words:
    """Each figure's margin of error."""
    return joined(*(joined(name, margin(error)) for name, error in errors.items()), separator=", ")


def margin(error: float | None) -> Words:
    if error is None:
        return say("± unknown", "± inconnu")
    return say("± {error}", "± {error}", error=about(error, 2))
