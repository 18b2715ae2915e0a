"""A probabilistic model, tuned for a decision rule and joined to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from mlf.arrays import Floats, Labels, Matrix
from mlf.decode.calibration import CALIBRATIONS
from mlf.errors import InputError
from mlf.estimator import Classifier, Decisions, Fold, check_choice, check_positive
from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance
from mlf.models.foreign import ForeignModel
from mlf.rules import RULES
from mlf.tuning.goals import Goal


class GFMClassifier(Classifier):
    """Predicts the label set of highest expected F_beta.

    Parameters
    ----------
    estimator
        A model of mlf, whose open hyperparameters are tuned for the rule, or any scikit-learn
        classifier with `predict_proba`. None stands for `BinaryRelevance()`.
    decode
        The rule to tune for and predict by. "gfm" is support inference, calibration and GFM.
    calibration
        "none", "pooled", "per-size", or "auto" for the one that cross-validates best.
    n_samples
        The samples for each row under the rule "gfm-samples".
    cv, n_jobs, random_state
        If not None, they replace those of `estimator`.
    """

    estimator_: ProbabilisticModel

    def __init__(
        self,
        estimator: Any = None,
        *,
        beta: float = 1.0,
        decode: str = "gfm",
        calibration: str = "auto",
        n_samples: int = 1000,
        cv: int | None = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.beta = beta
        self.decode = decode
        self.calibration = calibration
        self.n_samples = n_samples
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability after support inference and calibration."""
        return self._label_scores(X)

    def _model(self) -> ProbabilisticModel:
        model = BinaryRelevance() if self.estimator is None else clone(self.estimator)
        if not isinstance(model, ProbabilisticModel):
            model = ForeignModel(model)
        shared = {"cv": self.cv, "n_jobs": self.n_jobs, "random_state": self.random_state}
        return model.set_params(
            **{key: value for key, value in shared.items() if value is not None}
        )

    def goal(self) -> Goal:
        check_positive("beta", self.beta)
        check_positive("n_samples", self.n_samples, whole=True)
        check_choice("decode", self.decode, RULES)
        check_choice("calibration", self.calibration, ("auto", *CALIBRATIONS))
        rules = self._model().RULES
        if self.decode not in rules:
            cause = f"this model cannot decode by {self.decode}; it can by {', '.join(rules)}"
            raise InputError(cause)
        return Goal(self.decode, self.calibration, float(self.beta))

    def _fit(self, X: Matrix, Y: Labels, folds: Sequence[Fold] | None) -> None:
        (self.estimator_,) = self._model().fit_for(X, Y, folds, [self.goal()], self.n_samples)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        return self.estimator_._decide(X, rule, beta or self.beta, scores)

    def rules(self) -> tuple[str, ...]:
        return (self.decode, *(rule for rule in self.estimator_.RULES if rule != self.decode))

    def chosen(self) -> dict[str, Any]:
        decoder = self.estimator_.decoder_
        return {
            **self.estimator_.chosen(),
            "calibration": decoder.calibrator.kind if decoder.calibrator else "none",
            "threshold": round(float(decoder.threshold), 6),
            "label_sets": len(decoder.support.counts),
        }

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]] | None:
        return self.estimator_.linear_weights()


def fit_together(
    classifiers: Sequence[GFMClassifier], X: Any, Y: Any, folds: Sequence[Fold] | None = None
) -> None:
    """Train classifiers that differ only in `decode`, `calibration` and `beta`, sharing the fits.

    Each ends up as if it had been trained alone.
    """
    goals = [classifier.goal() for classifier in classifiers]
    for classifier in classifiers:
        X, Y = classifier._training_arrays(X, Y)
    first = classifiers[0]
    models = first._model().fit_for(X, Y, folds, goals, first.n_samples)
    for classifier, model in zip(classifiers, models, strict=True):
        classifier.estimator_ = model
