"""The manual's recipes for Lightning and Hugging Face, and what they needed of the engine."""

import collections
import io
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from leakspan import InputError, PrivacyError

torch = pytest.importorskip("torch")
pytest.importorskip("opacus")

from torch import nn  # noqa: E402
from torch.utils import data  # noqa: E402

from leakspan.opacus import DPLightningDataModule, PrivacyEngine  # noqa: E402
from leakspan.training.pytorch import positions  # noqa: E402
from leakspan.training.pytorch.collating import WithEmpty  # noqa: E402
from tests.training.test_opacus_layers import ROWS, Model, effects, private, words  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Pair = collections.namedtuple("Pair", "tokens text")


def recipe(heading):
    page = (Path(__file__).parents[2] / "docs/opacus.md").read_text()
    return re.search(r"```python\n(.*?)```", page.partition(f"## {heading}\n")[2], re.DOTALL)[1]


def test_an_empty_batch_has_the_form_of_the_others_and_no_text():
    item = {"x": torch.ones(3), "note": "diabetic", "pair": Pair(np.ones(2), "Ann")}
    empty = WithEmpty(data.default_collate, [item])([])
    assert (empty["x"].shape, empty["note"]) == ((0, 3), [])
    assert (empty["pair"].tokens.shape, empty["pair"].text) == ((0, 2), ())
    assert WithEmpty(list, [torch.ones(3)])([]) == []
    assert WithEmpty(lambda items: torch.stack(items, dim=1), [torch.ones(3)])([]).shape == (3, 0)


@pytest.mark.parametrize("mode", ["hooks", "per_layer", "ew", "ghost"])
def test_only_an_empty_batch_may_have_a_step_without_a_pass(mode):
    engine = PrivacyEngine(adjacency="substitute", nominal_size=10**6, seed=0)
    _, optimiser, _, loader = private(nn.Linear(4, 3), torch.randn(ROWS, 4), mode, engine=engine, batch=1)
    optimiser.noise_multiplier = 1
    assert len(next(iter(loader))[0]) == 0
    optimiser.step()
    assert len(engine.accountant) == 1
    assert all(weight.grad.all() for weight in optimiser.params)

    _, optimiser, _, loader = private(nn.Linear(4, 3), torch.randn(ROWS, 4), mode)
    next(iter(loader))
    with pytest.raises((PrivacyError, ValueError), match=r"not clipped|not initialized|not found"):
        optimiser.step()


def reloaded(extra):
    engine, file = PrivacyEngine(adjacency="substitute", seed=0), io.BytesIO()
    module = private(nn.Linear(4, 3), torch.randn(ROWS, 4), "hooks", engine=engine)[0]
    engine.save_checkpoint(path=file, module=module, checkpoint_dict={"extra": extra})
    file.seek(0)
    return engine.load_checkpoint(path=file, module=module)["extra"]


def test_a_checkpoint_may_hold_numpy_numbers_and_no_other_objects():
    assert reloaded([np.float64(0.25), np.float32(0.5), np.int64(-3), np.True_]) == [0.25, 0.5, -3, True]
    with pytest.raises(InputError, match="NumPy value"):
        reloaded(np.dtype(object))
    with pytest.raises(pickle.UnpicklingError):
        reloaded(Path("a"))


def language_model(name):
    transformers = pytest.importorskip("transformers")
    if name.startswith("bert"):
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
        quiet = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        model = transformers.BertModel(transformers.BertConfig(vocab_size=6, **sizes, **quiet), False)
    else:
        quiet = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(vocab_size=6, n_positions=40, n_embd=8, n_layer=1, n_head=2, **quiet)
        model = transformers.GPT2LMHeadModel(config)
    if name.endswith("positions"):
        for key, weight in model.named_parameters():
            weight.requires_grad = any(table in key for table in positions.TABLES.values())
    if name.endswith("lora"):
        peft = pytest.importorskip("peft")
        model = peft.get_peft_model(
            model, peft.LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True)
        )
    return Model(model, lambda f, x: f(input_ids=x)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("gpt2", "hooks"),
        ("bert", "hooks"),
        ("bert", "ghost"),
        *(
            (name, mode)
            for name in ("gpt2 positions", "bert positions", "gpt2 lora")
            for mode in ("hooks", "per_layer", "functorch", "ghost")
        ),
    ],
)
def test_one_example_moves_a_language_models_sum_by_one_clip_at_most(name, mode):
    assert 0.5 < effects(lambda: language_model(name), words, mode=mode).max() < 1.002


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "gpt2 lora"])
def test_a_models_own_loss_is_refused_where_one_text_would_scale_the_others(name):
    (model,) = language_model(name).children()
    tokens = torch.randint(6, (ROWS, 8))
    module = private(model, tokens, "hooks")[0]
    padded = tokens.clone()
    padded[1:, 3:] = -100
    module(input_ids=tokens, labels=tokens).loss.backward()
    module.zero_grad()
    module(input_ids=tokens, labels=padded).logits.mean().backward()
    module.zero_grad()
    for as_dictionary in (True, False):
        with pytest.raises(PrivacyError, match="mean over the batch's tokens"):
            module(input_ids=tokens, labels=padded, return_dict=as_dictionary)[0].backward()
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.slow
def test_every_listed_position_table_is_swept():
    kinds = {type(part) for name in ("gpt2", "bert") for part in language_model(name).modules()}
    assert set(positions.TABLES) <= {f"{kind.__module__}.{kind.__name__}" for kind in kinds}


@pytest.mark.slow
def test_the_lora_recipe_trains_within_its_target():
    pytest.importorskip("peft")
    names = {}
    # So small a batch is often empty.
    exec(recipe("A Hugging Face language model with LoRA").replace("batch_size=16", "batch_size=2"), names)
    assert 2.9 < names["engine"].get_epsilon(1e-5) <= 3
    assert all(weight.any() for key, weight in names["model"].named_parameters() if "lora_B" in key)


@pytest.mark.slow
@pytest.mark.parametrize("package", ["lightning", "pytorch_lightning"])
def test_the_lightning_recipe_trains_within_its_target(package, tmp_path, monkeypatch):
    pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(recipe("Lightning").replace("import lightning\n", f"import {package} as lightning\n"), names)
    model = names["model"]
    assert len(model.engine.accountant) == 50
    assert 2.9 < model.engine.get_epsilon(1e-5) <= 3
    assert (model.layer(names["features"]).argmax(dim=1) == names["labels"]).float().mean() > 0.75
    saved = torch.load(next(tmp_path.rglob("*.ckpt")))
    resumed = names["Classifier"]()
    resumed.on_load_checkpoint(saved)
    assert len(resumed.engine.accountant) == 50


def test_a_data_module_must_use_the_engines_nominal_size():
    class Module:
        def train_dataloader(self):
            return data.DataLoader(data.TensorDataset(torch.randn(9, 4)), batch_size=3)

    layer = nn.Linear(4, 3)
    given = {"module": layer, "optimizer": torch.optim.SGD(layer.parameters()), "max_grad_norm": 1}
    engine = PrivacyEngine(adjacency="add-remove", nominal_size=10)
    exact, nominal = (DPLightningDataModule(Module(), nominal_size=n).train_dataloader() for n in (None, 10))
    with pytest.raises(InputError, match="same nominal_size"):
        engine.make_private(**given, data_loader=exact, noise_multiplier=1)
    assert engine.make_private(**given, data_loader=nominal, noise_multiplier=1)[2].sample_rate == 0.3
