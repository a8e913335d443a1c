"""Differentially private synthetic tables."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
