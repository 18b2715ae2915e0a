"""Compiling kernels with numba, and keeping the machine code for the next process.

numba's own cache watches only a kernel's file, and not those of the functions that it inlines. Its
index of numbered files goes wrong when two machines write at once, and it fails on a damaged file
or without a writable folder. Here each compiled signature is a file of its own, named by all that
its code depends on, and a file that cannot be read or written only costs the time to compile.
"""

import hashlib
import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from mlf.errors import InputError
from mlf.system import process
from mlf.system.files import atomic_write

_PACKAGE = Path(__file__).parent.parent
_COMPILES = re.compile(rb"^(?:from|import) .*\b(?:numba|kernels|lanes)\b", re.M)
_USUAL: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
_declared: list[tuple[Any, tuple[Any, ...]]] = []


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return numba's `njit` with these options, for a cached kernel that releases the GIL."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**_USUAL, **options)(function)
        if not function.__closure__:  # else its code depends on values that no name shows
            dispatcher._cache = _Cache(function)  # numba has no public way to replace it
        return dispatcher

    return decorate


def takes(arguments: str) -> Callable[[Any], Any]:
    """Declare the types with which `auto` calls a kernel, so that it can be compiled ahead.

    They are written as NumPy abbreviates them, with [] for each dimension: "f4[][] i8". The kernel
    still takes others, so a wrong declaration costs only time.
    """

    def declare(kernel: Any) -> Any:
        _declared.append((kernel, tuple(map(_numba_type, arguments.split()))))
        return kernel

    return declare


def _numba_type(written: str) -> Any:
    element = getattr(numba.types, written.rstrip("[]"))
    n_dimensions = written.count("[]")
    return numba.types.Array(element, n_dimensions, "C") if n_dimensions else element


def declared() -> list[tuple[Any, tuple[Any, ...]]]:
    """Return each kernel that declares its types, with these, in the order of their names."""
    for path in _PACKAGE.rglob("*.py"):
        if b"\n@takes(" in path.read_bytes():
            import_module(".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts))
    return sorted(_declared, key=lambda each: (each[0].__module__, each[0].__name__))


def writable_folder() -> Path:
    """Return the folder in which kernels are kept."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    raise InputError(
        "kernels cannot be kept here; set NUMBA_CACHE_DIR to a writable folder", folder
    )


@cache
def _digest() -> str:
    """Return a digest of every source file that defines compiled code."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return _hex(b"\0".join(source for source in sources if _COMPILES.search(source)))


def _hex(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _folders() -> list[Path]:
    """Return where kernels may be, best first. Each folder's parent serves this install alone."""
    own = f"mlf-{_hex(os.fsencode(_PACKAGE))}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, own, _digest())]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_PACKAGE / "__pycache__" / "kernels" / _digest(), Path(user, "numba", own, _digest())]


class _Cache(NullCache):
    """A file is a checksum and numba's pickle, and is trusted as the install's own files are."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        versions = (numba.__version__, np.__version__, sys.implementation.cache_tag)
        processor, checks = context.codegen().magic_tuple(), os.environ.get("NUMBA_BOUNDSCHECK")
        key = _hex(repr((str(signature), processor, versions, checks)).encode())
        return [folder / f"{self.name}-{key}.nbc" for folder in _folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # all that machine code needs of numba's slow `refresh`
        for path in self._paths(sig, target_context):
            with suppress(OSError):
                content = path.read_bytes()
                if content[:32] == hashlib.sha256(content[32:]).digest():
                    return CompileResult._rebuild(target_context, *pickle.loads(content[32:]))
        process.note_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses, which hold for this process only
            return
        # The last part serves only object mode, and loading it imports slow modules of numba.
        content = dumps((*cres._reduce()[:-1], ()))
        for path in self._paths(sig, cres.target_context):
            with suppress(OSError, InputError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path, binary=True) as file:
                    file.write(hashlib.sha256(content).digest() + content)
                for outdated in set(path.parent.parent.iterdir()) - {path.parent}:
                    shutil.rmtree(outdated, ignore_errors=True)
                return
