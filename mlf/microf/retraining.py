"""The learners that fit new weights at each step, SVM-perf and expected F, and their C."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from mlf.core.arrays import Floats, Labels, Matrix
from mlf.measures.sets import counts, f_from_counts
from mlf.microf.loop import Binary
from mlf.solvers import expected_f, svmperf
from mlf.solvers.rows import Rows
from mlf.solvers.svmperf_oracle import Loss
from mlf.splits.examples import Fold
from mlf.splits.split import Split
from mlf.system.parallel import thread_map
from mlf.system.progress import progress
from mlf.system.scikit import warn_of_no_convergence
from mlf.tuning.edges import edge, warn_of_edges

COSTS = (0.1, 1.0, 10.0, 100.0, 1000.0)
PLANE_BYTES = 2**29  # for the planes that all labels together keep between loops
EDGE_SHARE = 1 / 3  # of the labels; fewer end at an edge of the grid by chance
FOLDS_FOR_RECORD = 2

T = TypeVar("T")


class RetrainingLearner:
    """Trains on `X` and `Y`, at the cost for each label whose F is highest on `folds`.

    Given `costs` apply to X as it is. The default ones were made for text, whose rows have length
    1, so for them X is scaled to match. That also keeps SVM-perf's penalised intercept in
    proportion. A label that has a `recorded` cost keeps it.
    """

    def __init__(
        self,
        name: str,
        X: Matrix,
        Y: Labels,
        folds: Sequence[Fold],
        loss: Loss,
        costs: Sequence[float] | None = None,
        *,
        warm_start: bool = True,
        n_jobs: int | None = None,
        recorded: Sequence[float | None] | None = None,
    ) -> None:
        self.solve: Callable[..., Any] = expected_f.solve
        self.solve_again: Callable[..., Any] = self.solve  # from a start that is needed no more
        if name == "svmperf":
            self.solve = partial(svmperf.solve, max_bytes=PLANE_BYTES // Y.shape[1])
            self.solve_again = partial(self.solve, consume=True)
        rows_of = partial(Rows.of, unit_length=costs is None)
        self.rows, self.Y, self.loss = rows_of(X), Y, loss
        self.folds = [(self.rows if f.X_train is X else rows_of(f.X_train), f) for f in folds]
        self.grid, self.warm_start, self.n_jobs = (
            sorted({float(cost) for cost in costs or COSTS}),
            warm_start,
            n_jobs,
        )
        self.recorded = recorded
        self.costs: list[float] = []
        self.solutions: list[Any] = [None] * Y.shape[1]  # each label's latest, kept or not
        self.unconverged: set[int] = set()

    def first_pass(self) -> list[Binary]:
        validated = self._each_label(self._validate, "choosing C")
        picks, n_judged = [pick for pick, _ in validated], sum(p is not None for p, _ in validated)
        warn_of_edges(
            f"for {count} of {n_judged} labels, cost {self.grid[-1 if end == 'highest' else 0]:g} "
            f"is the {end} value tried"
            for end, count in Counter(end for _, end in validated if end).items()
            if count > EDGE_SHARE * n_judged
        )
        known = sorted(pick for pick in picks if pick is not None) or range(len(self.grid))
        # A label that validation cannot judge takes the median of the others' costs.
        places = [known[len(known) // 2] if pick is None else pick for pick in picks]
        self.costs = [self.grid[place] for place in places]
        self.folds = self.folds[:FOLDS_FOR_RECORD]

        def train(label: int) -> Binary:
            if self.solutions[label] is None and self.Y[:, label].any():
                path = self._path(self.rows, self.Y[:, label], self.grid[: places[label] + 1])
                self.solutions[label] = path[-1]
                self.costs[label] = path[-1].cost
            return self._binary(label)

        return self._each_label(train, "loop 1")

    def retrain(self, label: int, numerator: float, denominator: float) -> Binary:
        if self.solutions[label] is not None:
            loss = self.loss._replace(numerator=numerator, denominator=denominator)
            start = self.solutions[label] if self.warm_start else None
            truth, cost = self.Y[:, label].copy(), self.costs[label]
            self.solutions[label] = self.solve_again(self.rows, truth, loss, cost, start)
        return replace(self._binary(label), others=(numerator, denominator))

    def held_out(self, binaries: Sequence[Binary]) -> tuple[Floats, Split] | None:
        """Return the margins of held-out rows, and those rows. Each last problem is solved again.

        The margins of the first pass would not do: the loops change their scale.
        """

        def margins(rows: Rows, fold: Fold, label: int) -> Floats:
            truth, weights = fold.Y_train[:, label].copy(), binaries[label].weights
            if not truth.any():
                return np.full(len(fold.Y_valid), -1.0)
            if rows is not self.rows:
                share = len(truth) / len(self.Y)
                numerator, denominator = (share * each for each in binaries[label].others)
                loss = self.loss._replace(numerator=numerator, denominator=denominator)
                weights = rows.widen(self.solve(rows, truth, loss, self.costs[label]).weights(rows))
            return fold.X_valid @ weights[:-1] + weights[-1]

        if not self.folds:
            return None
        scores = [self._each_label(partial(margins, *each), "validating") for each in self.folds]
        return np.hstack(scores).T, Split.join([fold.held for _, fold in self.folds])

    def chosen(self) -> dict[str, Any]:
        return {"cost": self.costs, "feature_scale": self.rows.scale}

    def warn_if_unconverged(self) -> None:
        if self.unconverged:
            warn_of_no_convergence(
                f"the solver reached its iteration limit or lost precision for "
                f"{len(self.unconverged)} of "
                f"{self.Y.shape[1]} labels, whose classifiers may be poor; scale the features or "
                "lower the cost"
            )

    def _validate(self, label: int) -> tuple[int | None, str | None]:
        """Return the place of the label's best cost (of equals, the highest), and its edge."""
        if self.recorded and (cost := self.recorded[label]):
            return int(np.abs(np.log(np.divide(self.grid, cost))).argmin()), None
        judged = any(f.Y_train[:, label].any() and f.Y_valid[:, label].any() for _, f in self.folds)
        if not judged:
            return None, None
        totals = np.zeros((len(self.grid), 3), dtype=np.int64)
        reached, reusable = len(self.grid), None
        for rows, fold in self.folds:
            if not fold.Y_train[:, label].any():
                continue
            path = self._path(rows, fold.Y_train[:, label], self.grid[:reached])
            if not path[-1].converged:
                self.unconverged.add(label)
            reached, reusable = len(path), path if rows is self.rows else reusable
            weights = np.column_stack([rows.widen(solution.weights(rows)) for solution in path])
            predicted = fold.X_valid @ weights[:-1] + weights[-1] > 0
            truth = np.broadcast_to(fold.Y_valid[:, [label]], predicted.shape)
            totals[:reached] += np.column_stack(counts(truth, predicted, axis=0))
        hits, n_true, n_predicted = totals[:reached].T
        f = f_from_counts(hits, n_true, n_predicted, self.loss.beta)
        best = reached - 1 - int(np.argmax(f[::-1]))
        if reusable is not None:
            self.solutions[label] = reusable[best]
        is_whole = reached == len(self.grid)  # else higher costs did not converge
        return best, edge(
            dict(zip(self.grid, f, strict=True)), self.grid[best]
        ) if is_whole else None

    def _path(self, rows: Rows, truth: Labels, costs: Sequence[float]) -> list[Any]:
        """Solve at rising costs, each from the last, until one is too hard to converge."""
        path: list[Any] = []
        for cost in costs:
            path.append(self.solve(rows, truth.copy(), self.loss, cost, path[-1] if path else None))
            if not path[-1].converged:
                break
        return path

    def _binary(self, label: int) -> Binary:
        solution = self.solutions[label]
        if solution is None:
            return Binary.never(self.rows.features[-1])
        if not solution.converged:
            self.unconverged.add(label)
        weights = self.rows.widen(solution.weights(self.rows))
        return Binary.counted(weights, solution.scores > 0, self.Y[:, label])

    def _each_label(self, function: Callable[[int], T], desc: str) -> list[T]:
        with progress(total=self.Y.shape[1], desc=desc) as bar:

            def counted(label: int) -> T:
                result = function(label)
                bar.update()
                return result

            return thread_map(counted, range(self.Y.shape[1]), self.n_jobs)
