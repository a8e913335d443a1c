"""Limits of a ledger."""

from leakspan.core.limits import Limit

REQUESTS = Limit(100_000, "requests in a ledger")
PERIODS = Limit(1_000, "periods in a ledger")
RECORD_BYTES = Limit(4 * 2**20, "bytes in the description and details of a request")
ANSWER_BYTES = Limit(512 * 2**20, "bytes in a stored answer")
NAME_CHARACTERS = Limit(1_000, "characters in a request id, a population, a unit or a user's name")
