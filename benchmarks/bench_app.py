"""The app on 100,000 rows, in Chromium: how long each screen takes, and whether the server ever stalls."""

import shutil
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.harness import print_table
from leakspan.dossier.demo_data import population
from leakspan.tables import write_table
from tests.app.running import running
from tests.app.steward import visiting

ROWS = 100_000
# None is among those that the picture has worked out already.
KS = (4, 7, 15, 30, 75)
# Playwright's own waits look only once a second or so.
_WAIT = "() => !document.querySelector(%r)"
_RISK_CHANGED = "(before) => document.querySelector('.figure.risky').innerText !== before"


def main() -> None:
    seconds: dict[str, float] = {}
    stalls = [0.0]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_table(population(ROWS).applicants, Path(folder, "applicants.csv"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with running(Path(folder)) as app, visiting(browser, app) as steward, _pinging(app, stalls):

            @contextmanager
            def timed(step, busy='[aria-busy="true"], .waiting'):
                started = time.perf_counter()
                yield
                steward.page.wait_for_function(_WAIT % busy, polling=20)
                seconds[step] = max(seconds.get(step, 0), time.perf_counter() - started)

            def change_k(step, k):
                before = steward.page.inner_text(".figure.risky")
                with timed(step, '.figures [aria-busy="true"]'):
                    steward.find("textbox", "Smallest group").fill(str(k))
                    steward.page.wait_for_function(_RISK_CHANGED, arg=before, polling=20)

            with timed("Draft a schema, and show the first rows"):
                steward.follows("applicants.csv", "button")
            with timed("Columns, with the risk that each adds"):
                steward.goes("Columns")
            with timed("Public facts, with the scan"):
                steward.goes("Public facts")
            steward.confirms_the_facts()
            steward.adds("A table for someone", "table")
            steward.adds("Published figures", "figures")
            with timed("Tune: the first estimate", '.figures [aria-busy="true"]'):
                steward.goes("Tune")
            for k in KS:
                change_k("A change of k, the slowest of five", k)
            with timed("Cross-tabs, with their errors"):
                steward.page.goto(app.url("/en/tune?plan=applicants.plan.toml&release=bulletins.figures"))
                steward.page.wait_for_selector(".margins")
            with timed("The price"):
                steward.goes("Budget")
            with timed("The run and its check"):
                steward.spends()
                steward.sees("passed its")
    rows = [*seconds.items(), ("The server's longest delay in answering, all along", max(stalls))]
    print_table([f"{ROWS:,} rows of 14 columns", "Seconds by the clock"], rows)


@contextmanager
def _pinging(app, stalls):
    done = threading.Event()

    def ping():
        while not done.wait(0.05):
            started = time.perf_counter()
            app.request("/static/icon.svg")
            stalls.append(time.perf_counter() - started)

    thread = threading.Thread(target=ping)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


if __name__ == "__main__":
    main()
