"""Another library's classifier as a model of independent labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import clone
from sklearn.utils import get_tags

from mlf.core.arrays import Floats, Labels, LabelSets, Matrix, dense
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.errors import InputError
from mlf.models.base import ProbabilisticModel
from mlf.system.parallel import thread_map
from mlf.tuning.folds import N_FOLDS
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Attempt, Outcome, Settings, SettingsPath


def from_probabilities(proba: Floats) -> Independent:
    """Return independent labels with these probabilities. Exact 0 and 1 would rule out all sets."""
    return Independent(logit(np.clip(proba.astype(np.float64), 1e-7, 1 - 1e-7)).astype(np.float32))


@dataclass(frozen=True)
class ForeignClassifiers:
    """One classifier for all the labels that vary in training, or one for each."""

    classifiers: list[Any]
    varying: Labels
    frequencies: Floats

    @property
    def width(self) -> int:
        return len(self.varying)

    def given(self, X: Matrix) -> Independent:
        proba = np.tile(self.frequencies, (X.shape[0], 1))
        outputs = [classifier.predict_proba(X) for classifier in self.classifiers]
        if len(outputs) == 1 and isinstance(outputs[0], list):  # forests give a matrix a label
            outputs = outputs[0]
        if len(outputs) == self.varying.sum():
            outputs = [output[:, 1:] for output in outputs]
        if outputs:
            proba[:, self.varying] = np.hstack(outputs)
        return from_probabilities(proba)


class ForeignModel(ProbabilisticModel):
    """Trains a scikit-learn classifier as it is; only calibration needs the folds."""

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(cv=cv, n_jobs=n_jobs, random_state=random_state)
        self.estimator = estimator

    def _given_settings(self, grid: PenaltyGrid) -> Settings:
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"GFM needs predict_proba, which {type(self.estimator).__name__} lacks"
            )
        return {}

    def _plan(self, grid: PenaltyGrid, attempt: Attempt) -> Outcome:
        return attempt([{}])

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[ForeignClassifiers]:
        Y = dense(Y)
        varying = np.asarray(Y.any(axis=0) & ~Y.all(axis=0))
        targets = Y[:, varying].astype(np.intp)
        tags = get_tags(self.estimator)
        at_once = tags.target_tags.multi_output or (
            tags.classifier_tags is not None and tags.classifier_tags.multi_label
        )
        problems = [targets] if at_once and targets.shape[1] > 1 else list(targets.T)
        classifiers = thread_map(lambda y: clone(self.estimator).fit(X, y), problems, n_jobs)
        yield ForeignClassifiers(classifiers, varying, smoothed_frequencies(Y))
