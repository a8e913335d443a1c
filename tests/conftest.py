import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from leakspan.cli.main import run

pytest_plugins = ["tests.browsers", "tests.servers", "tests.spark"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever of our modules are loaded, so a test's examples would depend
# on the tests that its process ran before it. It has no setting for this.
providers.is_local_module_file = lambda path: False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Spark takes seconds for the smallest job, so every test that starts it is slow."""
    for item in items:
        if "spark" in item.fixturenames or "spark" in item.name.partition("[")[2]:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("LEAKSPAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEAKSPAN_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: cli("account", "--steps", 100, ...)."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call
