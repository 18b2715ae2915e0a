"""Building the parts of a model from their stored fields, and checking each field's type."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from types import UnionType
from typing import Any, ClassVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

from mlf.config.registry import METHODS
from mlf.core.stored import PARTS, DamageError, require
from mlf.system.scikit import BaseEstimator

_OPTIONAL = ("feature_names_in_", "may_hold_rows_")  # fields that any estimator may have


@dataclass
class Part:
    """An object as a file holds it."""

    name: str
    state: dict[str, Any]


def stored_name(kind: type) -> str | None:
    path = f"{kind.__module__}:{kind.__qualname__}"
    names = [name for name, each in PARTS.items() if each is kind]
    return next(iter(names + [m.stored for m in METHODS.values() if m.path == path]), None)


def map_parts(function: Callable[[Part], Any], value: Any) -> Any:
    """Replace each part in `value` by `function` of it, the innermost first."""
    if isinstance(value, Part):
        return function(Part(value.name, map_parts(function, value.state)))
    if isinstance(value, dict):
        return {key: map_parts(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not all(isinstance(item, str) for item in value):
        return type(value)(map_parts(function, item) for item in value)
    return value


def build(part: Part) -> Any:
    """Return the object. Only a class that mlf declares as stored is ever built."""
    kind, state = _class_of(part.name), dict(part.state)
    fields = _fields(kind)
    if issubclass(kind, BaseEstimator):
        fitted = {key: state.pop(key) for key in list(state) if key.endswith("_")}
        built = _construct(kind, part.name, state)
        require(set(state) == set(built.get_params(deep=False)), f"{part.name} lacks a setting")
        if not fitted:
            return built
        for key, value in fitted.items():
            require(key in (*fields, *_OPTIONAL), f"{part.name} has no field {key!r}")
            setattr(built, key, value)
    else:
        built = _construct(kind, part.name, state)
    for key, annotation in fields.items():
        require(hasattr(built, key), f"{part.name} lacks its {key}")
        wrong = f"{part.name}'s {key} is of the wrong type, or not finite"
        require(_is_of(getattr(built, key), annotation), wrong)
    return built


def _construct(kind: type, name: str, state: dict[str, Any]) -> Any:
    try:
        signature(kind).bind(**state)
    except TypeError as error:
        raise DamageError(f"{name}: {error}") from None
    return kind(**state)


def _class_of(name: str) -> Any:
    """Modules declare their parts as they load. Which ones load is never up to the file."""
    methods = [method for method in METHODS.values() if method.stored]
    for method in methods:
        if method.stored == name:
            return method.load()
    for module in ("mlf.models.gfm", *(method.path.partition(":")[0] for method in methods)):
        if name not in PARTS:
            import_module(module)
    require(name in PARTS, f"this version of mlf has no class {name!r}")
    return PARTS[name]


@cache
def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind).items()
    if issubclass(kind, BaseEstimator):
        return {key: hint for key, hint in hints if key.endswith("_")}
    return {key: hint for key, hint in hints if get_origin(hint) is not ClassVar}


def _is_of(value: Any, annotation: Any) -> bool:
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if hasattr(kind, "__value__"):  # made by a `type` statement, as NDArray is from NumPy 2.5
        return _is_of(value, kind.__value__[inner] if inner else kind.__value__)
    if kind is Any:
        return True
    if kind in (Union, UnionType):
        return any(_is_of(value, each) for each in inner)
    if kind in (int, float):
        return type(value) in (int, kind) and abs(value) <= sys.float_info.max
    if not isinstance(value, kind):
        return False
    if kind is np.ndarray:
        (scalar,) = get_args(inner[1])
        return _holds(value, get_origin(scalar) or scalar)
    if kind is sparse.csr_array:
        return _holds(value.data, np.floating)
    if inner[:1] == (str,) and kind is not dict:
        return set(map(type, value)) <= {str}
    if kind is dict:
        return all(_is_of(k, inner[0]) and _is_of(v, inner[1]) for k, v in value.items())
    return kind not in (list, tuple) or all(_is_of(item, inner[0]) for item in value)


def _holds(array: np.ndarray, scalar: Any) -> bool:
    """Whether an array is of a type that the kernels take, and its numbers finite."""
    if not (np.issubdtype(array.dtype, scalar) and array.dtype.isnative):
        return False
    if array.dtype.kind == "f":
        return (array.itemsize in (4, 8) or scalar is np.float16) and bool(np.isfinite(array).all())
    return array.dtype.kind != "u" or scalar is not np.integer
