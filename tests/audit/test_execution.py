import sqlite3
from collections import Counter
from concurrent import futures
from contextlib import closing

import numpy as np
import pytest

from leakspan.audit.execution.checkpoint import Block, fingerprint, open_checkpoint
from leakspan.audit.execution.runner import Runner, WorkersLost, _cpu_seconds
from leakspan.audit.games.play import audit
from leakspan.core.errors import InputError
from tests.audit import toys


class Squares:
    def __init__(self, stop_at=None, failure=KeyboardInterrupt):
        self.computed, self.stop_at, self.failure = Counter(), stop_at, failure

    def __call__(self, runs):
        if self.stop_at in runs:
            raise self.failure
        self.computed.update(runs)
        return {"square": np.array(runs) ** 2}


def squares(runner, job, block=7):
    return runner.run(job, 50, block=block, key="squares", label="").arrays["square"].tolist()


EXPECTED = [run**2 for run in range(50)]


def test_rows_come_back_in_order_from_an_executor():
    with futures.ThreadPoolExecutor(3) as executor:
        assert squares(Runner(executor), Squares()) == squares(Runner(), Squares()) == EXPECTED


@pytest.mark.parametrize("threads", [0, 1])
def test_an_interrupted_job_loses_no_run_and_repeats_none(tmp_path, threads):
    first, second = Squares(stop_at=30), Squares()
    with futures.ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt):
        squares(Runner(executor if threads else None, open_checkpoint(tmp_path / "kept", "work", 1)), first)
    assert squares(Runner(None, open_checkpoint(tmp_path / "kept", "work", 1)), second, block=4) == EXPECTED
    assert set(range(28)) <= set(first.computed)
    assert min(second.computed) == 28
    assert max(second.computed.values()) == 1


def test_quick_blocks_that_travel_together_are_each_computed_once():
    job = Squares()
    with futures.ThreadPoolExecutor(2) as executor:
        found = Runner(executor).run(job, 3000, block=1, key="", label="").arrays["square"]
    assert np.array_equal(found, np.arange(3000) ** 2)
    assert job.computed == Counter(range(3000))


def test_a_job_that_a_process_pool_cannot_take_is_explained():
    with futures.ProcessPoolExecutor(1) as executor, pytest.raises(InputError, match="cannot be sent"):
        squares(Runner(executor), lambda runs: {})


def test_lost_workers_point_to_the_checkpoint(tmp_path):
    job = Squares(stop_at=30, failure=futures.BrokenExecutor)
    with futures.ThreadPoolExecutor(1) as executor, pytest.raises(WorkersLost, match="kept"):
        squares(Runner(executor, open_checkpoint(tmp_path / "kept", "work", 1)), job)


def test_a_checkpoint_keeps_its_seed_and_refuses_other_work(tmp_path):
    path = tmp_path / "kept"
    open_checkpoint(path, "work that failed at once", 5)
    kept = open_checkpoint(path, "work", None)
    squares(Runner(None, kept), Squares())
    seed = kept.seed
    assert open_checkpoint(path, "work", None).seed == open_checkpoint(path, "work", seed).seed == seed
    for identity, other_seed in (("other work", None), ("work", seed + 1)):
        with pytest.raises(InputError, match="other work"):
            open_checkpoint(path, identity, other_seed)


def test_a_newer_checkpoint_asks_for_an_upgrade(tmp_path):
    open_checkpoint(tmp_path / "kept", "work", 1)
    with closing(sqlite3.connect(tmp_path / "kept")) as connection, connection:
        connection.execute("UPDATE about SET format = 2")
    with pytest.raises(InputError, match="Upgrade"):
        open_checkpoint(tmp_path / "kept", "work", 1)


@pytest.mark.parametrize("content", [b"", b"name,age\n" * 200])
def test_another_file_is_refused_and_left_alone(tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match="checkpoint"):
        open_checkpoint(tmp_path / "table.csv", "work", 1)
    assert (tmp_path / "table.csv").read_bytes() == content


def test_fingerprints_tell_near_values_apart():
    zeros = np.zeros(2000)
    changed = np.where(np.arange(2000) == 1000, 1e-9, zeros)
    values = [(zeros,), (changed,), (zeros.reshape(2, -1),), ("ab", "c"), ("a", "bc"), (("a",), "bc")]
    assert len({fingerprint(*value) for value in values}) == len(values)
    assert fingerprint(zeros) == fingerprint(zeros.copy())


def test_cpu_time_of_threads_in_one_process_is_counted_once():
    clocks = [("a", 0, 4), ("a", 1, 3), ("a", 2, 5), ("a", 7, 8), ("b", 0, 2)]
    assert _cpu_seconds([Block(range(0), {}, *clock) for clock in clocks]) == 8


def test_a_built_in_audit_is_the_same_on_an_executor():
    settings = {"noise_multiplier": 3, "recipe": {"steps": 5, "sampling_rate": 0.5}, "runs": 200, "seed": 1}
    with futures.ThreadPoolExecutor(2) as executor:
        shared = audit(toys.blobs(), executor=executor, **settings)
    for one, other in zip(shared.audits, audit(toys.blobs(), **settings).audits, strict=True):
        assert np.array_equal(one.side0, other.side0)
        assert np.array_equal(one.side1, other.side1)


CALLS = []


def interrupted_once(data, seed):
    # The noise check, on blank features, is not among the runs that a checkpoint keeps.
    if data.features.any():
        CALLS.append(seed)
        if len(CALLS) == 70:
            raise KeyboardInterrupt
    return toys.numpy_trainer(data, seed)


def test_an_unseeded_audit_resumes_after_ctrl_c(tmp_path, monkeypatch):
    # A checkpoint does not keep the replay either, which calls the trainer only if PyTorch is loaded.
    monkeypatch.setattr("leakspan.audit.games.play._replay", lambda arena, claim: None)
    CALLS.clear()
    settings = {
        "canaries": "searched",
        "runs": 60,
        "noise_multiplier": 6,
        "recipe": {"sampling_rate": 1, "steps": 9},
    }
    with pytest.raises(KeyboardInterrupt):
        audit(toys.blobs(), trainer=interrupted_once, checkpoint=tmp_path / "kept", **settings)
    resumed = audit(toys.blobs(), trainer=interrupted_once, checkpoint=tmp_path / "kept", **settings)
    calls = [seed for position, seed in enumerate(CALLS, start=1) if position != 70]

    CALLS[:] = [None] * 70
    whole = audit(toys.blobs(), trainer=interrupted_once, seed=resumed.seed, **settings)
    assert calls == CALLS[70:]
    assert np.array_equal(resumed.audits[0].side0, whole.audits[0].side0)
    assert np.array_equal(resumed.audits[0].side1, whole.audits[0].side1)
    with pytest.raises(InputError, match="other work"):
        audit(
            toys.blobs(), trainer=interrupted_once, checkpoint=tmp_path / "kept", **{**settings, "runs": 80}
        )
