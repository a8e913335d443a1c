"""What every public result can do in a notebook or at a prompt."""

import dataclasses
import importlib
from enum import Enum
from pathlib import PurePath
from typing import Any

from leakspan.core.guarantee import Guarantee

_LONGEST_REPR = 300
_LONGEST_VALUE = 60


class Result:
    """A value that a public function returns. Its view is listed in `leakspan.report.rendering`."""

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        # `dataclass` leaves alone only a `__repr__` that the class itself defines.
        if "__repr__" not in vars(cls):
            cls.__repr__ = _short_repr  # type: ignore[method-assign]

    def _repr_html_(self) -> str:
        # By name and on demand: the code that makes a release must not import the code that shows it.
        html: str = importlib.import_module("leakspan.report.rendering").notebook_html(self)
        return html


def _short_repr(result: Any) -> str:
    """The guarantee and the first single values, never rounded. Rows, arrays and secrets are left out."""
    is_dataclass = dataclasses.is_dataclass(result)
    names = (
        [field.name for field in dataclasses.fields(result) if field.repr] if is_dataclass else vars(result)
    )
    values = {name: getattr(result, name) for name in names}
    guarantee = getattr(result, "guarantee", None)
    shown = [f"guarantee={_guarantee(guarantee)}"] if isinstance(guarantee, Guarantee) else []
    for name, value in values.items():
        plain = (
            value.value if isinstance(value, Enum) else str(value) if isinstance(value, PurePath) else value
        )
        if isinstance(plain, int | float | str) and len(repr(plain)) <= _LONGEST_VALUE:
            item = f"{name}={plain!r}"
            if len(", ".join([*shown, item])) <= _LONGEST_REPR:
                shown.append(item)
    return f"{type(result).__name__}({', '.join(shown + ['…'] * (len(shown) < len(values)))})"


def _guarantee(guarantee: Guarantee) -> str:
    rehearsal = "rehearsal of " if guarantee.rehearsal else ""
    return f"<{rehearsal}ε={guarantee.epsilon}, δ={guarantee.delta}, {guarantee.adjacency}>"
