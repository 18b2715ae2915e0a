"""A probabilistic model, tuned for a decision rule and joined to it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlf.core.arrays import Floats, LabelSets, Matrix
from mlf.core.decisions import Decisions
from mlf.core.stored import require, stored
from mlf.decode.calibration import UNNORMALISED
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance
from mlf.models.wrapped import WrappedModel
from mlf.splits.examples import Examples
from mlf.splits.split import CV
from mlf.system.scikit import clone
from mlf.tuning.goals import Goal


@stored("GFMClassifier")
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
    support
        Whether "gfm" and "threshold" keep to the label sets seen in training: "on", "off", or
        "auto" for what cross-validates best.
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
        support: str = "auto",
        n_samples: int = 1000,
        cv: CV | None = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.beta = beta
        self.decode = decode
        self.calibration = calibration
        self.support = support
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
            model = WrappedModel(model)
        shared = {"cv": self.cv, "n_jobs": self.n_jobs, "random_state": self.random_state}
        return model.set_params(
            **{key: value for key, value in shared.items() if value is not None}
        )

    def check_settings(self) -> None:
        super().check_settings()
        self._model().check_settings()
        rules = self._model().RULES
        if self.support == "off" and not self._model().UNRESTRICTED:
            raise InputError("this model is defined on what training showed: support cannot be off")
        if self.support == "off" and self.decode not in ("gfm", "threshold"):
            raise InputError(f"support applies to the rules gfm and threshold, not {self.decode}")
        if self.decode not in rules:
            cause = f"this model cannot decode by {self.decode}; it can by {', '.join(rules)}"
            raise InputError(cause)

    def feature_settings(self) -> dict[str, Any]:
        return self._model().feature_settings()

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        return self._model().memory_needed(n_entries, Y, n_features)

    def goal(self) -> Goal:
        is_open = self.support == "auto" and self.decode not in ("gfm", "threshold")
        support = "on" if is_open else self.support
        return Goal(self.decode, self.calibration, float(self.beta), support)

    def takes(self) -> tuple[str, ...]:
        return self._model().takes()

    def _fit_together(
        self, group: Sequence[Self], examples: Examples, validate: bool = False, **more: Any
    ) -> None:
        """With `validate`, rows are held out even where nothing is left to choose."""
        goals = [each.goal() for each in group]
        models = self._model().fit_for(examples, goals, self.n_samples, validate, **more)
        for each, model in zip(group, models, strict=True):
            each.estimator_ = model

    def settled(self) -> tuple[Self, dict[str, Any]]:
        copy, chosen = super().settled()[0], self.chosen()
        if settings := self.estimator_.settings_:
            copy.estimator = copy._model().set_params(**settings)
        kind = chosen["calibration"].replace(UNNORMALISED, "per-size")
        return copy.set_params(calibration=kind, support=chosen["support"]), {"validate": True}

    def _decoded(self) -> tuple[Any, Any]:
        return self.estimator_.model_, self.estimator_.decoder_

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        model = self.estimator_
        return model.decoder_.decide(model.model_, X, rule, beta or self.beta, scores, self.n_jobs)

    def rules(self) -> tuple[str, ...]:
        return (self.decode, *(rule for rule in self.estimator_.RULES if rule != self.decode))

    def chosen(self) -> dict[str, Any]:
        decoder = self.estimator_.decoder_
        return {
            **self.estimator_.chosen(),
            "calibration": decoder.calibrator.kind if decoder.calibrator else "none",
            "threshold": round(float(decoder.threshold), 6),
            "support": "off" if decoder.window else "on",
            "label_sets": len(decoder.support.counts) if decoder.support else 0,
        }

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]] | None:
        return self.estimator_.linear_weights()

    def check(self) -> None:
        super().check()
        own = self.estimator_
        own.check()
        sizes = [(len(each.classes_), each.n_features_in_) for each in (self, own)]
        require(sizes[0] == sizes[1] and self.decode in own.RULES, "the model does not fit")
