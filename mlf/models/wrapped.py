"""The adapter for classifiers with scikit-learn's interface, be they its own or a plugin's."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix, dense
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.errors import InputError
from mlf.models.base import ProbabilisticModel
from mlf.splits.split import CV, N_FOLDS
from mlf.system.parallel import thread_map
from mlf.system.scikit import clone
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Attempt, Outcome, Settings, SettingsPath


def from_probabilities(proba: Floats) -> Independent:
    """Return independent labels with these probabilities. Exact 0 and 1 would rule out all sets."""
    return Independent(logit(np.clip(proba.astype(np.float64), 1e-7, 1 - 1e-7)).astype(np.float32))


@dataclass(frozen=True)
class WrappedClassifiers:
    """One trained classifier for all the labels that vary in training, or one for each."""

    classifiers: list[Any]
    varying: Labels
    frequencies: Floats
    densifies: bool

    @classmethod
    def of_estimator(cls, estimator: Any, X: Matrix, Y: Labels, n_jobs: int) -> Self:
        """Train copies of a scikit-learn estimator, on all labels at once if its tags allow."""
        at_once = _takes_all_labels(estimator) and _varying(Y).sum() > 1
        return cls._fit(partial(clone, estimator), X, Y, False, at_once, n_jobs)

    @classmethod
    def of_plugin(cls, make: Callable[[], Any], X: Matrix, Y: Labels) -> Self:
        """Train what `make` returns, which need not declare what it takes.

        It is offered all labels at once and the features as they are; if that is refused, one
        label at a time, and then dense features.
        """
        from sklearn.utils import get_tags  # slow to import

        takes_sparse = takes_all = False
        with suppress(AttributeError):  # it has no tags
            made = make()
            takes_all, takes_sparse = _takes_all_labels(made), get_tags(made).input_tags.sparse
        forms = [False, True] if sparse.issparse(X) and not takes_sparse else [False]
        refusals = []
        for densifies, at_once in product(forms, [True] if takes_all else [True, False]):
            try:
                return cls._fit(make, X, Y, densifies, at_once, 1)
            except (TypeError, ValueError) as error:
                refusals.append(f"{type(error).__name__}: {error}")
        raise InputError(f"the plugin's fit failed: {' Or else: '.join(dict.fromkeys(refusals))}")

    @classmethod
    def _fit(
        cls,
        make: Callable[[], Any],
        X: Matrix,
        Y: Labels,
        densifies: bool,
        at_once: bool,
        n_jobs: int,
    ) -> Self:
        X, varying = dense(X) if densifies else X, _varying(Y)
        targets = Y[:, varying].astype(np.intp)

        def fit(y: Ints) -> Any:
            classifier = make()
            classifier.fit(X, y)  # a plugin's may return nothing
            return classifier

        problems = [targets] if at_once and targets.size else list(targets.T)
        return cls(thread_map(fit, problems, n_jobs), varying, smoothed_frequencies(Y), densifies)

    @property
    def width(self) -> int:
        return len(self.varying)

    def given(self, X: Matrix) -> Independent:
        return from_probabilities(self.outputs(X, "predict_proba", self.frequencies))

    def outputs(self, X: Matrix, name: str, constants: Floats) -> Floats:
        """Return what the method `name` gives, rows by labels; for fixed labels, `constants`."""
        X, columns = dense(X) if self.densifies else X, []
        for classifier in self.classifiers:
            output = getattr(classifier, name)(X)
            parts = output if isinstance(output, list) and np.ndim(output[0]) == 2 else [output]
            columns += [np.asarray(dense(part), np.float64) for part in parts]  # a forest's list
        if len(columns) == self.varying.sum():  # one for each label, of which the last class is 1
            columns = [each.reshape(len(each), -1)[:, -1] for each in columns]
        found = np.column_stack(columns) if columns else np.empty((X.shape[0], 0))
        if found.shape != (wanted := (X.shape[0], int(self.varying.sum()))):
            raise InputError(f"the classifier's {name} gave the shape {found.shape}, not {wanted}")
        if np.isnan(found).any():
            raise InputError(f"the classifier's {name} gave NaN")
        outputs = np.tile(constants, (X.shape[0], 1))
        outputs[:, self.varying] = found
        return outputs


def _varying(Y: Labels) -> Labels:
    return np.asarray(Y.any(axis=0) & ~Y.all(axis=0))


def _takes_all_labels(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    tags = get_tags(estimator)
    return tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)


class WrappedModel(ProbabilisticModel):
    """Trains a scikit-learn classifier as it is; only calibration needs the folds."""

    def __init__(
        self,
        estimator: Any,
        *,
        cv: CV = N_FOLDS,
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
    ) -> Iterator[WrappedClassifiers]:
        yield WrappedClassifiers.of_estimator(self.estimator, X, dense(Y), n_jobs)
