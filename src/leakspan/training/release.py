"""`train`: from a request to a model that may be released."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leakspan.accounting.accountant import DEFAULT_DELTA
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_folder
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.options import option
from leakspan.core.randomness import randomness
from leakspan.core.results import Result
from leakspan.core.stored import dumps
from leakspan.ledger.accidents import answer_kept, saying_what_is_kept
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training.arrays import DataSource, holds_arrays
from leakspan.training.charges import as_answered, training_charge
from leakspan.training.encoding import Omission
from leakspan.training.evaluation import Evaluation, RegressionEvaluation
from leakspan.training.family import Job
from leakspan.training.kinds import ModelKind
from leakspan.training.model import Model
from leakspan.training.networks.job import network_job
from leakspan.training.networks.recipe import Recipe
from leakspan.training.scorecard.job import scorecard_job
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.sources import ArrayData, TableRequest, array_data, table_data, table_request
from leakspan.training.storage import (
    DESCRIPTION_FILE,
    model_bytes,
    model_from_bytes,
    save_model,
    schema_facts,
)


@dataclass(frozen=True, eq=False)
class Training(Result):
    """The result of `train`. Only `model` may be published.

    - `evaluation`: scores on the test rows, if any were given. They have no noise, so they are internal
      evidence and are never stored with the model.
    - `omitted`: the columns that were not used as features, each with its reason.
    - `entry`: the number of the ledger's entry, if there is a ledger.
    - `replayed`: the ledger already held this request's model, so nothing was charged.
    - `out`: the folder that was written, if any.
    - `renewal`: if the ledger was renewed, its current period's cap and the total of all periods.
    """

    model: Model | Scorecard
    evaluation: Evaluation | RegressionEvaluation | None
    omitted: Mapping[str, Omission]
    entry: int | None
    replayed: bool
    out: Path | None
    renewal: Renewal | None = None


def train(
    source: DataSource,
    *,
    epsilon: float,
    adjacency: Adjacency | str,
    delta: float = DEFAULT_DELTA,
    schema: SchemaSource | None = None,
    label: str | None = None,
    drop: Collection[str] = (),
    classes: int | Sequence[str | int] | None = None,
    people: int | None = None,
    recipe: Recipe | None = None,
    test: DataSource | None = None,
    options: ReadOptions | None = None,
    ledger: Ledger | PathLike | None = None,
    request_id: str | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
    fit_check: bool = True,
    no_person: bool = False,
    model: ModelKind | str | None = None,
    pairs: int | None = None,
    recalibrate: bool = False,
) -> Training:
    """Train a model that is (`epsilon`, `delta`)-differentially private for each person.

    - `source`: a table, an .npz file, or a pair (features, labels).
    - `adjacency`: "add-remove" or "substitute", the change of one person that ε is for.
    - `schema`, `label`: a table's public description, and the column to predict. Tables need both.
    - `drop`: columns of a table that are not to be used as features.
    - `classes`: for arrays, the names of the classes, or their number K if the labels are 0 to K − 1.
    - `people`: a public, rounded number of people. Arrays need it; for a table it is by default the
      schema's.
    - `model`: "scorecard", which suits tables best and can also predict a number; or a network trained by
      DP-SGD, "logistic" (the default) or "mlp".
    - `pairs`: how many pairs of columns get a table in a scorecard. By default it follows from public facts.
    - `recipe`: a network and the settings of DP-SGD.
    - `recalibrate`: spend a twentieth of the budget to correct a network's probabilities.
    - `test`: rows on which the model is compared with one trained without privacy.
    - `options`: how the table's file is read.
    - `ledger`: the budget to charge. With the same `request_id`, a repeated call gets the stored model for
      free.
    - `seed`: makes a rehearsal, whose noise can be reproduced and which has no guarantee.
    - `out`: a folder to write the model to. `force` replaces a model that is already there.
    - `fit_check`: first check that the table fits its schema. That looks at cells without noise, so a
      service turns it off.
    - `no_person`: state that each row is a different person, even though an identifier repeats.

    Why the guarantee holds: the schedule is fixed from public facts before a row is read. Each row is read
    and encoded by itself (`tables.private`, `encoding`, `group_rows`). The data then reaches the model only
    through the noisy sums of `standardising` and `descent`, or of a `Meter`, which are the events that
    `pricing` composes. Running time is not covered, nor is choosing among runs that were not all charged.

    Example:

        >>> training = train(
        ...     "people.csv", schema="schema.toml", label="income", epsilon=2, adjacency="substitute",
        ...     ledger="budget.db", out="model",
        ... )
        >>> training.model.guarantee
    """
    adjacency, noise = as_adjacency(adjacency), randomness(seed)
    recipe = network_recipe(model, recipe, pairs=pairs, recalibrate=recalibrate)
    if out is not None:
        check_output_folder(out, force=force, marker=DESCRIPTION_FILE)
    if request_id is not None and ledger is None:
        raise InputError(f"A request id names an entry in a ledger. Give {option('ledger')} too.")
    data: ArrayData | TableRequest
    if holds_arrays(source):
        if recipe is None:
            raise InputError(
                "A scorecard needs a table and its schema, since it bins each column within its bounds."
            )
        if schema is not None or label is not None or drop:
            raise InputError(
                f"Arrays are used as they are: {option('schema')}, {option('label')} and {option('drop')} "
                "are for tables."
            )
        data = array_data(source, classes, people)
    else:
        if classes is not None:
            raise InputError(
                f"A table's classes are the label's `values` in the schema. Leave out {option('classes')}."
            )
        stored = ledger is not None and request_id and open_ledger(ledger).statement().answered(request_id)
        checked = fit_check and not stored
        data = table_request(source, schema, label, people, options, fit_check=checked, no_person=no_person)
    job = priced_job(
        data,
        recipe,
        drop,
        pairs=pairs,
        recalibrate=recalibrate,
        epsilon=epsilon,
        delta=delta,
        adjacency=adjacency,
    )
    evaluate = None if test is None else job.evaluator(test, options)
    guarantee = Guarantee(
        job.accounting.epsilon.under(adjacency), delta, adjacency, "person", noise.rehearsal
    )

    entry, replayed, kept, renewal = None, False, None, None
    if ledger is None:
        trained = job.fit(guarantee, noise)
    else:
        description, details = _request(source, job)
        charge = training_charge(description, job.accounting, details, rehearsal=noise.rehearsal)
        book = resuming(open_ledger(ledger))
        charge = as_answered(charge, book.statement(), request_id)
        receipt = book.release(charge, lambda: model_bytes(job.fit(guarantee, noise)), request_id=request_id)
        trained, entry, replayed = model_from_bytes(receipt.answer), receipt.entry, receipt.replayed
        kept, renewal = answer_kept(book.name, entry), book.statement().renewal
    with saying_what_is_kept(kept):
        if out is not None:
            save_model(trained, out, force=force)
        evaluation = None if evaluate is None else evaluate(trained)
    return Training(
        trained, evaluation, job.data.omitted, entry, replayed, None if out is None else Path(out), renewal
    )


def network_recipe(
    model: ModelKind | str | None, recipe: Recipe | None, *, pairs: int | None, recalibrate: bool
) -> Recipe | None:
    """The recipe of the network that is asked for, or None for a scorecard."""
    kind = None if model is None else checks.choice("model", model, ModelKind)
    if kind is ModelKind.SCORECARD:
        if recipe is not None:
            raise InputError("A scorecard takes no settings of DP-SGD: its own follow from public facts.")
        if recalibrate:
            raise InputError(f"A scorecard is always calibrated. Leave out {option('recalibrate', True)}.")
        return None
    if pairs is not None:
        raise InputError(f"{option('pairs')} is for {option('model', 'scorecard')}.")
    if recipe is not None and kind is not None and recipe.model.value != kind.value:
        raise InputError(f"The recipe is that of a {recipe.model} model. Leave out {option('model')}.")
    return recipe or Recipe(kind)


def priced_job(
    data: ArrayData | TableRequest,
    recipe: Recipe | None,
    drop: Collection[str],
    *,
    pairs: int | None,
    recalibrate: bool,
    epsilon: float,
    delta: float,
    adjacency: Adjacency,
) -> Job[Model | Scorecard]:
    """The training of a network by its `recipe` or, with none, of a scorecard."""
    if isinstance(data, TableRequest) and recipe is None:
        return scorecard_job(data, drop, pairs, epsilon=epsilon, delta=delta, adjacency=adjacency)
    rows = table_data(data, drop) if isinstance(data, TableRequest) else data
    return network_job(
        rows, recipe or Recipe(), recalibrate=recalibrate, epsilon=epsilon, delta=delta, adjacency=adjacency
    )


def _request(source: object, job: Job[Model | Scorecard]) -> tuple[str, dict[str, object]]:
    """The description of this run in a ledger, and the public facts by which a retry is recognised."""
    data, name = job.data, Path(source).name if isinstance(source, str | Path) else "data in memory"
    schema = (
        None if data.schema is None else hashlib.sha256(dumps(schema_facts(data.schema)).encode()).hexdigest()
    )
    details: dict[str, object] = {
        "table": name,
        "schema_sha256": schema,
        "label": data.label,
        "omitted": list(data.omitted),
        "classes": data.classes,
        "people": data.people,
        "recipe": job.settings,
    }
    return f"{job.settings['model']} model of {data.label or 'labels'}, from {name}", details
