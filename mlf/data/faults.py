"""Malformed rows. Training stops at the first; in prediction each costs only itself.

There its error takes the row's place, and comes out in its turn as a batch with a `refusal`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from mlf.data.arrivals import is_answering
from mlf.data.dataset import Dataset
from mlf.errors import InputError

T = TypeVar("T")


def in_place_of_row(error: InputError) -> InputError:
    """Return the error to stand for its row, or raise it if no rows are being answered."""
    if not is_answering():
        raise error from None
    return error


def sound(rows: Sequence[T | InputError]) -> list[T]:
    return [row for row in rows if not isinstance(row, InputError)]


def converted(
    numbers: list[int],
    rows: Sequence[T | InputError],
    convert: Callable[[list[int], list[T]], Dataset],
) -> Iterator[Dataset]:
    """Yield the rows as one batch or, around any that `convert` refuses, as several."""
    error = next((row for row in rows if isinstance(row, InputError)), None)
    if error is None:
        try:
            data = convert(numbers, sound(rows))
        except InputError as raised:
            if raised.line is None:  # no row is at fault
                raise
            error = in_place_of_row(raised)
        else:
            yield data
            return
    if len(rows) == 1:
        nothing = sparse.csr_array((0, 0))
        yield Dataset("", np.zeros(0, np.int64), nothing, (), nothing, refusal=error)
        return
    for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
        yield from converted(numbers[half], rows[half], convert)
