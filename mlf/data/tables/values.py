"""The values of JSON, Parquet and Python, as a table's cells and as what JSON can hold."""

import json
import math
from collections.abc import Mapping, Set
from decimal import Decimal


def is_vector(value: object) -> bool:
    """Tell a list of numbers, of which any may be missing."""
    if not isinstance(value, list):
        return False
    return isinstance(next((v for v in value if v is not None), None), int | float | Decimal)


def cell(value: object) -> str:
    """Return a value as text. Bytes that are not UTF-8 raise a `UnicodeDecodeError`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        return " ".join(cell(item) if isinstance(item, bytes) else str(item) for item in value)
    return "" if value is None else str(value)


def label_cell(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=cell)
    if value is None or value != value:
        return "?"
    return cell(whole(value))


def whole(value: object) -> object:
    """Return 4.0 as 4. Many programs store all numbers, or any beside a gap, as floats."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return int(value)
    return value


def native(value: object) -> object:
    """Return a value of NumPy, pandas or Arrow as Python's own, with None for what is missing."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | bytes | int | None):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, Mapping):
        return {cell(native(key)): native(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Set | range):
        return [*map(native, sorted(value, key=str) if isinstance(value, Set) else value)]
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def as_json(value: object) -> object:
    """Return what strict JSON can hold: Parquet also has dates, decimals and bytes."""
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    return value if isinstance(value, str | int | float | None) else str(value)
