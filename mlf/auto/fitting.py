"""Fitting a trial to the training rows of folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mlf.auto.ensemble import Validated, Viewed
from mlf.auto.facts import Request
from mlf.auto.members.base import Task, Trial
from mlf.auto.views import Views
from mlf.splits.examples import Examples, Fold
from mlf.system.parallel import thread_map
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import SettingsPath

# Without a search: the share of L1, and how far down its path the penalty lies.
USUAL_L1_RATIO, USUAL_FACTOR = 0.7, 0.25


class Fitter:
    """Fits trials on the folds of some `examples`."""

    def __init__(self, examples: Examples, request: Request) -> None:
        self.examples, self.request = examples, request
        self.views = Views(examples, request.seed)
        self._last: tuple[str, Fold, Any] | None = None

    def walk(
        self, trial: Trial, fold: Fold, path: SettingsPath, n_jobs: int, start: Viewed | None = None
    ) -> Iterator[Viewed]:
        """Yield the trial's model for each step of `path`, in place of its own settings."""
        viewed = self.views.fit(trial.view, fold)
        task = Task(
            X=self._seen(trial.view, fold),
            split=fold.trained,
            meanings=self.examples.meanings,
            seed=self.request.seed,
            n_jobs=n_jobs,
            scheduler=self.request.scheduler,
            start=start.model if start else None,
        )
        models = trial.member.walk(task, path)
        return (Validated(viewed.view, model, viewed.input, fold.X_valid) for model in models)

    def _seen(self, view: str, fold: Fold) -> Any:
        """Return the fold's training rows in a view. The last are kept, for the next trial."""
        last = self._last
        if last is None or last[0] != view or last[1] is not fold:
            last = self._last = None  # so that both are never in memory
            last = self._last = view, fold, self.views.fit(view, fold).seen(fold.X_train)
        return last[2]

    def forget(self) -> None:
        """Free what is kept of the training rows."""
        self._last = None
        self.views.forget()

    def fit(self, trial: Trial, fold: Fold, n_jobs: int, start: Viewed | None = None) -> Viewed:
        return next(self.walk(trial, fold, [dict(trial.settings)], n_jobs, start))

    def fit_each(self, trial: Trial, folds: Sequence[Fold]) -> list[Viewed]:
        """Threads take folds. Where the folds do not divide evenly, the last ones share them."""
        self.views.shared(trial.view)
        n_jobs = self.request.n_jobs
        n_whole = len(folds) - len(folds) % n_jobs
        models = thread_map(lambda fold: self.fit(trial, fold, 1), folds[:n_whole], n_jobs)
        return models + [self.fit(trial, fold, n_jobs) for fold in folds[n_whole:]]

    def first_strength(self, trial: Trial, fold: Fold) -> float:
        """Return the penalty at which the trial's path begins."""
        X = self._seen(trial.view, fold)
        l1_ratio = trial.settings.get("l1_ratio", USUAL_L1_RATIO)
        return PenaltyGrid.of(X, None, None, ()).first_strength(l1_ratio)

    def with_penalty(self, trial: Trial, fold: Fold) -> Trial:
        """Return the trial with the usual penalty, if it needs one that no search has found."""
        if not trial.member.has_penalty or "strength" in trial.settings:
            return trial
        strength = USUAL_FACTOR * self.first_strength(trial, fold)
        settings = {"strength": strength, "l1_ratio": USUAL_L1_RATIO, **trial.settings}
        return replace(trial, settings=settings)
