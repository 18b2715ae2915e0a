"""A plugin's scikit-learn classifier as one of mlf's: alone, or under a decision rule."""

import copy
from collections.abc import Callable, Iterator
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
from mlf.experiments.plugins import Plugin, keys_of_mlf
from mlf.models.wrapped import WrappedClassifiers, WrappedModel
from mlf.splits.examples import Examples
from mlf.tagger.build import with_rule
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Settings, SettingsPath


def build_plugin(plugin: Plugin, settings: dict[str, Any], seed: int, threads: int) -> Classifier:
    """Return the unfitted classifier for a method's settings."""
    own = {key: value for key, value in settings.items() if key not in keys_of_mlf(settings)}
    make = partial(_seeded, plugin.methods[settings["model"]], own, seed)
    try:
        made = make()
    except (Exception, SystemExit) as error:
        raise InputError(f"{plugin.name} raised {type(error).__name__}: {error}") from None
    for name in ("fit", "predict_proba" if "decode" in settings else "predict"):
        if not hasattr(made, name):
            advice = ", which a decision rule needs" if name == "predict_proba" else ""
            raise InputError(f"the plugin's {type(made).__name__} has no {name}{advice}")
    if "decode" not in settings:
        return PluginClassifier(make, n_jobs=threads)
    given = {o.name: settings[o.name] for o in (*DECODING, CV) if o.name in settings}
    return with_rule(PluginModel(make), TrainingConfig(**given, seed=seed, jobs=threads))


def _seeded(function: Callable[..., Any], keywords: dict[str, Any], seed: int) -> Any:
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
    """For a decision rule. Its `estimator` is the function that returns the plugin's classifier."""

    def _given_settings(self, grid: PenaltyGrid) -> Settings:
        return {}

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[WrappedClassifiers]:
        yield _IsolatedClassifiers.of_plugin(self.estimator, X, dense(Y))


class PluginClassifier(Classifier):
    """Predicts as the classifier that `make` returns does itself."""

    def __init__(self, make: Callable[[], Any], *, n_jobs: int | None = None) -> None:
        self.make = make
        self.n_jobs = n_jobs

    def _fit(self, examples: Examples) -> None:
        whole = examples.whole()
        self.wrapped_ = _IsolatedClassifiers.of_plugin(
            self.make, whole.X_train, dense(whole.Y_train)
        )

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        labels = self._outputs(X, "predict")
        if not np.isin(labels, (0, 1)).all():
            raise InputError("the plugin's predict gave values other than 0 and 1")
        offered = (name for name in ("predict_proba", "decision_function") if self._has(name))
        name = next(offered, None) if scores else None
        return Decisions(sparse.csr_array(labels == 1), scores=name and self._outputs(X, name))

    def _has(self, name: str) -> bool:
        return all(hasattr(classifier, name) for classifier in self.wrapped_.classifiers)

    def _outputs(self, X: Matrix, name: str) -> Floats:
        ends = (np.inf, -np.inf) if name == "decision_function" else (1.0, 0.0)
        return self.wrapped_.outputs(X, name, np.where(self.wrapped_.frequencies > 0.5, *ends))

    def rules(self) -> tuple[str, ...]:
        return ("own",)
