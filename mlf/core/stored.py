"""How a class says that model files may hold it, and what must be true of it on loading.

Its annotations are its stored fields: a dataclass's own, or an estimator's that end in "_".
Loading checks each field's type, and that its numbers are finite. The method `check` then tests
what types cannot say: that shapes agree and indices are in range. Compiled kernels check no
index, so they rely on it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

PARTS: dict[str, type] = {}


class DamageError(ValueError):
    """A model file holds what no sound one does."""


def stored(name: str) -> Callable[[T], T]:
    """Let model files hold a class under `name`, which must never change."""

    def declare(kind: T) -> T:
        PARTS[name] = kind
        return kind

    return declare


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise DamageError(fault)


def require_shape(what: str, array: Any, *shape: int | None) -> None:
    """None in `shape` allows any size but 0."""
    fits = len(array.shape) == len(shape) and all(
        found > 0 if size is None else found == size
        for found, size in zip(array.shape, shape, strict=True)
    )
    require(fits, f"{what}: the shape {array.shape} does not fit the rest")


def require_indices(what: str, array: Any, limit: int, *shape: int | None) -> None:
    """Require whole numbers from 0 to below `limit`, in this shape."""
    require_shape(what, array, *shape)
    require(((array >= 0) & (array < limit)).all(), f"{what}: an index is out of range")


def require_probabilities(what: str, array: Any, *shape: int | None) -> None:
    require_shape(what, array, *shape)
    require(((array >= 0) & (array <= 1.001)).all(), f"{what}: a value is not from 0 to 1")
