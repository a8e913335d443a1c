"""From the steps of a training run to its ε, δ and trade-off curve."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
