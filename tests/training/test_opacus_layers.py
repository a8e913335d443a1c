"""One example's effect on the clipped sum, measured for each layer and option in each mode."""

import io
import pickle

import pytest

from leakspan import PrivacyError

torch = pytest.importorskip("torch")
opacus = pytest.importorskip("opacus")

from opacus.layers import DPGRU, DPLSTM, DPRNN, DPMultiheadAttention  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils import data  # noqa: E402

from leakspan.opacus import PrivacyEngine, account_engine  # noqa: E402
from leakspan.training.pytorch import layers  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*weight_norm")
CLIP = 1e-2
ROWS = 5
MODES = ("hooks", "per_layer", "functorch", "ew", "ghost")
HOOKS = ("hooks", "per_layer")
MAPPED = (*HOOKS, "functorch")
HOOKED = (*MAPPED, "ghost")


class Model(nn.Module):
    """`use(layer, inputs)`, then a fixed map to three classes, so that only `layer` is trained."""

    def __init__(self, layer, use=None):
        super().__init__()
        self.layer, self.use = layer, use

    def forward(self, inputs):
        outputs = (self.use(self.layer, inputs) if self.use else self.layer(inputs)).flatten(1)
        return outputs @ torch.randn(outputs.shape[1], 3, generator=torch.Generator().manual_seed(1))


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.inner = nn.Parameter(torch.ones(4)), nn.Linear(4, 4)

    def forward(self, inputs, gain=1):
        return self.inner(inputs * self.scale) * gain


class Amplified(nn.Linear):
    def forward(self, inputs):
        return 10 * super().forward(inputs)


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(4))

    def forward(self, inputs):
        self.mean += inputs.detach().mean(dim=0)
        return inputs


def numbers(*shape):
    return lambda: torch.randn(ROWS, *shape)


def words():
    """The last example repeats one word, and the first is all padding."""
    drawn = torch.randint(6, (ROWS, 40))
    drawn[0], drawn[-1] = 0, 3
    return drawn


def tied():
    table, head = nn.Embedding(6, 4), nn.Linear(4, 6, bias=False)
    head.weight = table.weight
    return Model(nn.Sequential(table, head))


def hooked():
    layer = nn.Linear(4, 3)
    layer.register_forward_hook(lambda _, inputs, output: 10 * output)
    return Model(layer)


def bias_only():
    layer = nn.Linear(4, 3)
    layer.weight.requires_grad = False
    return Model(layer)


def bag(mode):
    return Model(nn.EmbeddingBag(6, 4, mode=mode), lambda f, x: f(x.flatten(), torch.arange(len(x)) * 40))


def recurrent(kind, **options):
    return Model(kind(4, 3, batch_first=True, **options), lambda f, x: f(x)[0])


def packed(layer, inputs):
    lengths = 1 + (inputs[:, 0, 0] > 0).long()
    sequences = nn.utils.rnn.pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    return layer(sequences)[1][0]


def convolution(axes, use=None, **options):
    kind = layers.CONVOLUTIONS[axes - 1]
    return lambda: Model(kind(2, 4, **{"kernel_size": 3, **options}), use), numbers(2, *[6, 5, 5][:axes])


def ghost_refuses(reason):
    return {"ghost": reason}


# name: (model, inputs, the modes that must bound it, the modes that must refuse it and why)
CASES = {
    "linear": (lambda: Model(nn.Linear(4, 3)), numbers(4), MODES, {}),
    "linear, bias only": (bias_only, numbers(3, 4), HOOKED, {}),
    "linear on a sequence": (lambda: Model(nn.Linear(4, 3)), numbers(7, 4), MODES, {}),
    "linear on a grid": (lambda: Model(nn.Linear(4, 3)), numbers(2, 3, 4), MODES, {}),
    "linear on terms that cancel": (
        lambda: Model(nn.Linear(4, 1, bias=False), lambda f, x: f(x + 3e3).softmax(dim=1)),
        numbers(7, 4),
        ("hooks", "ghost"),
        {},
    ),
    "dropout and views": (
        lambda: Model(nn.Sequential(nn.Dropout(0), nn.Linear(3, 2)), lambda f, x: f(x.transpose(1, 2))),
        numbers(3, 4),
        MODES,
        {},
    ),
    "embedding": (lambda: Model(nn.Embedding(6, 4)), words, MODES, {}),
    "embedding, padding_idx": (lambda: Model(nn.Embedding(6, 4, padding_idx=0)), words, MODES, {}),
    "embedding, sparse": (
        lambda: Model(nn.Embedding(6, 4, sparse=True)),
        words,
        HOOKS,
        ghost_refuses("sparse"),
    ),
    **{
        f"bag, {mode}": (lambda mode=mode: bag(mode), words, HOOKS, ghost_refuses("EmbeddingBag"))
        for mode in ("sum", "mean")
    },
    **{
        f"conv{axes}d, {options}": (*convolution(axes, **options), MODES if axes < 3 else HOOKED, {})
        for axes in (1, 2, 3)
        for options in (
            {"padding": "valid"},
            {"padding": 2, "stride": 2, "dilation": 2, "groups": 2},
            {"padding": "same", "kernel_size": 2, "bias": False},
        )
    },
    **{
        f"conv{axes}d, {pad}": (*convolution(axes, padding=2, padding_mode=pad), MAPPED, ghost_refuses(pad))
        for axes, pad in enumerate(("reflect", "replicate", "circular"), start=1)
    },
    "conv2d, channels last": (
        *convolution(2, lambda f, x: f(x.contiguous(memory_format=torch.channels_last))),
        MODES,
        {},
    ),
    "conv2d, batch innermost": (
        *convolution(2, lambda f, x: f(x.movedim(0, -1).contiguous().movedim(-1, 0))),
        HOOKED,
        {},
    ),
    "conv1d, reused": (lambda: Model(nn.Conv1d(2, 2, 2), lambda f, x: f(f(x))), numbers(2, 5), MODES, {}),
    "layer norm": (lambda: Model(nn.LayerNorm((3, 4))), numbers(2, 3, 4), MODES, {}),
    "rms norm": (lambda: Model(nn.RMSNorm(4)), numbers(3, 4), HOOKED, {}),
    "group norm": (lambda: Model(nn.GroupNorm(2, 4)), numbers(4, 3), MODES, {}),
    "instance norm 1d": (lambda: Model(nn.InstanceNorm1d(2, affine=True)), numbers(2, 4), MODES, {}),
    "instance norm 2d": (lambda: Model(nn.InstanceNorm2d(2, affine=True)), numbers(2, 3, 3), MODES, {}),
    "instance norm 3d": (lambda: Model(nn.InstanceNorm3d(2, affine=True)), numbers(2, 2, 2, 2), MODES, {}),
    "rnn": (lambda: recurrent(DPRNN), numbers(3, 4), HOOKED, {}),
    "gru": (lambda: recurrent(DPGRU, num_layers=2), numbers(3, 4), HOOKED, {}),
    "lstm": (lambda: recurrent(DPLSTM, bidirectional=True), numbers(3, 4), HOOKED, {}),
    "attention": (
        lambda: Model(DPMultiheadAttention(4, 2, batch_first=True), lambda f, x: f(x, x, x)[0]),
        numbers(3, 4),
        HOOKED,
        {},
    ),
    "sequence bias": (
        lambda: Model(layers.SequenceBias(4, batch_first=True)),
        numbers(3, 4),
        HOOKS,
        ghost_refuses("SequenceBias"),
    ),
    "no rule": (
        lambda: Model(nn.ConvTranspose1d(2, 2, 3)),
        numbers(2, 4),
        MAPPED,
        ghost_refuses("Transpose"),
    ),
    "subclass": (lambda: Model(Amplified(4, 3)), numbers(4), MAPPED, ghost_refuses("Amplified")),
    "bare parameter": (
        lambda: Model(Scale(), lambda f, x: f(x, gain=9)),
        numbers(4),
        MAPPED,
        ghost_refuses("Scale"),
    ),
    "forward hook": (hooked, numbers(4), HOOKS, ghost_refuses("has a hook")),
    "tied weights": (tied, words, MAPPED, ghost_refuses("shares a weight")),
    "linear, reused": (lambda: Model(nn.Linear(4, 4), lambda f, x: f(f(x))), numbers(4), (*MAPPED, "ew"), {}),
    "weight used outside its layer": (
        lambda: Model(nn.Embedding(6, 4), lambda f, x: functional.linear(f(x), f.weight)),
        words,
        MAPPED,
        ghost_refuses("escaped clipping"),
    ),
    "weight norm": (
        lambda: Model(nn.utils.weight_norm(nn.Linear(4, 3))),
        numbers(4),
        (),
        dict.fromkeys(MODES, "does not see"),
    ),
    "tokens as rows": (
        lambda: Model(nn.Linear(4, 3), lambda f, x: f(x.flatten(0, 1)).view(len(x), -1)),
        numbers(2, 4),
        (),
        dict.fromkeys(HOOKED, "for each example"),
    ),
    "shared positions": (
        lambda: Model(
            nn.ModuleList([nn.Linear(4, 4), nn.Embedding(3, 4)]),
            lambda f, x: f[0](x) + f[1](torch.arange(3)[None]),
        ),
        numbers(3, 4),
        (),
        dict.fromkeys(HOOKED, "one row for each"),
    ),
    "reused on a shared input": (
        lambda: Model(nn.Conv1d(2, 2, 1), lambda f, x: f(x) + f(torch.ones(1, 2, 3))),
        numbers(2, 3),
        (),
        dict.fromkeys(HOOKED, "one row for each"),
    ),
    "packed sequences": (
        lambda: Model(DPGRU(4, 3, batch_first=True), packed),
        numbers(2, 4),
        (),
        dict.fromkeys(HOOKED, "Packing"),
    ),
    "softmax over the batch": (
        lambda: Model(nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=0))),
        numbers(4),
        (),
        dict.fromkeys(MODES, "mixes"),
    ),
    "a buffer that learns": (
        lambda: Model(nn.Sequential(Remembering(), nn.Linear(4, 3))),
        numbers(4),
        (),
        dict.fromkeys(HOOKED, "buffer"),
    ),
}


def private(module, inputs, mode, reduction="mean", engine=None, batch=ROWS, criterion=None):
    """With no noise, and every example in every batch."""
    weights = layers.trained(module)
    settings = {"grad_sample_mode": mode, "max_grad_norm": CLIP}
    if mode == "per_layer":
        settings = {"clipping": mode, "max_grad_norm": [CLIP / len(weights) ** 0.5] * len(weights)}
    criterion = criterion or nn.CrossEntropyLoss(reduction=reduction)
    engine = engine or PrivacyEngine(adjacency="substitute", nominal_size=ROWS, seed=0)
    wrapped, optimiser, *ghost, loader = engine.make_private(
        module=module,
        optimizer=torch.optim.SGD(module.parameters(), lr=0),
        data_loader=data.DataLoader(data.TensorDataset(inputs, torch.arange(len(inputs)) % 3), batch),
        criterion=criterion,
        loss_reduction=reduction,
        noise_multiplier=0,
        **settings,
    )
    return wrapped, optimiser, ghost[0] if ghost else criterion, loader


def backward(wrapped, optimiser, criterion, loader):
    inputs, labels = next(iter(loader))
    optimiser.zero_grad()
    criterion(wrapped(inputs), labels).backward()


def clipped_sum(build, draw, rows, mode, reduction="mean", **options):
    torch.manual_seed(0)
    run = private(build(), draw()[:rows], mode, reduction, **options)
    backward(*run)
    run[1].step()
    total = torch.cat([weight.grad.flatten() for weight in run[1].params])
    return total * (run[1].expected_batch_size if reduction == "mean" else 1) / CLIP


def effects(*case, mode, **options):
    """What the second example and the last add to the sum of those before them, in clips."""
    sums = torch.stack([clipped_sum(*case, rows, mode, **options) for rows in (1, 2, ROWS - 1, ROWS)])
    return sums.diff(dim=0)[::2].norm(dim=1)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        pytest.param(name, mode, marks=[] if mode == "ghost" else pytest.mark.slow)
        for name, case in CASES.items()
        for mode in case[2]
    ],
)
def test_one_example_moves_the_sum_by_one_clip_at_most(name, mode):
    moved = effects(*CASES[name][:2], mode=mode)
    assert 0.5 < moved.max() < 1.002


@pytest.mark.parametrize("mode", MODES)
def test_a_summed_loss_is_clipped_alike(mode):
    assert effects(*CASES["linear on a sequence"][:2], mode=mode, reduction="sum") == pytest.approx(
        1, abs=1e-3
    )


@pytest.mark.parametrize(("name", "mode"), [(name, mode) for name, case in CASES.items() for mode in case[3]])
def test_the_rest_is_refused_with_the_cause(name, mode):
    build, draw, _, reasons = CASES[name]
    with pytest.raises(PrivacyError, match=reasons[mode]):
        clipped_sum(build, draw, ROWS, mode)


@pytest.mark.parametrize(("mode", "allowed"), [("hooks", layers.ROW_BY_ROW), ("ghost", layers.EXACT)])
def test_every_allowed_layer_is_swept(mode, allowed):
    swept = {type(part) for case in CASES.values() if mode in case[2] for part in case[0]().modules()}
    assert allowed <= swept


@pytest.mark.parametrize(
    "name",
    ["bag, sum", "conv2d, replicate", "conv2d, channels last", "forward hook", "bare parameter",
     "weight used outside its layer"],
)  # fmt: skip
def test_the_sweep_catches_the_faults_of_opacus_itself(name):
    build, draw, *_ = CASES[name]
    torch.manual_seed(0)
    moved = []
    for example in draw().split(1):
        run = private(build(), example, "ghost", engine=opacus.PrivacyEngine())
        backward(*run)
        moved.append(torch.cat([weight.grad.flatten() for weight in run[1].params]).norm() / CLIP)
    assert max(moved) > 1.05


def test_a_criterion_that_ignores_its_reduction_is_refused_with_ghost_clipping():
    def averaged(outputs, labels):
        return functional.cross_entropy(outputs, labels)

    with pytest.raises(PrivacyError, match="one loss for each example"):
        clipped_sum(*CASES["linear"][:2], ROWS, "ghost", criterion=averaged)


def test_a_registered_grad_sampler_is_refused(monkeypatch):
    monkeypatch.setitem(opacus.GradSampleModule.GRAD_SAMPLERS, nn.Linear, lambda *_: {})
    with pytest.raises(PrivacyError, match="grad sampler"):
        clipped_sum(*CASES["linear"][:2], ROWS, "hooks")


def test_a_gradient_added_after_ghost_clipping_is_not_applied():
    run = private(Model(nn.Linear(4, 3)), torch.randn(ROWS, 4), "ghost", "sum")
    backward(*run)
    clipped = run[1].params[0].grad.clone()
    run[1].params[0].grad += CLIP / 10
    run[1].step()
    assert torch.allclose(run[1].params[0].grad, clipped, atol=CLIP / 1000)


@pytest.mark.parametrize("mode", ["hooks", "per_layer", "ghost"])
@pytest.mark.parametrize("name", ["embedding", "conv2d, channels last"])
def test_an_empty_batch_is_a_step_for_every_layer(name, mode):
    engine = PrivacyEngine(adjacency="substitute", nominal_size=10**6, seed=0)
    run = private(CASES[name][0](), CASES[name][1](), mode, engine=engine, batch=1)
    backward(*run)
    run[1].step()
    assert len(engine.accountant) == 1
    assert not any(weight.grad.any() for weight in run[1].params)


def two_layers():
    return nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.LayerNorm(4), nn.Linear(4, 3))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "change",
    [
        lambda module: module[0].requires_grad_(True),
        lambda module: module[1].requires_grad_(False),
        lambda module: module.append(nn.Linear(3, 3)),
    ],
)
def test_a_changed_set_of_trainable_weights_is_refused(change, mode):
    module = two_layers()
    run = private(module, torch.randn(ROWS, 4), mode)
    change(module)
    with pytest.raises(PrivacyError, match="trainable weights has changed"):
        (backward(*run), run[1].step())
    assert all(weight.grad is None for weight in module.parameters())


@pytest.mark.parametrize("mode", ["hooks", "ghost"])
def test_a_layer_can_be_unfrozen_by_making_the_model_private_again(mode):
    engine, inputs = PrivacyEngine(adjacency="substitute", seed=0), torch.randn(ROWS, 4)
    module = private(two_layers(), inputs, mode, engine=engine)[0].to_standard_module()
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
    run = private(module.requires_grad_(True), inputs, mode, engine=engine)
    backward(*run)
    run[1].step()
    assert module[0].weight.grad.any()


def pickled_tensors(thing):
    found = []

    class Finder(pickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, torch.TypedStorage):
                found.append(part.data_ptr())
                return "storage"
            return None

    Finder(io.BytesIO()).dump(thing)
    return set(found)


def held_tensors(wrapped):
    holders = [*wrapped.modules(), *wrapped.parameters()]
    kept = [value for holder in holders for value in vars(holder).values()]
    inputs = [call for holder in holders for call in vars(holder).get("activations", [])]
    gradients = [weight.grad for weight in wrapped.parameters()]
    return [value for value in (*kept, *gradients) if torch.is_tensor(value)] + inputs


@pytest.mark.parametrize("mode", ["hooks", "ew", "ghost"])
@pytest.mark.parametrize("stop", ["forward", "backward", "part of a batch"])
def test_a_model_saved_in_the_middle_of_a_step_holds_only_its_weights(stop, mode):
    module, inputs = two_layers(), torch.randn(ROWS, 4)
    run = private(module, inputs, mode)
    if stop == "forward":
        run[0](inputs)
    else:
        backward(*run)
    if stop == "part of a batch":
        run[1].signal_skip_step()
        run[1].step()
    weights = {weight.data_ptr() for weight in module.parameters()}
    assert pickled_tensors(run[0]) == pickled_tensors(module) == weights
    file = io.BytesIO()
    torch.save(run[0], file)
    file.seek(0)
    assert torch.load(file, weights_only=False)(inputs).shape == (ROWS, 3)


@pytest.mark.parametrize("mode", ["hooks", "per_layer", "ew", "ghost"])
@pytest.mark.parametrize("mistake", ["another batch", "the original optimiser", "the closure fails"])
def test_a_refused_step_erases_its_examples(mistake, mode):
    run = private(two_layers(), torch.randn(ROWS, 4), mode)
    backward(*run[:3], [(torch.randn(2, 4), torch.tensor([0, 1]))])
    assert held_tensors(run[0])
    steps = {
        "another batch": run[1].step,
        "the original optimiser": run[1].original_optimizer.step,
        "the closure fails": lambda: run[1].step(lambda: 1 / 0),
    }
    with pytest.raises((PrivacyError, ZeroDivisionError)):
        steps[mistake]()
    assert not held_tensors(run[0])
    backward(*run)
    run[1].step()


@pytest.mark.parametrize(
    ("name", "reason"),
    [("linear", None), ("bag, sum", "EmbeddingBag"), ("conv2d, channels last", "Conv2d"),
     ("linear on terms that cancel", "one output")],
)  # fmt: skip
def test_a_ghost_run_of_opacus_itself_is_priced_only_with_its_layers_checked(name, reason):
    theirs = opacus.PrivacyEngine()
    module, optimiser, _, loader = private(CASES[name][0](), CASES[name][1](), "ghost", engine=theirs)
    given = {"optimizer": optimiser, "data_loader": loader}
    with pytest.raises(PrivacyError, match="Pass the module"):
        account_engine(theirs, **given)
    if reason is None:
        assert account_engine(theirs, **given, module=module).epsilon.substitute == 0
        optimiser.params[0].requires_grad = False
    with pytest.raises(PrivacyError, match=reason or "has changed"):
        account_engine(theirs, **given, module=module)
