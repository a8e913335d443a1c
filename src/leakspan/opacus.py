"""The import path that Opacus users switch to.

from leakspan.opacus import PrivacyEngine

engine = PrivacyEngine(adjacency="substitute")
"""

from leakspan.core.errors import import_extra
from leakspan.core.public import exported

import_extra("opacus", "torch")
import_extra("cryptography", "torch")

from leakspan.training.pytorch import existing, lightning  # noqa: E402
from leakspan.training.pytorch.engine import PrivacyEngine  # noqa: E402
from leakspan.training.pytorch.summary import Assumption, EngineReport  # noqa: E402

account_engine = exported(existing.account_engine, __name__)
DPLightningDataModule = exported(lightning.DPLightningDataModule, __name__)

__all__ = ["Assumption", "DPLightningDataModule", "EngineReport", "PrivacyEngine", "account_engine"]
