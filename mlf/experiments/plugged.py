"""A plugin's scikit-learn classifier as one of mlf's: alone, or under a decision rule."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from inspect import signature
from itertools import product
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from mlf.config.options import CV, DECODING
from mlf.config.training import TrainingConfig
from mlf.core.arrays import Floats, LabelSets, Matrix, dense
from mlf.core.decisions import Decisions
from mlf.errors import InputError
from mlf.estimator import Classifier, Fold
from mlf.experiments.plugins import Plugin, keys_of_mlf
from mlf.tagger.build import with_rule


def build_plugged(plugin: Plugin, settings: dict[str, Any], seed: int, threads: int) -> Classifier:
    """Return the unfitted classifier for a method's settings."""
    own = {key: value for key, value in settings.items() if key not in keys_of_mlf(settings)}
    make = partial(_seeded, plugin.methods[settings["model"]], own, seed)
    try:
        made = make()
    except Exception as error:
        raise InputError(f"{plugin.name} raised {type(error).__name__}: {error}") from None
    for name in ("fit", "predict_proba" if "decode" in settings else "predict"):
        if not hasattr(made, name):
            advice = ", which a decision rule needs" if name == "predict_proba" else ""
            raise InputError(f"the plugin's {type(made).__name__} has no {name}{advice}")
    if "decode" not in settings:
        return Plugged(make, n_jobs=threads)
    given = {o.name: settings[o.name] for o in (*DECODING, CV) if o.name in settings}
    return with_rule(Plugged(make), TrainingConfig(**given, seed=seed, jobs=threads))


def _seeded(function: Callable[..., Any], keywords: dict[str, Any], seed: int) -> Any:
    if "random_state" in signature(function).parameters:
        keywords = {"random_state": seed, **keywords}
    made = function(**keywords)
    for name, value in made.get_params().items() if hasattr(made, "get_params") else ():
        if name.split("__")[-1] == "random_state" and value is None:
            made.set_params(**{name: seed})
    return made


class Plugged(Classifier):
    """Trains what `make` returns on the labels that vary in training.

    Few classifiers outside scikit-learn declare what they take. So it offers all labels at once
    and the features as they are; if that is refused, one label at a time, and then dense features.
    """

    def __init__(self, make: Callable[[], Any], *, n_jobs: int | None = None) -> None:
        self.make = make
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, folds: Sequence[Fold] | None = None) -> Self:
        self.is_binary_ = np.ndim(y) == 1
        return super().fit(X, y)

    def _fit(self, X: Matrix, Y: LabelSets, folds: Sequence[Fold] | None) -> None:
        labels = dense(Y)
        self.constants_, self.varying_ = labels[0], labels.any(axis=0) & ~labels.all(axis=0)
        targets = labels[:, self.varying_].astype(np.intp)
        takes_sparse = takes_all = False
        with suppress(AttributeError):  # it has no tags
            tags = get_tags(self.make())
            takes_all = tags.target_tags.multi_output or tags.classifier_tags.multi_label
            takes_sparse = tags.input_tags.sparse
        forms = [False, True] if sparse.issparse(X) and not takes_sparse else [False]
        splits = [False] if takes_all else [False, True]
        refusals = []
        for self.densifies_, is_split in product(forms, splits if targets.size else [True]):
            features = dense(X) if self.densifies_ else X
            problems = list(targets.T) if is_split else [targets]
            self.classifiers_ = [self.make() for _ in problems]
            try:
                for classifier, problem in zip(self.classifiers_, problems, strict=True):
                    classifier.fit(features, problem)
            except (TypeError, ValueError) as error:
                refusals.append(f"{type(error).__name__}: {error}")
            else:
                return
        raise InputError(f"the plugin's fit failed: {' Or else: '.join(dict.fromkeys(refusals))}")

    def predict_proba(self, X: Any) -> Floats:
        proba = self._outputs(self._features(X), "predict_proba")
        return np.c_[1 - proba, proba] if self.is_binary_ else proba

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        labels = self._outputs(X, "predict")
        if not np.isin(labels, (0, 1)).all():
            raise InputError("the plugin's predict gave values other than 0 and 1")
        offered = (name for name in ("predict_proba", "decision_function") if self._has(name))
        name = next(offered, None) if scores else None
        return Decisions(sparse.csr_array(labels == 1), scores=name and self._outputs(X, name))

    def _has(self, name: str) -> bool:
        return all(hasattr(classifier, name) for classifier in self.classifiers_)

    def _outputs(self, X: Matrix, name: str) -> Floats:
        """Return what the classifiers' method `name` gives, as rows by all the labels."""
        X, columns = dense(X) if self.densifies_ else X, []
        for classifier in self.classifiers_:
            output = getattr(classifier, name)(X)
            parts = output if isinstance(output, list) and np.ndim(output[0]) == 2 else [output]
            columns += [np.asarray(dense(part), np.float64) for part in parts]  # a forest's list
        if len(columns) == self.varying_.sum():  # one for each label, of which the last class is 1
            columns = [each.reshape(len(each), -1)[:, -1] for each in columns]
        found = np.column_stack(columns) if columns else np.empty((X.shape[0], 0))
        if found.shape != (wanted := (X.shape[0], int(self.varying_.sum()))):
            raise InputError(f"the plugin's {name} gave the shape {found.shape}, not {wanted}")
        if np.isnan(found).any():
            raise InputError(f"the plugin's {name} gave NaN")
        ends = (np.inf, -np.inf) if name == "decision_function" else (1.0, 0.0)
        outputs = np.tile(np.where(self.constants_, *ends), (X.shape[0], 1))
        outputs[:, self.varying_] = found
        return outputs

    def rules(self) -> tuple[str, ...]:
        return ("own",)
