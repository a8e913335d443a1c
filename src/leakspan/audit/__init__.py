"""Everything that attacks a release. Its results are internal evidence, not for publication."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
