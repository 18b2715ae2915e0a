"""Isotonic calibration of the marginals, pooled or with one fit for each set size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.core.stored import require, require_probabilities, stored
from mlf.decode.marginals import Marginals
from mlf.solvers.allocation import unfilled
from mlf.solvers.lanes import bits_of, kernel
from mlf.splits.split import Split
from mlf.system.kernels import takes

CALIBRATIONS = ("none", "pooled", "per-size")
UNNORMALISED = "per-size, unnormalised"  # fitted to marginals not renormalised over the support
LEAST_ROWS = 30  # sizes share a fit until so many rows have one of them

# Probabilities are binned by the leading bits of their float32 form: 16 bins for each halving,
# from 2**-24 to 1, the last bin holding 1 alone. Stored calibrators are tables over these edges.
_SHIFT = 19
_FIRST = (127 - 24) << 4
EDGES = ((np.arange(24 * 16 + 2, dtype=np.int32) + _FIRST) << _SHIFT).view(np.float32)


@dataclass(frozen=True)
class Tally:
    """For each set size, 0 included, and each bin: cases, their probabilities' sum, and hits."""

    table: Floats  # (sizes, bins, 3)
    rows: Ints  # how many rows have each size

    @classmethod
    def of(cls, marginals: Marginals, held: Split, largest_size: int) -> "Tally":
        Y, true_sizes = marginals.truth(held.Y)
        if marginals.candidates:
            true_sizes = np.minimum(true_sizes, largest_size)
        table = np.zeros((largest_size + 1, len(EDGES) - 1, 3))
        rows = Y, true_sizes, _table(held.row_weights)
        _count(_table(marginals.values), marginals.labels, marginals.sizes, *rows, table)
        nothing = np.zeros(1, np.intp)
        _count(_table(marginals.empty[:, None]), nothing, nothing, *rows, table)
        return cls(table, np.bincount(true_sizes, minlength=largest_size + 1)[: largest_size + 1])

    @classmethod
    def total(cls, parts: Sequence["Tally"]) -> "Tally":
        return cls(
            np.sum([p.table for p in parts], axis=0), np.sum([p.rows for p in parts], axis=0)
        )


@stored("Calibrator")
@dataclass(frozen=True)
class Calibrator:
    """Rising curves over `EDGES`, one for each set size. Larger sizes take the last curve."""

    kind: str
    curves: Floats

    @classmethod
    def fit(cls, kind: str, tally: Tally) -> "Calibrator":
        if kind == "none":
            return UNCALIBRATED
        curves = np.empty((len(tally.rows), len(EDGES)), np.float32)
        for sizes in _size_groups(tally.rows, np.inf if kind == "pooled" else LEAST_ROWS):
            curves[sizes] = _isotonic_curve(tally.table[sizes].sum(axis=0))
        return cls(kind, curves)

    def __call__(self, marginals: Marginals) -> Marginals:
        if self.kind == "none":
            return marginals
        if self.kind == UNNORMALISED:
            marginals = marginals.unnormalised()
        curves = self.curves.reshape(len(self.curves), len(EDGES))
        sizes = np.minimum(marginals.sizes, len(curves) - 1)
        empty = _look_up(_table(marginals.empty[:, None]), np.zeros(1, np.intp), curves)[:, 0]
        values = _look_up(_table(marginals.values), sizes, curves)
        return replace(marginals, values=values, empty=empty)

    def check(self) -> None:
        require(self.kind in (*CALIBRATIONS, UNNORMALISED), "an unknown kind of calibration")
        if self.kind != "none":
            require_probabilities("calibration curves", self.curves, None, len(EDGES))


UNCALIBRATED = Calibrator("none", np.empty((0, len(EDGES)), np.float32))


def _table(values: Floats) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def _size_groups(rows: Ints, least: float) -> list[slice]:
    """Return runs of sizes that share a fit. The empty set, another kind of event, is alone."""
    firsts, pending = [0, 1], 0
    for size in range(1, len(rows)):
        pending += rows[size]
        if pending >= least and rows[size + 1 :].sum() >= least:
            firsts.append(size + 1)
            pending = 0
    return [slice(a, b) for a, b in zip(firsts, [*firsts[1:], len(rows)], strict=True)]


def _isotonic_curve(table: Floats) -> Floats:
    from scipy.optimize import isotonic_regression  # slow to import

    cases, sums, hits = table[table[:, 0] > 0].T
    if not hits.any():
        return EDGES.copy() if len(cases) == 0 else np.zeros_like(EDGES)
    fit = isotonic_regression(hits / cases, weights=cases)
    # Joining the centres of the steps, in place of the steps themselves, keeps the order of
    # labels that fall on one step. Below the first centre the curve runs to (0, 0).
    firsts = fit.blocks[:-1]
    centres = np.add.reduceat(sums, firsts) / fit.weights
    return np.interp(EDGES, np.r_[0, np.maximum(centres, 1e-30)], np.r_[0, fit.x[firsts]])


@takes("f4[][] i8[] i8[] b1[][] i8[] f4[] f8[][][]")
@kernel
def _count(
    values: Floats,
    labels: Ints,
    sizes: Ints,
    Y: Labels,
    true_sizes: Ints,
    weights: Floats,
    table: Floats,
) -> None:
    for i in range(len(values)):
        for j, size in enumerate(sizes):
            cell = min(max((bits_of(values[i, j]) >> _SHIFT) - _FIRST, 0), table.shape[1] - 1)
            table[size, cell, 0] += weights[i]
            table[size, cell, 1] += weights[i] * values[i, j]
            if size == true_sizes[i] and (size == 0 or Y[i, labels[j]]):
                table[size, cell, 2] += weights[i]


@takes("f4[][] i8[] f4[][]")
@kernel
def _look_up(values: Floats, sizes: Ints, curves: Floats) -> Floats:
    out = unfilled(values.shape, np.float32)
    for i in range(len(values)):
        for j, size in enumerate(sizes):
            place = max(min(bits_of(values[i, j]), 127 << 23) - (_FIRST << _SHIFT), 0)
            cell = place >> _SHIFT
            part = np.float32(place - (cell << _SHIFT)) * np.float32(2.0**-_SHIFT)
            out[i, j] = curves[size, cell] + part * (curves[size, cell + 1] - curves[size, cell])
    return out
