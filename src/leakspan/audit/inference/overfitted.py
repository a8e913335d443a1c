"""For comparison with a private model: the same attack on an ordinary one that learns its rows by heart."""

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference import learners
from leakspan.audit.inference.membership import membership_of
from leakspan.audit.inference.population import FEWEST_PEOPLE
from leakspan.audit.inference.references import Workers, checked_count
from leakspan.audit.inference.results import MembershipResult, TargetKind
from leakspan.audit.inference.targets import TableSettings, Target, own_target, spans
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.randomness import simulation_seed, simulator
from leakspan.tables.dialect import ReadOptions
from leakspan.training.arrays import DataSource
from leakspan.training.model import Model
from leakspan.training.networks.recipe import Architecture
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.storage import load_model


def attack_overfitted(
    model: Model | Scorecard | PathLike,
    *,
    members: DataSource,
    non_members: DataSource,
    people: int = 500,
    options: ReadOptions | None = None,
    references: int | None = None,
    seed: int | None = None,
) -> MembershipResult:
    """For comparison, run the membership attack on an overfitted model trained without privacy.

    An MLP is trained on `people` of the `members`, without clipping or noise, in the encoding of `model`
    (a model from `train`, or its folder). It is attacked with as many of the `non_members`, and then
    discarded. `options`, `references` and `seed` are as in `attack_membership`.

    Example:

        >>> attack_overfitted("model", members="train.csv", non_members="test.csv", people=500).best.auc
    """
    people, count = checks.whole("people", people, least=FEWEST_PEOPLE), checked_count(references)
    seed = simulation_seed(seed)
    private = own_target(load_model(model), (members, non_members), TableSettings(options=options))
    if private.population.numbers is not None:
        raise InputError("The overfitted model is a classifier, and this model predicts a number.")
    pool = private.population.only(private.population.sample(people, simulator(seed, "overfitted")))
    learner, rows = learners.ordinary(Architecture.MLP, pool.members), pool.rows_of(pool.is_member)
    data = Dataset(pool.features[rows], pool.labels[rows], len(pool.classes))
    predict = learner.trained(data, pool.person_of_row[rows], seed)
    target = Target(TargetKind.OVERFITTED, pool, predict(pool.features), predict, spans(pool), learner)
    return membership_of(target, count, Workers(), seed)
