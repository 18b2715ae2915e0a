"""SVM-perf's losses, and the exact search for its most violated constraint."""

from typing import NamedTuple

import numpy as np
from numba import njit

from mlf.arrays import Floats, Ints, Labels

_DIGIT_BITS = 11


class Loss(NamedTuple):
    """The error rate, or 1 - F_k / max F_k, where F_k is F_beta with two constants added."""

    error_rate: bool = False
    beta: float = 1.0
    numerator: float = 0.0  # N_k, the other labels' part of micro-F
    denominator: float = 0.0  # D_k


@njit(cache=True, nogil=True)
def loss_of(loss: Loss, n_rows: int, n_positives: int, misses: int, false_alarms: int) -> float:
    """Return the loss of a labelling, from 0 to 1. For F, the label must have a positive."""
    if loss.error_rate:
        return (misses + false_alarms) / n_rows
    weight = 1 + loss.beta**2
    above = weight * n_positives + loss.numerator
    below = weight * n_positives + loss.denominator
    return 1 - (above - weight * misses) * below / ((below - misses + false_alarms) * above)


@njit(cache=True, nogil=True)
def most_violated(
    loss: Loss, scores: Floats, truth: Labels, flipped: Labels
) -> tuple[float, int, int]:
    """Mark the rows to flip for the largest loss - sum(y_i score_i over those rows) / n.

    Return that violation, and how many positives and negatives are flipped. The best labelling
    flips the a lowest positives and the b highest negatives. For each a the violation is concave
    in b, so a binary search finds b. Scores are ranked in single precision.
    """
    n_rows, n_positives = len(scores), np.count_nonzero(truth)
    n_negatives = n_rows - n_positives
    order = _by_class_and_margin(scores, truth)
    positives, negatives = order[:n_positives], order[n_positives:]
    gains = np.zeros(n_negatives + 1)  # of flipping the b highest negatives
    for b in range(n_negatives):
        gains[b + 1] = gains[b] + scores[negatives[b]]

    weight = 1 + loss.beta**2
    above = weight * n_positives + loss.numerator
    below = weight * n_positives + loss.denominator
    best, misses, false_alarms, paid = 0.0, 0, 0, 0.0
    for a in range(n_positives + 1):
        if a > 0:
            paid += scores[positives[a - 1]]
        # One more false alarm adds rise / (n * run) to the loss.
        rise = 1.0 if loss.error_rate else n_rows * (above - weight * a) * below / above
        low, high = 0, n_negatives
        while low < high:
            b = (low + high) >> 1
            run = 1.0 if loss.error_rate else (below - a + b) * (below - a + b + 1)
            if rise + scores[negatives[b]] * run > 0:
                low = b + 1
            else:
                high = b
        violation = loss_of(loss, n_rows, n_positives, a, low) + (gains[low] - paid) / n_rows
        if violation > best:
            best, misses, false_alarms = violation, a, low

    flipped[:] = False
    for row in positives[:misses]:
        flipped[row] = True
    for row in negatives[:false_alarms]:
        flipped[row] = True
    return best, misses, false_alarms


@njit(cache=True, nogil=True)
def _by_class_and_margin(scores: Floats, truth: Labels) -> Ints:
    """Return the positives and then the negatives, each by rising y * score: a radix sort."""
    n_rows = len(scores)
    margins = np.empty(n_rows, dtype=np.float32)
    for i in range(n_rows):
        margins[i] = scores[i] if truth[i] else -scores[i]
    bits = margins.view(np.int32)
    # From the top, a key has the class (1 bit), the margin in an order-keeping code (32) and the
    # row (31).
    keys, spare = np.empty(n_rows, dtype=np.int64), np.empty(n_rows, dtype=np.int64)
    for i in range(n_rows):
        code = (np.int64(bits[i]) ^ ((np.int64(bits[i]) >> 31) | 0x80000000)) & 0xFFFFFFFF
        keys[i] = (np.int64(not truth[i]) << 63) | (code << 31) | i
    mask = (1 << _DIGIT_BITS) - 1
    places = np.empty(mask + 1, dtype=np.uint32)
    for shift in range(31, 64, _DIGIT_BITS):
        places[:] = 0
        for i in range(n_rows):
            places[(keys[i] >> shift) & mask] += 1
        total = 0
        for digit in range(mask + 1):
            places[digit], total = total, total + places[digit]
        for i in range(n_rows):
            digit = (keys[i] >> shift) & mask
            spare[places[digit]] = keys[i]
            places[digit] += 1
        keys, spare = spare, keys
    for i in range(n_rows):
        keys[i] &= 0x7FFFFFFF
    return keys.view(np.uint64)
