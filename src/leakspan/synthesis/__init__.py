"""From plain Python to proved differentially private Python."""

from leakspan.core.public import attach

# Emitted programs call these two functions, and the verifier recognises them by their identity.
__getattr__, __dir__, __all__ = attach(__name__, __file__, unwrapped=("mechanism", "split_budget"))
