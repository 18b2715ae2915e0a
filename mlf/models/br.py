"""Binary relevance (BR): one elastic-net logistic regression for each label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix
from mlf.core.stored import stored
from mlf.decode.joints.independent import Independent
from mlf.models.base import ProbabilisticModel, Walker
from mlf.solvers.columns import Columns, keep_rows
from mlf.solvers.dense import arrange
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import TOLERANCE, Block, fit_logistic
from mlf.splits.examples import Fold
from mlf.splits.split import CV, N_FOLDS, Split
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.system.workers import Workers
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import enough_folds, race
from mlf.tuning.search import Settings, SettingsPath

ROUGHLY = 5e-3  # a tolerance of the solver that held-out losses do not tell from a fine one
BLOCKS_A_TASK = 2  # they share the turning of the rows into columns


@stored("Regressions")
@dataclass(frozen=True)
class Regressions:
    """A trained BR model."""

    linear: Linear

    @property
    def width(self) -> int:
        return len(self.linear.intercept)

    def given(self, X: Matrix) -> Independent:
        return Independent(self.linear(X))

    def check(self, n_features: int, n_labels: int) -> None:
        self.linear.check(n_features, n_labels)


class BinaryRelevance(ProbabilisticModel):
    """Treats the labels as independent, and predicts each one whose probability is above 0.5.

    `coef_` (sparse, labels by features) and `intercept_` hold the regressions.
    With the address of a dask `scheduler`, its workers train the blocks of labels.
    """

    CELL_BYTES = 6

    model_: Regressions

    def __init__(
        self,
        *,
        strength: Any = None,
        l1_ratio: Any = None,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
        scheduler: str | None = None,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.scheduler = scheduler

    @property
    def coef_(self) -> Matrix:
        return self.model_.linear.coef

    @property
    def intercept_(self) -> Floats:
        return self.model_.linear.intercept

    def walk(
        self,
        X: Matrix,
        Y: LabelSets,
        path: SettingsPath,
        n_jobs: int,
        split: Split | None = None,
        elsewhere: Any = None,
        start: Linear | None = None,
        tol: float = TOLERANCE,
    ) -> Iterator[Regressions]:
        """The `split` of the same rows gives their weights, and their unknown cells."""
        columns, linear, weights = arrange(X), start, (split or Split(Y)).cell_weights()
        total = Y.shape[0] if split is None else split.row_weights.sum(dtype=float)
        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], total)
            linear = fit_logistic(
                columns,
                Y,
                penalty,
                row_weights=weights,
                start=linear,
                tol=tol,
                n_jobs=n_jobs,
                elsewhere=elsewhere,
            )
            yield Regressions(linear)

    def _race(self, folds: Sequence[Fold], grid: PenaltyGrid) -> Settings:
        """Follow one path of penalties, and try the other shares of L1 as far down theirs."""

        def start(l1_ratio: float, factor: float) -> Settings:
            return {"strength": grid.first_strength(l1_ratio) * factor, "l1_ratio": l1_ratio}

        folds, n_jobs, (first, *others) = (
            enough_folds(folds),
            n_threads(self.n_jobs),
            grid.l1_ratios,
        )
        best = race(rough_walk, folds, start(first, 1), n_jobs)
        factor = best.settings["strength"] / grid.first_strength(first)
        tried = [
            best,
            *(race(rough_walk, folds, start(r, factor), n_jobs, most_steps=1) for r in others),
        ]
        return min(tried, key=lambda each: each.loss).settings

    def _walk_fold(self, fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Regressions]:
        return self.walk(fold.X_train, fold.Y_train, path, n_jobs, fold.trained)

    @contextmanager
    def _walker(self, X: Matrix) -> Iterator[Walker]:
        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Regressions]:
            def elsewhere(blocks: list[Block], kept: Labels | None) -> list[tuple[Linear, bool]]:
                firsts = range(0, len(blocks), BLOCKS_A_TASK)
                tasks = [(fold.rows, kept, blocks[at : at + BLOCKS_A_TASK]) for at in firsts]
                sent = fold.X_train if fold.rows is None else X
                return [each for done in workers.map(_solve, sent, tasks) for each in done]

            rows = fold.X_train, fold.Y_train
            return self.walk(*rows, path, n_jobs, fold.trained, self.scheduler and elsewhere)

        with Workers(self.n_jobs, self.scheduler) as workers:
            yield walk

    def takes(self) -> tuple[str, ...]:
        return "weights", "partial labels"

    def _label_proba(self, X: Matrix) -> Floats:
        return expit(self.model_.linear(X).astype(np.float64))

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self.coef_, np.arange(len(self.intercept_))


def rough_walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Regressions]:
    """Yield BR for each step of a path, solved just well enough to be judged."""
    rows = fold.X_train, fold.Y_train
    return BinaryRelevance().walk(*rows, path, n_jobs, fold.trained, tol=ROUGHLY)


def _solve(
    X: Matrix, rows: Ints | None, kept: Labels | None, blocks: list[Block]
) -> list[tuple[Linear, bool]]:
    with single_threaded_blas():
        columns = arrange(X, rows)
        if kept is not None and isinstance(columns, Columns):
            columns = keep_rows(columns, kept)
        return [block.solve(columns) for block in blocks]
