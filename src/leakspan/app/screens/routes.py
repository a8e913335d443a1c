"""The address of each screen: /LANGUAGE/STEP?plan=FILE. It says all that a reload needs to know."""

from collections.abc import Callable

from fastapi import Request
from nicegui import ui
from starlette.responses import RedirectResponse, Response

from leakspan.app.screens import budget, columns, dossier, facts, files, opening, releases, table
from leakspan.app.screens.frame import Screen, frame
from leakspan.app.screens.tuning import tune
from leakspan.app.session import Session

_SCREENS = {
    "": opening,
    "table": table,
    "columns": columns,
    "facts": facts,
    "releases": releases,
    "tune": tune,
    "budget": budget,
    "dossier": dossier,
    "files": files,
}


def add_screens(session: Session) -> None:
    for step in _SCREENS:
        ui.page(f"/en/{step}", language="en-GB")(_page(session, step))
        ui.page(f"/fr/{step}", language="fr")(_page(session, step))

    @ui.page("/", language="en-GB")
    def start(request: Request) -> Response | None:
        if request.headers.get("accept-language", "").startswith("fr"):
            return RedirectResponse("/fr/")
        return _page(session, "")(request)


def _page(session: Session, step: str) -> Callable[[Request], None]:
    def page(request: Request) -> None:
        query = {key: value for key, value in request.query_params.items() if key != "token"}
        screen = Screen(session, step, query)
        with frame(screen, _SCREENS[step].TITLE):
            _SCREENS[step].show(screen)

    return page
