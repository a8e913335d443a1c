"""The errors that a ledger raises."""

from leakspan.core.errors import InputError, PrivacyError


class BudgetExceeded(PrivacyError):
    """A release would pass the cap. Nothing was spent and no data was read."""


class NoLedger(InputError):
    """There is no ledger at this location, or its creation never finished."""


class LedgerDamaged(PrivacyError):
    """A ledger or an extract is not as it was written, so its totals prove nothing."""
