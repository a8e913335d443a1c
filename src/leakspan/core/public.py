"""A package's public names: listed in its `__init__.pyi`, and loaded on first use."""

import importlib
import sys
import types
from collections.abc import Callable, Collection
from typing import Any, NoReturn, ParamSpec, TypeVar

import lazy_loader

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class _PackageNamedLikeItsFunction(types.ModuleType):
    """Such as `leakspan.anonymise`. Python's own "'module' object is not callable" names no remedy."""

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        package, name = self.__name__, self.__name__.rpartition(".")[2]
        raise TypeError(f"{package} is a package. For its function, write: from {package} import {name}")

    def __reduce__(self) -> tuple[Callable[[str], types.ModuleType], tuple[str]]:
        """cloudpickle sends a plain module by its name, but knows no subclass."""
        return importlib.import_module, (self.__name__,)


def attach(
    package: str, file: str, *, unwrapped: Collection[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`. Each function gets its argument types checked.

    The functions in `unwrapped` must keep their identity, and check their own arguments.
    """
    load, listing, names = lazy_loader.attach_stub(package, file)
    if package.rpartition(".")[2] in names:
        sys.modules[package].__class__ = _PackageNamedLikeItsFunction

    def public(name: str) -> Any:
        value = load(name)
        if isinstance(value, types.FunctionType) and name not in unwrapped:
            value = exported(value, package)
            setattr(sys.modules[package], name, value)
        return value

    return public, listing, names


def exported(function: Callable[_Arguments, _Returned], package: str) -> Callable[_Arguments, _Returned]:
    """`function` as `package` offers it to users."""
    from leakspan.core.arguments import type_checked

    checked = type_checked(function)
    checked.__module__ = package  # Where pickle looks for it, to run it in another process.
    return checked
