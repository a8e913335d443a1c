"""What an inference attack found. It comes from the private data, without noise: it is internal evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from leakspan.accounting.accountant import Accounting
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.training.networks.recipe import Recipe


class TargetKind(StrEnum):
    PRIVATE = "private"
    OVERFITTED = "overfitted"
    MODULE = "module"
    ESTIMATOR = "estimator"
    BOOSTER = "booster"
    FUNCTION = "function"
    PREDICTIONS = "predictions"


class ReferenceKind(StrEnum):
    RECIPE = "recipe"
    TRAINER = "trainer"
    CLONE = "clone"
    STAND_IN = "stand-in"


class MembershipMethod(StrEnum):
    LOSS = "loss"
    LIRA_ONLINE = "lira-online"
    LIRA_OFFLINE = "lira-offline"
    RMIA_ONLINE = "rmia-online"
    RMIA_OFFLINE = "rmia-offline"


class AttributeMethod(StrEnum):
    CONFIDENCE = "confidence"
    CALIBRATED = "calibrated"


@dataclass(frozen=True)
class Measurement:
    """A figure and its 95 % interval. The model is taken as fixed, and the people as a random sample."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ReferenceModels:
    """Each person of the pool was in the training of `each_person_in` of the `count` models."""

    kind: ReferenceKind
    count: int
    each_person_in: int
    recipe: Recipe | None
    trainer: str | None
    cpu_seconds: float


@dataclass(frozen=True)
class StoredRows:
    """The model, or its part of the class `estimator`, holds this many `rows` of its training data."""

    estimator: str
    rows: int


@dataclass(frozen=True)
class Setting:
    """What was attacked, and all that it takes to do it again.

    `members` and `non_members` count people. `blind_auc` is the AUC of an attack that never sees the
    model. If that beats chance, `tables_differ` is set: the other figures then reflect the difference
    between the tables as well as leakage.

    For a model of a number, the `classes` are bands of it, and `errors` are the root mean square errors on
    members and on non-members.
    """

    target: TargetKind
    guarantee: Guarantee | None
    accounting: Accounting | None
    label: str
    classes: tuple[str, ...]
    members: int
    non_members: int
    rows: int
    rows_left_out: int
    twins: int
    accuracy_on_members: float
    accuracy_on_non_members: float
    blind_auc: Measurement
    tables_differ: bool
    references: ReferenceModels | None
    seed: int
    errors: tuple[float, float] | None = None
    stored_rows: StoredRows | None = None


@dataclass(frozen=True, eq=False)
class MembershipAttack:
    """One attack, with one score per person. A higher score says "member".

    `accuracy` is for equally many members and non-members. `true_positive_rates` maps a false-positive
    rate to the fraction of members found, or to None when the non-members are too few. `beats_chance` is
    corrected for the number of attacks tried.
    """

    name: MembershipMethod
    auc: Measurement
    accuracy: Measurement
    true_positive_rates: Mapping[float, Measurement | None]
    beats_chance: bool
    member_scores: Floats
    non_member_scores: Floats


@dataclass(frozen=True)
class Band:
    """The values from `low` to `high`, both included; dates are in ISO form."""

    low: float | str
    high: float | str


@dataclass(frozen=True)
class ExposedKind:
    """A group on which the attack does well: the people with `value` in `column`.

    With no column, it is the people whose label the reference models find unlikely. `auc` is the best
    attack's within the group, and its interval is corrected for the number of groups compared.
    """

    column: str | None
    value: str | Band | None
    members: int
    auc: Measurement


@dataclass(frozen=True, eq=False)
class MembershipResult(Result):
    """The result of a membership attack.

    - `attacks`: each attack's scores and success rates.
    - `exposed`: the groups of people on whom the best attack does best.
    - `above_ceiling`: an attack did clearly better than a private model's add/remove curve allows.
    - `rmia_a`: the parameter a that was tuned for the offline RMIA attack.
    - `setting`: what was attacked, and how.
    """

    attacks: tuple[MembershipAttack, ...]
    exposed: tuple[ExposedKind, ...]
    above_ceiling: bool
    rmia_a: float | None
    setting: Setting

    @property
    def best(self) -> MembershipAttack:
        """The attack with the highest AUC."""
        return max(self.attacks, key=lambda attack: attack.auc.value)

    @property
    def leaks(self) -> bool:
        """The model stores rows; or some attack beats chance, and the tables' difference is not why."""
        beaten = any(attack.beats_chance for attack in self.attacks) and not self.setting.tables_differ
        return beaten or self.setting.stored_rows is not None

    def passes(self, max_auc: float) -> bool:
        """No AUC is above `max_auc`. A model that stores rows, or that could not be measured, fails."""
        return self.best.auc.value <= max_auc and _is_measured(self.setting)


@dataclass(frozen=True)
class AttributeAttack:
    """How often one attack guesses the secret, on `members` and on `non_members`.

    `excess` is its gain over the imputer on members, minus the same gain on non-members. Its interval is
    corrected for the number of attacks tried.
    """

    name: AttributeMethod
    members: Measurement
    non_members: Measurement
    excess: Measurement


@dataclass(frozen=True)
class AttributeResult(Result):
    """The result of an attack on the column `secret`, whose possible `values` are listed.

    - `attacks`: each attack's accuracy.
    - `imputer`, `imputer_on_non_members`: the accuracy, on members and on non-members, of guessing from
      the other columns without the model.
    - `majority`: the accuracy on members of always guessing the commonest value.
    - `members`, `non_members`: the numbers of people attacked.
    - `above_ceiling`: an excess is clearly more than a private model allows.
    - `setting`: what was attacked, and how.
    """

    secret: str
    values: tuple[str | Band, ...]
    attacks: tuple[AttributeAttack, ...]
    imputer: Measurement
    imputer_on_non_members: Measurement
    majority: Measurement
    members: int
    non_members: int
    above_ceiling: bool
    setting: Setting

    @property
    def best(self) -> AttributeAttack:
        """The attack with the largest excess, among those whose excess is clear if there are any."""
        return max(self.attacks, key=lambda attack: (attack.excess.low > 0, attack.excess.value))

    @property
    def leaks(self) -> bool:
        """The model stores rows, or helps more on members than on others. What both share is correlation."""
        beaten = self.best.excess.low > 0 and not self.setting.tables_differ
        return beaten or self.setting.stored_rows is not None

    def passes(self, max_excess: float) -> bool:
        """No excess is above `max_excess`. A model that stores rows, or that could not be measured, fails."""
        return all(each.excess.value <= max_excess for each in self.attacks) and _is_measured(self.setting)


def _is_measured(setting: Setting) -> bool:
    return setting.stored_rows is None and not setting.tables_differ
