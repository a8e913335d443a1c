"""What every screen has: the steps at its side, its plan, and parts that fill in when their work is done."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from nicegui import background_tasks, ui

from leakspan.app.documents import Changes
from leakspan.app.folder import dossiers_of, name_in
from leakspan.app.project import Project, change_plan, change_schema, open_project
from leakspan.app.refusal import unexpected
from leakspan.app.screens.fields import Field, explain
from leakspan.app.screens.widgets import box, icon, language, link, speak, text
from leakspan.app.session import Session
from leakspan.core.errors import LeakspanError
from leakspan.report.words import Language, Words, say

Found = TypeVar("Found")

STEPS = {
    "table": say("Table", "Table"),
    "columns": say("Columns", "Colonnes"),
    "facts": say("Public facts", "Faits publics"),
    "releases": say("Releases", "Diffusions"),
    "tune": say("Tune", "Réglages"),
    "budget": say("Budget", "Budget"),
    "dossier": say("Dossier", "Dossier"),
}
_LANGUAGES = {Language.EN: "English", Language.FR: "Français"}


@dataclass
class Screen:
    """One page in one browser tab. `name` is its plan, and `fields` are those that an error may be about."""

    session: Session
    step: str
    query: dict[str, str]
    fields: dict[str, Field] = field(default_factory=dict)
    _status: Any = None

    @property
    def name(self) -> str:
        return self.query.get("plan", "")

    @property
    def project(self) -> Project:
        """Read afresh each time, since an editor or another tab may have changed the files."""
        return open_project(self.session.root, self.name)

    def address(self, step: str, **query: str) -> str:
        plan = {"plan": self.name} if step and self.name else {}
        return f"/{language()}/{step}?{urlencode(plan | query)}".removesuffix("?")

    def go(self, step: str, **query: str) -> None:
        ui.navigate.to(self.address(step, **query))

    def shown(self, path: Path) -> str:
        return name_in(self.session.root, path)

    def change_plan(self, changes: Changes) -> None:
        change_plan(project := self.project, changes)
        self.say_saved(project.file)

    def change_schema(self, changes: Changes, draft: str = "") -> None:
        change_schema(project := self.project, changes, draft)
        self.say_saved(project.schema_file)

    def say_saved(self, file: Path) -> None:
        self._status.set_text(speak(say("Saved in {file}", "Enregistré dans {file}", file=file.name)))

    def report(self, error: LeakspanError, *, beside_field: bool = True) -> None:
        """Beside the field that it is about, if this screen has it, and otherwise here."""
        error.reword(error.template.replace(f"{self.session.root}{os.sep}", ""))
        about = [key for key in (*reversed(error.place), *error.options) if key in self.fields]
        if about and beside_field:
            self.fields[about[0]].report(explain(error, brief=True))
        else:
            text(explain(error), "callout bad", role="alert")


class Panel:
    """A part of a screen that shows the outcome of some work. The last that was asked for wins."""

    def __init__(self, screen: Screen, classes: str = "") -> None:
        self.screen, self.box = screen, box(f"panel {classes}", aria_live="polite")
        self._task: asyncio.Task[None] | None = None
        ui.context.client.on_delete(self.cancel)

    def load(
        self,
        work: Callable[[], Awaitable[Found]],
        show: Callable[[Found], object],
        failed: Callable[[LeakspanError], object] | None = None,
        *,
        dimmed: bool = True,
    ) -> None:
        """What it showed stays until `work` is done. An error goes to `failed`, or else to the screen."""

        async def load() -> None:
            try:
                found = await work()
                with self.redrawn():
                    show(found)
            except LeakspanError as error:
                with self.redrawn():
                    (failed or self.screen.report)(error)

        self.cancel()
        self.box.props["aria-busy"] = str(dimmed).lower()
        self._task = background_tasks.create(load(), context=self.box)

    @contextmanager
    def redrawn(self, *, busy: bool = False) -> Iterator[None]:
        if self.box.is_deleted:
            raise asyncio.CancelledError
        self.box.props["aria-busy"] = str(busy).lower()
        self.box.clear()
        with self.box:
            yield

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()


@contextmanager
def frame(screen: Screen, title: Words) -> Iterator[None]:
    """An error that stops the whole screen, such as a plan that cannot be read, takes its place."""
    ui.page_title(f"{speak(title)} – leakspan")
    ui.add_head_html('<link rel="stylesheet" href="/static/app.css"><script src="/static/app.js"></script>')
    ui.colors(primary="#00639b")
    ui.on_exception(_tell)
    link(say("Skip to the content", "Aller au contenu"), "#content", "skip")
    with box("side", "nav", aria_label=say("Steps", "Étapes")):
        _side(screen)
    with box("content", id="content", tabindex=-1):
        text(title, tag="h1")
        try:
            yield
        except LeakspanError as error:
            screen.fields.clear()
            screen.report(error)
            if screen.name and screen.step != "files":
                link(say("Edit the files as text", "Modifier le texte des fichiers"), screen.address("files"))


def next_step(screen: Screen) -> None:
    step = list(STEPS)[list(STEPS).index(screen.step) + 1]
    with box("actions"):
        link(say("Next: {step}", "Suite : {step}", step=STEPS[step]), screen.address(step), "button primary")


def _tell(error: Exception) -> None:
    """An error that has no field or panel to stand in, as when a button finds the plan gone."""
    words = explain(error) if isinstance(error, LeakspanError) else unexpected(error).words
    ui.notify(speak(words), type="negative", timeout=0, close_button=speak(say("Close", "Fermer")))


def _side(screen: Screen) -> None:
    with box("brand", "a", href=screen.address("")):
        box(tag="img", src="/static/icon.svg", alt="")
        text("leakspan", tag="span")
    if screen.name:
        text(screen.name, "plan-name", title=screen.name)
        done = _steps_done(screen)
        with box("steps", "ol"):
            for number, (step, title) in enumerate(STEPS.items(), 1):
                current = {"aria_current": "step"} if step == screen.step else {}
                with box(tag="li"), box(tag="a", href=screen.address(step), **current):
                    with box(f"mark {'done' * (step in done)}", "span"):
                        icon("check") if step in done else text(str(number), tag="span")
                    text(title, tag="span")
    screen._status = text("", "status", role="status")
    with box("side-links"):
        if screen.name:
            link(say("Edit the files as text", "Modifier le texte des fichiers"), screen.address("files"))
            link(say("Open another table", "Ouvrir une autre table"), screen.address(""))
        for code, name in _LANGUAGES.items():
            if code is not language():
                link(name, f"/{code}/{screen.step}?{urlencode(screen.query)}", lang=code.value)


def _steps_done(screen: Screen) -> set[str]:
    try:
        project = screen.project
    except LeakspanError:
        return set()
    done = set() if project.schema.drafted else {"table", "columns", "facts"}
    done |= {"releases"} if project.places else set()
    return done | ({"dossier"} if dossiers_of(project.file) else set())
