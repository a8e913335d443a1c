"""`train`: from a request to a model that may be released."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leakspan.accounting.accountant import DEFAULT_DELTA
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_folder
from leakspan.core.guarantee import Adjacency, Guarantee, as_adjacency
from leakspan.core.options import option
from leakspan.core.progress import announce, progress
from leakspan.core.randomness import Randomness, randomness
from leakspan.core.results import Result
from leakspan.core.stored import dumps
from leakspan.ledger.accidents import answer_kept, saying_what_is_kept
from leakspan.ledger.book import Ledger, open_ledger, resuming
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import SchemaSource
from leakspan.training import limits
from leakspan.training.arrays import DataSource, holds_arrays
from leakspan.training.charges import training_charge
from leakspan.training.encoding import Omission
from leakspan.training.evaluation import Evaluation, ordinary_weights, scores
from leakspan.training.model import Model
from leakspan.training.networks.descent import dp_sgd_steps
from leakspan.training.networks.network import initial_weights, layer_shapes
from leakspan.training.networks.pricing import Price, price
from leakspan.training.networks.recipe import Recipe
from leakspan.training.records import recipe_record
from leakspan.training.sources import ArrayData, EncodeTest, TableData, array_data, table_data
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
    """

    model: Model
    evaluation: Evaluation | None
    omitted: Mapping[str, Omission]
    entry: int | None
    replayed: bool
    out: Path | None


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
) -> Training:
    """Train a classifier that is (`epsilon`, `delta`)-differentially private for each person.

    - `source`: a table, an .npz file, or a pair (features, labels).
    - `adjacency`: "add-remove" or "substitute", the change of one person that ε is for.
    - `schema`, `label`: a table's public description, and the column to predict. Tables need both.
    - `drop`: columns of a table that are not to be used as features.
    - `classes`: for arrays, the names of the classes, or their number K if the labels are 0 to K − 1.
    - `people`: a public, rounded number of people. Arrays need it; for a table it is by default the
      schema's.
    - `recipe`: the model and the settings of DP-SGD.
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
    through the noisy sums of `standardising` and `descent`, which are the events that `pricing` composes.
    Running time is not covered, nor is choosing among several runs that were not all charged.

    Example:

        >>> training = train(
        ...     "people.csv", schema="schema.toml", label="income", epsilon=2, adjacency="substitute",
        ...     ledger="budget.db", out="model",
        ... )
        >>> training.model.guarantee
    """
    recipe, adjacency, noise = recipe or Recipe(), as_adjacency(adjacency), randomness(seed)
    if out is not None:
        check_output_folder(out, force=force, marker=DESCRIPTION_FILE)
    if request_id is not None and ledger is None:
        raise InputError(f"A request id names an entry in a ledger. Give {option('ledger')} too.")
    data: ArrayData | TableData
    if holds_arrays(source):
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
        data = table_data(
            source, schema, label, people, drop, options, fit_check=checked, no_person=no_person
        )
    layer_shapes(recipe, data.width, len(data.classes))
    limits.FEATURE_CELLS.check(data.people * data.width, "Drop some columns, or train on fewer people.")
    cost = price(recipe, epsilon=epsilon, delta=delta, adjacency=adjacency, standardises=data.needs_scales)
    encode_test = None if test is None else _test_rows(data, test, options)
    guarantee = Guarantee(
        cost.accounting.epsilon.under(adjacency), delta, adjacency, "person", noise.rehearsal
    )

    entry, replayed, kept = None, False, None
    if ledger is None:
        model = _fit(data, recipe, cost, guarantee, noise)
    else:
        description, details = _request(source, data, recipe)
        charge = training_charge(description, cost.accounting, details, rehearsal=noise.rehearsal)
        book = resuming(open_ledger(ledger))
        receipt = book.release(
            charge, lambda: model_bytes(_fit(data, recipe, cost, guarantee, noise)), request_id=request_id
        )
        model, entry, replayed = model_from_bytes(receipt.answer), receipt.entry, receipt.replayed
        kept = answer_kept(book.name, entry)
    with saying_what_is_kept(kept):
        if out is not None:
            save_model(model, out, force=force)
        evaluation = None if encode_test is None else _evaluate(model, data, encode_test)
    return Training(model, evaluation, data.omitted, entry, replayed, None if out is None else Path(out))


def _fit(
    data: ArrayData | TableData, recipe: Recipe, cost: Price, guarantee: Guarantee, noise: Randomness
) -> Model:
    examples, encoding = data.private_examples(cost.standardising_noise, noise)
    weights = initial_weights(recipe, data.width, len(data.classes), np.random.default_rng(noise.words(4)))
    steps = dp_sgd_steps(
        examples.features,
        examples.labels,
        recipe,
        noise_multiplier=cost.noise_multiplier,
        divisor=recipe.sampling_rate * data.people,
        initial=weights,
        randomness=noise,
        starts=examples.starts,
    )
    with progress("Training", recipe.steps) as advance, np.errstate(all="ignore"):
        for updated in steps:
            weights = updated
            advance(1)
    if not all(np.isfinite(layer).all() for layer in weights):
        raise InputError("The weights overflowed. Give a smaller learning rate or clip.")
    return Model(
        weights,
        data.classes,
        recipe,
        data.people,
        guarantee,
        cost.accounting,
        data.schema,
        data.label,
        encoding,
    )


def _request(source: object, data: ArrayData | TableData, recipe: Recipe) -> tuple[str, dict[str, object]]:
    """The description of this run in a ledger, and the public facts by which a retry is recognised."""
    name = Path(source).name if isinstance(source, str | Path) else "data in memory"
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
        "recipe": recipe_record(recipe),
    }
    return f"{recipe.model} model of {data.label or 'labels'}, from {name}", details


def _test_rows(data: ArrayData | TableData, test: DataSource, options: ReadOptions | None) -> EncodeTest:
    encode_test = data.read_test(test, options)
    if len(encode_test(None).labels) == 0:
        raise InputError("No test row has one of the model's classes as its label. Check the test file.")
    return encode_test


def _evaluate(model: Model, data: ArrayData | TableData, encode_test: EncodeTest) -> Evaluation:
    announce("Training an ordinary model, for comparison")
    examples, exact_encoding = data.exact_examples()
    test = encode_test(model.encoding)
    with np.errstate(all="ignore"):
        return Evaluation(
            rows=len(test.labels),
            private=scores(model.weights, test, model.recipe.activation),
            ordinary=scores(
                ordinary_weights(examples, model.recipe), encode_test(exact_encoding), model.recipe.activation
            ),
            commonest_share=float(np.bincount(test.labels).max() / len(test.labels)),
        )
