"""Numba, imported when a function is first called. That and loading take half a second."""

import inspect
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable)
_interpreting = ContextVar("interpreting", default=False)


class _Compiled:
    def __init__(self, decorator: str, options: dict[str, Any], function: Callable) -> None:
        self.decorator, self.options, self.function = decorator, options, function
        self.name = function.__qualname__
        update_wrapper(self, function)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        # Numba's cache watches one file, but names its entries after the function.
        self.function.__qualname__ = f"{self.name}_{_checksum(self.function.__globals__):x}"
        return getattr(numba, self.decorator)(cache=True, **self.options)(self.function)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        is_plain = _interpreting.get() and self.decorator == "njit"
        return (self.function if is_plain else self.dispatcher)(*arguments, **named)

    def __reduce__(self) -> str:
        """Workers import it by name."""
        return self.name

    # What Numba asks of a function that compiled code calls.
    _numba_type_ = property(lambda self: self.dispatcher._numba_type_)
    py_func = property(lambda self: self.function)
    targetoptions = property(lambda self: self.dispatcher.targetoptions)


class _Shared(_Compiled):
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)


def _checksum(names: dict[str, Any]) -> int:
    """That of the files whose compiled functions a module imports, by name or by module."""
    known = [*names.values()]
    known += [x for each in known if isinstance(each, ModuleType) for x in vars(each).values()]
    files = {inspect.getfile(each.function) for each in known if isinstance(each, _Compiled)}
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in sorted(files)))


def shared(**options: Any) -> Callable[[F], F]:
    """It is compiled for compiled callers, and plain Python for others."""
    return cast(Any, partial(_Shared, "njit", options))


def njit(**options: Any) -> Callable[[F], F]:
    """A `fastmath` sum that compiled code calls needs `forceinline`.

    Otherwise a caller that is loaded from the cache may add in another order than a new one.
    """
    return cast(Any, partial(_Compiled, "njit", options))


def vectorize() -> Callable[[Callable], Any]:
    return partial(_Compiled, "vectorize", {})


@contextmanager
def interpreted(is_small: bool = True) -> Iterator[None]:
    """Run those functions as Python, for work that would be over before Numba has loaded."""
    token = _interpreting.set(is_small)
    try:
        yield
    finally:
        _interpreting.reset(token)
