"""SVM-perf's losses, and the exact search for its most violated constraint."""

from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Labels
from mlf.system.kernels import compiled


class Loss(NamedTuple):
    """The error rate, or 1 - F_k / max F_k, where F_k is F_beta with two constants added."""

    error_rate: bool = False
    beta: float = 1.0
    numerator: float = 0.0  # N_k, the other labels' part of micro-F
    denominator: float = 0.0  # D_k


@compiled()
def loss_of(loss: Loss, n_rows: int, n_positives: int, misses: int, false_alarms: int) -> float:
    """Return the loss of a labelling, from 0 to 1. For F, the label must have a positive."""
    if loss.error_rate:
        return (misses + false_alarms) / n_rows
    weight = 1 + loss.beta**2
    above = weight * n_positives + loss.numerator
    below = weight * n_positives + loss.denominator
    return 1 - (above - weight * misses) * below / ((below - misses + false_alarms) * above)


@compiled()
def most_violated(
    loss: Loss, scores: Floats, truth: Labels, flipped: Labels
) -> tuple[float, int, int]:
    """Mark the rows to flip for the largest loss - sum(y_i score_i over those rows) / n.

    Return that violation, and how many positives and negatives are flipped. The best labelling
    flips the a positives and the b negatives of lowest margin y * score. Margins are ranked in
    single precision, by a radix sort, so the whole search takes linear time.
    """
    n_rows, n_positives = len(scores), int(np.count_nonzero(truth))
    margins = np.empty(n_rows, dtype=np.float32)
    next_positive, next_negative = 0, n_positives
    for i in range(n_rows):
        place = next_positive if truth[i] else next_negative
        margins[place] = scores[i] if truth[i] else -scores[i]
        next_positive += truth[i]
        next_negative += 1 - truth[i]
    positives, negatives = _sorted(margins[:n_positives]), _sorted(margins[n_positives:])
    misses, false_alarms = _best_counts(loss, positives, negatives)

    # By class: the highest margin to flip, and how many of the rows that have just that margin.
    edges, ties = np.full(2, -np.inf, dtype=np.float32), np.zeros(2, dtype=np.int64)
    for side, ranked, count in ((0, negatives, false_alarms), (1, positives, misses)):
        if count > 0:
            edges[side] = ranked[count - 1]
            ties[side] = count - np.searchsorted(ranked, edges[side])
    paid = 0.0
    for i in range(n_rows):
        side = 1 if truth[i] else 0
        margin = (2 * side - 1) * scores[i]
        flipped[i] = np.float32(margin) < edges[side]
        if np.float32(margin) == edges[side] and ties[side] > 0:
            flipped[i] = True
            ties[side] -= 1
        paid += margin * flipped[i]
    violation = loss_of(loss, n_rows, n_positives, misses, false_alarms) - paid / n_rows
    return violation, misses, false_alarms


@compiled()
def _best_counts(loss: Loss, positives: Floats, negatives: Floats) -> tuple[int, int]:
    """Return the best a and b, given each class's margins in rising order.

    For each a the violation is concave in b, so b walks from its last place to the peak. The values
    of a for which a given negative is worth flipping form an interval, so over all a the walk
    passes each negative at most twice.
    """
    n_positives, n_rows = len(positives), len(positives) + len(negatives)
    weight = 1 + loss.beta**2
    above = weight * n_positives + loss.numerator
    below = weight * n_positives + loss.denominator

    def worth_flipping(a: int, b: int) -> bool:
        """Return whether one false alarm more than b adds more to the loss than it costs."""
        if loss.error_rate:
            return negatives[b] < 1
        rise = n_rows * (above - weight * a) * below
        return negatives[b] * above * (below - a + b) * (below - a + b + 1) < rise

    best, misses, false_alarms, paid, b = 0.0, 0, 0, 0.0, 0
    for a in range(n_positives + 1):
        if a > 0:
            paid += positives[a - 1]
        while b < len(negatives) and worth_flipping(a, b):
            paid += negatives[b]
            b += 1
        while b > 0 and not worth_flipping(a, b - 1):
            b -= 1
            paid -= negatives[b]
        violation = loss_of(loss, n_rows, n_positives, a, b) - paid / n_rows
        if violation > best:
            best, misses, false_alarms = violation, a, b
    return misses, false_alarms


@compiled()
def _sorted(values: Floats) -> Floats:
    """Sort float32 values in place, a byte at a time from the lowest."""
    source, target = values.view(np.uint32), np.empty(len(values), dtype=np.uint32)
    places = np.zeros((4, 256), dtype=np.uint32)
    for bits in source:
        for byte in range(4):
            places[byte, _digit(bits, byte)] += 1
    for byte in range(4):
        total = 0
        for digit in range(256):
            places[byte, digit], total = total, total + places[byte, digit]
        for bits in source:
            digit = _digit(bits, byte)
            target[places[byte, digit]] = bits
            places[byte, digit] += 1
        source, target = target, source
    return values


@compiled()
def _digit(bits: int, byte: int) -> int:
    """Return a byte of a float32, in a code whose order is that of the numbers."""
    code = np.int64(bits) ^ (-(np.int64(bits) >> 31) | 0x80000000)
    return int(code >> 8 * byte) & 255
