"""A function of records in a plan: it reads one row of each person, and is probed on made-up people."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leakspan.audit.probing.attack import probe
from leakspan.core.errors import InputError, suggestion
from leakspan.core.files import write_text
from leakspan.core.guarantee import Adjacency, Guarantee, Span
from leakspan.core.randomness import randomness
from leakspan.core.stored import dumps
from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.algorithms.release import OUTPUT_FORMAT, PROBE_CONFIDENCE, PROBE_SECONDS
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.layout import CERTIFICATE, OUTPUT, PROGRAM, Place
from leakspan.ledger.accidents import before_noise
from leakspan.ledger.costs import Charge, Envelope, charge_facts
from leakspan.report.document import Facts, Section
from leakspan.report.views.algorithms.probe import probe_view
from leakspan.report.views.algorithms.synthesis import synthesis_view
from leakspan.report.words import say
from leakspan.synthesis import worth
from leakspan.synthesis.folding.facts import singular
from leakspan.synthesis.gating import Terms
from leakspan.synthesis.proof.certificate import Certificate, write_certificate
from leakspan.synthesis.records.gate import one_row_each
from leakspan.synthesis.releasing import as_data, costs
from leakspan.synthesis.results import Synthesis
from leakspan.synthesis.runtime import drawing_from
from leakspan.synthesis.synthesiser import synthesise_records
from leakspan.tables.private import check_private, read_private
from leakspan.tables.schema import ColumnType, Schema

Row = Mapping[str, Any]

_CROWDS = (50, 200, worth.MADE_UP_SIZE)
_TRIAL_CALLS = 10


def record_gate(wanted: AlgorithmPlan, adjacency: Adjacency) -> dict[str, Any]:
    """The number of people stays private even under substitution: a row may be replaced by a blank one."""
    return {"private": list(wanted.parameters), "differ": "record", "adjacency": adjacency.value}


def record_charge(wanted: AlgorithmPlan, adjacency: Adjacency, certificate: Certificate) -> Charge:
    # These keys and their order are a stored format: the ledger keeps them, and request ids hash them.
    details = {
        "kind": "function of records",
        "program_sha256": certificate.source_sha256,
        "arguments": dict(sorted(wanted.arguments.items())),
        "columns": dict(sorted(wanted.columns.items())),
    }
    both = costs(certificate, Guarantee(wanted.epsilon, 0.0, adjacency, "person"))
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
                output = self.call(before_noise(self._rows))
            stored = {"kind": "algorithm output", "format": OUTPUT_FORMAT, "guarantee": guarantee}
            return dumps(stored | {"arguments": self.wanted.arguments, "keys": [], "output": output}).encode()

        receipt = workspace.ledger and workspace.ledger.release(
            self.price.charge, produce, self.price.request_id
        )
        entry, answer = (receipt.entry, receipt.answer) if receipt else (None, produce())
        workspace.keep_answer(entry)
        write_text(workspace.release / OUTPUT, answer.decode(), force=False)
        write_text(workspace.release / PROGRAM, self.synthesis.source, force=False)
        write_certificate(self.certificate, workspace.evidence / CERTIFICATE)

        def of_rows(rows: Sequence[Row]) -> Any:
            return self.call(rows)

        of_rows.__name__ = of_rows.__qualname__ = self.synthesis.name
        probed = probe(
            of_rows,
            epsilon=self.wanted.epsilon,
            pairs=self._neighbours(),
            adjacency=guarantee.adjacency,
            confidence=PROBE_CONFIDENCE,
            calls=self.wanted.probe_calls,
            seconds=PROBE_SECONDS,
            seed=self.context.seed_for(self.place, "probe"),
        )
        finding = AlgorithmFinding(
            span=Span(guarantee, probed.evidence),
            entry=entry,
            function=self.synthesis.name,
            noise=self._error(),
            witness_counts=(probed.witness.likelier_count, probed.witness.rarer_count),
        )
        shown = Facts(
            [(say("Output", "Résultat"), json.dumps(json.loads(answer)["output"], ensure_ascii=False))]
        )
        run = Section(say("Run on the table", "Exécution sur la table"), [shown])
        return Outcome(finding, [synthesis_view(self.synthesis).section, run, probe_view(probed).section])

    def call(self, rows: Sequence[Row]) -> Any:
        return as_data(self.synthesis.function(**self._arguments(rows), epsilon=self.wanted.epsilon))

    def made_up_rows(self, count: int) -> list[Row]:
        """People whose cells run from the schema's lowest bound or first value to its highest or last."""

        def cell(name: str, share: float) -> Any:
            column = self.context.schema.column(name)
            if column.bounds:
                low, high = column.bounds
                return low + (high - low) * share  # type: ignore[operator]
            return (
                column.values[min(int(share * len(column.values)), len(column.values) - 1)]
                if column.values
                else None
            )

        return [{name: cell(name, at / (count - 1)) for name in self.price.columns} for at in range(count)]

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self.price.columns, *filter(None, [self.context.schema.person])]))

    def _rows(self) -> list[Row]:
        rows, person = (
            read_private(self.context.table, self.context.schema, self._columns).to_dicts(),
            self.context.schema.person,
        )
        return (
            [*rows] if person is None else [row for (row,) in one_row_each([(row,) for row in rows], person)]
        )

    def _arguments(self, rows: Sequence[Row]) -> dict[str, Any]:
        private = {
            name: [row if column is None else row[column] for row in rows]
            for name, column in self.cells.items()
        }
        return {**self.wanted.arguments, **private}

    def _neighbours(self) -> list[tuple[list[Row], list[Row]]]:
        lowest, middle, highest = self.made_up_rows(3)
        pairs = [([middle], [middle, highest]), ([middle], [middle, lowest])]
        if self.price.guarantee.adjacency is Adjacency.SUBSTITUTE:
            pairs = [([middle, lowest], [middle, highest]), ([lowest], [highest])]
        crowd: list[Row] = []
        for size in _CROWDS:
            if self._returns([*crowd, *pairs[0][0]]):
                break
            crowd = self.made_up_rows(size)
        return [([*crowd, *first], [*crowd, *second]) for first, second in pairs]

    def _returns(self, rows: Sequence[Row]) -> bool:
        """Among too few people a noisy count is often zero, and a function that divides by it only raises."""
        try:
            with drawing_from(randomness(0)):
                for _ in range(_TRIAL_CALLS):
                    self.call(rows)
        except (TypeError, ValueError, LookupError, ArithmeticError):
            return False
        return True

    def _error(self) -> tuple[tuple[str, float], ...]:
        assert self.synthesis.trial is not None
        trial = replace(
            self.synthesis.trial, arguments=self._arguments(self.made_up_rows(worth.MADE_UP_SIZE))
        )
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
        counted=False,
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
    charge = record_charge(wanted, adjacency, synthesis.certificate)
    guarantee = Guarantee(wanted.epsilon, 0.0, adjacency, "person")
    price = Price(guarantee, charge, context.request_id(place, charge_facts(charge)), columns)
    release = RecordRelease(place, price, wanted, cells, synthesis, synthesis.certificate, context)
    for name in (name for name in wanted.arguments if name not in synthesis.public):
        raise InputError(
            f"arguments: the function has no public parameter {name!r}. {suggestion(name, synthesis.public)}"
        )
    try:
        with drawing_from(randomness(0)):
            dumps(release.call(release.made_up_rows(worth.MADE_UP_SIZE)))
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(f"arguments: {error}") from error
    return release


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
