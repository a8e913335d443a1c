from types import SimpleNamespace

from leakspan.core import progress


def test_a_slow_start_does_not_count_towards_the_time_left(monkeypatch, capsys):
    clock = iter([0, 30, 32, 34, 36])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress._lines("Training", 10) as advance:
        for _ in range(4):
            advance(1)
    assert capsys.readouterr().err == "Training: 40%, about 12 s left\n"
