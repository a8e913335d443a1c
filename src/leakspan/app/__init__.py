"""The local web app: from a file to a checked dossier, with no terminal."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
