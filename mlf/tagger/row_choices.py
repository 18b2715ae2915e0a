"""From the rows as they were read to the rows that count, and their `Split`."""

import logging

import numpy as np

from mlf.core.arrays import Ints, Labels, as_labels
from mlf.data.dataset import Dataset, concatenate
from mlf.errors import InputError
from mlf.splits.building import as_times, as_weights, build_split
from mlf.splits.repeats import count_repeated, repeats
from mlf.splits.split import Split

log = logging.getLogger("mlf")


def counting(rows: Dataset, empty: str | None = None) -> Labels:
    """Mark the rows to train on: not those of weight 0, without a known label, or unlabelled."""
    counts = np.ones(len(rows), bool)
    if rows.weights is not None:
        counts &= as_weights(rows.weights, len(rows), rows.fault) > 0
    if rows.unsure is not None:
        counts &= rows.unknown_as(rows.label_names).sum(axis=1) < len(rows.label_names)
    if empty == "unlabelled":
        counts &= rows.labels.sum(axis=1) > 0
    return counts


def counted(rows: Dataset, empty: str | None = None) -> Dataset:
    """Return the rows that are `counting`, as if the others had never been read."""
    counts = counting(rows, empty)
    if counts.all():
        return rows
    if not counts.any():
        raise InputError("no row has a known label", rows.source)
    log.info("left out %s rows that have the weight 0, or no known label", f"{(~counts).sum():,}")
    return rows.only(counts)


def split_of(rows: Dataset, duplicates: str | None, found: Ints | None = None) -> Split:
    """Return the split of rows that all count. Unless `duplicates` is "apart", find the repeats.

    `found` are the repeats, if they are known.
    """
    numbers = None
    if duplicates != "apart":
        numbers = repeats(rows.texts, rows.values) if found is None else found
        if n_repeated := count_repeated(numbers):
            said = f"{n_repeated:,} of {len(rows):,} rows repeat an earlier one, or nearly so"
            log.info("%s; repeats are held out together", said)
    times = None if rows.times is None else as_times(rows.times, rows.fault)
    unknown = None if rows.unsure is None else rows.unknown_as(rows.label_names)
    try:
        return build_split(
            as_labels(rows.labels), numbers, rows.groups, times, rows.weights, unknown
        )
    except InputError as error:
        raise InputError(error.cause, error.file or rows.source, error.line) from None


def repeating(rows: Dataset, training: Dataset) -> Labels:
    """Mark the rows that repeat a training row, or nearly so."""
    if (rows.texts is None, rows.columns is None) != (
        training.texts is None,
        training.columns is None,
    ):
        raise InputError(
            f"its features are of another kind than those of {training.source}", rows.source
        )
    both = concatenate([training, rows])
    return repeats(both.texts, both.values)[len(training) :] < len(training)
