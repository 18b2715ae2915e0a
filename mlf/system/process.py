"""Short cuts for a process that is the `mlf` command and ends with it. The library takes none."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable
from importlib import import_module, util

is_dedicated = False
only_predicts = False  # then estimators need not be scikit-learn's; see `scikit`
_on_compiling: list[Callable[[], None]] = []

log = logging.getLogger("mlf")


def dedicate(*, to_predicting: bool) -> None:
    """Call it before importing any estimator."""
    global is_dedicated, only_predicts
    is_dedicated, only_predicts = True, to_predicting
    # Importing and compiling make a great many objects that last. Searching them for cycles, again
    # and again and then at the exit, takes a good part of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    when_compiling(lambda: log.info("compiling for this machine; later runs reuse the result"))


def defer_numpy_tools() -> None:
    """Let NumPy's Fortran and testing tools load on first use: SciPy imports them only by name."""
    if not only_predicts:
        return
    numpy = import_module("numpy")
    for name in ("f2py", "testing"):
        if name not in vars(numpy) and (spec := util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


def when_compiling(action: Callable[[], None]) -> None:
    """Do `action` once, when a kernel is next missing from the cache."""
    if is_dedicated:
        _on_compiling.append(action)


def note_compiling() -> None:
    """numba compiles under a lock, so one thread at a time comes here."""
    while _on_compiling:
        _on_compiling.pop(0)()
