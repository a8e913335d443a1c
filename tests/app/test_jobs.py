"""Work in other processes."""

import asyncio
import os
import tempfile
import time

import pytest

from leakspan import InputError
from leakspan.app.jobs import Job, Worker
from leakspan.core.progress import announce
from leakspan.tables import load_schema


def test_a_worker_keeps_its_process_passes_errors_on_and_comes_back_from_a_crash(tmp_path, capfd):
    async def scenario():
        worker = Worker(tmp_path)
        first = await worker.call(os.getpid)
        assert await worker.call(tempfile.gettempdir) == str(tmp_path)
        assert await worker.call(print, "printed") is None
        with pytest.raises(InputError, match="Cannot read"):
            await worker.call(load_schema, tmp_path / "absent.toml")
        with pytest.raises(InputError, match=r"unexpectedly \(ValueError\)") as caught:
            await worker.call(int, "a private cell")
        assert "private cell" not in str(caught.value) + capfd.readouterr().err
        assert await worker.call(os.getpid) == first != os.getpid()
        with pytest.raises(InputError, match="without an answer"):
            await worker.call(os._exit, 1)
        assert await worker.call(os.getpid) != first
        worker.stop()
        worker.wait()

    asyncio.run(scenario())


def test_whoever_gives_up_waiting_does_not_get_another_callers_answer(tmp_path):
    async def scenario():
        worker = Worker(tmp_path)
        begun = asyncio.ensure_future(worker.call(time.sleep, 0.3))
        waiting = asyncio.ensure_future(worker.call(os.mkdir, tmp_path / "made"))
        await asyncio.sleep(0.05)
        begun.cancel(), waiting.cancel()
        assert await worker.call(abs, -2) == 2
        assert not (tmp_path / "made").exists()
        worker.stop()

    asyncio.run(scenario())


def test_a_job_tells_its_steps_and_a_cancelled_one_unwinds(tmp_path):
    script = (
        "import pathlib, time\nfrom leakspan.core.progress import announce\n"
        "try:\n announce('begun')\n while True: time.sleep(0.05)\n"
        f"finally: pathlib.Path({str(tmp_path)!r}, 'unwound').touch()"
    )

    async def scenario():
        quick, endless = Job(tmp_path, 1, announce, "step"), Job(tmp_path, 2, exec, script, {})
        await quick.result()
        assert (quick.steps, quick.running, quick.failed) == (["step"], False, False)
        while not endless.steps and endless.running:
            await asyncio.sleep(0.05)
        endless.cancel()
        with pytest.raises(InputError, match="stopped"):
            await endless.result()
        assert endless.failed
        assert (tmp_path / "unwound").exists()

    asyncio.run(scenario())
