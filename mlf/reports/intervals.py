"""Paired bootstrap intervals of the differences between methods, from their cells' rows."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats
from mlf.experiments.cells import Cell
from mlf.measures.resampling import Tally, bootstrap, interval, label_tally, row_tally

TestSet = tuple[str, int, int]


class Difference(NamedTuple):
    mean: float
    runs: int
    interval: tuple[float, float] | None  # None if a cell does not hold what it takes


def paired_differences(
    runs: Mapping[str, Sequence[Cell]], reference: str, measure: str
) -> dict[str, Difference]:
    """Return each method's mean minus the reference's, on the test sets that both have.

    Cells with the same test rows are scored on the same resamples of them. The folds of one seed
    hold each row once, but another seed's hold the same rows again. So each seed of a
    cross-validation has its own interval, and their bounds are averaged.
    """
    cells: dict[TestSet, dict[str, list[Cell]]] = {}
    for method, own in runs.items():
        for cell in own:
            cells.setdefault(cell.test_set, {}).setdefault(method, []).append(cell)
    cells = {test: cells[test] for test in sorted(cells) if reference in cells[test]}
    draws = {test: _resampled(by_method, measure, test) for test, by_method in cells.items()}

    def mean(test: TestSet, method: str) -> float:
        return fmean(cell.scores[measure] for cell in cells[test][method])

    found = {}
    for method in runs:
        if not (shared := [test for test in cells if method in cells[test]]):
            continue
        bounds = None
        if all({method, reference} <= draws[test].keys() for test in shared):
            by_seed: dict[int, list[Floats]] = {}
            for test in shared:
                by_seed.setdefault(test[1], []).append(draws[test][method] - draws[test][reference])
            each = [interval(np.mean(gaps, axis=0)) for gaps in by_seed.values()]
            bounds = fmean(low for low, _ in each), fmean(high for _, high in each)
        gap = fmean(mean(test, method) - mean(test, reference) for test in shared)
        found[method] = Difference(gap, sum(len(cells[test][method]) for test in shared), bounds)
    return found


def _resampled(cells: Mapping[str, list[Cell]], measure: str, test: TestSet) -> dict[str, Floats]:
    """Return each method's mean over its runs on each resample of one test set."""
    tallies = {}
    for method, own in cells.items():
        if len(found := [tally for cell in own if (tally := _tally(cell, measure))]) == len(own):
            tallies[method] = found
    if not tallies:
        return {}
    seed = (int(test[0][:8], 16) + 1000 * test[1] + test[2]) % 2**32
    draws = iter(bootstrap([tally for own in tallies.values() for tally in own], seed))
    return {m: np.mean([next(draws)[measure] for _ in own], axis=0) for m, own in tallies.items()}


def _tally(cell: Cell, measure: str) -> Tally | None:
    if cell.rows is None:
        return None
    if measure.startswith("macro"):
        matrices = cell.rows.matrices()
        return label_tally(*matrices) if matrices else None
    return row_tally(cell.rows.unpack(), cell.rows.width)
