"""The web application: its routes, behind the guard."""

import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from nicegui import ui

from leakspan.app.guard import Guard
from leakspan.app.screens.routes import add_screens
from leakspan.app.session import Session, opened_session
from leakspan.app.transfers import add_transfers

_STATIC = Path(__file__).with_name("static")
# A laptop that slept for less than this finds its page as it was. After that, the page loads again.
_SECONDS_TO_RECONNECT = 60
_SECONDS_TO_SHUT_DOWN = 2


def run_server(root: Path, listener: socket.socket, *, browser: bool) -> None:
    with opened_session(root) as session:
        guard = Guard(_application(session), listener.getsockname()[1])
        # The socket is listening, so whoever comes early waits.
        print(guard.address(), flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[guard.address(once=True)], daemon=True).start()
        config = uvicorn.Config(
            guard,
            log_level="warning",
            access_log=False,  # It would hold the token.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_SHUT_DOWN,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _application(session: Session) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        session.warm_up()
        yield
        session.stop()

    application = FastAPI(openapi_url=None, lifespan=lifespan)
    application.mount("/static", StaticFiles(directory=_STATIC))
    add_transfers(application, session)
    add_screens(session)
    ui.run_with(
        application,
        title="leakspan",
        favicon=_STATIC / "icon.svg",
        tailwind=False,
        binding_refresh_interval=None,
        reconnect_timeout=_SECONDS_TO_RECONNECT,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return application
