"""Bringing a known data set, checked and unpacked, into MLF_HOME.

pooch downloads. Its `retrieve` takes one checksum and a URL, where the docs promise a folder as a
mirror, and a check by content or by rows for files that are published in several packings.
"""

import hashlib
import logging
import os
import shutil
import tarfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlf.data.catalogue.corpora import PREPARE, content_digest
from mlf.data.catalogue.entries import CATALOGUE, Source
from mlf.data.lines import open_bytes, plain_name, read_lines
from mlf.data.options import ReadOptions
from mlf.data.readers.libsvm import read_libsvm
from mlf.data.tables.cells import suggestion
from mlf.errors import InputError
from mlf.system.temporaries import temporary_folder

log = logging.getLogger("mlf")

TIMEOUT = 60  # seconds of silence from a server


def home() -> Path:
    """Return the folder that holds fetched data."""
    if chosen := os.environ.get("MLF_HOME"):
        return Path(chosen).expanduser()
    import pooch  # slow to import, and rarely needed

    return Path(pooch.os_cache("mlf"))


def check_name(name: str) -> None:
    """Refuse a name that is not in the catalogue."""
    if name not in CATALOGUE:
        hint = suggestion(name, list(CATALOGUE)) or "; see mlf fetch --list"
        raise InputError(f"there is no known data set {name}{hint}")


def is_fetched(name: str) -> bool:
    """Tell whether all splits of a known data set are in MLF_HOME."""
    return all(any((home() / name).glob(f"{name}-{split}.*")) for split in CATALOGUE[name].splits)


def has_source(name: str) -> bool:
    """Tell whether the mirror, or without one the public, is known to have a data set."""
    mirror = os.environ.get("MLF_MIRROR")
    return all(file.sha256 if mirror else file.url for file in CATALOGUE[name].files.values())


def split_file(name: str, split: str) -> Path:
    """Return the file of a known data set's split. A set published whole needs no split."""
    entry = CATALOGUE[name]
    if split not in entry.splits and (split or "all" not in entry.files):
        *others, last = (f"{name}:{each}" for each in entry.splits)
        raise InputError(f"{name} has the splits {', '.join(others)} and {last}")
    return next(fetch(name).glob(f"{name}-{split or 'all'}.*"))


def fetch(name: str) -> Path:
    """Return the folder of a known data set, fetching it first if it is not there.

    The folder is built under another name and renamed, so that it is either whole or absent, and
    jobs that fetch at once need no lock.
    """
    check_name(name)
    folder = home() / name
    if is_fetched(name):
        return folder
    with ExitStack() as stack:
        try:
            home().mkdir(parents=True, exist_ok=True)
            staging = stack.enter_context(temporary_folder(folder))
        except OSError as error:
            cause = f"{error.strerror}; set MLF_HOME to a writable folder"
            raise InputError(cause, home()) from None
        _build(name, staging)
        try:
            staging.rename(folder)
        except OSError:
            if not is_fetched(name):  # else another job was first
                raise InputError("is in the way or incomplete; remove it", folder) from None
    return folder


def _build(name: str, folder: Path) -> None:
    entry = CATALOGUE[name]
    mirror = os.environ.get("MLF_MIRROR")
    for role, source in entry.files.items():
        origin = f"{mirror.rstrip('/')}/{source.mirror}" if mirror else source.url
        if origin is None:
            raise InputError(f"{name} has no public source; set MLF_MIRROR to a copy")
        stem = name if role == "labels" else f"{name}-{role}"
        file = folder / (stem + "".join(Path(origin).suffixes))
        _copy(origin, file)
        _verify(file, source, origin, public=not mirror)
        if role != "archive":
            file = _decompress(file)
        if entry.prepare:
            PREPARE[entry.prepare](file, folder / name)
        if role == "archive":
            file.unlink()


def _copy(origin: str, file: Path) -> None:
    address = urlsplit(origin)
    if address.scheme not in ("http", "https"):
        path = Path(unquote(address.path) if address.scheme == "file" else origin).expanduser()
        if not path.is_file():
            raise InputError("the mirror (MLF_MIRROR) has no such file", origin)
        shutil.copyfile(path, file)
        return
    import pooch

    log.info("downloading %s", _public(origin))
    try:
        pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**16)(origin, str(file), None)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        advice = "try again, or set MLF_MIRROR to a copy"
        raise InputError(f"the download failed ({cause}); {advice}", _public(origin)) from None


def _public(origin: str) -> str:
    """Return an address without its user name and password."""
    host = urlsplit(origin).netloc
    return origin.replace(host, host.rpartition("@")[2], 1)


def _verify(file: Path, source: Source, origin: str, *, public: bool) -> None:
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if digest in (source.sha256, source.public_sha256):
        return
    fault = f"its SHA-256 is {digest}"
    try:
        if source.content and content_digest(file) == source.content:
            return
        if source.rows and (public or not source.sha256):
            rows = sum(map(len, read_libsvm(read_lines(file), origin, ReadOptions())))
            if rows == source.rows:
                log.warning("%s is unpinned: no checksum is known; its row count is right", origin)
                return
            fault = f"it has {rows} rows, not {source.rows}"
    except InputError as error:
        fault = error.cause
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        fault = f"a damaged archive: {error}"
    raise InputError(f"cut off or not the expected file: {fault}", _public(origin))


def _decompress(file: Path) -> Path:
    """Unpack once, since bzip2 takes longer than parsing does."""
    plain = plain_name(file)
    if plain != file:
        with open_bytes(file) as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        file.unlink()
    return plain
