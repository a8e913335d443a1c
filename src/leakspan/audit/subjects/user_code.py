"""The user's function, in a form that can travel to a worker and be recognised by a checkpoint."""

import functools
import inspect
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leakspan.audit import limits
from leakspan.audit.execution.checkpoint import fingerprint
from leakspan.audit.predictors import is_torch_module
from leakspan.core.errors import InputError, LeakspanError
from leakspan.core.files import read_bytes
from leakspan.core.functions import load_function, split_reference

# Training code seeds global generators, and we watch it through global hooks. So only one training may run
# at a time in a process.
USER_CODE_LOCK = threading.RLock()


@dataclass(frozen=True)
class _InFile:
    """A function of a Python file. The file's text travels too, for a worker that lacks it."""

    path: Path
    name: str
    source: bytes

    def __call__(self, *arguments: Any) -> Any:
        return _loaded(self)(*arguments)


@dataclass(frozen=True)
class UserCode:
    """`digest` changes with the function's own text, but not with that of what it imports."""

    name: str
    digest: str
    function: Callable[..., Any] = field(compare=False)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except LeakspanError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name} failed with {type(error).__name__}: {error}") from error


def user_code(function: Callable[..., Any] | str) -> UserCode:
    """From a callable, or from FILE.py:FUNCTION, which is loaded now so that a mistake shows at once."""
    if isinstance(function, str):
        file, name = split_reference(function)
        in_file = _InFile(file.resolve(), name, read_bytes(file, limits.SOURCE_BYTES))
        _loaded(in_file)
        return UserCode(f"{file.name}:{name}", fingerprint(in_file.source), in_file)
    if not callable(function):
        raise InputError(f"{function!r} cannot be called. Give a function, or FILE.py:FUNCTION.")
    name = getattr(function, "__name__", type(function).__name__)
    return UserCode(name, fingerprint(_description(function)), function)


@functools.lru_cache(maxsize=16)
def _loaded(function: _InFile) -> Callable[..., Any]:
    if function.path.is_file() and function.path.read_bytes() == function.source:
        return load_function(f"{function.path}:{function.name}")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / function.path.name
        copy.write_bytes(function.source)
        return load_function(f"{copy}:{function.name}")


def _description(function: Any) -> object:
    if isinstance(function, functools.partial):
        return _description(function.func), function.args, function.keywords
    if is_torch_module(function):
        return repr(function), [tensor.cpu().double().numpy() for tensor in function.state_dict().values()]
    try:
        return inspect.getsource(function), inspect.getclosurevars(function).nonlocals
    except (OSError, TypeError):
        return function
