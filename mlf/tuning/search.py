"""Searching along warm-started paths of settings, for several goals at once.

A path is a list of settings in which each fit starts from the one before. A plan decides which
paths to try. Goals share the fits, yet each gets just the result that it would get alone.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from mlf.core.arrays import Floats, Labels
from mlf.decode.thresholds import instance_threshold
from mlf.measures.sets import instance_f
from mlf.splits.examples import Fold
from mlf.system.parallel import n_threads, thread_map
from mlf.system.progress import progress
from mlf.tuning.edges import edges, warn_of_edges

Settings: TypeAlias = dict[str, Any]
SettingsPath: TypeAlias = list[Settings]
Model = TypeVar("Model")
Goal = TypeVar("Goal", bound=Hashable)

PATIENCE = 2  # a path has peaked after so many steps that did not beat its best
LEAST_GAIN, FIRST_STEPS = 5e-4, 4  # past the first steps, a smaller gain is not worth going on for
LADDER_STEP, LADDER_LENGTH = 3.0, 8


@dataclass(frozen=True)
class Outcome:
    """The best step of a path for one goal, with whatever the judge learned there.

    `scores` are those of the steps taken. The outcome of a whole plan also has its `edges`.
    """

    score: float
    path: SettingsPath
    step: int
    learned: Any
    scores: tuple[float, ...] = ()
    edges: tuple[str, ...] = ()

    @property
    def settings(self) -> Settings:
        return self.path[self.step]


class Attempt(Protocol):
    """Follows a path until it peaks or, for values that the user listed, the `whole` way."""

    def __call__(self, path: SettingsPath, whole: bool = False) -> Outcome: ...


# A plan attempts the paths that it wants tried, and returns the winner. It is run again after each
# new path, so it must be cheap and have no side effect.
Plan: TypeAlias = Callable[[Attempt], Outcome]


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
        tried: dict[Goal, dict[str, Outcome]] = {goal: {} for goal in goals}  # by path
        results: dict[Goal, Outcome] = {}
        # Each round finds every plan's next path, which the goals that want it share.
        with progress(desc="tuning") as bar:
            while waiting := [goal for goal in goals if goal not in results]:
                wanted: dict[str, tuple[SettingsPath, bool, list[Goal]]] = {}
                for goal in waiting:
                    best, untried = _replay(plan, tried[goal])
                    if untried:
                        path, whole = untried[0]
                        wanted.setdefault(repr(path), (path, whole, []))[2].append(goal)
                    else:
                        results[goal] = _with_edges(best, tried[goal].values())
                for key, (path, whole, askers) in wanted.items():
                    goes_on = not any(tried.values()) or self.go_on()
                    found = self._follow(path, whole, askers, bar) if goes_on else {}
                    for goal in askers:
                        tried[goal][key] = found.get(goal, _not_followed(path))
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
        scores: dict[Goal, list[float]] = {goal: [] for goal in goals}
        moved = dict.fromkeys(goals, 0)
        for step, settings in enumerate(path):
            models = thread_map(next, walkers[:n_whole], self.n_jobs)
            models += [next(walker) for walker in walkers[n_whole:]]
            for goal, (score, learned) in self.judge(models, goals).items():
                scores[goal].append(score)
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
        return {goal: replace(each, scores=tuple(scores[goal])) for goal, each in best.items()}


def _not_followed(path: SettingsPath) -> Outcome:
    return Outcome(-math.inf, path, -1, None)


def _with_edges(best: Outcome, tried: Iterable[Outcome]) -> Outcome:
    """Steps that were not taken count too: a path that stopped early did not reach its edge."""
    steps = (zip(o.path, chain(o.scores, repeat(-math.inf)), strict=False) for o in tried)
    return replace(best, edges=tuple(edges(best.settings, list(chain(*steps)))))


def _replay(
    plan: Plan, tried: dict[str, Outcome]
) -> tuple[Outcome, list[tuple[SettingsPath, bool]]]:
    """Run `plan` on what is known. Return its winner, which stands if it met no untried path."""
    untried = []

    def recall(path: SettingsPath, whole: bool = False) -> Outcome:
        if repr(path) not in tried:
            untried.append((path, whole))
        return tried.get(repr(path), _not_followed(path))

    return plan(recall), untried


def judge_scores(scores: Floats, Y: Labels, tune_threshold: bool) -> tuple[float, float]:
    """Return the instance-F1 of held-out scores, and the threshold that gives it."""
    threshold = instance_threshold(scores, Y) if tune_threshold else 0.0
    return instance_f(Y, scores > threshold), float(threshold)


def tune_scores(
    folds: Sequence[Fold],
    walk: Callable[[Fold, SettingsPath, int], Iterator[Floats]],
    plan: Plan,
    n_jobs: int | None,
    *,
    tune_threshold: bool = False,
) -> dict[str, Any]:
    """Return the best settings. `walk` yields a fold's validation scores at each step of a path."""
    truth = np.concatenate([fold.Y_valid for fold in folds])

    def pooled(scores: Sequence[Floats], goals: Sequence[str]) -> dict[str, tuple[float, Any]]:
        return {"f": judge_scores(np.concatenate(scores), truth, tune_threshold)}

    best = Search(folds, walk, pooled, n_jobs).run(plan, ["f"])["f"]
    warn_of_edges(best.edges)
    threshold = {"threshold": best.learned} if tune_threshold else {}
    return {**best.settings, **threshold, "cv_instance_f": best.score}


def ladder(
    name: str, listed: Sequence[float] | None, first: float, step: float, **fixed: Any
) -> Plan:
    """Return the plan that tries the `listed` values, or else climbs from `first` to a peak of F.

    Multiplying by `step` weakens the penalty.
    """

    def plan(attempt: Attempt) -> Outcome:
        if listed:
            return attempt([{name: value, **fixed} for value in listed], True)

        def rung(power: int) -> Outcome:
            return attempt([{name: float(f"{first * step**power:.2g}"), **fixed}])

        best = start = rung(0)
        for direction in (1, -1):
            for power in range(1, LADDER_LENGTH):
                tried = rung(direction * power)
                # Under a strong penalty every model is alike: that plateau is no peak.
                if tried.score > best.score:
                    best = tried
                elif not (direction == 1 and tried.score == start.score == best.score):
                    break
            if best is not start:
                break
        return best

    return plan
