"""Tables as people save them, their schema, and the engines that hold them."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
