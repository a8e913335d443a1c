import copy
import json
from pathlib import Path

import pytest

from benchmarks.bench_synthesis import EXAMPLES
from leakspan import InputError, PrivacyError
from leakspan.synthesis import check_certificate, verify
from leakspan.synthesis.proof.certificate import digest
from leakspan.synthesis.proving import search

STORED = Path(__file__).parent / "format_1"
SOURCE = (STORED / "gap_svt.txt").read_text(encoding="utf-8")
CERTIFICATE = json.loads((STORED / "gap_svt.json").read_text(encoding="utf-8"))


def check(folder, certificate, source):
    (folder / "f.py").write_text(source, encoding="utf-8", newline="")
    (folder / "proof.json").write_text(json.dumps(certificate), encoding="utf-8")
    return check_certificate(folder / "proof.json", folder / "f.py")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_stored_certificate_is_checked_with_no_search(line_end, tmp_path, monkeypatch):
    monkeypatch.delattr(search, "_Search")
    checked = check(tmp_path, CERTIFICATE, SOURCE.replace("\n", line_end))
    assert (checked.function, checked.differ, checked.bounds) == ("gap_svt", "all", ("1", "2 * N"))


LOOP = ("proofs", 0, "loops", 0)
CHANGES = [
    (("bounds", 1), "N"),
    (("bounds", 1), "3 * N"),
    (("bounds", 1), "2 * hits"),
    (("bounds", 0), "__import__('os')"),
    (("claim",), "epsilon / 2"),
    (("assume",), ["N > N"]),
    (("assume",), ["N == 1"]),
    (("differ",), "monotone"),
    (("sensitivity",), "2"),
    (("private",), "T"),
    (("function",), "other"),
    (("source_sha256",), "0" * 64),
    (("proofs",), []),
    (("proofs", 0, "direction"), "up"),
    (("proofs", 0, "alignments", 0), []),
    (("proofs", 0, "alignments", 1, 0, "constant"), 0),
    (("proofs", 0, "alignments", 1, 0, "constant"), 0.5),
    (("proofs", 0, "alignments", 1, 0, "factors"), {"_noise_2": -1}),
    (("proofs", 0, "alignments", 1, 0, "when"), [[7, True]]),
    (("proofs", 0, "alignments", 1, 0, "switch"), True),
    (("proofs", 0, "loops"), []),
    ((*LOOP, "invariants"), []),
    ((*LOOP, "invariants"), ["False"]),
    ((*LOOP, "invariants"), ["cost(1) <= 0", "hits < N"]),
    ((*LOOP, "rank"), "0"),
    (("charges", 1, "weight"), 0),
    (("charges", 1, "weight"), 2),
    (("charges", 1, "counter"), 0),
]


@pytest.mark.parametrize(("path", "value"), CHANGES, ids=str)
def test_a_tampered_certificate_is_rejected(path, value, tmp_path):
    tampered = place = copy.deepcopy(CERTIFICATE)
    for step in path[:-1]:
        place = place[step]
    assert place[path[-1]] != value
    place[path[-1]] = value
    with pytest.raises(PrivacyError):
        check(tmp_path, tampered, SOURCE)


EDITS = [
    ("Site(bound=2 * N)", "Site(bound=N)"),
    ("Site(bound=2 * N)", "Site(bound=2 * N, count=True)"),
    ("split_budget(epsilon,", "split_budget(2 * epsilon,"),
    ("laplace(x_scale)", "laplace(x_scale / 2)"),
    ("laplace(x_scale)", "laplace(T_scale)"),
    ("laplace(x_scale)", "laplace(99)"),
    ("append(noisy_x - noisy_T)", "append(noisy_x)"),
    ("hits >= N", "hits > N"),
    ("if not N >= 1", "if not N >= 0"),
    ('step="1/1000000"', 'step="2"'),
    ('"N": "count"', '"N": "number"'),
    ("    out = []", "    epsilon = 99\n    out = []"),
    (
        "from leakspan import InputError, laplace",
        "from leakspan import InputError\nfrom math import floor as laplace",
    ),
    ("@mechanism(", "@print\n@mechanism("),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_an_edit_that_breaks_privacy_is_rejected_even_with_a_new_digest(old, new, tmp_path):
    assert old in SOURCE
    edited = SOURCE.replace(old, new)
    with pytest.raises(PrivacyError, match="does not prove"):
        check(tmp_path, {**CERTIFICATE, "source_sha256": digest(edited)}, edited)


def test_the_name_of_the_function_cannot_lead_to_another_file(tmp_path):
    (tmp_path / "good.py").write_text(SOURCE, encoding="utf-8")
    (tmp_path / "f.py:x").mkdir()
    leaky = "def gap_svt(q):\n    return q\n"
    misled = {**CERTIFICATE, "function": "x/../good.py:gap_svt", "source_sha256": digest(leaky)}
    with pytest.raises(PrivacyError, match="has no function"):
        check(tmp_path, misled, leaky)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="Upgrade leakspan"):
        check(tmp_path, {**CERTIFICATE, "format": 3}, SOURCE)


def test_a_hand_written_mechanism_has_a_certificate_too(tmp_path):
    file, path = EXAMPLES / "mechanisms" / "sparse_vector.py", tmp_path / "proof.json"
    result = verify(f"{file}:sparse_vector", private="q", differ="all", assume="N >= 1", certificate=path)
    assert check_certificate(path, file) == result.certificate
