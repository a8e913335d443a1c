"""What is stored about a model that was trained elsewhere."""

from leakspan.accounting.accountant import Accounting
from leakspan.audit.inference.results import Measurement, StoredRows
from leakspan.dossier.parts import Finding

FINGERPRINTS = "fingerprints.json"
FINGERPRINTS_KIND, FINGERPRINTS_FORMAT = "model fingerprints", 1


class ExistingFinding(Finding):
    """`fingerprints` has the SHA-256 of each of the model's files, and `auc` is the best attack's.

    `claimed` prices the training that the plan states. It is no guarantee of ours, since nobody here saw
    that training. `refutes` says that an attack did clearly better than it allows.
    """

    fingerprints: dict[str, str]
    auc: Measurement
    max_auc: float
    tables_differ: bool
    stored_rows: StoredRows | None
    claimed: Accounting | None
    refutes: bool

    @property
    def withheld(self) -> bool:
        unmeasured = self.tables_differ or self.stored_rows is not None
        return unmeasured or self.refutes or self.auc.value > self.max_auc
