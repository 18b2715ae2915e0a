"""Columns of numbers that tell only which row this is, or when it came.

In a file that is sorted by label they give the labels away, and new rows have other values. They
are judged by their values, once all rows and labels are read.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mlf.core.arrays import Floats, Matrix
from mlf.data.dataset import Dataset, align
from mlf.data.tables.keys import MIN_ROWS, warn_of_keys

_EPOCH = (9.4e8, 2.2e9)  # the years 2000 to 2039, in seconds since 1970
_HASH_RANGES = [(low, 2.0**bits) for bits in (31, 63) for low in (0, -(2.0**bits))]
_HASH_RANGES += [(0, 2.0**32), (0, 2.0**64)]


def row_keys(data: Dataset) -> list[str]:
    """Return the columns that are counters, clock times or hashes, and warn of them."""
    if not data.dense or not data.columns or len(data) < MIN_ROWS:
        return []
    numeric = set(data.layout.features) - set(data.layout.categories or ())
    by_column = data.values.tocsc()
    is_sorted = _come_in_runs(data.labels)
    keys = []
    for place, name in enumerate(data.columns):
        stored = slice(by_column.indptr[place], by_column.indptr[place + 1])
        column = np.zeros(len(data))
        column[by_column.indices[stored]] = by_column.data[stored]
        column = column[np.isfinite(column)]
        is_entry = name.endswith("]")  # of a vector, which stays whole
        if name in numeric and not is_entry and _is_key(column, is_sorted):
            keys.append(name)
    warn_of_keys(keys, data.source)
    return keys


def without_columns(data: Dataset, names: Collection[str]) -> Dataset:
    """Return the rows without these numeric features."""
    if not names or not data.columns:
        return data
    columns = tuple(name for name in data.columns if name not in names)
    features = tuple(name for name in data.layout.features if name not in names)
    values = align(data.values, data.columns, columns)
    layout = replace(data.layout, features=features)
    return replace(data, values=values, columns=columns, layout=layout)


def _come_in_runs(labels: Matrix) -> bool:
    """Tell whether labels change from row to row under half as often as in a shuffled file."""
    n_rows = labels.shape[0]
    counts = labels.sum(axis=0).astype(float)
    expected = (2 * counts * (n_rows - counts) / n_rows).sum()
    return bool((labels[1:] != labels[:-1]).nnz < expected / 2)


def _is_key(column: Floats, is_sorted: bool) -> bool:
    distinct = np.unique(column)
    if len(distinct) < MIN_ROWS:
        return False
    return _are_clock_times(distinct) or _are_hashes(distinct) or _follows_rows(column, is_sorted)


def _are_clock_times(distinct: Floats) -> bool:
    """Tell times since 1970, in seconds or their thousandths, millionths or billionths."""
    units = (1, 1e3, 1e6, 1e9)
    return any(_EPOCH[0] * unit < distinct[0] and distinct[-1] < _EPOCH[1] * unit for unit in units)


def _are_hashes(distinct: Floats) -> bool:
    """Tell whole numbers that spread evenly over all of 32 or 64 bits, by Kolmogorov's test."""
    if (distinct % 1).any() or np.median(np.abs(distinct)) < 2**27:
        return False
    if (distinct % 10 == 0).all():  # amounts
        return False
    ranks = (np.arange(len(distinct)) + 0.5) / len(distinct)
    for low, high in _HASH_RANGES:
        shares = (distinct - low) / (high - low)
        is_even = np.abs(shares - ranks).max() < 2.2 / np.sqrt(len(distinct))
        if is_even and shares[0] >= 0 and shares[-1] <= 1:
            return True
    return False


def _follows_rows(column: Floats, is_sorted: bool) -> bool:
    """Tell a counter from a measurement by which the file is sorted, or which its labels follow.

    In a file that is sorted by label, a measurement rises from label to label, but goes up and
    down within each. A counter rises from row to row.
    """
    steps = np.diff(column)
    if (steps < 0).sum() > (steps > 0).sum():
        steps = -steps
    gaps = steps[steps > 0]
    rising = len(gaps) / np.count_nonzero(steps)
    if rising < 0.75:
        return False
    rows = np.arange(len(column))
    if (column % 1).any():  # a clock runs evenly, and sorted measurements crowd in their middle
        return is_sorted and abs(np.corrcoef(rows, column)[0, 1]) > 0.995
    if rising > 0.9 and len(gaps) > 0.8 * len(steps) and _are_even(gaps):
        return True
    ranks = np.searchsorted(np.sort(column), column)
    is_in_order = abs(np.corrcoef(rows, ranks)[0, 1]) > 0.98
    is_far_from_zero = column.min() > max(1000, 2 * np.ptp(column))
    return is_in_order and (is_sorted or is_far_from_zero)


def _are_even(gaps: Floats) -> bool:
    """The gaps between sorted measurements vary by at least their mean. A counter's vary less."""
    usual = gaps[gaps <= 10 * np.median(gaps)]
    return bool(usual.std() / usual.mean() < min(0.8, 1 - 2.5 / np.sqrt(len(usual))))
