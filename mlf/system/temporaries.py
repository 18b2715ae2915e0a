"""Temporary files and folders. The next command to write there removes a killed one's.

`tempfile` would leave those for ever, and would make an output readable by its owner alone.
"""

import hashlib
import os
import platform
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from mlf.system.locks import try_lock

STALE = 7 * 24 * 3600  # seconds; for those of other machines, whose locks we may not see

_HOST = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
_NAME = re.compile(r"\..*\.mlf-([0-9a-f]{8})-[0-9a-f]{12}\.tmp")
_own: set[Path] = set()
_swept: set[Path] = set()


@contextmanager
def temporary_file(target: Path, mode: str, **settings: Any) -> Iterator[tuple[Path, IO[Any]]]:
    """Yield a new file beside `target`, and its path. Unless renamed, it is removed at the end."""
    # On an SMB share, a locked file can be written only through the descriptor that locked it.
    with (
        _locked(target, Path.touch) as (path, descriptor),
        open(path if descriptor is None else os.dup(descriptor), mode, **settings) as file,
    ):
        yield path, file


@contextmanager
def temporary_folder(target: Path) -> Iterator[Path]:
    """Yield a new folder beside `target`. Unless renamed, it is removed at the end."""
    with _locked(target, Path.mkdir) as (path, _):
        yield path


@contextmanager
def _locked(target: Path, create: Callable[..., None]) -> Iterator[tuple[Path, int | None]]:
    """The lock tells other commands that its owner is alive."""
    _sweep(target.parent)
    with ExitStack() as stack:
        descriptor = None
        while True:
            path = target.with_name(f".{target.name[:40]}.mlf-{_HOST}-{secrets.token_hex(6)}.tmp")
            _own.add(path)
            stack.callback(_remove, path)
            create(path, exist_ok=False)
            if sys.platform == "win32":  # which cannot rename an open file
                break
            with suppress(FileNotFoundError):  # another's sweep may come before the lock
                descriptor = _open(path)
                stack.callback(os.close, descriptor)
                if try_lock(descriptor) is not False and path.exists():
                    break
        yield path, descriptor


def remove_temporaries() -> None:
    """Remove those that this process has in use, as it is about to end."""
    for path in list(_own):
        _remove(path)


def _open(path: Path) -> int:
    return os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)


def _remove(path: Path) -> None:
    with suppress(OSError):
        (shutil.rmtree if path.is_dir() else os.unlink)(path)
    _own.discard(path)


def _sweep(folder: Path) -> None:
    if folder in _swept:  # a run writes thousands of cells
        return
    _swept.add(folder)
    for path in folder.glob(".*.mlf-*.tmp"):
        with suppress(OSError), ExitStack() as stack:
            if path.is_symlink() or path in _own or not (name := _NAME.fullmatch(path.name)):
                continue
            descriptor = _open(path)
            stack.callback(os.close, descriptor)
            free, old = try_lock(descriptor), time.time() - path.stat().st_mtime > STALE
            if (free and name[1] == _HOST) or (old and free is not False):
                _remove(path)
