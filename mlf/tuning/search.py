"""Searching along warm-started paths of settings, for several goals at once.

A path is a list of settings in which each fit starts from the one before. A plan decides which
paths to try. Goals share the fits, yet each gets just the result that it would get alone.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from mlf.estimator import Fold
from mlf.parallel import n_threads, thread_map
from mlf.progress import progress

Settings: TypeAlias = dict[str, Any]
SettingsPath: TypeAlias = list[Settings]
Model = TypeVar("Model")
Goal = TypeVar("Goal", bound=Hashable)

PATIENCE = 2  # a path has peaked after so many steps that did not beat its best
LEAST_GAIN, FIRST_STEPS = 5e-4, 4  # past the first steps, a smaller gain is not worth going on for


@dataclass(frozen=True)
class Outcome:
    """The best step of a path for one goal, with whatever the judge learned there."""

    score: float
    path: SettingsPath
    step: int
    learned: Any

    @property
    def settings(self) -> Settings:
        return self.path[self.step]


class Attempt(Protocol):
    """Follows a path until it peaks or, for values that the user listed, the `whole` way."""

    def __call__(self, path: SettingsPath, whole: bool = False) -> Outcome: ...


# A plan attempts the paths that it wants tried, and returns the winner.
Plan: TypeAlias = Callable[[Attempt], Outcome]


class _Untried(Exception):
    """A plan wants a path that has not been followed yet."""


class Search(Generic[Model, Goal]):
    """Cross-validation of paths.

    Parameters
    ----------
    walk
        Yields the model for each step of a path, trained on a fold with so many threads.
    judge
        Takes a model for each fold and some goals; gives each goal's score and by-product.
    go_on
        Asked before each step but the very first; False ends the path.
    """

    def __init__(
        self,
        folds: Sequence[Fold],
        walk: Callable[[Fold, SettingsPath, int], Iterator[Model]],
        judge: Callable[[Sequence[Model], Sequence[Goal]], dict[Goal, tuple[float, Any]]],
        n_jobs: int | None,
        go_on: Callable[[], bool] = lambda: True,
    ) -> None:
        self.folds, self.walk, self.judge, self.go_on = folds, walk, judge, go_on
        self.n_jobs = n_threads(n_jobs)

    def run(self, plan: Plan, goals: Sequence[Goal]) -> dict[Goal, Outcome]:
        """Return the outcome of `plan` for each goal."""
        tried: dict[tuple[str, Goal], Outcome] = {}
        results: dict[Goal, Outcome] = {}

        def recall(goal: Goal, path: SettingsPath, whole: bool = False) -> Outcome:
            if (repr(path), goal) not in tried:
                raise _Untried(path, whole)
            return tried[repr(path), goal]

        # Each round replays the plans up to their next path, which the goals that want it share.
        with progress(desc="tuning") as bar:
            while waiting := [goal for goal in goals if goal not in results]:
                wanted: dict[str, tuple[SettingsPath, bool, list[Goal]]] = {}
                for goal in waiting:
                    try:
                        results[goal] = plan(partial(recall, goal))
                    except _Untried as untried:
                        path, whole = untried.args
                        wanted.setdefault(repr(path), (path, whole, []))[2].append(goal)
                for key, (path, whole, askers) in wanted.items():
                    found = dict.fromkeys(askers, Outcome(-math.inf, path, -1, None))
                    if not tried or self.go_on():
                        found = self._follow(path, whole, askers, bar)
                    tried |= {(key, goal): outcome for goal, outcome in found.items()}
        return results

    def _follow(
        self, path: SettingsPath, whole: bool, goals: list[Goal], bar: Any
    ) -> dict[Goal, Outcome]:
        # Threads take folds. Where the folds do not divide evenly, the last ones share them.
        n_folds = len(self.folds)
        n_whole = n_folds - n_folds % self.n_jobs
        walkers = [
            self.walk(fold, path, 1 if number < n_whole else self.n_jobs)
            for number, fold in enumerate(self.folds)
        ]
        best: dict[Goal, Outcome] = {}
        moved = dict.fromkeys(goals, 0)
        for step, settings in enumerate(path):
            models = thread_map(next, walkers[:n_whole], self.n_jobs)
            models += [next(walker) for walker in walkers[n_whole:]]
            for goal, (score, learned) in self.judge(models, goals).items():
                gain = score - best[goal].score if goal in best else math.inf
                if gain > 0:
                    best[goal] = Outcome(score, path, step, learned)
                # Under a strong penalty every model is alike: that plateau is no peak.
                if gain > LEAST_GAIN * (step >= FIRST_STEPS) or gain == best[goal].step == 0:
                    moved[goal] = step
            bar.set_postfix(settings, refresh=False)
            bar.update()
            goals = [goal for goal in goals if whole or step - moved[goal] < PATIENCE]
            if not goals or not self.go_on():
                break
        return best
