"""Differentially private models: DP-SGD for tables, PyTorch and pretrained encoders."""

from leakspan.core.public import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
