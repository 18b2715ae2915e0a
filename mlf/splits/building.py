"""From what a user says of each row to a `Split`."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlf.core.arrays import Floats, Ints, LabelSets
from mlf.data.times import read_times
from mlf.errors import InputError
from mlf.splits.repeats import joined
from mlf.splits.split import Split

LEAST_DISTINCT = 10  # with fewer distinct rows, any new row is taken to be one of them
COMMON = 0.2  # so large a share of equal rows is a common case, and no repeat

log = logging.getLogger("mlf")


def build_split(
    Y: LabelSets,
    repeats: Ints | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    unknown: LabelSets | None = None,
) -> Split:
    """Return the split of rows that all count. `repeats` numbers rows alike if they repeat."""
    n_rows = Y.shape[0]
    together = None if repeats is None else _repeats_to_keep_together(repeats)
    if groups is not None:
        numbers = group_numbers(per_row(groups, "groups", n_rows))
        largest = np.bincount(numbers).max()
        if n_rows > 2 and largest > n_rows / 2:
            cause = f"one group holds {largest:,} of the {n_rows:,} rows"
            raise InputError(f"{cause}, so they cannot be divided by group; give finer groups")
        together = _join_repeats(numbers, np.arange(n_rows) if together is None else together)
    if unknown is not None and unknown.nnz and (unknown + Y).nnz == n_rows * Y.shape[1]:
        cause = "no flag is a known 0, so nothing shows where a label does not hold"
        raise InputError(f"{cause}; write 0 there, or leave out --partial")
    own = None if weights is None else as_weights(weights, n_rows)
    is_even = own is None or own.min() == own.max()
    return Split(
        Y,
        together,
        None if times is None else as_times(per_row(times, "times", n_rows)),
        None if own is None or is_even else (own / own.mean()).clip(1e-12).astype(np.float32),
        unknown if unknown is not None and unknown.nnz else None,
    )


def _repeats_to_keep_together(repeats: Ints) -> Ints | None:
    rows, sizes = np.arange(len(repeats)), np.bincount(repeats, minlength=len(repeats))
    if (n_distinct := np.count_nonzero(sizes)) < min(LEAST_DISTINCT, len(rows)):
        cause = f"only {n_distinct} of the rows are distinct, too few to hold repeats out together"
        log.warning("%s; estimates hold only for rows like these", cause)
        return None
    is_common = sizes[repeats] > max(3, COMMON * len(rows))
    if is_common.any():
        cause = f"{is_common.sum():,} of the repeats are too common to hold out together"
        log.info("%s, and stay apart", cause)
    kept = np.where(is_common, rows, repeats)
    return None if (kept == rows).all() else kept


def _join_repeats(groups: Ints, repeats: Ints) -> Ints:
    """Join the groups that share a repeat, as far as they stay small enough to divide."""
    repeating = np.flatnonzero(repeats != np.arange(len(repeats)))
    together = joined(groups, np.c_[repeating, repeats[repeating]], len(groups) / 10)
    if n_apart := np.count_nonzero(together != together[repeats]):
        log.info("%s repeats stay apart, as their groups are too large to join", f"{n_apart:,}")
    return together


def per_row(values: Any, name: str, n_rows: int) -> Any:
    """Return the values as an array, if there is one for each row."""
    array = np.asarray(values, None if hasattr(values, "dtype") else object)
    if array.shape != (n_rows,):
        raise InputError(f"{name} must hold one value for each of {n_rows} rows, not {array.shape}")
    return array


def group_numbers(values: Any) -> Ints:
    """Number the values, whatever their case and spacing. A row without one is a group alone."""
    numbers: dict[object, int] = {}
    keys = (" ".join(v.split()).casefold() if isinstance(v, str) else v for v in values)
    own = (object() if _is_missing(key) else key for key in keys)
    return np.array([numbers.setdefault(key, len(numbers)) for key in own], np.intp)


def _is_missing(value: Any) -> bool:
    is_itself = value == value  # which NaN, and the missing values of pandas, are not
    return value is None or not (is_itself is True or is_itself is np.True_) or value == ""


def _in_row(cause: str, row: int) -> InputError:
    return InputError(f"{cause}, in row {row + 1}")


def as_weights(
    values: Any, n_rows: int, fault: Callable[[str, int], InputError] = _in_row
) -> Floats:
    """Return the weights as numbers. `fault` makes the error for a cause and a row."""
    try:
        weights = per_row(values, "sample_weight", n_rows).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(getattr(error, "cause", "the weights must be numbers")) from None
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        given = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise fault(f"a weight must be a number of 0 or more, but one is {given}", row)
    if not weights.any():
        raise InputError("every row has the weight zero")
    return weights


def as_times(values: Any, fault: Callable[[str, int], InputError] = _in_row) -> Floats:
    """Return numbers as they are, and dates as seconds. `fault` is as for `as_weights`."""
    times = read_times(values, fault)
    for row in np.flatnonzero(~np.isfinite(times))[:1]:
        given = "missing" if _is_missing(values[row]) else repr(str(values[row])[:40])
        raise fault(
            f"a time must be a number or a date such as 2025-03-31, but one is {given}", row
        )
    return times
