"""A synthesised mechanism, fed by a grouped count or sum, and the black-box probe of it."""

import contextlib
import inspect
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from leakspan.audit.confirming import confirmed
from leakspan.audit.probing.attack import Probe, probe
from leakspan.core.errors import InputError, PrivacyError, suggestion
from leakspan.core.files import write_text
from leakspan.core.guarantee import Adjacency, Guarantee, Span
from leakspan.core.randomness import Randomness, randomness
from leakspan.core.rounding import exact
from leakspan.core.stored import dumps
from leakspan.dossier.kinds.algorithms.finding import AlgorithmFinding
from leakspan.dossier.kinds.algorithms.plan import AlgorithmPlan
from leakspan.dossier.kinds.algorithms.witness import computed_floor, witness_section
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Outcome, Price, Workspace
from leakspan.dossier.layout import CERTIFICATE, OUTPUT, PROGRAM, Place
from leakspan.dossier.mistakes import named
from leakspan.ledger.accidents import before_noise
from leakspan.ledger.costs import Charge, Cost, Envelope, charge_facts
from leakspan.report.document import Code, Facts, Section
from leakspan.report.views.algorithms.probe import probe_view
from leakspan.report.views.algorithms.synthesis import synthesis_view
from leakspan.report.views.algorithms.worth import failure_blocks
from leakspan.report.words import say
from leakspan.statistics.cuts import measure_cut
from leakspan.statistics.vectors import GroupedVector, grouped_vector, reading_vector
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate, digest, write_certificate
from leakspan.synthesis.releasing import as_data, deferred, outcome
from leakspan.synthesis.results import Noise, Synthesis
from leakspan.synthesis.runtime import Sampler, drawing_from
from leakspan.synthesis.synthesiser import as_written, synthesise
from leakspan.tables.schema import Schema

PROBE_CONFIDENCE = 0.99

OUTPUT_FORMAT = 1
# A proved function always ends. So the number of calls limits the probe, and this time limit is far away:
# a busy machine then finds the same floor as an idle one.
PROBE_SECONDS = 3600


@dataclass(frozen=True)
class AlgorithmInput:
    """The private list, and how one person can change it under `adjacency`, in the column's own units."""

    vector: GroupedVector
    adjacency: Adjacency
    differ: Differ
    sensitivity: Fraction


def algorithm_input(wanted: AlgorithmPlan, schema: Schema, adjacency: Adjacency) -> AlgorithmInput:
    vector = grouped_vector(
        wanted.input, schema=schema, max_groups=wanted.max_groups, max_rows=wanted.max_rows
    )
    neighbours = vector.neighbours(adjacency)
    return AlgorithmInput(vector, adjacency, Differ(neighbours.differ), neighbours.sensitivity * vector.step)


def algorithm_charge(wanted: AlgorithmPlan, source: AlgorithmInput, certificate: Certificate) -> Charge:
    """The charge under both adjacencies. The proof gives ε under the plan's, and the other ε follows.

    A substitution is a removal and an addition, so it costs twice an add/remove proof. A substitute proof
    lets every entry move by the whole width of a person's range, which holds 0: that covers an addition.
    """
    epsilon = exact(wanted.epsilon)
    substitute = epsilon if source.adjacency is Adjacency.SUBSTITUTE else 2 * epsilon
    bounding = source.vector.bounding
    # These keys and their order are a stored format: the ledger keeps them, and request ids hash them.
    details = {
        "kind": "algorithm",
        "program_sha256": certificate.source_sha256
        if certificate.draft is None
        else digest(certificate.draft),
        "arguments": wanted.arguments,
        "bounding": {
            "max_groups": bounding.max_groups,
            "max_rows": bounding.max_rows,
            "clamp_totals": bounding.clamp_totals,
        },
        "differ": source.differ,
        "sensitivity": str(source.sensitivity),
    }
    description = f"{certificate.function} of {wanted.input}"
    return Charge(Envelope.STATISTICS, description, Cost(epsilon), Cost(substitute), details=details)


@dataclass(frozen=True)
class AlgorithmRelease:
    place: Place
    price: Price
    wanted: AlgorithmPlan
    source: AlgorithmInput
    synthesis: Synthesis
    certificate: Certificate
    context: RunContext

    def make(self, workspace: Workspace) -> Outcome:
        noise = randomness(self.context.seed_for(self.place, "noise"))
        guarantee = replace(self.price.guarantee, rehearsal=noise.rehearsal)
        with reading_vector(self.context.table, self.source.vector, noise) as read:
            if workspace.ledger is None:
                entry, answer = None, self._answer(read(), guarantee, noise)
            else:
                receipt = workspace.ledger.release(
                    self.price.charge,
                    lambda: self._answer(before_noise(read), guarantee, noise),
                    self.price.request_id,
                )
                entry, answer = receipt.entry, receipt.answer
        workspace.keep_answer(entry)
        write_text(workspace.release / OUTPUT, answer.decode(), force=False)
        write_text(workspace.release / PROGRAM, self.synthesis.source, force=False)
        write_certificate(self.certificate, workspace.evidence / CERTIFICATE)

        probed = confirmed(
            self._probed, lambda found: found.refuted, self.context.seed_for(self.place, "probe")
        )
        computed = computed_floor(
            self.wanted,
            self.certificate,
            len(self.source.vector.keys),
            self.source.adjacency,
            lambda entries: self.call(entries, lambda scale: 0),
        )
        floor, witness = (
            computed if computed and computed[0].epsilon > probed.strict_bound else (probed.evidence, None)
        )
        vector = self.source.vector
        finding = AlgorithmFinding(
            span=Span(guarantee, floor),
            witness=witness,
            entry=entry,
            function=self.synthesis.name,
            noise=tuple((draw.value, self._noise_margin(draw)) for draw in self.synthesis.noise),
            witness_counts=(probed.witness.likelier_count, probed.witness.rarer_count),
            cut=measure_cut(self.context.table, [(vector.plan, vector.bounding)], None) or None,
        )
        details = [synthesis_view(self.synthesis).section, self._output(answer), probe_view(probed).section]
        if witness is not None:
            details.append(witness_section(floor, witness))
        return Outcome(finding, details)

    def call(self, entries: Sequence[int], noise: Randomness | Sampler) -> Any:
        with drawing_from(noise):
            return as_data(self._deferred(entries)())

    def _deferred(self, entries: Sequence[int]) -> Callable[[], Any]:
        private = {self.wanted.parameters[0]: [entry * self.source.vector.step for entry in entries]}
        return deferred(
            self.synthesis.function, **private, **self.wanted.arguments, epsilon=self.wanted.epsilon
        )

    def _probed(self, seed: int | None) -> Probe:
        return probe(
            self.synthesis.function,
            epsilon=self.wanted.epsilon,
            differ=self.source.differ,
            private=self.wanted.parameters[0],
            arguments=self.wanted.arguments,
            sensitivity=float(self.source.sensitivity),
            adjacency=self.source.adjacency,
            confidence=PROBE_CONFIDENCE,
            calls=self.wanted.probe_calls,
            seconds=PROBE_SECONDS,
            seed=seed,
        )

    def _noise_margin(self, draw: Noise) -> float:
        """The size that Laplace noise stays under 95 % of the time: ln 20 times its scale.

        The expression that is evaluated is the compiler's own text, never the user's.
        """
        defaults = inspect.signature(self.synthesis.function).parameters.values()
        values = {parameter.name: parameter.default for parameter in defaults} | self.wanted.arguments
        values |= {self.wanted.parameters[0]: self.source.vector.keys, "epsilon": self.wanted.epsilon}
        return math.log(20) * float(eval(draw.scale, values) * (1 if draw.count else self.source.sensitivity))

    def _answer(self, entries: Sequence[int], guarantee: Guarantee, noise: Randomness) -> bytes:
        with drawing_from(noise):
            found = outcome(self._deferred(entries))
        answer = {
            "kind": "algorithm output",
            "format": OUTPUT_FORMAT,
            "guarantee": guarantee,
            "arguments": self.wanted.arguments,
            "keys": [key[0] if len(key) == 1 else key for key in self.source.vector.keys],
            **found,
        }
        return dumps(answer).encode()

    def _output(self, answer: bytes) -> Section:
        content = json.loads(answer)
        facts = [
            (name, json.dumps(content[key], ensure_ascii=False))
            for key, name in (
                ("keys", say("Keys of the input", "Clés de l'entrée")),
                ("arguments", say("Arguments", "Arguments")),
                ("output", say("Output", "Résultat")),
            )
        ]
        return Section(
            say("Run on the table", "Exécution sur la table"),
            [
                Code(self.wanted.input.strip()),
                Facts(facts),
                *failure_blocks(content.get("raised"), content.get("answers", ())),
            ],
        )


def prepare_algorithm(place: Place, wanted: AlgorithmPlan, context: RunContext) -> AlgorithmRelease:
    with named("input"):
        source = algorithm_input(wanted, context.schema, context.budget.adjacency)
    file, _, function = wanted.function.rpartition(":")
    whole_numbers = source.sensitivity == 1 and source.vector.step == 1
    reference, reach = (
        f"{context.file('function', file)}:{function}",
        None if whole_numbers else source.sensitivity,
    )
    private, guarantee = wanted.parameters[0], Guarantee(wanted.epsilon, 0.0, source.adjacency, "person")

    def priced(synthesis: Synthesis) -> AlgorithmRelease:
        if synthesis.certificate is None:
            raise PrivacyError(f"No private version of {synthesis.name} was found. {synthesis.reason}")
        charge = algorithm_charge(wanted, source, synthesis.certificate)
        request_id = context.request_id(place, charge_facts(charge))
        price = Price(guarantee, charge, request_id, source.vector.plan.columns)
        return AlgorithmRelease(place, price, wanted, source, synthesis, synthesis.certificate, context)

    release = priced(
        synthesise(reference, private=private, differ=source.differ, assume=wanted.assume, sensitivity=reach)
    )
    if context.paid and release.price.request_id not in context.paid:
        earlier = as_written(reference, private, source.differ, wanted.assume, reach)
        if earlier is not None and priced(earlier).price.request_id in context.paid:
            release = priced(earlier)
    _check_arguments(release)
    return release


def _check_arguments(release: AlgorithmRelease) -> None:
    """The function checks its arguments before it looks at a value, so a call on zeros shows any mistake."""
    public = release.synthesis.public
    for name in release.wanted.arguments:
        if name not in public:
            raise InputError(
                f"arguments: the function has no public parameter {name!r}. {suggestion(name, public)}"
            )
    try:
        # Zeros may fail where real figures would not.
        with contextlib.suppress(ArithmeticError):
            release.call([0] * len(release.source.vector.keys), randomness(None))
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"arguments: {error}") from error
