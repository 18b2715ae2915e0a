"""Finding the models that `auto` pools: each a view of the features, a model and its settings."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlf.auto.pool import PoolLikelihood
from mlf.auto.second_stage import is_pooled
from mlf.auto.viewed import Viewed
from mlf.config.registry import METHODS
from mlf.core.arrays import Ints, LabelSets, Matrix
from mlf.decode.candidates import Window
from mlf.estimator import Fold
from mlf.features.selection import divergences
from mlf.features.views import KernelMap, Kind, Standardised, linear_views
from mlf.models.forest import Forest
from mlf.models.neighbours import Neighbours
from mlf.system.parallel import thread_map
from mlf.tuning.budget import Budget
from mlf.tuning.folds import make_folds
from mlf.tuning.goals import Goal, Judge, known_share
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Attempt, Outcome, Search, Settings, SettingsPath

ROWS_TO_TUNE = 3000  # settings are judged on the first folds that hold so many rows
MOST_TABLE_COLUMNS = 2000  # for the kernel and the forest, which make them dense
FEW_COLUMNS = 200  # so few columns are a table, even if sparse
# What one fit roughly costs, in fits of BR; only a budget needs these.
COSTS = {"br": 1.5, "neighbours": 3.0, "forest": 20.0, "kernel": 20.0, "crf": 12.0}
FITS_TO_FINISH = 4  # fitting to the tuning rows and to all rows, and pooling, in fits to one fold
LEAST_FITS, PROBE_ROWS = 20, 1500  # a search takes the time of so many fits; rows to time one on
ASKED_ROWS = 100  # to time a prediction on
LEAST_WEIGHT = 0.04  # a member with a smaller share of the pool's weight is dropped
NEARLY_ALL = 0.8  # with this share of known label sets, models are tuned over the support
SUPERVISED = "supervised tf-idf"

View = Any


@dataclass(frozen=True)
class Member:
    """How to train one model. `seconds` is what a fit to one fold took."""

    model: str
    view: str
    settings: Settings
    seconds: float = 0.0

    @classmethod
    def recorded(cls, name: str, settings: Settings) -> "Member":
        """Return the member of an entry of `AutoClassifier.members_`."""
        model, _, view = name.partition(" on ")
        return cls(model, view, {key: value for key, value in settings.items() if key != "weight"})

    @property
    def name(self) -> str:
        return f"{self.model} on {self.view}"

    def for_more_rows(self, times: float) -> "Member":
        """The best penalty on the mean loss falls about as the root of the number of rows."""
        if "strength" not in self.settings:
            return self
        strength = float(f"{self.settings['strength'] / max(times, 1) ** 0.5:.3g}")
        return replace(self, settings=self.settings | {"strength": strength})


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
        self.has_embeddings = kinds[-1] == Kind.EMBEDDINGS
        if self.has_embeddings:
            self._views["embeddings"] = Standardised.unchanged(kinds == Kind.EMBEDDINGS)

    @property
    def nearness(self) -> View:
        """The view in which rows are compared for the rescorer."""
        return self.table if "standardised" in self.linear and self.table else self._first_view

    @property
    def _first_view(self) -> View:
        return next(iter(self.linear.values()))

    def possible(self, members: Sequence[Member]) -> list[Member]:
        """Return the members whose view these features have, or else a BR on the first view."""
        views = [*self._views, *(("table", "kernel") if self.table else ())]
        views += [SUPERVISED] * ("tf-idf" in views)
        kept = [each for each in members if each.view in views and each.model in COSTS]
        if any(each.model != "neighbours" for each in kept):
            return kept
        grid = PenaltyGrid.of(self._first_view(self.X), None, 0.7, ())
        return [Member("br", views[0], {"strength": grid.first_strength(0.7) / 4, "l1_ratio": 0.7})]

    def view(self, name: str, X: Matrix, Y: LabelSets) -> View:
        """Return the view for a model of these rows. One that sees labels is fitted to them."""
        if name == SUPERVISED:
            plain = self.linear["tf-idf"]
            told = divergences(X, Y)[: len(plain.weights)]
            return replace(plain, weights=plain.weights * np.sqrt(told))
        return self._shared_view(name)

    def _shared_view(self, name: str) -> View:
        if name not in self._views:
            assert self.table
            is_kernel = name == "kernel"
            self._views[name] = (
                KernelMap.fit(self.X, self.table, self.seed) if is_kernel else self.table
            )
        return self._views[name]

    def train(self, member: Member, X: Matrix, Y: LabelSets, n_jobs: int) -> Viewed:
        view, model = self.view(member.view, X, Y), member.model
        if model == "neighbours":
            return Viewed(view, Neighbours.fit(view(X), Y, self.seed))
        if model == "forest":
            return Viewed(view, Forest.fit(view(X), Y, self.seed, n_jobs))
        estimator = METHODS[model].load()(random_state=self.seed)
        return Viewed(view, next(estimator.walk(view(X), Y, [member.settings], n_jobs)))

    def train_folds(self, member: Member, folds: Sequence[Fold]) -> list[Viewed]:
        """Threads take folds. Where the folds do not divide evenly, the last ones share them."""
        if member.view != SUPERVISED:
            self._shared_view(member.view)  # once, and not in each thread
        n_whole = len(folds) - len(folds) % self.n_jobs

        def train(fold: Fold, n_jobs: int = 1) -> Viewed:
            return self.train(member, fold.X_train, fold.Y_train, n_jobs)

        models = thread_map(train, folds[:n_whole], self.n_jobs)
        return models + [train(fold, self.n_jobs) for fold in folds[n_whole:]]


class MemberSearch:
    """Tunes one member after another, the cheap and useful first, while the budget lasts.

    It leaves them in `members`, each with a model for each of `folds` in `models`.
    """

    def __init__(
        self,
        trainer: MemberTrainer,
        folds: Sequence[Fold],
        beta: float,
        budget: Budget,
        support: str,
    ) -> None:
        self.trainer, self.budget, self.goal = trainer, budget, Goal("gfm", "per-size", beta)
        self.members: list[Member] = []
        self.models: list[list[Viewed]] = []
        self.folds, self.unit, self.is_pooled = folds, 0.0, is_pooled(support, folds)
        is_known = support == "on" or (self.is_pooled and known_share(folds[0]) > NEARLY_ALL)
        self.window = None if is_known else Window.of(folds[0].Y_train)
        if np.isfinite(budget.left):
            self.unit = _time_one_fit(trainer, folds[0], self.window)
            if not budget.allows(LEAST_FITS * self.unit * len(folds)):
                self.folds = folds[: max(1, int(budget.left / (LEAST_FITS * self.unit)))]
        self.tuning_folds = self.folds[: -(-ROWS_TO_TUNE // folds[0].Y_valid.shape[0])]

    @staticmethod
    def rows_within(budget: Budget, trainer_of: Callable[[Ints], Any], rows: Ints) -> int:
        """Return how many of the `rows` a search can afford, by timing a fit to a few."""
        if len(rows) <= 2 * PROBE_ROWS:
            return len(rows)
        for n_rows in (PROBE_ROWS // 10, PROBE_ROWS):  # the first round loads the compiled kernels
            trainer, Y = trainer_of(rows[:n_rows])
            (fold,) = make_folds(trainer.X, Y, most=1)
            seconds = _time_one_fit(trainer, fold, Window.of(Y))
        affordable = PROBE_ROWS * budget.left / (LEAST_FITS * seconds)
        budget.cut_short |= affordable < len(rows)
        return int(np.clip(affordable, PROBE_ROWS, len(rows)))

    def run(self) -> None:
        trainer, linear = self.trainer, list(self.trainer.linear)
        sparse_rows = "tf-idf" in linear
        tuned = [self._regression(linear[0], (0.7, 0.2) if sparse_rows else (0.1, 0.7))]
        if sparse_rows and self.is_pooled:  # the rescorer has the neighbours' votes anyway
            self._add(Member("neighbours", "tf-idf", {}))
        if trainer.has_embeddings:
            self._regression("embeddings", (0.0,))
            self._add(Member("neighbours", "embeddings", {}))
        tuned += [self._regression(view, (0.7,)) for view in linear[1:]]
        if sparse_rows:
            self._add(Member("neighbours", SUPERVISED, {}))
            self._regression(SUPERVISED, (0.2,))
        if trainer.table:
            self._add(Member("forest", "table", {}))
            tuned.append(self._regression("kernel", (0.0,)))
        if not self.is_pooled:
            return
        ranked = sorted(filter(None, tuned), key=lambda pair: -pair[0])
        self._crf(ranked[0][1], (2, 1, 0.5))
        if len(ranked) > 1:
            self._crf(ranked[1][1], (1,))

    def useful(self) -> tuple[list[Member], list[list[Viewed]]]:
        """Return the members and their models, less the extra ones that the pool does not want."""
        kept = list(range(len(self.members)))
        if self.is_pooled:
            by_fold = list(zip(*self.models, strict=True))
            weights = PoolLikelihood.of(by_fold, self.tuning_folds, self.trainer.n_jobs).weights()
            is_wanted = weights >= LEAST_WEIGHT * weights[: len(kept)].sum()
            is_plain = [each.model == "br" and each.view != SUPERVISED for each in self.members]
            kept = [m for m in kept if is_wanted[m] or is_plain[m]]
        return [self.members[m] for m in kept], [self.models[m] for m in kept]

    def _affords(self, model: str, view: str, n_steps: int) -> bool:
        n_fits = n_steps * len(self.tuning_folds) + len(self.folds) + FITS_TO_FINISH
        cost = self.unit * COSTS[model] * (COSTS["kernel"] if view == "kernel" else 1)
        return not self.members or self.budget.allows(cost * n_fits)

    def _regression(self, view: str, ratios: Sequence[float]) -> tuple[float, Member] | None:
        if not self._affords("br", view, 4):
            return None
        X, Y = self.folds[0].X_train, self.folds[0].Y_train
        grid = PenaltyGrid.of(self.trainer.view(view, X, Y)(X), None, None, ratios)
        outcome = self._tune("br", view, grid.search)
        self._add(Member("br", view, outcome.settings), always=True)
        return outcome.score, self.members[-1]

    def _crf(self, base: Member, factors: Sequence[float]) -> None:
        """Add a CRF with the view of `base`, and its strength times the best of `factors`."""
        path = [base.settings | {"strength": base.settings["strength"] * each} for each in factors]
        settings = base.settings
        if len(path) > 1 and self._affords("crf", base.view, len(path)):
            settings = self._tune("crf", base.view, lambda attempt: attempt(path)).settings
        self._add(Member("crf", base.view, settings))

    def _tune(self, model: str, view: str, plan: Callable[[Attempt], Outcome]) -> Outcome:
        trainer, estimator = self.trainer, METHODS[model].load()(random_state=self.trainer.seed)
        folds = []
        for f in self.tuning_folds:
            seen = trainer.view(view, f.X_train, f.Y_train)
            folds.append(Fold(seen(f.X_train), f.Y_train, seen(f.X_valid), f.Y_valid))

        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Any:
            return estimator.walk(fold.X_train, fold.Y_train, path, n_jobs)

        def go_on() -> bool:
            return self._affords(model, view, 1) and self.budget.allows(
                self.unit * COSTS["br"] * (2 * len(self.folds) + FITS_TO_FINISH)
            )

        judge = Judge(
            folds, 0, trainer.seed, trainer.n_jobs, None if model == "crf" else self.window
        )
        search = Search(folds, walk, judge, trainer.n_jobs, go_on)
        return search.run(plan, [self.goal])[self.goal]

    def _add(self, member: Member, always: bool = False) -> None:
        if not always and not self._affords(member.model, member.view, 0):
            return
        started = time.monotonic()
        models = self.trainer.train_folds(member, self.folds)
        seconds = (time.monotonic() - started) / len(self.folds) + self.unit / 2
        asking = self._seconds_to_ask(models[0]) if member.model == "neighbours" else 0.0
        if asking and not self.budget.allows(2 * asking):  # it may take half of what is left
            return
        self.models.append(models)
        self.members.append(replace(member, seconds=seconds))
        self.budget.reserved += FITS_TO_FINISH * seconds + asking

    def _seconds_to_ask(self, model: Viewed) -> float:
        """Return what its predictions will cost a budget. Neighbours cost nothing else."""
        if not np.isfinite(self.budget.left):
            return 0.0
        X, started = self.folds[0].X_valid, time.monotonic()
        model.given(few := X[:ASKED_ROWS])
        # Each fold is read for the pool and for the rescorer; then come `useful` and the estimate.
        n_folds = 2 * len(self.folds) + len(self.tuning_folds) + 1.5
        return (time.monotonic() - started) / few.shape[0] * X.shape[0] * n_folds


def _time_one_fit(trainer: MemberTrainer, fold: Fold, window: Window | None) -> float:
    """Return the seconds that it takes to train BR on a fold and to judge it."""
    started, (member,) = time.monotonic(), trainer.possible([])
    judge = Judge([fold], 0, trainer.seed, trainer.n_jobs, window)
    judge(trainer.train_folds(member, [fold]), [Goal("gfm", "per-size")])
    return time.monotonic() - started
