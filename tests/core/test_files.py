import pytest

from leakspan import InputError
from leakspan.core.files import output_file, output_folder, read_text, write_text
from leakspan.core.limits import Limit
from leakspan.core.stored import read_stored, write_stored


def test_nothing_is_overwritten_unasked(tmp_path):
    write_text(tmp_path / "a.txt", "first", force=False)
    with pytest.raises(InputError, match="force=True"):
        write_text(tmp_path / "a.txt", "second", force=False)
    write_text(tmp_path / "a.txt", "third", force=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "third")]


def interrupted(writer, name=""):
    with writer as scratch:
        (scratch / name).write_text("half")
        raise KeyboardInterrupt


def test_a_failed_write_leaves_the_old_file_and_no_scrap(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted(output_file(tmp_path / "a.txt", force=True))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    folder = tmp_path / "model"
    for content in ("first", "second"):
        with output_folder(folder, force=True, marker="model.json") as scratch:
            (scratch / "model.json").write_text(content)
    with pytest.raises(KeyboardInterrupt):
        interrupted(output_folder(folder, force=True, marker="model.json"), "model.json")
    assert (folder / "model.json").read_text() == "second"
    assert list(tmp_path.iterdir()) == [folder]


def test_force_never_replaces_somebody_elses_folder(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with (
        pytest.raises(InputError, match="other files"),
        output_folder(tmp_path, force=True, marker="model.json"),
    ):
        pass
    assert (tmp_path / "thesis.tex").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes("été = 1\r\n".encode(encoding))
    assert read_text(tmp_path / "a.toml", Limit(100, "bytes")) == "été = 1\n"
    with pytest.raises(InputError, match="limit is 3"):
        read_text(tmp_path / "a.toml", Limit(3, "bytes"))


def test_stored_files_are_checked_for_kind_and_version(tmp_path):
    path = tmp_path / "a.json"
    write_stored(path, "model", 2, {"epsilon": float("inf")}, force=False)
    assert read_stored(path, "model", 2)["epsilon"] == "inf"
    with pytest.raises(InputError, match="Upgrade"):
        read_stored(path, "model", 1)
    with pytest.raises(InputError, match="not a leakspan certificate"):
        read_stored(path, "certificate", 2)
    path.write_text("[" * 100_000)
    with pytest.raises(InputError, match="not valid JSON"):
        read_stored(path, "model", 2)
