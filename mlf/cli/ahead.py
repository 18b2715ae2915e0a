"""Compiling on a second core, the first time that `mlf auto` runs.

numba compiles one kernel at a time. While the command compiles them as it needs them, this module,
as a process of its own, compiles those that declare their types. They meet in the cache.
"""

import atexit
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from mlf.system import process
from mlf.system.temporaries import remove_temporaries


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


def _end_with_the_command() -> None:
    """Its end closes the pipe, however it ends."""
    os.read(0, 1)
    remove_temporaries()
    os._exit(0)


if __name__ == "__main__":
    process.dedicate()
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    from mlf.system.kernels import declared

    for kernel, signature in declared():
        kernel.compile(signature)
