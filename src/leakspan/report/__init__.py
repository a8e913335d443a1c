"""Renders result values for the terminal, as JSON and as HTML."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
