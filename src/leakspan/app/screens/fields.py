"""Form fields. Each saves its value as soon as it changes, and shows beside itself why it could not."""

import datetime
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from nicegui import ui

from leakspan.app.refusal import Refusal
from leakspan.app.screens.widgets import as_field, box, language, speak, text, with_attributes
from leakspan.core.errors import LeakspanError
from leakspan.core.options import spelt
from leakspan.report.words import Language, Words, given, say

Save: TypeAlias = Callable[[Any], object]
Parse: TypeAlias = Callable[[str], Any]

_MILLISECONDS_TO_SETTLE = 450
_MOST_OPTIONS_UNSEARCHED = 15
# The library names the file and the key, which a message beside the field has no need of.
_FILE_AND_KEY = re.compile(r"^[^\n]*?\.toml: (?:(?:budget|thresholds|\w+\.[^:\n]+): )?")


def explain(error: LeakspanError, *, brief: bool = False) -> Words:
    if isinstance(error, Refusal):
        return error.words
    message = spelt(error.template, as_field)
    message = (_FILE_AND_KEY.sub("", message) if brief else message).replace("`", "")
    return say("{message}", "Message du moteur, en anglais : {message}", message=message)


class Field:
    """A label, a control, a hint, and room for an error."""

    def __init__(
        self,
        label: Words,
        control: Callable[[], Any],
        save: Save,
        hint: Words | None,
        *,
        labelled: bool = True,
    ) -> None:
        self._save = save
        with box("field") as self.box:
            caption = text(label, "label", "label") if labelled else None
            self.control = with_attributes(control(), aria_label=label)
            self._error = text("", "error", role="alert")
            note = None if hint is None else text(hint, "hint")
        if caption is not None:
            caption.props["for"] = self.control.html_id
        described = (each.html_id for each in (self._error, note) if each is not None)
        self.control.props["aria-describedby"] = " ".join(described)
        self.control.on_value_change(self._changed)
        self._showing = self._reported = False

    def report(self, words: Words) -> None:
        """Show an error that was found later, about a value that was saved."""
        self.fail(words)
        self._reported = True
        for parent in self.box.ancestors():
            if parent.tag == "details":
                parent.props["open"] = True

    @property
    def has_failed(self) -> bool:
        return bool(self._error.text)

    def forget_report(self) -> None:
        if self._reported:
            self.fail(None)

    def fail(self, words: Words | None) -> None:
        self._reported = False
        self._error.set_text("" if words is None else speak(words))
        self.box.classes(**{"remove" if words is None else "add": "failed"})

    def show(self, value: object) -> None:
        """Change what the control shows, and save nothing."""
        self._showing = True
        self.control.set_value(value)
        self._showing = False
        self.fail(None)

    def _changed(self, event: Any) -> Any:
        return None if self._showing else self._saved(event.value)

    async def _saved(self, value: object) -> None:
        self.fail(None)
        try:
            if inspect.isawaitable(outcome := self._save(value)):
                await outcome
        except LeakspanError as error:
            self.fail(explain(error, brief=True))


def text_field(
    label: Words,
    value: str | None,
    save: Save,
    hint: Words | None = None,
    *,
    parse: Parse = lambda typed: typed or None,
    lines: int = 1,
) -> Field:
    def control() -> ui.input:
        entry = ui.input(value=value or "") if lines == 1 else ui.textarea(value=value or "")
        # A browser's spelling service and its memory of forms would both keep a copy of what is typed.
        entry.props(f"outlined dense debounce={_MILLISECONDS_TO_SETTLE} spellcheck=false autocomplete=off")
        return entry if lines == 1 else entry.props(f"rows={lines}").classes("code")

    return Field(label, control, lambda typed: save(parse(typed.strip())), hint)


def number_field(
    label: Words,
    value: float | None,
    save: Save,
    hint: Words | None = None,
    *,
    whole: bool = False,
    required: bool = False,
    least: float | None = None,
) -> Field:
    """The number must be above 0, unless it has a `least` value. An empty field saves None."""

    def parse(typed: str) -> float | None:
        if not typed and not required:
            return None
        found = number(typed)
        if whole and found % 1:
            raise Refusal(say("Enter a whole number.", "Saisissez un nombre entier."))
        if least is None and found <= 0:
            raise Refusal(say("Enter a number above 0.", "Saisissez un nombre supérieur à 0."))
        if least is not None and found < least:
            raise Refusal(say("Enter {least} or more.", "Saisissez {least} ou plus.", least=given(least)))
        return found

    field = text_field(label, written(value), save, hint, parse=parse)
    field.box.classes("narrow")
    return field


def percent_field(label: Words, share: float | None, save: Save, hint: Words | None = None) -> Field:
    def save_share(percent: float | None) -> object:
        if percent is not None and percent > 100:
            raise Refusal(say("Enter 100 or less.", "Saisissez 100 ou moins."))
        return save(None if percent is None else float(Decimal(str(percent)) / 100))

    field = number_field(label, None if share is None else float(Decimal(str(share)) * 100), save_share, hint)
    field.control.props("suffix=%")
    return field


def select_field(
    label: Words,
    options: Mapping[Any, Words] | Sequence[str],
    value: Any,
    save: Save,
    hint: Words | None = None,
    *,
    multiple: bool = False,
    labelled: bool = True,
) -> Field:
    """A value that is not among the options, as a file edited by hand may have, becomes one."""
    shown = dict(options.items() if isinstance(options, Mapping) else zip(options, options, strict=True))
    for each in (value or ()) if multiple else [] if value is None else [value]:
        shown.setdefault(each, str(each))

    def control() -> ui.select:
        select = ui.select(
            {key: speak(words) for key, words in shown.items()},
            value=list(value or ()) if multiple else value,
            multiple=multiple,
            with_input=len(shown) > _MOST_OPTIONS_UNSEARCHED and not multiple,
        )
        return select.props("outlined dense options-dense behavior=menu" + " use-chips" * multiple)

    return Field(label, control, save, hint, labelled=labelled)


def radio_field(label: Words, options: Mapping[Any, Words], value: Any, save: Save) -> Field:
    spoken = {key: speak(words) for key, words in options.items()}
    return Field(label, lambda: ui.radio(spoken, value=value), save, None, labelled=False)


def checkbox_field(label: Words, value: bool, save: Save, hint: Words | None = None) -> Field:
    return Field(label, lambda: ui.checkbox(speak(label), value=value), save, hint, labelled=False)


def number(typed: str) -> float:
    """Thousands may be set apart, in threes. A comma does that in English, and marks decimals in French."""
    is_french, digits = language() is Language.FR, " ".join(typed.replace("−", "-").split())
    marks, points = (" ", ".,") if is_french else (" ,", ".")
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([{points}]\d+)?", digits):
        digits = re.sub(f"[{marks}]", "", digits)
    try:
        found = float(digits.replace(",", ".") if is_french else digits)
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise Refusal(
            say("Enter a number, such as 2500 or 0.5.", "Saisissez un nombre, tel que 2500 ou 0,5.")
        )
    return int(found) if found.is_integer() and abs(found) < 2**53 else found


def cuts_field(
    label: Words, cuts: Sequence[float], save: Save, bounds: tuple[float, float] | None, hint: Words
) -> Field:
    """Where bands begin, in ascending order. One beyond the `bounds` is most likely several run together."""

    def parse(typed: str) -> list[float]:
        parts = re.split(r";|,\s", typed)
        found = sorted({number(part) for part in parts if part.strip()})
        if bounds is not None and found and not bounds[0] <= found[0] <= found[-1] <= bounds[1]:
            words = say(
                "Give numbers from {low} to {high}, with a semicolon between them.",
                "Donnez des nombres de {low} à {high}, séparés par des points-virgules.",
                low=given(bounds[0]),
                high=given(bounds[1]),
            )
            raise Refusal(words)
        return found

    return text_field(label, cuts_written(cuts), save, hint, parse=parse)


def cuts_written(cuts: Sequence[float]) -> str:
    return "; ".join(written(float(cut)) for cut in cuts)


def date(typed: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(typed)
    except ValueError:
        raise Refusal(
            say("Enter a date, such as 1990-12-31.", "Saisissez une date, telle que 1990-12-31.")
        ) from None


def written(value: object) -> str:
    """A number or a date, as `number` and `date` read it."""
    if isinstance(value, float):
        digits = f"{Decimal(str(value)).normalize():f}"
        return digits.replace(".", ",") if language() is Language.FR else digits
    return "" if value is None else str(value)
