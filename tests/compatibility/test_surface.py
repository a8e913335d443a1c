"""A program that was written against a release keeps working: its surface may grow, and never shrink."""

import json
from pathlib import Path

import pytest

from tests.compatibility import surface

RELEASES = {path.stem: json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")}
every_release = pytest.mark.parametrize("released", RELEASES.values(), ids=RELEASES)


def still_accepts(old, new):
    """Whether each call that fits the parameters `old` fits `new`, and means the same."""
    if not isinstance(old, list):
        return old is None or old == new
    old_by_name, new_by_name = (
        {each.split("=")[0].lstrip("*"): each for each in side} for side in (old, new)
    )
    old_order, new_order = ([each.split("=")[0] for each in side if each[0] != "*"] for side in (old, new))
    return (
        new_order[: len(old_order)] == old_order
        and old_by_name.keys() <= new_by_name.keys()
        and all(
            "=" not in each or each.lstrip("*") == new_by_name[name].lstrip("*")
            for name, each in old_by_name.items()
        )
        and all("=" in each or "..." in each for name, each in new_by_name.items() if name not in old_by_name)
    )


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (["a", "b=1", "*c", "*d=None"], True),
        (["a=2", "b=1", "c"], True),
        (["b=1", "a=2", "*c"], False),
        (["a", "*b=1", "*c"], False),
        (["a", "b=2", "*c"], False),
        (["a", "b=1"], False),
        (["a", "b=1", "*c", "*d"], False),
    ],
)
def test_the_comparison_tells_growth_from_breakage(new, accepted):
    assert still_accepts(["a", "b=1", "*c"], new) is accepted


@every_release
def test_names_and_parameters_are_kept(released):
    now = surface.public_names()
    broken = [
        name
        for name, old in released["names"].items()
        if name not in now or not still_accepts(old, now[name])
    ]
    assert broken == []


@every_release
def test_flags_are_kept_and_none_becomes_required(released):
    now, old = surface.flags(), released["flags"]
    commands = {flag.rpartition(" -")[0] for flag in old}
    assert [flag for flag in old if flag not in now] == []
    required = [flag for flag, must in now.items() if must and flag.rpartition(" -")[0] in commands - {""}]
    assert [flag for flag in required if not old.get(flag)] == []


@pytest.mark.slow
@every_release
def test_json_keys_are_kept(released, tmp_path):
    now = surface.json_keys(tmp_path)
    assert [
        (line, key) for line, keys in released["json"].items() for key in keys if key not in now[line]
    ] == []
