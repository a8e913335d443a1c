import os
import socket
from pathlib import Path

import numpy as np
import pytest

from leakspan.audit.execution import cluster as cluster_module
from leakspan.audit.games.play import audit
from leakspan.core.errors import InputError
from tests.audit import toys
from tests.audit.dask_cluster import local_cluster

pytestmark = pytest.mark.slow

DYING_TRAINER = """
import os, signal
from pathlib import Path

def train(data, seed):
    folder = Path({folder!r})
    if os.getpid() != {parent}:
        with (folder / "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        if len((folder / "calls").read_text().split()) > 30:
            try:
                (folder / "killed").mkdir()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
    return numpy_trainer(data, seed)
"""


def test_a_worker_killed_mid_audit_changes_nothing(tmp_path):
    psutil = pytest.importorskip("psutil")

    trainer, arrays = tmp_path / "trainer.py", tmp_path / "arrays.npz"
    own = DYING_TRAINER.format(folder=str(tmp_path), parent=os.getpid())
    trainer.write_text(Path(toys.__file__).read_text() + own)
    features, labels = toys.blobs()
    np.savez(arrays, features=features, labels=labels)
    settings = {
        "trainer": f"{trainer}:train",
        "canaries": ["mislabelled"],
        "runs": 120,
        "seed": 3,
        **toys.CLAIM,
    }

    alone = audit(arrays, **settings).audits[0]
    with local_cluster(2) as cluster:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [
            each.laddr.ip for p in processes for each in p.net_connections() if each.status == "LISTEN"
        ]
        shared = audit(arrays, scheduler=cluster.scheduler_address, **settings).audits[0]

    # Another test's Spark may still be up, and Java spells the same address in IPv6.
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert (tmp_path / "killed").exists()
    assert len(set((tmp_path / "calls").read_text().split())) >= 2
    assert np.array_equal(shared.side0, alone.side0)
    assert np.array_equal(shared.side1, alone.side1)
    assert shared.verdict == alone.verdict


def test_an_unreachable_scheduler_is_explained(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster_module, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            audit(toys.blobs(), noise_multiplier=1, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_scheduler_with_no_worker_is_explained(monkeypatch):
    monkeypatch.setattr(cluster_module, "_SECONDS_FOR_A_WORKER", 0.2)
    with local_cluster(0) as cluster, pytest.raises(InputError, match="has no worker"):
        audit(toys.blobs(), noise_multiplier=1, scheduler=cluster.scheduler_address)
