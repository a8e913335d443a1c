"""Limits of the engine, the audit games, inference attacks and probes."""

from leakspan.core.limits import Limit

ENGINE_RECORDS = Limit(10**7, "records in an audit's training")
READING_BYTES = Limit(2**33, "bytes of readings from one batch of trainings")

RUNS = Limit(10**7, "runs in an audit")
SLOTS = Limit(10**6, "canaries in a one-run audit")
SOURCE_BYTES = Limit(2**24, "bytes in a Python file")

REFERENCE_MODELS = Limit(10_000, "reference models")
REFERENCE_ANSWERS = Limit(2**28, "answers of reference models")
SECRET_VALUES = Limit(100, "values of a secret")

PROBE_CALLS = Limit(10**9, "calls in a probe")
PROBE_LENGTH = Limit(10_000, "values in a probed list")
QUERY_TRIALS = Limit(10_000_000, "trials in the attack on a query")
GENERATION_RUNS = Limit(1_000_000, "runs in the attack on a synthetic table")
