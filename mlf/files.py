"""Where and how mlf writes. A failed or killed command leaves the old output whole."""

import atexit
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from mlf.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD = "-"  # in place of a path: stdin or stdout


def check_output(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before the work starts, a path that cannot be written or is one of `inputs`."""
    target = Path(path)
    if target.is_dir() or str(path).endswith(os.sep):
        raise InputError("is a folder; name a file to write", path)
    if _is_stream(target):
        return
    folder = target.resolve().parent
    if not folder.is_dir():
        raise InputError(f"the folder {target.parent} does not exist", path)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"the folder {target.parent} is not writable", path)
    if any(other is not None and Path(other).resolve() == target.resolve() for other in inputs):
        raise InputError("this command uses the file already; name another for the output", path)


@contextmanager
def atomic_write(path: PathLike, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Yield a file that replaces `path` if the block ends well. Text is UTF-8, newlines as is."""
    check_output(path)
    kind = "b" if binary else ""
    settings: dict[str, Any] = {} if binary else {"encoding": "utf-8", "newline": ""}
    if _is_stream(Path(path)):
        with open(path, "w" + kind, **settings) as stream:
            yield stream
        return
    target = Path(path).resolve()  # write through a symbolic link, not over it
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with open(temporary, "x" + kind, **settings) as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def ensure_kernel_cache() -> None:
    """Give numba a folder for this run if it can write neither beside mlf nor in the user's cache.

    Without one it refuses to define a cached kernel. Call this before numba is imported.
    """
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    candidates = (Path(__file__).parent, user_cache / "numba")
    nearest = (next(f for f in (c, *c.parents) if os.path.exists(f)) for c in candidates)
    if "NUMBA_CACHE_DIR" not in os.environ and not any(os.access(f, os.W_OK) for f in nearest):
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="mlf-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def as_spreadsheet_text(cell: str) -> str:
    """Return a CSV cell that no spreadsheet runs as a formula."""
    return "'" + cell if cell.lstrip("' ").startswith(tuple("=+-@\t\r")) else cell


def from_spreadsheet_text(cell: str) -> str:
    """Undo `as_spreadsheet_text`."""
    return cell[1:] if as_spreadsheet_text(cell[1:]) == cell else cell


def _is_stream(path: Path) -> bool:
    """Tell a pipe or device, which a rename would destroy, from a file."""
    return path.exists() and not path.is_file()
