"""A plugin's scikit-learn classifier as one of mlf's: alone, or under a decision rule."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlf.config.options import CV, DECODING
from mlf.config.training import TrainingConfig
from mlf.core.arrays import Floats, LabelSets, Matrix, dense
from mlf.core.decisions import Decisions
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.experiments.plugins import Plugin, combinations, keys_of_mlf
from mlf.models.wrapped import WrappedClassifiers, WrappedModel
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS
from mlf.tagger.build import with_rule
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Attempt, Outcome, Settings, SettingsPath, tune_scores


def build_plugin(plugin: Plugin, settings: dict[str, Any], seed: int, threads: int) -> Classifier:
    """Return the unfitted classifier for a method's settings."""
    own = {key: value for key, value in settings.items() if key not in keys_of_mlf(settings)}
    function = plugin.methods[settings["model"]]
    grid = Grid(partial(_seeded, function, own, seed), combinations(own))
    for choice in grid.choices:
        _check(plugin, grid.maker(choice), "predict_proba" if "decode" in settings else "predict")
    if "decode" not in settings:
        cv = N_FOLDS if "cv" in own else settings.get("cv", N_FOLDS)
        return PluginClassifier(grid, cv=cv, n_jobs=threads, random_state=seed)
    given = {o.name: settings[o.name] for o in (*DECODING, CV) if o.name in settings}
    return with_rule(PluginModel(grid), TrainingConfig(**given, seed=seed, jobs=threads))


@dataclass(frozen=True)
class Grid:
    """The `choices` among a method's listed settings, and what makes a classifier of one."""

    make: Callable[[Settings], Any]
    choices: SettingsPath

    def maker(self, choice: Settings) -> Callable[[], Any]:
        return partial(self.make, choice)

    def plan(self, attempt: Attempt) -> Outcome:
        return attempt(self.choices, whole=True)


def _check(plugin: Plugin, make: Callable[[], Any], predicting: str) -> None:
    try:
        made = make()
    except (Exception, SystemExit) as error:
        raise InputError(f"{plugin.name} raised {type(error).__name__}: {error}") from None
    for name in ("fit", predicting):
        if not hasattr(made, name):
            advice = ", which a decision rule needs" if name == "predict_proba" else ""
            raise InputError(f"the plugin's {type(made).__name__} has no {name}{advice}")


def _seeded(function: Callable[..., Any], own: Settings, seed: int, choice: Settings) -> Any:
    keywords = copy.deepcopy(own | choice)
    if "random_state" in signature(function).parameters:
        keywords = {"random_state": seed, **keywords}
    made = function(**keywords)
    for name, value in made.get_params().items() if hasattr(made, "get_params") else ():
        if name.split("__")[-1] == "random_state" and value is None:
            made.set_params(**{name: seed})
    return made


class _Isolated:
    """A plugin's classifier. It may change what it is given, so each call gets copies."""

    def __init__(self, classifier: object) -> None:
        self._classifier = classifier

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._classifier, name)
        return lambda *arrays: method(*(copy.deepcopy(array) for array in arrays))


class _IsolatedClassifiers(WrappedClassifiers):
    @classmethod
    def _fit(cls, make: Callable[[], Any], *given: Any, **named: Any) -> Self:
        return super()._fit(lambda: _Isolated(make()), *given, **named)


class PluginModel(WrappedModel):
    """For a decision rule. Its `estimator` is the plugin's `Grid`."""

    def _given_settings(self, grid: PenaltyGrid) -> Any:
        choices = self.estimator.choices
        return choices[0] if len(choices) == 1 else None

    def _plan(self, grid: PenaltyGrid, attempt: Attempt) -> Outcome:
        return self.estimator.plan(attempt)

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[WrappedClassifiers]:
        for choice in path:
            yield _IsolatedClassifiers.of_plugin(self.estimator.maker(choice), X, dense(Y))


class PluginClassifier(Classifier):
    """Predicts as the plugin's classifier does itself, and is tuned as the baselines are."""

    def __init__(
        self, grid: Grid, *, cv: int = N_FOLDS, n_jobs: int | None = None, random_state: int = 0
    ) -> None:
        self.grid = grid
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, examples: Examples) -> None:
        self.chosen_ = choice = self.grid.choices[0]
        if len(self.grid.choices) > 1:
            folds = [fold.dense() for fold in examples.folds(self.cv, self.random_state)]
            self.chosen_ = tune_scores(folds, self._walk, self.grid.plan, self.n_jobs)
            choice = {key: self.chosen_[key] for key in choice}
        self.wrapped_ = self._trained(choice, examples.whole())

    def _trained(self, choice: Settings, fold: Fold) -> WrappedClassifiers:
        make = self.grid.maker(choice)
        return _IsolatedClassifiers.of_plugin(make, fold.X_train, dense(fold.Y_train))

    def _walk(self, fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
        for choice in path:
            yield _outputs(self._trained(choice, fold), fold.X_valid, "predict")

    def chosen(self) -> dict[str, Any]:
        return self.chosen_

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        labels = _outputs(self.wrapped_, X, "predict")
        if not np.isin(labels, (0, 1)).all():
            raise InputError("the plugin's predict gave values other than 0 and 1")
        offered = (name for name in ("predict_proba", "decision_function") if self._has(name))
        name = next(offered, None) if scores else None
        scored = _outputs(self.wrapped_, X, name) if name else None
        return Decisions(sparse.csr_array(labels == 1), scores=scored)

    def _has(self, name: str) -> bool:
        return all(hasattr(classifier, name) for classifier in self.wrapped_.classifiers)

    def rules(self) -> tuple[str, ...]:
        return ("own",)


def _outputs(wrapped: WrappedClassifiers, X: Matrix, name: str) -> Floats:
    ends = (np.inf, -np.inf) if name == "decision_function" else (1.0, 0.0)
    return wrapped.outputs(X, name, np.where(wrapped.frequencies > 0.5, *ends))
