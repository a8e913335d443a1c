import copy
import io
import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from leakspan import InputError, PrivacyError
from leakspan.accounting import Steps, account
from leakspan.ledger import create_ledger, renew_ledger
from leakspan.report import show
from leakspan.report.views.models.pytorch import engine_view
from leakspan.training.networks import network
from leakspan.training.networks.descent import final, noiseless_steps
from leakspan.training.networks.recipe import Recipe
from tests.needs import missing

try:
    import opacus
    import torch
    from opacus.schedulers import ExponentialGradClip, ExponentialNoise
    from opacus.utils.batch_memory_manager import BatchMemoryManager
    from torch import nn
    from torch.utils import data

    from leakspan.opacus import Assumption, PrivacyEngine, account_engine
except ImportError:
    opacus = None

FALSE_ALARM = 1e-4
TARGET = {"target_epsilon": 3.0, "target_delta": 1e-5, "epochs": 5, "max_grad_norm": 1.0}
NOISE = {"noise_multiplier": 1, "max_grad_norm": 1.0}
pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook", "ignore:Secure RNG")


@pytest.fixture(autouse=True)
def _torch_extra():
    if opacus is None:
        missing("the torch extra is not installed")


def parts(rows=200, batch=40, inputs=4, optimiser=None, **loading):
    torch.manual_seed(0)
    features = torch.randn(rows, inputs)
    dataset = data.TensorDataset(features, (features[:, 0] > 0).long())
    module = nn.Sequential(nn.Linear(inputs, 8), nn.ReLU(), nn.Linear(8, 3))
    loading = loading or {"shuffle": True}
    return {
        "module": module,
        "optimizer": (optimiser or torch.optim.Adam)(module.parameters(), lr=0.05),
        "data_loader": data.DataLoader(dataset, batch_size=batch, **loading),
    }


def loop(wrapped, epochs=1, batches=None):
    """The loop of Opacus's tutorials."""
    module, optimiser, *ghost, loader = wrapped
    criterion = ghost[0] if ghost else nn.CrossEntropyLoss()
    for _ in range(epochs):
        for features, labels in loader if batches is None else batches:
            optimiser.zero_grad()
            criterion(module(features), labels).backward()
            optimiser.step()


def flat(module):
    return torch.cat([parameter.detach().ravel() for parameter in module.parameters()]).numpy()


def engine(**options):
    return PrivacyEngine(**{"adjacency": "substitute", "seed": 0, **options})


@pytest.mark.parametrize("mode", ["hooks", "ghost"])
@pytest.mark.parametrize("adjacency", ["substitute", "add-remove"])
@pytest.mark.filterwarnings("ignore:The data set's exact size")
def test_an_opacus_loop_learns_and_never_passes_its_target(adjacency, mode):
    given, ours = parts(800, 32), engine(adjacency=adjacency)
    wrapped = ours.make_private_with_epsilon(**given, **TARGET, grad_sample_mode=mode)
    loop(wrapped, epochs=5)
    features, labels = given["data_loader"].dataset.tensors
    with torch.no_grad():
        assert (wrapped[0](features).argmax(dim=1) == labels).float().mean() > 0.85
    trained = flat(wrapped[0])
    with pytest.raises(PrivacyError, match="pays for 125 steps"):
        loop(wrapped)
    assert np.array_equal(flat(wrapped[0]), trained)
    assert 2.999 < ours.get_epsilon(1e-5) == ours.report().guarantee.epsilon <= 3
    assert wrapped[1].noise_multiplier == pytest.approx(
        1.287 if adjacency == "substitute" else 1.013, abs=2e-3
    )


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_without_noise_it_agrees_with_the_built_in_trainer(optimiser):
    given = parts(batch=200, optimiser={"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimiser])

    def weights():
        return tuple(
            np.column_stack([layer.weight.detach(), layer.bias.detach()]).astype(float)
            for layer in given["module"][::2]
        )

    features, labels = (tensor.numpy() for tensor in given["data_loader"].dataset.tensors)
    recipe = Recipe("mlp", 8, optimiser, sampling_rate=1, steps=6, learning_rate=0.05)
    expected = final(
        noiseless_steps(features, labels, recipe, clipped=True, initial=weights(), generator=None)
    )
    ours = engine()
    loop(ours.make_private(**given, noise_multiplier=0, max_grad_norm=1.0), epochs=6)
    assert network.flatten(weights()) == pytest.approx(network.flatten(expected), abs=1e-5)
    assert ours.get_epsilon(1e-5) == np.inf


@pytest.mark.parametrize(("mode", "physical"), [("hooks", 7), ("ghost", 7), ("ghost", 1000)])
def test_ghost_clipping_and_split_batches_give_the_same_model_at_the_same_cost(mode, physical):
    plain, ours = engine(), engine()
    expected = plain.make_private_with_epsilon(**parts(), **TARGET)
    loop(expected)
    wrapped = ours.make_private_with_epsilon(**parts(), **TARGET, grad_sample_mode=mode)
    with BatchMemoryManager(
        data_loader=wrapped[-1], max_physical_batch_size=physical, optimizer=wrapped[1]
    ) as split:
        assert len(split) == np.ceil(200 / physical)
        loop(wrapped, batches=split)
    assert flat(wrapped[0]) == pytest.approx(flat(expected[0]), abs=1e-3)
    assert ours.report().accounting == plain.report().accounting


@pytest.mark.parametrize(
    "settings",
    [
        {"max_grad_norm": 2.0},
        {"max_grad_norm": 2.0, "grad_sample_mode": "ghost"},
        {"max_grad_norm": [1.0] * 4, "clipping": "per_layer"},
    ],
)
def test_the_noise_has_the_size_of_the_real_clip_over_the_nominal_batch(settings):
    wrapped = engine(nominal_size=40).make_private(
        **parts(3, 100, 4000, torch.optim.SGD), noise_multiplier=5, **settings
    )
    if len(settings) > 1:
        # A scheduler that changes this number changes neither ghost nor per-layer clipping.
        ExponentialGradClip(wrapped[1], gamma=0.1).step()
    before = flat(wrapped[0])
    loop(wrapped)
    noise = (flat(wrapped[0]) - before) / (0.05 * 5 * 2 / 40)
    assert [stats.kstest(noise / k, "norm").pvalue > FALSE_ALARM for k in (0.9, 1, 1.1)] == [
        False,
        True,
        False,
    ]


def test_torchs_seed_repeats_neither_noise_nor_batches():
    runs = [engine(seed=None).make_private(**parts(), **NOISE) for _ in range(2)]
    batches = []
    for wrapped in runs:
        torch.manual_seed(0)
        batches.append(next(iter(wrapped[-1].batch_sampler)))
        loop(wrapped)
    assert batches[0] != batches[1]
    assert not np.allclose(flat(runs[0][0]), flat(runs[1][0]))


@pytest.mark.parametrize(("rows", "batch"), [(500, 400), (930, 10)])
def test_the_rate_accounted_is_the_rate_sampled(rows, batch):
    ours = engine()
    wrapped = ours.make_private(**parts(rows, batch), **NOISE)
    loop(wrapped)
    assert ours.report().accounting.schedule == (
        Steps(batch / rows, 1, len(parts(rows, batch)["data_loader"])),
    )
    sizes = [len(drawn) for _ in range(20) for drawn in wrapped[-1].batch_sampler]
    agrees = [
        stats.binomtest(sum(sizes), rows * len(sizes), k * batch / rows).pvalue > FALSE_ALARM
        for k in (0.92, 1, 1.08)
    ]
    assert agrees == [False, True, False]


def test_a_nominal_size_hides_the_exact_one_and_the_report_says_which():
    plans = set()
    for rows in (199, 201):
        ours = engine(adjacency="add-remove", nominal_size=200)
        _, optimiser, loader = ours.make_private_with_epsilon(**parts(rows), **TARGET)
        plans.add(
            (optimiser.noise_multiplier, optimiser.expected_batch_size, loader.sample_rate, len(loader))
        )
    assert len(plans) == 1
    assert Assumption.NOMINAL_SIZE in ours.report().assumptions
    with pytest.warns(UserWarning, match="exact size"):
        public = engine(adjacency="add-remove").report()
    assert Assumption.PUBLIC_SIZE in public.assumptions
    assert engine_view(public).json["nominal_size"] is None


@pytest.mark.parametrize("mode", ["hooks", "ghost"])
def test_empty_batches_are_steps_and_cannot_be_skipped(mode):
    ours = engine()
    wrapped = ours.make_private(**parts(20, 1), **NOISE, grad_sample_mode=mode)
    loop(wrapped)
    assert len(ours.accountant) == 20
    assert np.isfinite(flat(wrapped[0])).all()
    with pytest.raises(PrivacyError, match="even an empty one"):
        loop(wrapped, batches=(batch for batch in wrapped[-1] if len(batch[0])))


def test_looking_at_a_batch_and_leaving_an_epoch_early_are_allowed():
    ours = engine()
    wrapped = ours.make_private(**parts(), **NOISE)
    next(iter(wrapped[-1]))
    loop(wrapped, batches=itertools.islice(wrapped[-1], 2))
    loop(wrapped)
    assert len(ours.accountant) == 7


def test_a_nan_example_leaves_no_mark():
    given = parts(batch=200)
    given["data_loader"].dataset.tensors[0][0] = torch.nan
    ghostly = engine().make_private(**copy.deepcopy(given), **NOISE, grad_sample_mode="ghost")
    wrapped = engine().make_private(**given, **NOISE)
    loop(wrapped, epochs=2)
    assert np.isfinite(flat(wrapped[0])).all()
    with pytest.raises(PrivacyError, match="not finite"):
        loop(ghostly)


@pytest.mark.parametrize(
    ("mistake", "mode", "reason"),
    [
        (lambda given, wrapped: loop(wrapped, batches=given["data_loader"]), "hooks", "next batch"),
        (
            lambda given, wrapped: loop(wrapped, batches=((x[:9], y[:9]) for x, y in wrapped[-1])),
            "hooks",
            "next batch",
        ),
        (lambda given, wrapped: loop(wrapped, batches=[next(iter(wrapped[-1]))] * 2), "ghost", "next batch"),
        (
            lambda given, wrapped: loop((wrapped[0], given["optimizer"], wrapped[-1])),
            "hooks",
            "no clipping and no noise",
        ),
        (lambda given, wrapped: loop((*wrapped[:2], wrapped[-1])), "ghost", "not clipped"),
        (
            lambda given, wrapped: (ExponentialNoise(wrapped[1], gamma=0.9).step(), loop(wrapped)),
            "hooks",
            "noise multiplier",
        ),
    ],
)
def test_a_loop_that_would_falsify_the_accounting_is_stopped(mistake, mode, reason):
    given = parts()
    wrapped = engine().make_private_with_epsilon(**given, **TARGET, grad_sample_mode=mode)
    with pytest.raises(PrivacyError, match=reason):
        mistake(given, wrapped)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda: {"poisson_sampling": False}, "not Poisson sampling"),
        (lambda: parts(sampler=data.WeightedRandomSampler([1] * 200, 200)), "weighted sampler"),
        (lambda: parts(sampler=data.SubsetRandomSampler(range(9))), "SubsetRandomSampler"),
        (lambda: parts(sampler=data.RandomSampler(range(200), replacement=True)), "RandomSampler"),
        (lambda: parts(batch=None), "plain batch_size"),
        (lambda: {"data_loader": data.DataLoader(data.ChainDataset([]))}, "IterableDataset"),
        (lambda: {"clipping": "adaptive"}, "Adaptive"),
        (lambda: {"noise_generator": torch.Generator()}, "predicted"),
        (lambda: {"rand_on_empty": True}, "made-up"),
        (lambda: {"criterion": nn.CrossEntropyLoss(weight=torch.ones(3))}, "total weight"),
        (lambda: {"criterion": nn.CrossEntropyLoss(), "loss_reduction": "sum"}, "size of the batch"),
        (lambda: {"criterion": nn.CrossEntropyLoss(reduction="sum")}, "size of the batch"),
        (lambda: {"module": nn.BatchNorm1d(4).requires_grad_(False)}, "statistics of the batch"),
        (lambda: {"module": nn.BatchNorm1d(4, track_running_stats=False).eval()}, "statistics of the batch"),
        (lambda: {"module": nn.InstanceNorm1d(4, track_running_stats=True)}, "statistics of the batch"),
        (lambda: {"module": nn.Linear(4, 2).half()}, "half precision"),
        (lambda: {"module": nn.Embedding(4, 2, max_norm=1)}, "max_norm"),
    ],
)
def test_set_ups_with_false_accounting_are_refused_with_the_reason(change, reason):
    with pytest.raises(PrivacyError, match=reason):
        engine().make_private_with_epsilon(**{**parts(), **TARGET, **change()})


def test_a_frozen_batch_norm_is_allowed_only_while_it_stays_in_eval_mode():
    given = parts()
    given["module"].insert(0, nn.BatchNorm1d(4).requires_grad_(False).eval())
    wrapped = engine().make_private_with_epsilon(**given, **TARGET)
    loop(wrapped)
    assert not given["module"][0].running_mean.any()
    wrapped[0].train()
    with pytest.raises(PrivacyError, match="statistics of the batch"):
        loop(wrapped)


def test_ghost_clipping_clips_a_model_with_one_output():
    features, trained = 10 * parts()["data_loader"].dataset.tensors[0], []
    for mode in ("hooks", "ghost"):
        torch.manual_seed(0)
        module, criterion = nn.Linear(4, 1), nn.BCEWithLogitsLoss()
        dataset = data.TensorDataset(features, (features[:, :1] > 0).float())
        module, optimiser, *ghost, loader = engine().make_private(
            module=module,
            optimizer=torch.optim.SGD(module.parameters(), lr=0.1),
            data_loader=data.DataLoader(dataset, batch_size=40),
            criterion=criterion,
            noise_multiplier=0,
            max_grad_norm=1.0,
            grad_sample_mode=mode,
        )
        loop((module, optimiser, *(ghost or [criterion]), loader))
        trained.append(flat(module))
    assert trained[1] == pytest.approx(trained[0], abs=1e-5)


def test_a_penalty_that_escapes_ghost_clipping_is_assumed_away_and_stopped_when_it_shows():
    ours = engine()
    module, optimiser, criterion, loader = ours.make_private(**parts(), **NOISE, grad_sample_mode="ghost")
    assert {Assumption.GHOST_NORMS, Assumption.FRESH_BATCHES} <= set(ours.report().assumptions)
    assert Assumption.GHOST_NORMS not in engine().report().assumptions
    assert engine_view(ours.report()).json["assumptions"] == ours.report().assumptions

    def penalised(outputs, labels):
        return criterion(outputs, labels) + 10 * sum(weight.square().sum() for weight in module.parameters())

    with pytest.raises(PrivacyError, match="escaped clipping"):
        loop((module, optimiser, penalised, loader))


@pytest.mark.parametrize("mode", ["hooks", "ghost"])
def test_saved_parameters_carry_no_noiseless_gradient(mode):
    given, file = parts(), io.BytesIO()
    loop(engine().make_private(**given, **NOISE, grad_sample_mode=mode))
    torch.save(list(given["module"].parameters()), file)
    file.seek(0)
    attached = [value for saved in torch.load(file, weights_only=False) for value in vars(saved).values()]
    assert not any(map(torch.is_tensor, attached))


def test_a_target_cannot_be_dodged_by_wrapping_again():
    ours = engine()
    ours.make_private_with_epsilon(**parts(), **TARGET)
    with pytest.raises(InputError, match="new engine"):
        ours.make_private_with_epsilon(**parts(), **TARGET)
    with pytest.raises(InputError, match="new engine"):
        ours.make_private(**parts(), **NOISE)


def test_checkpoints_carry_the_cost_forward_and_refund_nothing(tmp_path):
    first, resumed = engine(), engine(seed=None)
    wrapped = first.make_private_with_epsilon(**parts(), **TARGET)
    loop(wrapped, epochs=2)
    first.save_checkpoint(path=tmp_path / "run.pt", module=wrapped[0], optimizer=wrapped[1])
    loop(wrapped)
    first.load_checkpoint(path=tmp_path / "run.pt", module=wrapped[0], optimizer=wrapped[1])
    assert len(first.accountant) == 15
    later = resumed.make_private_with_epsilon(**parts(), **TARGET)
    resumed.load_checkpoint(path=tmp_path / "run.pt", module=later[0], optimizer=later[1])
    assert np.array_equal(flat(later[0]), flat(wrapped[0]))
    loop(later, epochs=3)
    with pytest.raises(PrivacyError, match="pays for 25 steps"):
        loop(later)
    assert resumed.report().guarantee.rehearsal
    torch.save({"module_state_dict": Recipe()}, tmp_path / "object.pt")
    with pytest.raises(pickle.UnpicklingError):
        resumed.load_checkpoint(path=tmp_path / "object.pt", module=later[0])


def test_the_ledger_pays_for_the_whole_plan_first(tmp_path, capsys):
    ledger = create_ledger(
        tmp_path / "b.db", epsilon=5, delta=1e-4, adjacency="substitute", envelopes={"training": (4, 5e-5)}
    )
    with pytest.raises(PrivacyError, match="unit='person'"):
        engine(ledger=ledger)
    paying = {"ledger": ledger, "unit": "person", "seed": None}
    with pytest.raises(InputError, match="planned in full"):
        engine(**paying).make_private(**parts(), **NOISE)
    renew_ledger(ledger, epsilon=5, delta=1e-4, period="May")
    ours = engine(**paying)
    ours.make_private_with_epsilon(**parts(), **TARGET)
    (entry,) = ledger.statement().paid
    assert 2.999 < entry.charge.substitute.epsilon <= 3
    assert (entry.charge.add_remove, entry.number) == (None, ours.report().entry)
    show(ours.report())
    assert "For a person in all periods ε = 10," in " ".join(capsys.readouterr().out.split())
    with pytest.raises(PrivacyError):
        engine(**paying).make_private_with_epsilon(**parts(), **TARGET)


def test_an_existing_engine_is_priced_at_the_rate_that_it_sampled():
    theirs = opacus.PrivacyEngine()
    _, optimiser, loader = wrapped = theirs.make_private(
        **parts(930, 10), noise_multiplier=0.9, max_grad_norm=1.0
    )
    loop(wrapped)
    report = account_engine(theirs, optimizer=optimiser, data_loader=loader)
    (steps,) = report.accounting.schedule
    assert 1 / 93 <= steps.sampling_rate < 1 / 93 + 1e-7
    assert report.epsilon.substitute == pytest.approx(
        account([Steps(1 / 93, 0.9, len(loader))]).epsilon.substitute, rel=1e-4
    )
    assert report.epsilon.add_remove == pytest.approx(theirs.get_epsilon(1e-5), abs=0.03)
    assert report.epsilon.add_remove < report.epsilon.substitute < report.epsilon.group
    assert Assumption.IDEAL_NOISE in report.assumptions


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (lambda: {"poisson_sampling": False}, "not Poisson sampling"),
        (lambda: {"noise_generator": torch.Generator()}, "seed"),
    ],
)
def test_an_existing_engine_with_false_accounting_gets_no_figure(settings, reason):
    theirs = opacus.PrivacyEngine()
    _, optimiser, loader = theirs.make_private(**parts(), **NOISE, **settings())
    with pytest.raises(PrivacyError, match=reason):
        account_engine(theirs, optimizer=optimiser, data_loader=loader)


def trained_for(steps, load=None, save=None):
    ours = engine()
    wrapped = ours.make_private(**parts(), **NOISE)
    if load:
        ours.load_checkpoint(path=load, module=wrapped[0])
    loop(wrapped, batches=itertools.islice(wrapped[-1], steps))
    if save:
        ours.save_checkpoint(path=save, module=wrapped[0])
    return ours, wrapped[0]


def test_another_run_with_the_same_settings_is_counted_in_full_and_once(tmp_path):
    trained_for(4, save=tmp_path / "other.pt")
    ours, module = trained_for(4)
    for _ in range(2):
        ours.load_checkpoint(path=tmp_path / "other.pt", module=module)
        assert len(ours.accountant) == 8


def test_two_branches_of_one_run_share_only_their_past(tmp_path):
    trained_for(2, save=tmp_path / "trunk.pt")
    trained_for(3, load=tmp_path / "trunk.pt", save=tmp_path / "branch.pt")
    ours, module = trained_for(4, load=tmp_path / "trunk.pt")
    ours.load_checkpoint(path=tmp_path / "branch.pt", module=module)
    assert len(ours.accountant) == 9


def test_a_checkpoint_past_the_target_leaves_the_model_as_it_was(tmp_path):
    trained_for(4, save=tmp_path / "other.pt")
    ours = engine()
    module, *_ = ours.make_private_with_epsilon(**parts(), **TARGET)
    before = flat(module)
    with pytest.raises(PrivacyError, match="noise multiplier"):
        ours.load_checkpoint(path=tmp_path / "other.pt", module=module)
    assert np.array_equal(flat(module), before)


def test_a_checkpoint_of_format_1_counts_as_another_run_and_once():
    ours, module = trained_for(4)
    for _ in range(2):
        ours.load_checkpoint(path=Path(__file__).with_name("checkpoint_format_1.pt"), module=module)
        assert ours.report().accounting.schedule == (Steps(0.2, 1, 9),)
