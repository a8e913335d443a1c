"""The kinds of release, in the order in which they are made and shown. A new kind is listed here."""

from typing import Any, TypeAlias

from leakspan.dossier.kinds.algorithms.kind import ALGORITHMS
from leakspan.dossier.kinds.bulletins.kind import BULLETINS
from leakspan.dossier.kinds.existing.kind import EXISTING
from leakspan.dossier.kinds.interface import ReleaseKind
from leakspan.dossier.kinds.models.kind import MODELS
from leakspan.dossier.kinds.statistics.kind import STATISTICS
from leakspan.dossier.kinds.synthetic.kind import SYNTHETIC
from leakspan.dossier.kinds.tables.kind import TABLES

AnyKind: TypeAlias = ReleaseKind[Any, Any]

KINDS: tuple[AnyKind, ...] = (
    TABLES,
    SYNTHETIC,
    STATISTICS,
    BULLETINS,
    MODELS,
    EXISTING,
    ALGORITHMS,
)


def all_kinds() -> tuple[AnyKind, ...]:
    """Read `KINDS` through this, so that a test can add a kind of its own."""
    return KINDS


def kind_of(key: str) -> AnyKind:
    return {str(kind.key): kind for kind in KINDS}[key]
