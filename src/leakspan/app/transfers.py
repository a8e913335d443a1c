"""Files in and out: uploads, the report, and downloads.

A download holds files that may leave, or files that must stay, never both. Which is which follows from the
dossier's layout: only `release/` may leave, and only once the dossier has passed its check.
"""

import asyncio
import itertools
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, Response

from leakspan.app import limits
from leakspan.app.folder import inside, is_table
from leakspan.app.refusal import Refusal
from leakspan.app.session import Session
from leakspan.core.errors import LeakspanError
from leakspan.core.files import output_file
from leakspan.dossier.layout import DATA_SHEET, FINDINGS, REPORT
from leakspan.dossier.manifest import MANIFEST, dossier_files, is_ordinary
from leakspan.report.words import Language, count, say, spoken

OTHER_UPLOADS = (".py", ".sql", ".ubj", ".sas7bcat")
# A page of a dossier needs no script and nothing from any server. The sandbox also keeps it from the cookie.
_PAGE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
_LONGEST_NAME = 200

TOO_LARGE = say(
    "The file is larger than {size} MB. Copy it into the app's folder instead.",
    "Le fichier dépasse {size} Mo. Copiez-le plutôt dans le répertoire de l'application.",
    size=count(limits.UPLOAD_BYTES.most // 2**20),
)


def add_transfers(application: FastAPI, session: Session) -> None:
    @application.exception_handler(LeakspanError)
    def refused(request: Request, error: LeakspanError) -> Response:
        words = error.words if isinstance(error, Refusal) else str(error)
        status = 413 if words == TOO_LARGE else 400
        return JSONResponse({"error": {each: spoken(words, each) for each in Language}}, status)

    @application.put("/upload")
    async def upload(request: Request, name: str, numbered: bool = False) -> Response:
        target = _upload_target(session.root, name, numbered)
        size = int(request.headers.get("content-length", 0))
        try:
            with output_file(target, force=False) as scratch, scratch.open("wb") as file:
                async for block in request.stream():
                    if max(size, file.tell() + len(block)) > limits.UPLOAD_BYTES.most:
                        raise Refusal(TOO_LARGE)
                    file.write(block)
        except ClientDisconnect:
            return Response(status_code=400)
        return JSONResponse({"name": target.name})

    @application.get("/report")
    def report(dossier: str) -> Response:
        page = _ordinary(_dossier(session.root, dossier) / REPORT)
        return FileResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    @application.get("/download/must-stay")
    async def must_stay(dossier: str) -> Response:
        folder = _dossier(session.root, dossier)
        names = [name for name in dossier_files(folder) if name == REPORT or name.startswith("evidence/")]
        return await _zipped(session, folder, [MANIFEST, *names], f"{folder.name}-MUST-STAY")

    @application.get("/download/may-leave")
    async def may_leave(dossier: str, release: str | None = None) -> Response:
        """All the releases, or the one called `release`: they may be for different people."""
        folder = _dossier(session.root, dossier)
        leaving = (await session.checking(folder).result()).may_leave
        chosen = tuple(f"{place}/" for name, place in leaving.items() if release in (None, name))
        if not chosen:
            raise Refusal(say("Nothing of this may leave.", "Rien de ceci ne peut être diffusé."))
        names = [name for name in dossier_files(folder) if name.startswith(chosen)]
        title = "-".join(filter(None, [folder.name, release, "may-leave"]))
        return await _zipped(session, folder, [DATA_SHEET, *names], title)


def _upload_target(root: Path, name: str, numbered: bool) -> Path:
    is_plain = name.isprintable() and not name.startswith(".") and not set(name) & set('/\\:*?"<>|')
    if not is_plain or not 0 < len(name.encode()) <= _LONGEST_NAME:
        raise Refusal(say("Give the file a plainer name.", "Donnez au fichier un nom plus simple."))
    target = inside(root, name)
    if not is_table(target) and target.suffix not in OTHER_UPLOADS:
        words = say(
            "{name} is not a table that leakspan reads: CSV, Excel, Parquet, JSON Lines, SAS, SPSS or Stata.",
            "{name} n'est pas une table que lit leakspan : CSV, Excel, Parquet, JSON Lines, SAS, SPSS, "
            "Stata.",
            name=name,
        )
        raise Refusal(words)
    stem, dot, suffixes = name.partition(".")
    numbers = (root / f"{stem}-{number}{dot}{suffixes}" for number in itertools.count(2))
    free = next(each for each in itertools.chain([target], numbers) if not os.path.lexists(each))
    if free != target and not numbered:
        words = say(
            "The folder already holds {name}, and nothing is replaced. If yours is a newer export, open the "
            "table's plan and use it there, so that it keeps its budget. Otherwise, rename it.",
            "Le répertoire contient déjà {name}, et rien n'est remplacé. Si le vôtre est un export plus "
            "récent, ouvrez le plan de la table et utilisez-le là, pour garder son budget. Sinon, "
            "renommez-le.",
            name=name,
        )
        raise Refusal(words)
    return free


def _dossier(root: Path, name: str) -> Path:
    folder = inside(root, name)
    _ordinary(folder / FINDINGS)
    return _ordinary(folder / MANIFEST).parent


def _ordinary(file: Path) -> Path:
    if not is_ordinary(file):
        raise Refusal(say("There is no such dossier.", "Ce dossier n'existe pas."))
    return file


async def _zipped(session: Session, folder: Path, names: list[str], title: str) -> Response:
    """Both halves unpack into a folder of the dossier's name, where together they can be checked."""
    scratch = Path(tempfile.mkdtemp(dir=session.scratch))

    def write() -> None:
        with zipfile.ZipFile(
            scratch / "files", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            for name in names:
                archive.write(_ordinary(folder / name), f"{folder.name}/{name}")

    await asyncio.to_thread(write)
    return FileResponse(
        scratch / "files",
        filename=f"{title}.zip",
        media_type="application/zip",
        background=BackgroundTask(shutil.rmtree, scratch, ignore_errors=True),
    )
