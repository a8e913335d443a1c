"""The ways in which a ledger says no."""

from leakspan.core.errors import InputError, PrivacyError


class BudgetExceeded(PrivacyError):
    """A release would pass the cap. Nothing was spent and no data was read."""


class NoLedger(InputError):
    """Nothing is there, or a creation that never finished."""


class LedgerDamaged(PrivacyError):
    """A ledger or an extract is not as it was written, so its totals prove nothing."""
