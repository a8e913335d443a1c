"""A column's histogram, on which its bands, groups and other treatments are set."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

from nicegui import ui

from leakspan.anonymise.labels import members_of, set_of
from leakspan.anonymise.treatments import Action, Treatment, treatments_of
from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import Field, cuts_field, cuts_written, explain, number_field
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.widgets import bar, box, button, speak, text, with_attributes
from leakspan.app.tasks.tables import Histogram, histogram
from leakspan.core.errors import LeakspanError
from leakspan.report.words import Words, count, given, joined, say
from leakspan.tables.schema import ColumnType

_ORDER = (Action.SHIFT, Action.DAYS_SINCE, Action.CLAMP, Action.ROUND, Action.BANDS, Action.GROUP)
_NAMES = {
    Action.ROUND: say("rounded", "arrondie"),
    Action.CLAMP: say("capped", "bornée"),
    Action.BANDS: say("in bands", "en tranches"),
    Action.GROUP: say("grouped", "regroupée"),
    Action.SHIFT: say("shifted", "décalée"),
    Action.DAYS_SINCE: say("as days", "en jours"),
}
_LABELLED_BARS = 8


def summary(rules: Sequence[Treatment]) -> Words:
    return joined(*dict.fromkeys(_NAMES[rule.action] for rule in rules), separator=", ")


class Editor:
    """`save` gets the column's rules whenever they change."""

    def __init__(
        self, screen: Screen, name: str, rules: Sequence[Treatment], save: Callable[[list[str]], None]
    ) -> None:
        self._screen, self._name, self._rules, self._save = screen, name, list(rules), save
        column = screen.project.schema.column(name)
        self._type, self._bounds = column.type, column.numeric_bounds
        self._picture = Panel(screen, "histogram-panel")
        self._bands: Field | None = None
        with box("across"):
            if self._type is ColumnType.NUMBER:
                self._number_fields()
            elif self._type is ColumnType.DATE:
                self._date_field()
        self._draw()

    def _numbers(self, action: Action) -> tuple[Decimal, ...]:
        return next((rule.numbers for rule in self._rules if rule.action is action), ())

    def _set(self, action: Action, *arguments: str) -> None:
        own = treatments_of({self._name: [f"{action}:{each}" for each in arguments if each]})
        others = (rule for rule in self._rules if rule.action is not action)
        rules = sorted((*others, *own), key=lambda rule: _ORDER.index(rule.action))
        self._save([str(rule) for rule in rules])
        self._rules = rules
        self._draw()

    def _number_fields(self) -> None:
        def save_cuts(cuts: Sequence[float]) -> None:
            self._set(Action.BANDS, ",".join(map(str, cuts)))

        def save_end(end: int, value: float | None) -> None:
            ends = [str(each) if each.is_finite() else "" for each in self._numbers(Action.CLAMP)] or ["", ""]
            ends[end] = "" if value is None else str(value)
            self._set(Action.CLAMP, ",".join(ends) if any(ends) else "")

        hint = say(
            "Where each band begins, such as 30; 45; 60. Or click a bar.",
            "Le début de chaque tranche, comme 30 ; 45 ; 60. Ou cliquez sur une barre.",
        )
        self._bands = cuts_field(say("Bands", "Tranches"), self._cuts(), save_cuts, self._bounds, hint)
        step = next(map(float, self._numbers(Action.ROUND)), None)
        label = say("Round to", "Arrondir à")
        number_field(label, step, lambda value: self._set(Action.ROUND, str(value or "")))
        ends = [float(each) if each.is_finite() else None for each in self._numbers(Action.CLAMP)]
        for end, label in enumerate((say("At least", "Au moins"), say("At most", "Au plus"))):
            number_field(label, ends[end] if ends else None, partial(save_end, end), least=-1e15)

    def _date_field(self) -> None:
        hint = say(
            "All of a person's dates move together. By itself, it protects nobody.",
            "Toutes les dates d'une personne bougent ensemble. À lui seul, ce décalage ne protège personne.",
        )
        days, label = (
            next(map(int, self._numbers(Action.SHIFT)), None),
            say("Shift, in days", "Décalage, en jours"),
        )
        field = number_field(
            label, days, lambda most: self._set(Action.SHIFT, str(most or "")), hint, whole=True
        )
        field.box.classes(remove="narrow")

    def _cuts(self) -> list[float]:
        return list(map(float, self._numbers(Action.BANDS)))

    def _draw(self) -> None:
        rules, ordered = (
            [str(rule) for rule in self._rules],
            self._type in (ColumnType.NUMBER, ColumnType.DATE),
        )
        self._picture.load(
            lambda: self._screen.session.reader.call(histogram, self._screen.project, self._name, rules),
            self._bars if ordered else self._values,
        )

    def _bars(self, found: Histogram) -> None:
        cuts, every = self._numbers(Action.BANDS), -(-len(found.labels) // _LABELLED_BARS)
        title = say("Histogram of {name}", "Histogramme de {name}", name=self._name)
        with box("histogram", role="img", aria_label=title):
            tallest = max(
                (rows / width for rows, width in zip(found.counts, found.widths, strict=True)), default=1
            )
            for place, (label, rows, width) in enumerate(
                zip(found.labels, found.counts, found.widths, strict=True)
            ):
                start, is_year = Decimal(label), self._bands is None
                shade = "odd" if sum(cut <= start for cut in cuts) % 2 else ""
                tip = say("From {start}: {rows}", "Dès {start} : {rows}", start=label, rows=count(rows))
                with box(f"bin {shade} {'cut' * (start in cuts)}", title=tip) as column:
                    column.style(f"flex: {width}")
                    box(tag="span").style(f"height: {max(rows / width / tallest, 0.01 * bool(rows)):.1%}")
                    if place % every == 0:
                        text(label if is_year else given(float(start)), "tick", "small")
                if not is_year and place:
                    column.classes("cuttable").on("click", partial(self._toggle_cut, start), [])
        if cuts:
            with box("chips"):
                for label, rows in found.after.items():
                    text(
                        say("{label}: {rows}", "{label} : {rows}", label=label, rows=count(rows)),
                        "chip",
                        "span",
                    )

    def _toggle_cut(self, cut: Decimal) -> None:
        assert self._bands is not None
        try:
            self._set(Action.BANDS, ",".join(map(str, sorted({*self._numbers(Action.BANDS)} ^ {cut}))))
            self._bands.show(cuts_written(self._cuts()))
        except LeakspanError as error:
            self._bands.fail(explain(error, brief=True))

    def _values(self, found: Histogram) -> None:
        groups = [rule.argument for rule in self._rules if rule.action is Action.GROUP]
        grouped = {member for group in groups for member in members_of(group) or ()}
        ticks: dict[str, ui.checkbox] = {}

        def regroup(*wanted: str) -> None:
            try:
                if any(len(members_of(each) or ()) < 2 for each in wanted):
                    raise Refusal(say("Tick two values or more.", "Cochez au moins deux valeurs."))
                self._set(Action.GROUP, *wanted)
            except LeakspanError as error:
                trouble.set_text(speak(explain(error, brief=True)))

        most = max([1, *found.counts, *found.after.values()])
        with box("values"):
            for group in groups:
                names, rows = ", ".join(members_of(group) or ()), found.after.get(group, 0)
                with box("group"):
                    text(names, tag="span", title=names)
                    label = say("Ungroup {names}", "Dégrouper {names}", names=names)
                    others = (each for each in groups if each != group)
                    button(say("Ungroup", "Dégrouper"), partial(regroup, *others), "plain", aria_label=label)
                bar((rows / most, "odd"))
                text(count(rows), "amount", "span")
            for value, rows in zip(found.labels, found.counts, strict=True):
                if value not in grouped:
                    ticks[value] = with_attributes(ui.checkbox(value).props("dense"), aria_label=value)
                    bar((rows / most, "even"))
                    text(count(rows), "amount", "span")
        label = say("Group the ticked values", "Regrouper les valeurs cochées")
        button(label, lambda: regroup(*groups, set_of(value for value, tick in ticks.items() if tick.value)))
        trouble = text("", "error", role="alert")
