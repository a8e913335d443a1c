"""The real server: who it answers, and which files go in and out."""

import asyncio
import io
import json
import re
import shutil
import socket
import zipfile
from pathlib import Path

import pytest
from starlette.responses import PlainTextResponse
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import leakspan
from leakspan.app import limits
from leakspan.app.guard import Guard
from leakspan.dossier import check, run
from tests.app.running import running

PLAN = """
table = "t.csv"
schema = "s.toml"
budget = { epsilon = 2, delta = 0, adjacency = "substitute" }
thresholds = { min_k = 5 }
[tables.first]
k = 5
[tables.second]
k = 10
[tables.too-fine]
k = 2
drop = ["b"]
qi = ["c"]
keep = ["a"]
"""
SCHEMA = """
[columns]
a = { role = "quasi", values = ["x"] }
b = { role = "quasi", values = ["y"] }
c = { role = "identifier", type = "number" }
"""
PATHS = [
    "/",
    "/en/table?plan=plan.toml",
    "/static/app.css",
    "/favicon.ico",
    "/report?dossier=d",
    "/download/must-stay?dossier=d",
    "/download/may-leave?dossier=d",
    "/_nicegui_ws/socket.io/?EIO=4&transport=polling",
]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app") / "folder"
    folder.mkdir()
    (folder / "t.csv").write_text("a,b,c\n" + "".join(f"x,y,{row // 2 * 7}\n" for row in range(30)))
    (folder / "s.toml").write_text(f"person = false\n{SCHEMA}")
    (folder / "plan.toml").write_text(PLAN)
    run(folder / "plan.toml", out=folder / "d")
    shutil.copytree(folder / "d", folder.parent / "outside")
    shutil.copy(folder / "plan.toml", folder.parent)
    (folder / "link").symlink_to(folder.parent / "outside")
    with running(folder) as app:
        yield app


def names(body):
    return sorted(zipfile.ZipFile(io.BytesIO(body)).namelist())


@pytest.mark.parametrize("path", PATHS)
def test_every_path_needs_the_token_and_our_own_host_and_origin(app, path):
    port = app.host.partition(":")[2]
    assert app.request(path)[0] == 200
    assert app.request(path, Origin=app.url(""), Sec_Fetch_Site="same-origin")[0] == 200
    assert app.request(path, Host=f"localhost:{port}")[0] == 200
    for headers in (
        {"token": False},
        {"token": False, "Authorization": f"token {app.token[:-1]}"},
        {"token": False, "Cookie": f"leakspan-{port}=\xe9"},
        {"Host": f"rebound.example:{port}"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"},
    ):
        status, sent, body = app.request(path, **headers)
        assert (status, sent["Set-Cookie"]) == (403, None), headers
        assert app.token.encode() not in body


def test_the_socket_is_guarded_too(app):
    address = f"ws://{app.host}/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    cookie = app.request(f"/?token={app.token}", token=False)[1]["Set-Cookie"]
    assert re.search("HttpOnly.*SameSite=Strict", cookie)
    allowed = {"Cookie": cookie.partition(";")[0]}
    with connect(address, origin=app.url(""), additional_headers=allowed, proxy=None) as opened:
        assert "sid" in opened.recv()
    for origin, headers in ((app.url(""), {}), ("http://other.example", allowed)):
        with pytest.raises(InvalidStatus, match="403"):
            connect(address, origin=origin, additional_headers=headers, proxy=None)


def test_the_browsers_own_token_works_once():
    guard = Guard(PlainTextResponse("in"), 8123)
    query = guard.address(once=True).partition("?")[2].encode()

    async def status():
        sent = []
        scope = {"type": "http", "query_string": query, "headers": [(b"host", b"127.0.0.1:8123")]}
        await guard(scope, None, lambda message: asyncio.sleep(0, sent.append(message)))
        return sent[0]["status"]

    assert [asyncio.run(status()), asyncio.run(status())] == [200, 403]


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux's list of sockets")
def test_it_listens_on_the_loopback_address_alone(app):
    port = f":{int(app.host.partition(':')[2]):04X}"
    lines = [
        line.split() for file in Path("/proc/net").glob("tcp*") for line in file.read_text().splitlines()
    ]
    assert [line[1] for line in lines if line[1].endswith(port) and line[3] == "0A"] == [f"0100007F{port}"]


def test_pages_may_call_nothing_else_and_are_not_kept(app):
    headers = app.request("/")[1]
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    report = app.request("/report?dossier=d")[1]
    assert report["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert headers["Cache-Control"] == report["Cache-Control"] == "no-store"


@pytest.mark.parametrize("route", ["/report", "/download/must-stay", "/download/may-leave"])
def test_a_dossier_outside_the_folder_is_refused(app, route):
    for name in ("../outside", "%2e%2e%2foutside", app.folder.parent / "outside", "link"):
        status, _, body = app.request(f"{route}?dossier={name}")
        assert status == 400
        assert "outside the app's folder" in json.loads(body)["error"]["en"]


@pytest.mark.parametrize("step", ["table", "files", "budget"])
def test_so_is_a_plan(app, step):
    body = app.request(f"/en/{step}?plan=../plan.toml")[2].decode()
    assert "leads outside" in body
    assert "too-fine" not in body
    assert app.request("/static/../server.py")[0] == 404


def test_no_download_holds_both_what_may_leave_and_what_must_stay(app, tmp_path):
    leaving, staying = (app.request(f"/download/{half}?dossier=d")[2] for half in ("may-leave", "must-stay"))
    sheet, first, second = (
        f"d/release/{name}"
        for name in ("data-sheet.html", "tables/first/table.csv", "tables/second/table.csv")
    )
    assert names(leaving) == [sheet, first, second]
    assert names(app.request("/download/may-leave?dossier=d&release=second")[2]) == [sheet, second]
    assert {"d/report.html", "d/evidence/tables/too-fine/withheld/table.csv"} < set(names(staying))
    assert not [name for name in names(staying) if name.startswith("d/release")]
    assert app.request("/download/may-leave?dossier=d&release=too-fine")[0] == 400
    for body in (leaving, staying):
        zipfile.ZipFile(io.BytesIO(body)).extractall(tmp_path)
    assert check(tmp_path / "d").passed


def test_only_the_report_and_the_evidence_of_a_real_dossier_are_zipped(app):
    shutil.copytree(app.folder / "d", app.folder / "untidy")
    shutil.copy(app.folder / "t.csv", app.folder / "untidy")
    assert "untidy/t.csv" not in names(app.request("/download/must-stay?dossier=untidy")[2])
    shutil.rmtree(app.folder / "untidy/evidence")
    assert app.request("/download/must-stay?dossier=untidy")[0] == 400


@pytest.mark.slow
def test_nothing_leaves_a_rehearsal_or_a_dossier_that_was_altered_after_its_check(app):
    run(app.folder / "plan.toml", out=app.folder / "rehearsal", seed=1)
    assert app.request("/download/may-leave?dossier=rehearsal")[0] == 400
    shutil.copytree(app.folder / "d", app.folder / "altered")
    assert app.request("/download/may-leave?dossier=altered")[0] == 200
    shutil.copy(app.folder / "t.csv", app.folder / "altered/release/tables/first/table.csv")
    assert app.request("/download/may-leave?dossier=altered")[0] == 400


def test_an_upload_is_whole_or_absent_and_replaces_nothing(app):
    before = sorted(app.folder.parent.rglob("*.*"))
    for name in (
        "../x.csv",
        "..%5Cx.csv",
        "a/x.csv",
        ".x.csv",
        "x.toml",
        "x.html",
        "p.EDITIONS.json",
        "manifest.json",
        "t.csv",
        "",
        "x%00.csv",
    ):
        assert app.request(f"/upload?name={name}", "PUT", b"new")[0] == 400, name
    assert app.request("/upload?name=x.csv", "PUT", b"new", token=False)[0] == 403
    too_large = {"Content_Length": str(limits.UPLOAD_BYTES.most + 1)}
    assert app.request("/upload?name=x.csv", "PUT", b"new", **too_large)[0] == 413
    assert sorted(app.folder.parent.rglob("*.*")) == before
    assert (app.folder / "t.csv").read_text().startswith("a,b,c")
    assert app.request("/upload?name=%C3%A9t%C3%A9.csv", "PUT", b"a\n1\n")[0] == 200
    assert (app.folder / "été.csv").read_bytes() == b"a\n1\n"
    assert json.loads(app.request("/upload?name=t.csv&numbered=true", "PUT", b"a\n")[2]) == {
        "name": "t-2.csv"
    }


def test_a_taken_port_or_a_file_for_a_folder_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("app", tmp_path, "--port", taken.getsockname()[1])
    assert (outcome.status, "--port" in outcome.err) == (2, True)
    (tmp_path / "file").touch()
    assert "cannot be the app's folder" in cli("app", tmp_path / "file").err


def test_no_screen_writes_markup():
    source = "".join(file.read_text() for file in Path(leakspan.__file__).with_name("app").rglob("*.py"))
    assert (
        re.findall(r"ui\.(?:html|markdown|table|aggrid|echart|run_javascript)|add_slot|innerHTML", source)
        == []
    )
