"""What the probabilistic models share: tuning for a decision rule, and prediction."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from mlf.core.arrays import Floats, LabelSets, Matrix
from mlf.core.decisions import Decisions
from mlf.core.rules import RULES
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.protocols import Conditional
from mlf.estimator import Classifier, as_seed
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import CV, N_FOLDS
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.edges import warn_of_edges
from mlf.tuning.goals import MOSTLY_KNOWN, RARELY_KNOWN, Goal, Judge, Learned, known_share
from mlf.tuning.penalties import PenaltyGrid, best_of
from mlf.tuning.search import Attempt, Outcome, Search, Settings, SettingsPath

WORTH_TUNING = 0.01  # a gain in F, without the support or with it, that calls for a new search
ROWS_TO_CALIBRATE = 8000  # after a race, the first folds that hold so many rows serve
ENOUGH_LABELS = 75_000  # true ones in the held-out rows

Walker = Callable[[Fold, SettingsPath, int], Iterator[Conditional]]


class ProbabilisticModel(Classifier):
    """A model with an elastic-net penalty. A subclass writes `walk`.

    Parameters
    ----------
    strength, l1_ratio
        λ and α of the penalty λ(α|w|_1 + (1 - α)|w|^2) on the mean loss. Like every
        hyperparameter, each is a value, a list to tune over, or None to tune over the defaults.
    cv
        The number of folds for tuning, or one of scikit-learn's splitters.
    """

    RULES: ClassVar[tuple[str, ...]] = RULES
    UNRESTRICTED: ClassVar[bool] = True  # whether its joint has marginals without a support
    L1_RATIOS: ClassVar[tuple[float, ...]] = (0.5, 0.1, 0.9)

    model_: Any
    decoder_: Decoder
    settings_: dict[str, Any]
    cv_score_: float | None

    def __init__(
        self,
        *,
        strength: Any = None,
        l1_ratio: Any = None,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.strength = strength
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each label, rows by labels."""
        X = self._features(X)
        return self._label_proba(X) if X.shape[0] else np.zeros((0, len(self.classes_)))

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[Conditional]:
        """Yield the model for each step of `path`, each fit starting from the one before."""
        raise NotImplementedError

    def _plan(self, grid: PenaltyGrid, attempt: Attempt) -> Outcome:
        """Return the best of the paths that it tries."""
        return grid.search(attempt)

    def _given_settings(self, grid: PenaltyGrid) -> Settings | None:
        """Check the hyperparameters, and return them if none is left to tune."""
        if grid.strengths is None or not grid.is_single:
            return None
        return {"strength": grid.strengths[0], "l1_ratio": grid.l1_ratios[0]}

    def _race(self, folds: Sequence[Fold], grid: PenaltyGrid) -> Settings | None:
        """Return settings that were found more cheaply than by F, if the model has a way."""
        return None

    def _grid(self, X: Matrix) -> PenaltyGrid:
        return PenaltyGrid.of(X, self.strength, self.l1_ratio, self.L1_RATIOS)

    def search(
        self,
        X: Matrix,
        folds: Sequence[Fold],
        judge: Callable[[Sequence[Any], Sequence[Any]], dict[Any, tuple[float, Any]]],
        goals: Sequence[Any],
        n_jobs: int | None,
        walker: Walker | None = None,
    ) -> dict[Any, Outcome]:
        """Return the settings that `judge` likes best for each goal."""
        grid, search = self._grid(X), Search(folds, walker or self._walk_fold, judge, n_jobs)
        return search.run(lambda attempt: self._plan(grid, attempt), goals)

    def fit_for(
        self,
        examples: Examples,
        goals: Sequence[Goal],
        n_samples: int = 1000,
        validate: bool = False,
    ) -> list[Self]:
        """Return a trained copy for each goal. Goals that choose alike share their fits.

        With `validate`, rows are held out even where nothing is left to choose. A goal that leaves
        the support open may get its settings from `_race`. The others keep to the papers' search.
        """
        self.check_settings()
        whole, seed = examples.whole(), as_seed(self.random_state)
        X, Y, guessed = whole.X_train, whole.Y_train, whole.trained.guessed()
        given = self._given_settings(grid := self._grid(X))
        may_race = [goal.support == "auto" and grid.strengths is None for goal in goals]
        if examples.split.unknown is not None:
            goals = [goal.for_partial_labels() for goal in goals]
        if not self.UNRESTRICTED:
            goals = [goal._replace(support="on") for goal in goals]
        validate |= given is None
        asked = dict.fromkeys(zip(goals, may_race, strict=True))
        asked = {key: None for key in asked if validate or key[0].needs_validation}
        outcomes: dict[tuple[Goal, bool], Outcome] = {}
        with single_threaded_blas(), self._walker(examples.X) as walker:
            folds = examples.folds(self.cv, seed) if asked else []
            for races in {races for _, races in asked}:
                own, used = copy.copy(self), folds
                if races and (raced := self._race(folds, grid)):
                    own.set_params(**raced)
                    used = folds[: -(-ROWS_TO_CALIBRATE // len(folds[0].held))]
                open_goals = [goal for goal, other in asked if other == races]
                found = own._tune(X, used, walker, open_goals, Window.of(guessed), n_samples, seed)
                outcomes |= {(goal, races): outcome for goal, outcome in found.items()}
            models, copies = {}, []
            for goal, races in zip(goals, may_race, strict=True):
                outcome = outcomes.get((goal, races))
                warn_of_edges(outcome.edges if outcome else ())
                settings = outcome.settings if outcome else given
                assert settings is not None
                if repr(settings) not in models:
                    walk = walker(whole, [settings], n_threads(self.n_jobs))
                    models[repr(settings)] = next(walk)
                trained = copy.copy(self)
                trained.n_features_in_, trained.classes_ = X.shape[1], np.arange(Y.shape[1])
                trained.model_, trained.settings_ = models[repr(settings)], settings
                trained.cv_score_ = outcome.score if outcome else None
                learned = outcome.learned if outcome else Learned()
                trained.decoder_ = learned.decoder(goal, whole.trained, n_samples, seed)
                copies.append(trained)
        return copies

    def _tune(
        self,
        X: Matrix,
        folds: Sequence[Fold],
        walker: Walker,
        goals: Sequence[Goal],
        window: Window,
        n_samples: int,
        seed: int,
    ) -> dict[Goal, Outcome]:
        """Where the support is open, tune for the likelier answer, and then try the other one."""
        known = known_share(folds[0]) if any(goal.support != "on" for goal in goals) else 1
        used, walker = {"on": folds, "off": folds}, _remembering(walker)
        if known <= RARELY_KNOWN:  # else the two are compared, and need the same rows
            used["off"] = folds[: -(-ENOUGH_LABELS // max(1, int(folds[0].Y_valid.sum())))]

        @cache
        def judge(support: str) -> Judge:
            own = window if support == "off" else None
            return Judge(used[support], n_samples, seed, self.n_jobs, own)

        def search(support: str, askers: list[Goal]) -> dict[Goal, Outcome]:
            if not askers:
                return {}
            return self.search(X, used[support], judge(support), askers, self.n_jobs, walker)

        first, second = ("on", "off") if known > MOSTLY_KNOWN else ("off", "on")
        best = search(first, [goal for goal in goals if goal.support != second])
        best |= search(second, [goal for goal in goals if goal.support == second])
        for goal in (goal for goal in goals if goal.support == "auto" and known > RARELY_KNOWN):
            trial = Search(folds, walker, judge(second), self.n_jobs)
            other = trial.run(partial(_only, best[goal].settings), [goal])[goal]
            if other.score > best[goal].score + WORTH_TUNING:
                other = best_of([other, search(second, [goal])[goal]])
            best[goal] = best_of([best[goal], other])
        return best

    def _walker(self, X: Matrix) -> AbstractContextManager[Walker]:
        """Return what walks the folds of `X`, and `X` itself, for the length of one training."""
        return nullcontext(self._walk_fold)

    def _walk_fold(self, fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Conditional]:
        return self.walk(fold.X_train, fold.Y_train, path, n_jobs)

    def _fit(self, examples: Examples) -> None:
        self.__dict__.update(self.fit_for(examples, [Goal(self.RULES[0])])[0].__dict__)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        return self.decoder_.decide(self.model_, X, rule, beta or 1.0, scores, self.n_jobs)

    def _label_proba(self, X: Matrix) -> Floats:
        """Return the marginals over the support, unless the model has them in closed form."""
        scores = self._decide(X, "threshold", None, True).scores
        assert scores is not None
        return scores

    def rules(self) -> tuple[str, ...]:
        return self.RULES

    def settled(self) -> tuple[Self, dict[str, Any]]:
        return super().settled()[0].set_params(**self.settings_), {}

    def chosen(self) -> dict[str, Any]:
        tuned = {} if self.cv_score_ is None else {"cv_instance_f": self.cv_score_}
        return {**self.settings_, **tuned}

    def check(self) -> None:
        super().check()
        self.model_.check(self.n_features_in_, len(self.classes_))
        self.decoder_.check(len(self.classes_))


def _remembering(walker: Walker) -> Walker:
    """Return a walker that does not repeat a fold's last fit, where that was a whole path."""
    last: dict[int, tuple[SettingsPath, Conditional]] = {}

    def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Conditional]:
        if len(path) > 1:
            yield from walker(fold, path, n_jobs)
            return
        if last.get(id(fold), [None])[0] != path:
            last[id(fold)] = path, next(walker(fold, path, n_jobs))
        yield last[id(fold)][1]

    return walk


def _only(settings: Settings, attempt: Attempt) -> Outcome:
    return attempt([settings])
