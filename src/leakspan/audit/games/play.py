"""`audit`: attack a DP-SGD training, and set what the attacks reach against what is proved."""

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

from leakspan import __version__
from leakspan.accounting.accountant import account
from leakspan.audit import limits
from leakspan.audit.canaries.names import Canary
from leakspan.audit.execution.checkpoint import fingerprint, open_checkpoint
from leakspan.audit.execution.cluster import executor_for
from leakspan.audit.execution.runner import Runner
from leakspan.audit.games.attacks import Attacker, Rules, default_canaries, named_canaries, worst_case_audit
from leakspan.audit.games.claim import Claim, claim_of
from leakspan.audit.games.records import FEWEST_ROWS, Sample, read_records
from leakspan.audit.games.results import Audited, AuditResult
from leakspan.audit.games.trials import Arena
from leakspan.audit.subjects.choice import TrainingChoice, chosen_training
from leakspan.audit.subjects.noise_check import NoiseCheck, check_noise
from leakspan.audit.subjects.replay import Replay, replay
from leakspan.audit.subjects.subject import Subject, spread_steps
from leakspan.audit.subjects.trainer import Trainer
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.progress import announce
from leakspan.core.randomness import simulation_seed
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource
from leakspan.training.model import Model
from leakspan.training.networks.recipe import Recipe
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.storage import load_model

_RUNS = {Audited.BUILT_IN: 2500, Audited.MODULE: 1000, Audited.TRAINER: 400}
_SLOTS = 1000
_SAMPLED_ROWS = 1000


def audit(
    table: DataSource | None = None,
    *,
    label: str | None = None,
    schema: SchemaSource | None = None,
    drop: Collection[str] = (),
    rows: int | None = None,
    options: ReadOptions | None = None,
    epsilon: float | None = None,
    adjacency: Adjacency | str | None = None,
    noise_multiplier: float | None = None,
    delta: float | None = None,
    recipe: Recipe | Mapping[str, Any] | None = None,
    trained: Model | Scorecard | PathLike | None = None,
    trainer: Callable[..., Any] | str | None = None,
    module: Callable[..., Any] | str | None = None,
    device: str = "cpu",
    divisor: float | None = None,
    canaries: Iterable[Canary | str] = (),
    game: Adjacency | str = Adjacency.SUBSTITUTE,
    runs: int | None = None,
    one_run: bool = False,
    slots: int | None = None,
    in_range: bool = False,
    confidence: float = 0.95,
    executor: Executor | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    fresh_weights: bool = False,
) -> AuditResult:
    """Attack DP-SGD: train many models on two neighbouring data sets, and try to tell them apart.

    The data:

    - `table`: a table, an .npz file or a pair of arrays. Without one, only the worst-case canary is
      played.
    - `label`, `schema`, `drop`, `options`: a table's column to predict, its description, its columns to
      leave out, and how its file is read.
    - `rows`: the size of a random sample. By default a table gives 1,000 rows; arrays, a trainer and a
      one-run audit use all the rows.

    The claim:

    - `epsilon` under `adjacency`, or else `noise_multiplier`; and `delta`.
    - `recipe`: the settings of DP-SGD, as a `Recipe` or a mapping of some of them.
    - `trained`: a model from `train`, or its folder. It supplies whatever else of the claim is left out.

    What is trained, if not a built-in model:

    - `module`: a PyTorch module, or a function from (inputs, classes) to one. Our DP-SGD trains it on
      `device`.
    - `trainer`: your own function from (data, seed) to a model. `divisor` is what it divides its noisy
      gradient sum by.
    - `fresh_weights`: each run of an MLP or a module draws its own initial weights.

    The attack:

    - `canaries`: the names of the attacks to play. By default, the strongest that apply.
    - `game`: the adjacency under which the two data sets are neighbours.
    - `runs`: the number of models trained for each canary.
    - `one_run`: train a single model instead, which holds up to `slots` canaries.
    - `in_range`: keep a crafted canary within the range of the data, and make a steered one a row that the
      table could hold.
    - `confidence`: the probability that all the bounds hold together.
    - `executor`, `scheduler`: where the runs go, as an executor or the address of a Dask scheduler.
    - `checkpoint`: a file that keeps finished runs, so that an interrupted audit resumes.
    - `seed`: makes the audit repeatable.

    Why the bounds hold: each canary, its score and the score's sign are fixed from the data and from pilot
    runs before its counted runs start, on other seeds. Given that choice the counted runs are independent,
    which is all that `audit.bounds` needs. The canaries share 1 − `confidence` equally, so that keeping the
    best of them is allowed.

    Example:

        >>> result = audit("people.csv", label="income", epsilon=2, adjacency="add-remove", runs=500)
        >>> result.refuted, result.span
    """
    trained = None if trained is None else _network(trained)
    if trainer is not None and isinstance(recipe, Recipe):
        raise InputError(
            "A Recipe fills in defaults, which say nothing of your trainer. State only what it really uses, "
            "such as recipe={'sampling_rate': 0.1, 'steps': 100, 'clip': 1}."
        )
    claim = claim_of(
        recipe,
        epsilon=epsilon,
        adjacency=adjacency,
        noise_multiplier=noise_multiplier,
        delta=delta,
        trained=trained,
    )
    training = chosen_training(
        claim, trainer=trainer, module=module, device=device, divisor=divisor, fresh_weights=fresh_weights
    )
    rules = Rules(
        claim,
        game=checks.choice("game", game, Adjacency),
        trials=_trials(training, one_run=one_run, runs=runs, slots=slots),
        one_run=one_run,
        in_range=in_range,
        confidence=checks.share("confidence", confidence, zero=False, one=False),
    )
    named = named_canaries(canaries, rules, has_data=table is not None, own_trainer=trainer is not None)
    rows = None if rows is None else checks.whole("rows", rows, least=FEWEST_ROWS)
    seed = None if seed is None else checks.whole("seed", seed)
    if one_run and not (executor is None and scheduler is None and checkpoint is None):
        raise InputError(
            f"{option('one_run', True)} trains once, in this process. Leave out {option('scheduler')} and "
            f"{option('checkpoint')}."
        )
    if table is None:
        if training.code is not None or label is not None or rows is not None:
            raise InputError("Give the table, or the .npz file, that the audit should train on.")
        return _played(rules, named, training, None, trained, Runner(), simulation_seed(seed))

    dropped = (drop,) if isinstance(drop, str) else drop
    records = read_records(table, label=label, schema=schema, drop=dropped, options=options, trained=trained)
    # No sample for a trainer, whose stated rate and steps may depend on its number of rows, nor for a
    # one-run audit, which needs rows for its canaries.
    may_sample = rows is None and bool(records.columns) and trainer is None and not one_run
    if may_sample and records.data.rows > _SAMPLED_ROWS:
        rows = _SAMPLED_ROWS
        announce(f"Auditing a sample of {rows:,} of the {records.data.rows:,} people.")
    with executor_for(executor, scheduler) as workers:
        kept = None
        if checkpoint is not None:
            identity = fingerprint(__version__, rules, named, training, records, rows)
            kept = open_checkpoint(checkpoint, identity, seed)
        seed = simulation_seed(seed) if kept is None else kept.seed
        sample = records.sample(rows, seed)
        return _played(rules, named, training, sample, trained, Runner(workers, kept), seed)


def _network(trained: Model | Scorecard | PathLike) -> Model:
    model = load_model(trained)
    if not isinstance(model, Model):
        raise InputError("A scorecard is not trained by DP-SGD. Use `audit_scorecard` on it.")
    return model


def _trials(training: TrainingChoice, *, one_run: bool, runs: int | None, slots: int | None) -> int:
    if one_run:
        if runs is not None:
            raise InputError(
                f"{option('one_run', True)} trains once. Set its number of canaries with {option('slots')}, "
                f"not {option('runs')}."
            )
        slots = checks.whole("slots", _SLOTS if slots is None else slots, least=2)
        limits.SLOTS.check(slots)
        return slots
    if slots is not None:
        raise InputError(
            f"{option('slots')} is the number of canaries in a single training. Add "
            f"{option('one_run', True)}."
        )
    runs = checks.whole("runs", _RUNS[training.audited] if runs is None else runs, least=2)
    limits.RUNS.check(runs)
    return runs


def _played(
    rules: Rules,
    named: tuple[Canary, ...],
    training: TrainingChoice,
    sample: Sample | None,
    trained: Model | None,
    runner: Runner,
    seed: int,
) -> AuditResult:
    claim = rules.claim
    attacker = None if sample is None else _attacker(rules, training, sample, trained, runner, seed)
    noise_check = None if attacker is None or rules.one_run else _noise_check(attacker.arena, claim)
    replayed = None if attacker is None or rules.one_run else _replay(attacker.arena, claim)
    canaries = named or default_canaries(rules, training.audited, noise_check, has_data=sample is not None)
    alpha = (1 - rules.confidence) / len(canaries)
    audits = tuple(
        worst_case_audit(rules, alpha, seed)
        if attacker is None or canary is Canary.WORST_CASE
        else attacker.play(canary, alpha)
        for canary in canaries
    )
    sized = Canary.GRADIENT in canaries or (noise_check is not None and noise_check.ratio is not None)
    earlier = spread_steps(claim.recipe.steps)[:-1]
    return AuditResult(
        audits=audits,
        game=rules.game,
        one_run=rules.one_run,
        confidence=rules.confidence,
        accounting=account([claim.whole], delta=claim.delta),
        earlier_epsilons={step: account([claim.after(step)], delta=claim.delta).epsilon for step in earlier},
        recipe=claim.recipe,
        audited=training.audited,
        code_name=None if training.code is None else training.code.name,
        noise_check=noise_check,
        assumed_divisor=_assumed_divisor(attacker.arena.subject) if attacker and sized else None,
        data=None if sample is None else sample.summary,
        model_accounting=None if trained is None else trained.accounting,
        seed=seed,
        fresh_weights=training.fresh_weights,
        replay=replayed,
    )


def _noise_check(arena: Arena, claim: Claim) -> NoiseCheck | None:
    if not isinstance(arena.subject, Trainer):
        return None
    seed = arena.seed_for("noise check")
    return check_noise(arena.subject, arena.data, claim.noise_multiplier, claim.stated, seed)


def _replay(arena: Arena, claim: Claim) -> Replay | None:
    if not isinstance(arena.subject, Trainer):
        return None
    return replay(arena.subject, arena.data, claim, arena.seed_for("replay"))


def _assumed_divisor(subject: Subject) -> float | None:
    return subject.divisor if isinstance(subject, Trainer) and not subject.divisor_known else None


def _attacker(
    rules: Rules, training: TrainingChoice, sample: Sample, trained: Model | None, runner: Runner, seed: int
) -> Attacker:
    data = sample.data
    # Scale the model's nominal number of people to the sample, so that each step keeps its size.
    nominal = data.rows if trained is None else trained.people * data.rows / sample.summary.people
    subject = training.subject(rules.claim, data, nominal, seed)
    return Attacker(rules, Arena(subject, data, runner, seed), sample)
