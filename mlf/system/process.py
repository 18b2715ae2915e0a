"""Short cuts for a process that is the `mlf` command and ends with it. The library takes none."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

is_dedicated = False
_on_compiling: list[Callable[[], None]] = []

log = logging.getLogger("mlf")


def dedicate() -> None:
    """Call it before importing any estimator."""
    global is_dedicated
    is_dedicated = True
    # Importing and compiling make a great many objects that last. Searching them for cycles, again
    # and again and then at the exit, takes a good part of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    when_compiling(lambda: log.info("compiling for this machine; later runs reuse the result"))


class _Deferred(ModuleType):
    """Takes a module's place, and imports it when any of its names is first used."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


@contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Within the block, importing one of these modules does not yet run it."""
    deferred = [_Deferred(name) for name in names if is_dedicated and name not in sys.modules]
    for module in deferred:
        sys.modules[module.__name__] = module
    try:
        yield
    finally:
        for module in deferred:
            module.withdraw()


def defer_numpy_tools() -> None:
    """Let NumPy's Fortran and testing tools load on first use: SciPy imports them only by name."""
    if is_dedicated:
        numpy = import_module("numpy")
        for name in ("f2py", "testing"):
            vars(numpy).setdefault(name, _Deferred(f"numpy.{name}"))


def when_compiling(action: Callable[[], None]) -> None:
    """Do `action` once, when a kernel is next missing from the cache."""
    if is_dedicated:
        _on_compiling.append(action)


def note_compiling() -> None:
    """numba compiles under a lock, so one thread at a time comes here."""
    while _on_compiling:
        _on_compiling.pop(0)()
