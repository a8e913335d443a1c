"""`app`: start the server, and say where it is."""

import socket
from pathlib import Path

from leakspan.core import checks
from leakspan.core.errors import InputError, import_extra
from leakspan.core.files import PathLike
from leakspan.core.options import option

_HIGHEST_PORT = 65535


def serve(folder: PathLike = ".", *, port: int | None = None, browser: bool = True) -> None:
    """Serve the app to this machine alone, until Ctrl-C. It needs the extra `app`.

    Its address, with a new token, is printed on standard output. A process can serve once.

    - `folder` holds the tables, plans and dossiers, and is made if need be. Nothing outside it is touched.
    - `port` is by default any free one.
    - `browser`, if False, leaves it to you to open the address.

    Example:

        >>> serve("releases", browser=False)
    """
    if port is not None and checks.whole("port", port, least=0) > _HIGHEST_PORT:
        raise InputError(f"{option('port')} must be at most {_HIGHEST_PORT}.")
    import_extra("nicegui", "app")
    root = Path(folder).resolve()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be the app's folder: {error.strerror}.") from error
    try:
        listener = socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise InputError(
            f"Port {port} is taken, or is not yours to use. Give another {option('port')}, or leave it out."
        ) from error
    from leakspan.app.server import run_server

    with listener:
        run_server(root, listener, browser=browser)
