import importlib.util
import json
import shutil

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.training import embed
from leakspan.training.pretrained import embedding
from leakspan.training.pretrained.encoder import encoder_folder
from tests.needs import missing

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
PIXELS = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Tiny random encoders in folders, with the models themselves as oracles."""
    if importlib.util.find_spec("transformers") is None:
        missing("the pretrained extra is not installed")
    import torch
    import transformers

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("encoders")
    vit = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=16, patch_size=8, **SMALL))
    vit.save_pretrained(folder / "vit")
    preparing = {"image_processor_type": "ViTImageProcessor", "size": 16}
    (folder / "vit" / "preprocessor_config.json").write_text(json.dumps(preparing))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film"]
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=8, max_position_embeddings=12, **SMALL))
    bert.save_pretrained(folder / "bert")
    (folder / "bert" / "vocab.txt").write_text("\n".join(words))
    return folder, vit.vit.eval(), bert.eval()


def test_images_give_the_class_token_from_arrays_and_from_folders(encoders, tmp_path):
    import torch
    from PIL import Image

    folder, vit, _ = encoders
    scaled = torch.tensor(PIXELS).permute(0, 3, 1, 2) / 127.5 - 1
    expected = vit(scaled).last_hidden_state[:, 0].detach().numpy()
    np.savez(tmp_path / "images.npz", images=PIXELS, labels=[2, 0, 1])
    from_arrays = embed(tmp_path / "images.npz", encoder=str(folder / "vit"))
    assert from_arrays.features == pytest.approx(expected, abs=1e-5)
    assert from_arrays.labels.tolist() == [2, 0, 1]
    for pixels, name in zip(PIXELS, ["cat/a.png", "cat/b.BMP", "dog/more/a.png"], strict=True):
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "pets" / name)
    (tmp_path / "pets" / "cat" / "._a.png").write_text("a resource fork")
    from_files = embed(tmp_path / "pets", encoder=str(folder / "vit"))
    assert np.array_equal(from_files.features, from_arrays.features)
    assert from_files.labels.tolist() == ["cat", "cat", "dog"]
    (tmp_path / "pets" / "dog" / "torn.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"torn\.jpg is not a readable image"):
        embed(tmp_path / "pets", encoder=str(folder / "vit"), out=tmp_path / "out.npz")
    assert not (tmp_path / "out.npz").exists()


def test_a_sentences_features_are_its_mean_state_whatever_stands_beside_it(encoders, tmp_path):
    import torch

    folder, _, bert = encoders
    (tmp_path / "lines.txt").write_text("bad " * 99 + "\r\n\r\ngood film\r\n", encoding="utf-16")
    together = embed(tmp_path / "lines.txt", encoder=str(folder / "bert")).features
    alone = embed(pl.DataFrame({"review": ["good film"]}), encoder=str(folder / "bert")).features
    assert np.array_equal(together[1:], alone)
    assert alone == pytest.approx(
        bert(torch.tensor([[2, 5, 7, 3]])).last_hidden_state.mean(dim=1).detach().numpy(), abs=1e-5
    )


def test_the_output_is_the_cache_and_train_takes_it(encoders, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reviews = pl.DataFrame(
        {"who": ["a", "b", "a"], "review": ["good", "bad film", None], "mood": ["up", "down", "up"]}
    )
    reviews.write_csv("reviews.csv")
    arguments = [
        "embed",
        "reviews.csv",
        "--label",
        "mood",
        "--person",
        "who",
        "--encoder",
        encoders[0] / "bert",
        "--out",
        "f.npz",
    ]
    shown = cli(*arguments, "--json").json
    assert (shown["rows"], shown["dimensions"], shown["cached"]) == (3, 8, False)
    assert np.load("f.npz")["person"].tolist() == ["a", "b", "a"]
    training = "f.npz --classes down,up --people 10 --epsilon 1 --adjacency substitute --steps 2 --out model"
    assert cli("train", *training.split()).status == 0
    assert cli("predict", "model", "f.npz", "--out", "answers.csv", "--json").json["rows"] == 3
    monkeypatch.setattr(embedding, "_encode", lambda *_: pytest.fail("encoded again"))
    assert "Already up to date" in cli(*arguments).out
    reviews.with_columns(mood=pl.lit("up")).write_csv("reviews.csv")
    assert "already exists" in cli(*arguments).err


def test_pickles_and_the_encoders_own_code_are_never_run(encoders, tmp_path):
    sentences = pl.DataFrame({"review": ["good"]})
    folder = shutil.copytree(encoders[0] / "bert", tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own_code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own_code))
    with pytest.raises(InputError, match="encoder cannot"):
        embed(sentences, encoder=str(folder))
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        embed(sentences, encoder=str(folder))


def test_unusable_inputs_are_named(encoders, tmp_path):
    np.savez(tmp_path / "floats.npz", images=PIXELS / 255)
    np.savez(tmp_path / "images.npz", images=PIXELS)
    (tmp_path / "empty").mkdir()
    reviews = pl.DataFrame({"title": ["good"], "review": ["bad"]})
    for source, options, message in [
        (tmp_path / "floats.npz", {}, "must be uint8"),
        (tmp_path / "images.npz", {}, "Choose an image encoder"),
        (tmp_path / "empty", {}, "no images"),
        (reviews, {}, "`text`"),
        (reviews, {"text": "reveiw"}, "Did you mean 'review'"),
        (reviews, {"text": "review", "out": tmp_path / "f.csv"}, r"end in \.npz"),
        (reviews, {"text": "review", "device": "abacus"}, "abacus"),
    ]:
        with pytest.raises(InputError, match=message):
            embed(source, encoder=str(encoders[0] / "bert"), **options)


@pytest.mark.slow
def test_a_published_encoder_puts_like_sentences_together(encoders):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        encoder_folder(name)
    except InputError as error:
        pytest.skip(f"{name} cannot be had: {error}")
    sentences = pl.DataFrame({"text": ["A wonderful film.", "The movie was great.", "Interest rates rose."]})
    features = embed(sentences, encoder=name).features
    likeness = features @ features.T
    assert np.diag(likeness) == pytest.approx(1, abs=1e-5)
    assert likeness[0, 1] > 0.5 > 0.2 > likeness[0, 2]
