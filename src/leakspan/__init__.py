"""Releases of personal data with a proved ceiling on leakage and an attacked floor.

The public names of every package stand in its `__init__.pyi` and load on first use.
"""

from importlib.util import find_spec

from leakspan.core.public import attach

__version__ = "0.2.0"
# The verifier recognises these two functions by their identity.
__getattr__, _, _names = attach(__name__, __file__, unwrapped=("laplace", "budget_left"))
# The packages stay out of `from leakspan import *`, where `statistics` would hide Python's own.
__all__ = [name for name in _names if find_spec(f"{__name__}.{name}") is None]


def __dir__() -> list[str]:
    # `help` loads all that is listed, and these two need an extra.
    return [name for name in _names if name not in ("opacus", "sklearn")]
