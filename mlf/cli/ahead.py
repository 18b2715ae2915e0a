"""Compiling on a second core, the first time that `mlf auto` runs.

numba compiles one kernel at a time. While the command compiles them as it needs them, this module,
as a process of its own, starts with the one needed last. They meet in the cache. An outdated entry
costs only time, and a test finds it.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from mlf.system import process
from mlf.system.temporaries import remove_temporaries

_CSR = "i8[] i4[] f4[]"
# The types of each kernel's arguments, as NumPy abbreviates them, with [] for each dimension.
KERNELS = {
    "decode.calibration._look_up": "f4[][] i8[] f4[][]",
    "decode.calibration._count": "f4[][] i8[] i8[] b1[][] i8[] f4[] f8[][][]",
    "decode.gfm._maximise": "f4[][] i8[] f8[] f8[] i8 f8",
    "decode.by_size._by_size": "f4[][] f4[][][] f4[][] i8",
    "second_stage.boosting._add_leaves": "f4[][] i8[] i4[] i4[] i4[] f8[] f4[]",
    "solvers.boosting._grow": "u1[][] i8[] f4[][] f4[][] i4[][] i8[][] f8[][] i4[][] f4[] f4[]",
    "second_stage.evidence.votes._vote": "i4[][] f4[][] f4[][] i8[] i4[] i4[][] i8",
    "second_stage.evidence.cooccurrence._company": f"i4[][] f4[][] {_CSR}",
    "second_stage.evidence.label_text._match": (
        f"{_CSR} {_CSR} i4[] i4[] i4[] i1[] f8[] i8 i4[][] b1"
    ),
    "decode.candidates._entries": f"{_CSR} i4[][] i8",
    "decode.candidates._best": "f4[][] i8",
    "solvers.nearest._nearest": f"{_CSR} {_CSR} i8 i8 i8",
    "solvers.nearest._unit_rows": "i8[] f4[] f4[]",
    "solvers.linear._multiply": f"{_CSR} {_CSR} i8",
}


def start(n_jobs: int | None) -> None:
    """Start the second process, if the command may use a second core. It ends with this one."""
    from mlf.system.parallel import n_threads

    if n_threads(n_jobs) > 1:
        home = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        with suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(home)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            atexit.register(helper.communicate)  # which closes the pipe


def kernels() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield each kernel, and its signature."""
    from numba import types

    for path, arguments in KERNELS.items():
        module, _, name = path.rpartition(".")
        signature = tuple(
            types.Array(getattr(types, each[:2]), each.count("["), "C")
            if "[" in each
            else getattr(types, each)
            for each in arguments.split()
        )
        yield getattr(import_module(f"mlf.{module}"), name), signature


def _end_with_the_command() -> None:
    """Its end closes the pipe, however it ends."""
    os.read(0, 1)
    remove_temporaries()
    os._exit(0)


if __name__ == "__main__":
    process.dedicate(to_predicting=True)
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    for kernel, signature in kernels():
        kernel.compile(signature)
