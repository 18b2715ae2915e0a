"""Between a fitted estimator and JSON plus arrays.

Strings, numbers, null and lists stand for themselves. Anything else is an object whose key "$"
says what it is.
"""

import dataclasses
import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.stored import require
from mlf.errors import InputError
from mlf.store.parts import Part, stored_name

NUMERIC_KINDS = "biuf"
_LONG_LIST = 1000
MANY_ENTRIES = 10_000  # a sparse matrix with so many is stored in planes of bytes
MOST_USES = 8  # of one array, in a file


class Encoder:
    """Turns values into JSON, collecting their arrays in `arrays`."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._uses: dict[object, list[int]] = {}  # by an array's content

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"$": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC_KINDS:
            return {"$": "array", "number": self._number(value)}
        if isinstance(value, np.ndarray) and value.ndim == 1:
            return {"$": "objects", "items": self.encode(value.tolist())}
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            if matrix.nnz >= MANY_ENTRIES and matrix.dtype == np.float32:
                gaps = np.diff(matrix.indices, prepend=0).astype("<i4")
                parts = self.encode(
                    [*map(_planes, (matrix.data.astype("<f4"), gaps)), matrix.indptr]
                )
                return {"$": "packed csr", "shape": [*map(int, matrix.shape)], "parts": parts}
            parts = self.encode([matrix.data, matrix.indices, matrix.indptr])
            return {"$": "csr", "shape": [int(size) for size in matrix.shape], "parts": parts}
        if type(value) in (tuple, range):
            return {"$": "tuple", "items": self.encode(list(value))}
        if isinstance(value, list):
            return self._list(value)
        if isinstance(value, dict):
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$": "dict", "items": [self.encode(list(pair)) for pair in value.items()]}
        if hasattr(value, "get_n_splits"):  # a splitter is code, so only its number of folds stays
            return max(2, int(getattr(value, "n_splits", 5)))
        return self._instance(value)

    def _number(self, array: np.ndarray) -> int:
        """Large arrays with the same content are stored once."""
        if array.size >= MANY_ENTRIES:
            content = np.ascontiguousarray(array).data
            key = array.dtype, array.shape, hashlib.blake2b(content).digest()
            if 0 < len(uses := self._uses.get(key, [])) < MOST_USES:
                uses.append(uses[0])
                return uses[0]
            self._uses[key] = [len(self.arrays)]
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _list(self, items: list[Any]) -> Any:
        if len(items) >= _LONG_LIST and all(type(s) is str and "\0" not in s for s in items):
            joined = np.frombuffer("\0".join(items).encode(), dtype=np.uint8)  # a vocabulary
            return {"$": "strings", "utf8": self.encode(joined)}
        return [self.encode(item) for item in items]

    def _instance(self, value: Any) -> Any:
        kind, name = type(value), stored_name(type(value))
        if name is None:
            library = kind.__module__.partition(".")[0]
            reason = "a model file holds no code, so only mlf's own estimators can be restored"
            raise InputError(f"cannot save {kind.__name__} from {library}: {reason}")
        if dataclasses.is_dataclass(value):
            state = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        else:
            state = vars(value)
        return {"$": "object", "class": name, "state": self.encode(state)}


def decode(node: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """Undo `Encoder.encode`, but leave each object a `Part`. What is malformed raises an error."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: decode(item, read_array) for key, item in node.items()}
    match node.get("$"):
        case None:
            return node
        case "float":
            return float(node["value"])
        case "array":
            return read_array(node["number"])
        case "objects":
            return np.array(node["items"], dtype=object)
        case "strings":
            return memoryview(node["utf8"]).tobytes().decode().split("\0")
        case "tuple":
            return tuple(node["items"])
        case "dict":
            return dict(node["items"])
        case "csr":
            return _checked_csr(*node["parts"], shape=node["shape"])
        case "packed csr":
            data, gaps, indptr = node["parts"]
            indices = np.cumsum(_from_planes(gaps, "<i4"), dtype=np.int32)
            return _checked_csr(_from_planes(data, "<f4"), indices, indptr, shape=node["shape"])
        case "object":
            name, state = node["class"], dict(node["state"])
            require(all(isinstance(each, str) for each in (name, *state)), "a name is no text")
            return Part(name, state)
    raise ValueError(f"unknown kind of value {node['$']!r}")


def _planes(values: np.ndarray) -> np.ndarray:
    """Return all first bytes, then all second ones and so on, which pack far better."""
    return np.ascontiguousarray(values.view(np.uint8).reshape(-1, 4).T)


def _from_planes(planes: np.ndarray, kind: str) -> np.ndarray:
    require(planes.dtype == np.uint8 and planes.shape[:-1] == (4,), "wrong planes of bytes")
    return np.ascontiguousarray(planes.T).view(kind).ravel().astype(kind[1:], copy=False)


def _checked_csr(data: Any, indices: Any, indptr: Any, *, shape: Any) -> Any:
    """Build a sparse matrix that the compiled kernels, which check no index, can trust."""
    if not all(part.dtype.kind == "i" for part in (indices, indptr)):
        raise ValueError("a sparse matrix's indices are not whole numbers")
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    if matrix.ndim != 2 or (np.diff(matrix.indptr) < 0).any():
        raise ValueError("a sparse matrix's rows are out of order")
    return matrix
