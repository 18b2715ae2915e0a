"""Model files: one zip of model.json and NumPy arrays. docs/files.md gives the format."""

import copy
import io
import json
import math
import os
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from mlf import __version__
from mlf.core.stored import DamageError, require
from mlf.encoders.pretrained import require_extra
from mlf.errors import InputError, located
from mlf.estimator import Classifier
from mlf.store.encoding import MOST_USES, NUMERIC_KINDS, Encoder, decode
from mlf.store.migrations import MIGRATIONS, migrate
from mlf.store.parts import Part, build, map_parts
from mlf.system.files import STANDARD, PathLike, atomic_write, reading
from mlf.tagger.kept_encoder import encoder_name, without_encoder_folder
from mlf.tagger.tagger import Tagger

FORMAT_VERSION = len(MIGRATIONS) + 1
METADATA = "model.json"
MAX_METADATA = 2**24  # bytes
# A file may unpack to this many bytes, or to this many times its size if that is more.
FREE_SIZE, MAX_RATIO = 2**28, 50

# What zipfile, json, NumPy and SciPy raise on bytes that they cannot make sense of.
_UNREADABLE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError),
    *(EOFError, OSError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)


def save(model: Any, path: PathLike) -> None:
    """Write a fitted mlf estimator to `path`, replacing the file only once it is whole."""
    if isinstance(model, Tagger):  # its trained classifier and taxonomy stand for these
        model = copy.copy(model).set_params(classifier=None, taxonomy=None)
        _forget_folders(model)
    elif isinstance(model, Classifier):
        model = without_encoder_folder(model)
    encoder = Encoder()
    encoded = encoder.encode(model)
    fitted = isinstance(model, Tagger | Classifier) and any(k.endswith("_") for k in vars(model))
    if not fitted:
        raise InputError(f"cannot save this {type(model).__name__}: it is not a fitted estimator")
    header = {"format": "mlf-model", "format_version": FORMAT_VERSION, "mlf_version": __version__}
    metadata = json.dumps({**header, "model": encoded}, allow_nan=False).encode()
    with atomic_write(path, binary=True) as file, zipfile.ZipFile(file, "w") as archive:
        _add(archive, METADATA, metadata)
        for number, array in enumerate(encoder.arrays):
            buffer = io.BytesIO()
            npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
            _add(archive, f"arrays/{number}.npy", buffer.getvalue(), array.dtype != np.float16)


def _forget_folders(tagger: Tagger) -> None:
    """Keep only their own names of the files that it was made from."""

    def names(paths: Any) -> str:
        return " + ".join(PurePath(path).name for path in str(paths).split(" + "))

    if tagger.settings:
        files = tagger.settings.keys() & {"valid", "label_names", "taxonomy"}
        tagger.settings = tagger.settings | {key: names(tagger.settings[key]) for key in files}
    if hasattr(tagger, "classifier_"):
        tagger.classifier_ = without_encoder_folder(tagger.classifier_)
        if tagger.settings and "encoder" in tagger.settings:
            name = encoder_name(tagger.classifier_) or names(tagger.settings["encoder"])
            tagger.settings = tagger.settings | {"encoder": name}
    if "data" in getattr(tagger, "origin_", {}):
        tagger.origin_ = tagger.origin_ | {"data": names(tagger.origin_["data"])}


def _add(archive: zipfile.ZipFile, name: str, data: bytes, packs: bool = True) -> None:
    # A bare ZipInfo has a fixed date, so equal models are equal files. Higher levels of
    # compression take several times as long and gain little on weights; an encoder's hardly pack.
    method = zipfile.ZIP_DEFLATED if packs else zipfile.ZIP_STORED
    archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=2)


def load(path: PathLike, *, device: str | None = None) -> Any:
    """Return the estimator in a model file. Loading runs no code from the file.

    Its encoder runs on `device`, if that is given.
    """
    return load_with_header(path, device)[0]


def load_with_header(
    path: PathLike, device: str | None = None
) -> tuple[Tagger | Classifier, dict[str, Any]]:
    """Return the estimator, and the versions of the format and of mlf that wrote it."""
    with reading(path):
        content = sys.stdin.buffer.read() if path == STANDARD else None
        with open(path, "rb") if content is None else io.BytesIO(content) as file:
            start = file.read(4)
    if start != b"PK\x03\x04":
        raise InputError("not an mlf model file" if start else "the file is empty", path)
    size = os.path.getsize(path) if content is None else len(content)
    try:
        parts, header = _unpack(path if content is None else io.BytesIO(content), size)
        if device is not None:
            parts = _on_device(parts, device)
        return _restore(parts, header["format_version"]), header
    except InputError as error:
        raise InputError(error.cause, path) from error.__cause__
    except DamageError as error:
        detail = " ".join(str(error).split())[:100]
        raise InputError(f"the model file is damaged or cut off ({detail})", path) from None


def _unpack(file: PathLike | io.BytesIO, size: int) -> tuple[Part, dict[str, Any]]:
    """Return the file's parts and header. No class of a model takes part, so a fault is damage."""
    try:
        with zipfile.ZipFile(file) as archive:
            return _read(archive, size)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise DamageError(str(error)) from None


def _on_device(model: Part, device: str) -> Part:
    networks = []

    def moved(part: Part) -> Part:
        if part.name == "Network":
            networks.append(part)
        if part.name in ("Network", "AutoClassifier", "EncoderClassifier"):
            return Part(part.name, part.state | {"device": device})
        return part

    model = map_parts(moved, model)
    if not networks:
        raise InputError("device has no effect, as the model has no encoder")
    require_extra()
    from mlf.encoders.devices import device_of

    device_of(device)
    return model


def _restore(parts: Part, version: int) -> Tagger | Classifier:
    with _on_unchecked_values():
        parts = migrate(parts, version)
    if version < 5 and parts.name in ("AutoClassifier", "LabelTree"):
        parts.state["may_hold_rows_"] = True  # a tagger's featurizer tells its age
    model = map_parts(build, parts)
    require(isinstance(model, Tagger | Classifier), "it holds no estimator")
    with _on_unchecked_values():
        model.check()
        if isinstance(model, Tagger):
            model.classifier, model.taxonomy = model.classifier_, model.taxonomy_
        (model.classifier if isinstance(model, Tagger) else model).chosen()  # reads its records
    return model


@contextmanager
def _on_unchecked_values() -> Iterator[None]:
    """Here an error that no check foresaw may come of an edited field or of mlf: say so."""
    try:
        yield
    except (InputError, DamageError):
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = "mlf failed on this model, which is a fault in mlf unless the file was edited"
        raise InputError(f"{cause}: {' '.join(located(error).split())}") from error


def _read(archive: zipfile.ZipFile, size: int) -> tuple[Part, dict[str, Any]]:
    unread = {member.filename: member for member in archive.infolist()}
    if METADATA not in unread:
        raise InputError("not an mlf model file")
    total = sum(member.file_size for member in unread.values())
    if total > max(FREE_SIZE, MAX_RATIO * size) or unread[METADATA].file_size > MAX_METADATA:
        raise InputError(f"would unpack to {total:,} bytes, past the limit for a model of its size")
    # zipfile stops inflating at the declared size, but has no such bound for other methods.
    if any(
        m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in unread.values()
    ):
        raise ValueError("an unknown compression")
    with archive.open(METADATA) as file:
        header = json.loads(file.read(MAX_METADATA + 1))
    if header.get("format") != "mlf-model":
        raise InputError("not an mlf model file")
    if header["format_version"] > FORMAT_VERSION:
        versions = f"format {header['format_version']}; this mlf reads up to {FORMAT_VERSION}"
        raise InputError(f"written by a newer version of mlf ({versions}); upgrade mlf")
    if not isinstance(header["format_version"], int) or header["format_version"] < 1:
        raise ValueError("an unknown version of the format")
    arrays: dict[int, np.ndarray] = {}
    uses = Counter[int]()

    def array(number: int) -> np.ndarray:
        uses[number] += 1
        require(uses[number] <= MOST_USES, "an array is used too often")
        if number not in arrays:
            arrays[number] = _array(archive, unread.pop(f"arrays/{number}.npy"))
        return arrays[number]

    parts = decode(header.pop("model"), array)
    require(isinstance(parts, Part), "it holds no estimator")
    return parts, header


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in NUMERIC_KINDS:
            raise ValueError(f"{member.filename} does not hold numbers")
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{member.filename} is not of the size that it declares")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
