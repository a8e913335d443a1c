"""The reproduction script, on tiny made-up data and without any encoder."""

import importlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from leakspan.audit import engine

pytestmark = pytest.mark.slow

TINY = ("--rows", 30, "--runs", 200, "--steps", 4, "--hidden", 3, "--rate", 1)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    importlib.import_module("beyond_membership.__main__")
    return importlib.import_module("beyond_membership")


@pytest.fixture
def reproduce(script, tmp_path, monkeypatch):
    """Runs the script on 50 made-up images, whose features are their pixels."""
    images = np.random.default_rng(0).integers(256, size=(50, 4, 4, 3), dtype=np.uint8)
    (tmp_path / "cifar10").mkdir()
    np.savez(tmp_path / "cifar10/cifar10_3600.npz", images=images, labels=np.arange(50) % 5, class_names=[])

    def embed(source, *, encoder, out):
        with np.load(source) as chosen:
            return SimpleNamespace(
                features=chosen["images"].reshape(50, -1) / 64 - 2, labels=chosen["labels"]
            )

    monkeypatch.setattr(script.datasets, "embed", embed)

    def call(*arguments):
        arguments = ("--data", tmp_path, "--out", tmp_path / "out", *TINY, *arguments)
        return script.__main__.main([str(argument) for argument in arguments])

    return call


@pytest.fixture
def trainings(monkeypatch):
    """Counts the models that the engine trains, and presses Ctrl-C once there are `most`."""
    counter, train_runs = SimpleNamespace(done=0, most=np.inf), engine.train_runs

    def counted(job, runs, *arguments, **options):
        if counter.done >= counter.most:
            raise KeyboardInterrupt
        counter.done += len(runs)
        return train_runs(job, runs, *arguments, **options)

    monkeypatch.setattr(engine, "train_runs", counted)
    return counter


def cells(folder):
    header, _, row = (line.split("|") for line in (folder / "results.md").read_text("utf-8").splitlines())
    return {name.strip(): cell.strip() for name, cell in zip(header, row, strict=True)}


def test_an_interrupted_run_resumes_to_the_same_figures(reproduce, trainings, tmp_path):
    out = tmp_path / "out"
    assert reproduce("--study", "vit") == 0
    whole, needed = cells(out), trainings.done
    assert whole["ε_AR"] == "4.38"
    assert 3 < float(whole["S2"].split("/")[0].strip("* ")) <= 10
    assert (out / "results.png").read_bytes().startswith(b"\x89PNG")

    # Ctrl-C falls inside the last audit, between its pilots and its counted runs.
    shutil.rmtree(out)
    trainings.done, trainings.most = 0, needed - 200
    assert reproduce("--study", "vit") == 130
    assert not (out / "results.md").exists()
    assert len(list(out.rglob("*.runs"))) == 1

    # A checkpoint keeps no weights, so the two trajectories that steer that canary are trained again.
    trainings.most, needed = np.inf, needed + 2
    assert reproduce("--study", "vit") == 0
    assert (cells(out), trainings.done) == (whole, needed)
    assert not list(out.rglob("*.runs"))

    # A linear head has no hidden layer, so its figures stand.
    assert reproduce("--study", "vit", "--hidden", 9) == 0
    assert (cells(out), trainings.done) == (whole, needed)


def test_purchase100_replaces_location30_and_other_data_is_audited_afresh(reproduce, trainings, tmp_path):
    purchases = tmp_path / "dataset_purchase"
    for seed in (1, 2):
        features = np.random.default_rng(seed).integers(2, size=(50, 12))
        np.savetxt(purchases, np.column_stack([1 + np.arange(50) % 4, features]), fmt="%d", delimiter=",")
        trainings.done = 0
        assert reproduce("--study", "mlp", "--purchase100", purchases) == 0
        assert trainings.done >= 5 * 200
    assert cells(tmp_path / "out")["Study"] == "Purchase100 MLP"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "dataset_purchase"),
        ("class,milk\n1,0\n", "a class number"),
        ("0,1,7\n1,0,9\n", "a class number"),
        ("1\n2\n", "a class number"),
        ("1,0\n2,1\n", "more than 30"),
    ],
)
def test_a_bad_table_is_named(reproduce, tmp_path, capsys, content, complaint):
    purchases = tmp_path / "dataset_purchase"
    if content:
        purchases.write_text(content)
    assert reproduce("--study", "mlp", "--purchase100", purchases) == 2
    assert complaint in capsys.readouterr().err


def test_a_missing_file_is_named_before_any_training(reproduce, trainings, capsys):
    assert reproduce("--study", "vit", "--study", "mlp") == 2
    assert "bangkok.csv" in capsys.readouterr().err
    assert trainings.done == 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_text("no archive"),
        lambda path: np.savez(path, pixels=[0]),
        lambda path: np.savez(path, images=[0], labels=[0, 1], class_names=[]),
    ],
)
def test_a_bad_file_of_images_is_named(reproduce, tmp_path, capsys, spoil):
    spoil(tmp_path / "cifar10/cifar10_3600.npz")
    assert reproduce("--study", "vit") == 2
    assert "images, labels and class_names" in capsys.readouterr().err


def test_the_study_without_data_names_the_steps_that_it_took(reproduce, tmp_path):
    assert reproduce("--study", "worst-case", "--study", "worst-case") == 0
    assert cells(tmp_path / "out")["Study"] == "No data, T = 4"


def test_a_table_is_audited_with_the_chosen_canaries_alone(reproduce, tmp_path, capsys):
    (tmp_path / "bank_marketing").mkdir()
    rows = (f"{20 + row % 37};{'abc'[row % 3]};{['no', 'yes'][row % 2]}\n" for row in range(60))
    (tmp_path / "bank_marketing/bank-full.csv").write_text("age;job;y\n" + "".join(rows))
    assert reproduce("--study", "bank-tanh", "--canary", "steered") == 0
    assert [name for name in ("S1", "searched", "steered") if cells(tmp_path / "out")[name]] == ["steered"]
    assert reproduce("--study", "bank-in-range", "--canary", "natural") == 2
    assert "None of these studies" in capsys.readouterr().err


def test_images_come_in_balanced_rounds(script):
    labels = np.random.default_rng(0).permutation(np.arange(60) % 4)
    order = script.datasets.balanced_order(labels)
    assert sorted(order) == list(range(60))
    assert (np.sort(labels[order].reshape(-1, 4)) == np.arange(4)).all()


def test_the_table_rounds_against_itself(script):
    attack = script.measuring.Attack(8.999, 3, 9.5, True, False, 0)
    epsilon = script.measuring.Epsilons(add_remove=4.371, substitute=10, group=11.051)
    outcome = script.measuring.Outcome(script.studies.STUDIES["vit"], epsilon, 0.9, {"gradient": attack})
    assert "| 4.38 | 11.06 |  | **8.99** / 9.5 |" in script.figures.table([outcome])
