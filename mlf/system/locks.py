"""Locks on open files. The system releases them when a process ends, however it ends.

filelock locks a file of its own for each lock. A run claims up to 100,000 cells, as bytes of one
file, and a draft is locked itself so that a command leaves nothing else beside its output.
"""

import errno
import sys

if sys.platform != "win32":
    import fcntl


def try_lock(descriptor: int, byte: int | None = None) -> bool | None:
    """Lock a file, or one byte of it. Return False if another holds it, None if none can.

    A whole file's lock belongs to the descriptor, and a byte's to the process.
    """
    if sys.platform == "win32":
        return None
    try:
        if byte is None:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        else:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        return False if error.errno in (errno.EAGAIN, errno.EACCES) else None
    return True


def unlock(descriptor: int, byte: int) -> None:
    """Release a byte that `try_lock` has locked."""
    fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, byte)
