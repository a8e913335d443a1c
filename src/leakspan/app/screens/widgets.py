"""The pieces that screens are made of. Words become text nodes or attribute values, never markup."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from nicegui import background_tasks, ui
from nicegui.elements.mixins.text_element import TextElement

from leakspan.core.options import Option, spelt
from leakspan.report.document import Block, Callout, Grid, Tone
from leakspan.report.words import Language, Words, say, spoken

Shown = TypeVar("Shown", bound=ui.element)

_READING_OPTIONS = {
    "sheet": say("Sheet", "Feuille"),
    "separator": say("Separator", "Séparateur"),
    "decimal": say("Decimal mark", "Séparateur décimal"),
    "encoding": say("Encoding", "Encodage"),
    "header_row": say("Line of the headings", "Ligne des titres"),
    "date_order": say("Order of dates", "Ordre des dates"),
}


def language() -> Language:
    return Language.FR if ui.context.client.page.resolve_language() == "fr" else Language.EN


def speak(words: Words) -> str:
    return spoken(words, language())


def option_name(keyword: str) -> Words:
    return _READING_OPTIONS.get(keyword, keyword)


def as_field(named: Option) -> str:
    """An option in a message, as the name of its field."""
    value = "" if named.value in (None, True) else f" = {named.value}"
    return speak(say("“{name}”", "« {name} »", name=speak(option_name(named.keyword)) + value))


def box(classes: str = "", tag: str = "div", **attributes: Any) -> ui.element:
    return with_attributes(ui.element(tag).classes(classes), **attributes)


def text(words: Words, classes: str = "", tag: str = "p", **attributes: Any) -> TextElement:
    element = TextElement(tag=tag, text=spelt(speak(words), as_field)).classes(classes)
    return with_attributes(element, **attributes)


def with_attributes(element: Shown, **attributes: Any) -> Shown:
    """Through the mapping, since `props("…")` would parse the user's text."""
    for name, value in attributes.items():
        said = value if isinstance(value, bool | int | float) else speak(value)
        element.props[name.replace("_", "-")] = said
    return element


def link(words: Words, address: str, classes: str = "", **attributes: Any) -> TextElement:
    return text(words, classes, "a", href=address, **attributes)


def button(words: Words, act: Callable[[], Any], classes: str = "", **attributes: Any) -> TextElement:
    return text(words, f"button {classes}", "button", type="button", **attributes).on("click", act, args=[])


def icon(name: str) -> None:
    with_attributes(ui.icon(name), aria_hidden="true")


@contextmanager
def card(title: Words | None = None, lead: Words | None = None, classes: str = "") -> Iterator[ui.element]:
    with box(f"card {classes}", "section") as element:
        if title is not None:
            text(title, tag="h2")
        if lead is not None:
            text(lead, "muted")
        yield element


@contextmanager
def folded(title: Words, *, is_open: bool = False) -> Iterator[ui.element]:
    with box("folded", "details", **({"open": True} if is_open else {})) as element:
        text(title, tag="summary")
        yield element


def confirm(
    title: Words,
    lead: Words,
    label: Words,
    act: Callable[[], Any],
    declined: Callable[[], Any] = lambda: None,
) -> None:
    """Ask before something that cannot be undone. The button that has the focus declines."""

    def agree() -> None:
        dialog.submit(True)

    async def ask() -> None:
        outcome = (act if await dialog else declined)()
        if inspect.isawaitable(outcome):
            await outcome

    with ui.dialog() as dialog, card(title, lead, "dialog"), box("actions"):
        button(say("Cancel", "Annuler"), dialog.close, autofocus=True)
        button(label, agree, "primary")
    background_tasks.create(ask(), context=ui.context.client)


def callout(words: Words, tone: Tone = Tone.NOTE) -> None:
    text(words, f"callout {tone}")


def figure(value: Words, caption: Words, classes: str = "") -> None:
    with box(f"figure {classes}"):
        text(value, "value", "div")
        text(caption, "muted", "div")


def facts(pairs: Iterable[tuple[Words, Words]]) -> None:
    with box("facts", "dl"):
        for name, value in pairs:
            text(name, tag="dt")
            text(value, tag="dd")


def grid(header: Sequence[Words], rows: Iterable[Sequence[Words]], classes: str = "") -> None:
    with box(f"grid {classes}", tabindex=0), box(tag="table"):
        with box(tag="thead"), box(tag="tr"):
            for heading in header:
                text(heading, tag="th", scope="col")
        with box(tag="tbody"):
            for row in rows:
                with box(tag="tr"):
                    for cell in row:
                        text(cell, tag="td")


def bar(*parts: tuple[float, str], classes: str = "") -> None:
    """Shares of a full bar, side by side, each with its class. The figures are always in words beside it."""
    with box(f"bar {classes}", aria_hidden="true"):
        for share, part in parts:
            box(part, "span").style(f"width: {min(max(share, 0), 1):.2%}")


def blocks(found: Iterable[Block]) -> None:
    """The notices and tables among the blocks of a report."""
    for block in found:
        if isinstance(block, Callout):
            callout(block.words, block.tone)
        elif isinstance(block, Grid):
            grid(block.header, block.rows)
