"""A function of records in a plan: it reads each person's rows, and is probed on made-up people."""

import ast
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leakspan.audit.confirming import confirmed
from leakspan.audit.probing.attack import Probe, probe
from leakspan.core.errors import InputError, suggestion
from leakspan.core.files import write_text
from leakspan.core.guarantee import Adjacency, Guarantee, Span
from leakspan.core.randomness import randomness, simulation_seed
from leakspan.core.stored import dumps
from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.neighbours import Person, Quick, made_up_people, worst_neighbours
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.algorithms.release import OUTPUT_FORMAT, PROBE_CONFIDENCE, PROBE_SECONDS
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.cuts import rows_cut
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.layout import CERTIFICATE, OUTPUT, PROGRAM, Place
from leakspan.ledger.accidents import before_noise
from leakspan.ledger.costs import Charge, Envelope, charge_facts
from leakspan.mechanisms.bounding import Bounding, person_limits
from leakspan.report.document import Facts, Section
from leakspan.report.views.algorithms.probe import probe_view
from leakspan.report.views.algorithms.synthesis import synthesis_view
from leakspan.report.views.algorithms.worth import failure_blocks
from leakspan.report.words import say
from leakspan.synthesis import worth
from leakspan.synthesis.folding.facts import singular
from leakspan.synthesis.gating import Terms, stated_limits
from leakspan.synthesis.proof.certificate import Certificate, write_certificate
from leakspan.synthesis.records.reading import ByPerson
from leakspan.synthesis.releasing import as_data, costs, deferred, outcome
from leakspan.synthesis.results import Synthesis
from leakspan.synthesis.runtime import drawing_from
from leakspan.synthesis.synthesiser import synthesise_records
from leakspan.tables.private import check_private, read_private
from leakspan.tables.schema import ColumnType, Schema

# A probe of more people than this makes fewer calls, so that it takes no longer.
_PEOPLE_IN_A_CALL = 10
_FEWEST_CALLS = 100


def record_gate(wanted: AlgorithmPlan, schema: Schema, adjacency: Adjacency) -> dict[str, Any]:
    """The number of people stays private even under substitution: a row may be replaced by a blank one."""
    gate = {"private": list(wanted.parameters), "differ": "record", "adjacency": adjacency.value}
    return gate | stated_limits(_limits(wanted, schema))


def spent_delta(wanted: AlgorithmPlan, program: str | bytes) -> float:
    """The plan's δ, if the program takes one. It does not where Gaussian noise could not help."""
    if not wanted.delta:
        return 0.0
    try:
        function = ast.parse(program).body[-1]
    except (SyntaxError, ValueError, IndexError):
        return wanted.delta
    keywords = function.args.kwonlyargs if isinstance(function, ast.FunctionDef) else []
    return wanted.delta if "delta" in (each.arg for each in keywords) else 0.0


def record_charge(
    wanted: AlgorithmPlan, adjacency: Adjacency, certificate: Certificate, delta: float
) -> Charge:
    # These keys and their order are a stored format: the ledger keeps them, and request ids hash them.
    details = {
        "kind": "function of records",
        "program_sha256": certificate.source_sha256,
        "arguments": dict(sorted(wanted.arguments.items())),
        "columns": dict(sorted(wanted.columns.items())),
    }
    both = costs(certificate, Guarantee(wanted.epsilon, delta, adjacency, "person"))
    return Charge(Envelope.STATISTICS, f"{certificate.function} of records", *both, details=details)


@dataclass(frozen=True)
class RecordRelease:
    """`cells` gives the column of each private parameter, or None if it takes whole rows."""

    place: Place
    price: Price
    wanted: AlgorithmPlan
    cells: Mapping[str, str | None]
    synthesis: Synthesis
    certificate: Certificate
    context: RunContext

    def make(self, workspace: Workspace) -> Outcome:
        noise = randomness(self.context.seed_for(self.place, "noise"))
        guarantee = replace(self.price.guarantee, rehearsal=noise.rehearsal)
        check_private(self.context.table, self.context.schema, self._columns)

        def produce() -> bytes:
            with drawing_from(noise):
                found = outcome(before_noise(lambda: self._deferred(self._people(), self._budget)))
            stored = {"kind": "algorithm output", "format": OUTPUT_FORMAT, "guarantee": guarantee}
            return dumps(stored | {"arguments": self.wanted.arguments, "keys": [], **found}).encode()

        receipt = workspace.ledger and workspace.ledger.release(
            self.price.charge, produce, self.price.request_id
        )
        entry, answer = (receipt.entry, receipt.answer) if receipt else (None, produce())
        workspace.keep_answer(entry)
        write_text(workspace.release / OUTPUT, answer.decode(), force=False)
        write_text(workspace.release / PROGRAM, self.synthesis.source, force=False)
        write_certificate(self.certificate, workspace.evidence / CERTIFICATE)

        probed = confirmed(
            self._probed, lambda found: found.refuted, self.context.seed_for(self.place, "probe")
        )
        finding = AlgorithmFinding(
            span=Span(guarantee, probed.evidence),
            entry=entry,
            function=self.synthesis.name,
            noise=self._error(),
            witness_counts=(probed.witness.likelier_count, probed.witness.rarer_count),
            cut=rows_cut(self.context, self.price.columns, self._most_rows) or None,
        )
        content = json.loads(answer)
        shown = Facts([(say("Output", "Résultat"), json.dumps(content["output"], ensure_ascii=False))])
        failure = failure_blocks(content.get("raised"), content.get("answers", ()))
        run = Section(say("Run on the table", "Exécution sur la table"), failure or [shown])
        return Outcome(finding, [synthesis_view(self.synthesis).section, run, probe_view(probed).section])

    def call(self, people: Sequence[Person], **budget: float) -> Any:
        return as_data(self._deferred(people, self._budget | budget)())

    def made_up(self) -> list[Person]:
        return made_up_people(self.context.schema, self.price.columns, worth.MADE_UP_SIZE)

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self.price.columns, *filter(None, [self.context.schema.person])]))

    @property
    def _most_rows(self) -> int:
        """The most rows of one person that an answer can count. Only one by keys has several groups."""
        nodes = ast.walk(ast.parse(self.synthesis.source))
        by_keys = any(isinstance(node, ast.keyword) and node.arg == "keys" for node in nodes)
        return self.wanted.max_rows * (self.wanted.max_groups if by_keys else 1)

    @property
    def _budget(self) -> dict[str, float]:
        delta = self.price.guarantee.delta
        return {"epsilon": self.wanted.epsilon} | ({"delta": delta} if delta else {})

    def _people(self) -> list[Person]:
        """A row of nobody is dropped, since it could be anyone's."""
        rows = read_private(self.context.table, self.context.schema, self._columns).to_dicts()
        person, people = self.context.schema.person, defaultdict(list)
        for place, row in enumerate(rows):
            if person is None or row[person] is not None:
                people[place if person is None else row[person]].append(row)
        return list(people.values())

    def _arguments(self, people: Sequence[Person]) -> dict[str, Any]:
        private = {
            name: ByPerson([row if column is None else row[column] for row in rows] for rows in people)
            for name, column in self.cells.items()
        }
        return {**self.wanted.arguments, **private}

    def _deferred(self, people: Sequence[Person], budget: Mapping[str, float]) -> Callable[[], Any]:
        return deferred(self.synthesis.function, **self._arguments(people), **budget)

    def _probed(self, seed: int | None) -> Probe:
        guarantee = self.price.guarantee
        literals = [
            node.value
            for node in ast.walk(ast.parse(self.synthesis.source))
            if isinstance(node, ast.Constant)
        ]
        pair = worst_neighbours(
            self.call,
            self.context.schema,
            self.price.columns,
            [*self.wanted.arguments.values(), *literals],
            _limits(self.wanted, self.context.schema),
            guarantee,
            self.wanted.probe_calls,
        )
        source = Quick(simulation_seed(seed))

        def of_people(people: Sequence[Person]) -> Any:
            with drawing_from(source):
                return self.call(people)

        of_people.__name__ = of_people.__qualname__ = self.synthesis.name
        rows = max(sum(map(len, people)) for people in pair)
        return probe(
            of_people,
            epsilon=guarantee.epsilon,
            delta=guarantee.delta,
            pairs=[pair],
            adjacency=guarantee.adjacency,
            confidence=PROBE_CONFIDENCE,
            calls=max(
                self.wanted.probe_calls * _PEOPLE_IN_A_CALL // max(rows, _PEOPLE_IN_A_CALL), _FEWEST_CALLS
            ),
            seconds=PROBE_SECONDS,
            seed=seed,
        )

    def _error(self) -> tuple[tuple[str, float], ...]:
        assert self.synthesis.trial is not None
        given = self._arguments(self.made_up()) | {k: v for k, v in self._budget.items() if k != "epsilon"}
        trial = replace(self.synthesis.trial, arguments=given)
        error = worth.expected_error(self.synthesis.function, trial, self.wanted.epsilon)
        return ((self.synthesis.name, error.rms),) if error and error.rms is not None else ()


def prepare_records(place: Place, wanted: AlgorithmPlan, context: RunContext) -> RecordRelease:
    schema, adjacency = context.schema, context.budget.adjacency
    schema.require_checked()
    cells = _cells(wanted, schema)
    named = {name: schema.column(column) for name, column in cells.items() if column}
    terms = Terms(
        wanted.parameters,
        adjacency,
        schema,
        {
            name: ends
            for name, column in named.items()
            if column.type is ColumnType.NUMBER and (ends := column.numeric_bounds)
        },
        {name: column.values for name, column in named.items() if column.values},
        wanted.assume,
        wanted.delta,
        counted=False,
        limits=_limits(wanted, schema),
    )
    file, _, function = wanted.function.rpartition(":")
    synthesis = synthesise_records(f"{context.file('function', file)}:{function}", terms)
    assert synthesis.certificate is not None
    texts = {node.value for node in ast.walk(ast.parse(synthesis.source)) if isinstance(node, ast.Constant)}
    columns = [
        name
        for name in schema.columns
        if name in cells.values() or (name in texts and None in cells.values())
    ]
    reads_cells = any(step.asks != "count()" for step in synthesis.steps)
    for name in (
        name
        for name, cell in cells.items()
        if cell is None and reads_cells and not texts & schema.columns.keys()
    ):
        raise InputError(f'columns: say which column {name} holds, as in columns = {{ {name} = "COLUMN" }}.')
    delta = spent_delta(wanted, synthesis.source)
    charge = record_charge(wanted, adjacency, synthesis.certificate, delta)
    guarantee = Guarantee(wanted.epsilon, delta, adjacency, "person")
    price = Price(guarantee, charge, context.request_id(place, charge_facts(charge)), columns)
    release = RecordRelease(place, price, wanted, cells, synthesis, synthesis.certificate, context)
    for name in (name for name in wanted.arguments if name not in synthesis.public):
        raise InputError(
            f"arguments: the function has no public parameter {name!r}. {suggestion(name, synthesis.public)}"
        )
    try:
        with drawing_from(randomness(0)):
            dumps(release.call(release.made_up()))
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(f"arguments: {error}") from error
    return release


def _limits(wanted: AlgorithmPlan, schema: Schema) -> Bounding:
    return person_limits(wanted.max_groups, wanted.max_rows, has_person=schema.person is not None)


def _cells(wanted: AlgorithmPlan, schema: Schema) -> dict[str, str | None]:
    for name in (name for name in wanted.columns if name not in wanted.parameters):
        raise InputError(
            f"columns: {name!r} is not a private parameter. {suggestion(name, wanted.parameters)}"
        )
    return {
        name: wanted.columns.get(name)
        or next((each for each in (name, singular(name)) if each in schema.columns), None)
        for name in wanted.parameters
    }
