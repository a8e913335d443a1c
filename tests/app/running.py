"""The real app, in a process of its own."""

import http.client
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

LEAKSPAN = (sys.executable, "-P", "-c", "from leakspan.cli.main import main; main()")


@dataclass(frozen=True)
class App:
    folder: Path
    address: str
    process: subprocess.Popen

    @property
    def host(self):
        return urlsplit(self.address).netloc

    @property
    def token(self):
        return self.address.partition("token=")[2]

    def url(self, path):
        return f"http://{self.host}{path}"

    def request(self, path, method="GET", body=None, *, token=True, **headers):
        """The status, headers and body. Nothing is followed, and no cookie is kept."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection(self.host, timeout=120)
        try:
            connection.request(
                method, path, body, ({"Authorization": f"token {self.token}"} if token else {}) | headers
            )
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read()
        finally:
            connection.close()


@contextmanager
def running(folder, *arguments, program=LEAKSPAN, **settings):
    command = [*program, "app", str(folder), "--no-browser", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **settings) as process:
        try:
            yield App(folder, process.stdout.readline().strip(), process)
        finally:
            process.terminate()
