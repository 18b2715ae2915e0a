"""Finding the models that `auto` pools: each a view of the features, a model and its settings."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlf.arrays import Ints, LabelSets, Matrix
from mlf.auto.viewed import Viewed
from mlf.config.registry import METHODS
from mlf.decode.protocols import Conditional
from mlf.estimator import Fold
from mlf.features.views import KernelMap, Kind, Standardised, linear_views
from mlf.models.forest import Forest
from mlf.models.neighbours import Neighbours
from mlf.parallel import thread_map
from mlf.tuning.budget import Budget
from mlf.tuning.goals import Goal, Judge
from mlf.tuning.penalties import PenaltyGrid, best_of
from mlf.tuning.search import Attempt, Outcome, Search, Settings, SettingsPath

ROWS_TO_TUNE = 3000  # settings are judged on the first folds that hold so many rows
MOST_TABLE_COLUMNS = 2000  # for the kernel and the forest, which make them dense
FEW_COLUMNS = 200  # so few columns are a table, even if sparse
# What one fit roughly costs, in fits of BR; only a budget needs these.
COSTS = {"br": 1.5, "neighbours": 3.0, "forest": 20.0, "kernel": 20.0, "cbm": 8.0, "crf": 12.0}
FITS_TO_FINISH = 4  # fitting to the tuning rows and to all rows, and pooling, in fits to one fold

View = Any


@dataclass(frozen=True)
class Member:
    """How to train one model. `seconds` is what a fit to one fold took."""

    model: str
    view: str
    settings: Settings
    seconds: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.model} on {self.view}"


class MemberTrainer:
    """Trains members on rows of `X`, to which their views are fitted."""

    def __init__(self, X: Matrix, kinds: Ints, seed: int, n_jobs: int) -> None:
        self.X, self.seed, self.n_jobs = X, seed, n_jobs
        self.linear = linear_views(X, kinds)
        self._views: dict[str, View] = dict(self.linear)
        table = (kinds == Kind.NUMBERS) | (kinds == Kind.CATEGORIES)
        if table.sum() > FEW_COLUMNS and (kinds == Kind.NUMBERS).sum() < table.sum() / 4:
            table = kinds == Kind.NUMBERS
        self.table = Standardised.fit(X, table) if 0 < table.sum() <= MOST_TABLE_COLUMNS else None

    def view(self, name: str) -> View:
        if name not in self._views:
            assert self.table
            is_kernel = name == "kernel"
            self._views[name] = (
                KernelMap.fit(self.X, self.table, self.seed) if is_kernel else self.table
            )
        return self._views[name]

    def train(self, member: Member, X: Matrix, Y: LabelSets, n_jobs: int) -> Conditional:
        view, model = self.view(member.view), member.model
        if model == "neighbours":
            return Viewed(view, Neighbours.fit(view(X), Y, self.seed))
        if model == "forest":
            return Viewed(view, Forest.fit(view(X), Y, self.seed, n_jobs))
        estimator = METHODS[model].load()(random_state=self.seed)
        return Viewed(view, next(estimator.walk(view(X), Y, [member.settings], n_jobs)))

    def train_folds(self, member: Member, folds: Sequence[Fold]) -> list[Conditional]:
        """Threads take folds. Where the folds do not divide evenly, the last ones share them."""
        self.view(member.view)
        n_whole = len(folds) - len(folds) % self.n_jobs

        def train(fold: Fold, n_jobs: int = 1) -> Conditional:
            return self.train(member, fold.X_train, fold.Y_train, n_jobs)

        models = thread_map(train, folds[:n_whole], self.n_jobs)
        return models + [train(fold, self.n_jobs) for fold in folds[n_whole:]]


class MemberSearch:
    """Tunes one member after another, the cheap and useful first, while the budget lasts.

    It leaves them in `members`, each with a model for each of `folds` in `models`.
    """

    def __init__(
        self, trainer: MemberTrainer, folds: Sequence[Fold], beta: float, budget: Budget
    ) -> None:
        self.trainer, self.budget, self.goal = trainer, budget, Goal("gfm", "per-size", beta)
        self.members: list[Member] = []
        self.models: list[list[Conditional]] = []
        self.folds, self.unit = folds, 0.0
        if np.isfinite(budget.left):
            self.unit = self._time_one_fit()
            if not budget.allows(25 * self.unit * len(folds)):
                self.folds = folds[: max(1, int(budget.left / (25 * self.unit)))]
        self.tuning_folds = self.folds[: -(-ROWS_TO_TUNE // folds[0].Y_valid.shape[0])]

    def run(self) -> None:
        trainer, linear = self.trainer, list(self.trainer.linear)
        sparse_rows = "tf-idf" in linear
        tuned = [self._regression(linear[0], (0.7, 0.2) if sparse_rows else (0.1, 0.7))]
        if sparse_rows:
            self._add(Member("neighbours", "tf-idf", {}))
        tuned += [self._regression(view, (0.7,)) for view in linear[1:]]
        if trainer.table:
            self._add(Member("forest", "table", {}))
            tuned.append(self._regression("kernel", (0.0,)))
        ranked = sorted(filter(None, tuned), key=lambda pair: -pair[0])
        best = ranked[0][1]
        self._near("crf", best, [[{"strength": factor} for factor in (2, 1, 0.5)]])
        if best.view != "kernel":
            shared = {"strength": 1, "n_iter": 1, "blend": 0.4}
            self._near("cbm", best, [[{**shared, "n_components": size}] for size in (10, 50)])
        if len(ranked) > 1:
            self._near("crf", ranked[1][1], [[{"strength": 1}]])

    def _time_one_fit(self) -> float:
        view, fold = next(iter(self.trainer.linear)), self.folds[0]
        grid = PenaltyGrid.of(self.trainer.view(view)(fold.X_train), None, 0.7, ())
        member = Member("br", view, {"strength": grid.first_strength(0.7) / 4, "l1_ratio": 0.7})
        judge, seconds = Judge([fold], 0, self.trainer.seed, self.trainer.n_jobs), 0.0
        for _ in range(2):  # the first round also loads the compiled kernels
            started = time.monotonic()
            judge(self.trainer.train_folds(member, [fold]), [self.goal])
            seconds = time.monotonic() - started
            if seconds > self.budget.left / 5 and fold.Y_train.shape[0] > ROWS_TO_TUNE * 10:
                break
        return seconds

    def _affords(self, model: str, view: str, n_steps: int) -> bool:
        n_fits = n_steps * len(self.tuning_folds) + len(self.folds) + FITS_TO_FINISH
        cost = self.unit * COSTS[model] * (COSTS["kernel"] if view == "kernel" else 1)
        return not self.members or self.budget.allows(cost * n_fits)

    def _regression(self, view: str, ratios: Sequence[float]) -> tuple[float, Member] | None:
        if not self._affords("br", view, 4):
            return None
        grid = PenaltyGrid.of(self.trainer.view(view)(self.folds[0].X_train), None, None, ratios)
        outcome = self._tune("br", view, grid.search)
        self._add(Member("br", view, outcome.settings), always=True)
        return outcome.score, self.members[-1]

    def _near(self, model: str, base: Member, paths: list[SettingsPath]) -> None:
        """Add a model with the view of `base`, and its strength times one of those in `paths`."""
        scale = base.settings["strength"]
        paths = [
            [{**base.settings, **s, "strength": scale * s["strength"]} for s in p] for p in paths
        ]
        n_steps, settings = sum(map(len, paths)), paths[0][len(paths[0]) // 2]
        if n_steps > 1 and self._affords(model, base.view, n_steps):
            tuned = self._tune(model, base.view, lambda attempt: best_of([*map(attempt, paths)]))
            settings = tuned.settings
        self._add(Member(model, base.view, settings))

    def _tune(self, model: str, view: str, plan: Callable[[Attempt], Outcome]) -> Outcome:
        trainer, estimator = self.trainer, METHODS[model].load()(random_state=self.trainer.seed)
        seen = trainer.view(view)
        folds = [
            Fold(seen(f.X_train), f.Y_train, seen(f.X_valid), f.Y_valid) for f in self.tuning_folds
        ]

        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Any:
            return estimator.walk(fold.X_train, fold.Y_train, path, n_jobs)

        def go_on() -> bool:
            return self._affords(model, view, 1) and self.budget.allows(
                self.unit * COSTS["br"] * (2 * len(self.folds) + FITS_TO_FINISH)
            )

        search = Search(
            folds, walk, Judge(folds, 0, trainer.seed, trainer.n_jobs), trainer.n_jobs, go_on
        )
        return search.run(plan, [self.goal])[self.goal]

    def _add(self, member: Member, always: bool = False) -> None:
        if not always and not self._affords(member.model, member.view, 0):
            return
        started = time.monotonic()
        self.models.append(self.trainer.train_folds(member, self.folds))
        seconds = (time.monotonic() - started) / len(self.folds) + self.unit / 2
        self.members.append(replace(member, seconds=seconds))
        self.budget.reserved += FITS_TO_FINISH * seconds
