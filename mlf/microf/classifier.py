"""The estimator that maximises micro-F."""

import logging
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Labels, Matrix, Sparse, as_labels, as_matrix, dense
from mlf.core.decisions import Decisions
from mlf.decode.record import HeldOutRecord
from mlf.decode.thresholds import SHRINKAGES
from mlf.errors import InputError
from mlf.estimator import Classifier, as_seed
from mlf.measures.precision import PrecisionCurve
from mlf.microf.loop import climb
from mlf.microf.retraining import RetrainingLearner
from mlf.microf.thresholding import ThresholdLearner
from mlf.models.br import BinaryRelevance
from mlf.models.order import label_order
from mlf.solvers.linear import Linear
from mlf.solvers.svmperf_oracle import Loss
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import CV
from mlf.tuning.penalties import candidates

logger = logging.getLogger("mlf")


class MicroFClassifier(Classifier):
    """One linear classifier a label, retrained in turn until micro-F stops rising.

    docs/micro-f.md describes the method. A hyperparameter is a value, a list to tune over, or None
    to tune over the defaults.

    Parameters
    ----------
    learner : {"thresholds", "svmperf", "expected-f"}
    objective : {"micro-f", "macro-f", "error-rate"}
        The last two stop after the first pass. The error rate is for "svmperf" only.
    beta
        Recall counts `beta` times as much as precision.
    cost
        C of "svmperf" and "expected-f", tuned for each label. The default values apply to the
        features scaled to a typical row length of 1, and given ones to the features as given.
    strength, l1_ratio, shrinkage
        Of "thresholds": the elastic net's penalty, and the number of positives at which a label's
        threshold lies halfway between the shared one and its own.
    max_loops, min_gain
        Stop after so many loops, the first pass included, or after one that adds less to micro-F.
    order : {"given", "frequency", "random"}
        The order in which a loop visits the labels. Outputs keep the data's order.
    holdout
        Tune on this random share of the rows and train on the rest alone, as Pillai et al. do.
        By default, tune on `cv` folds and train on every row.
    warm_start
        Whether retraining a label starts from its previous solution.

    Attributes
    ----------
    coef_ : sparse (n_labels, n_features)
    intercept_ : (n_labels,)
    n_loops_, n_updates_
        The loops made, and the classifiers replaced after the first pass.
    trace_
        Micro-F after each step.
    """

    coef_: Sparse
    intercept_: Floats
    n_loops_: int
    n_updates_: int
    trace_: dict[str, Any]
    tuned_: dict[str, Any]
    record_: HeldOutRecord | None
    curve_: PrecisionCurve | None  # in place of the record, in files of formats 3 and 4

    def __init__(
        self,
        *,
        learner: str = "thresholds",
        objective: str = "micro-f",
        beta: float = 1.0,
        cost: float | Sequence[float] | None = None,
        strength: float | Sequence[float] | None = None,
        l1_ratio: float | Sequence[float] | None = None,
        shrinkage: float | Sequence[float] | None = None,
        max_loops: int | None = None,
        min_gain: float = 0.0,
        order: str = "given",
        holdout: float | None = None,
        warm_start: bool = True,
        cv: CV = 5,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.learner = learner
        self.objective = objective
        self.beta = beta
        self.cost = cost
        self.strength = strength
        self.l1_ratio = l1_ratio
        self.shrinkage = shrinkage
        self.max_loops = max_loops
        self.min_gain = min_gain
        self.order = order
        self.holdout = holdout
        self.warm_start = warm_start
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def decision_function(self, X: Any) -> Any:
        """Return each label's score, rows by labels. A label is predicted where it is above 0."""
        return self.decide(X, scores=True).scores

    def check_settings(self) -> None:
        super().check_settings()
        if not 1e-4 <= self.beta <= 1e4:  # beyond, one of F's terms is lost in rounding
            raise InputError(f"beta must be from 0.0001 to 10000, not {self.beta!r}")
        if self.objective == "error-rate" and self.learner != "svmperf":
            raise InputError("the objective error-rate needs the learner svmperf")
        unused = ["cost"] if self.learner == "thresholds" else ["strength", "l1_ratio", "shrinkage"]
        for name in unused:
            if getattr(self, name) is not None:
                raise InputError(f"{name} does not apply to the learner {self.learner}")

    def _fit(
        self,
        examples: Examples,
        *,
        held_out: tuple[Any, Any] | None = None,
        label_costs: Sequence[float | None] | None = None,
        validate: bool = False,
    ) -> None:
        """Train. Micro-F is also traced on `held_out`, an X and a y that choose nothing.

        `label_costs` holds each label's C from an earlier training, or None for one to tune.
        Only with `validate` do the learners that retrain make more fits, for the held-out record.
        """
        held_out = held_out and (as_matrix(held_out[0]), dense(as_labels(held_out[1])))
        seed = as_seed(self.random_state)
        if self.holdout is None:
            whole = examples.whole()
        else:
            whole = examples.fold(examples.split.holdout(self.holdout, seed))
        Y = dense(whole.Y_train)
        if absent := int((~Y.any(axis=0)).sum()):
            logger.info("labels with no positive training row, never to be predicted: %d", absent)
        learner = self._learner(whole, Y, examples, seed, label_costs)
        binaries, self.trace_ = climb(
            learner,
            learner.first_pass(),
            label_order(Y, self.order, seed),
            beta=float(self.beta),
            max_loops=self.max_loops if self.objective == "micro-f" else 1,
            min_gain=self.min_gain,
            held_out=held_out,
        )
        if isinstance(learner, RetrainingLearner):
            learner.warn_if_unconverged()
        self.coef_ = sparse.vstack([sparse.csr_array(b.weights[None, :-1]) for b in binaries])
        self.intercept_ = np.array([binary.weights[-1] for binary in binaries])
        self.n_loops_, self.n_updates_ = self.trace_["loops"], len(self.trace_["updated"])
        self.tuned_ = learner.chosen()
        self.record_ = self.curve_ = None
        if (validate or self.learner == "thresholds") and (found := learner.held_out(binaries)):
            margins, held = found
            decided = Decisions(margins > 0, None, margins.astype(np.float32))
            self.record_ = HeldOutRecord.of(decided, held, self.beta, are_margins=True)

    def settled(self) -> tuple[Self, dict[str, Any]]:
        copy = super().settled()[0]
        if self.learner != "thresholds":
            return copy, {"label_costs": self.tuned_["cost"]}
        return copy.set_params(**{key: float(value) for key, value in self.tuned_.items()}), {}

    def _validation(self) -> tuple[HeldOutRecord | None, PrecisionCurve | None]:
        return self.record_, self.curve_

    def _learner(
        self, whole: Fold, Y: Labels, examples: Examples, seed: int, recorded: Any
    ) -> RetrainingLearner | ThresholdLearner:
        costs = candidates("cost", self.cost)
        shrinkages = candidates("shrinkage", self.shrinkage) or SHRINKAGES
        beta = float(self.beta)
        is_settled = costs and len(costs) == 1 and not recorded
        X, folds = whole.X_train, []
        if not is_settled:
            folds = examples.folds(self.cv, seed) if self.holdout is None else [whole]
            folds = [fold.dense() for fold in folds]
        if self.learner == "thresholds":
            model = BinaryRelevance(
                strength=self.strength, l1_ratio=self.l1_ratio, n_jobs=self.n_jobs
            )
            return ThresholdLearner(
                model, X, Y, folds, shrinkages, metric=self._metric(), beta=beta, seed=seed
            )
        loss = Loss(self.objective == "error-rate", beta)
        return RetrainingLearner(
            self.learner,
            X,
            Y,
            folds,
            loss,
            costs,
            warm_start=self.warm_start,
            n_jobs=self.n_jobs,
            recorded=recorded,
        )

    def _metric(self) -> str:
        return "macro-f1" if self.objective == "macro-f" else "micro-f1"

    def rules(self) -> tuple[str, ...]:
        return ("threshold",)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        values = Linear(self.coef_, self.intercept_)(X)
        return Decisions(values > 0, scores=values if scores else None)

    def chosen(self) -> dict[str, Any]:
        return {
            **self.tuned_,
            "loops": self.n_loops_,
            "updates": self.n_updates_,
            "train_micro_f": self.trace_["train"][-1],
        }

    def linear_weights(self) -> tuple[Matrix, Any]:
        return self.coef_, np.arange(len(self.intercept_))

    def check(self) -> None:
        super().check()
        if self.curve_:
            self.curve_.check()
        if self.record_:
            self.record_.check(len(self.classes_))
        Linear(self.coef_, self.intercept_).check(self.n_features_in_, len(self.classes_))
