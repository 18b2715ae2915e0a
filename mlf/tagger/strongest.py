"""The words and columns that weigh most for a label, whatever the row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mlf.auto.planned import PlannedClassifier
from mlf.core.arrays import Floats, Ints, Matrix
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.characters import Characters
from mlf.features.featurizer import Featurizer
from mlf.features.views import Rescaled
from mlf.tagger.python_rows import text_rows


def strongest(
    classifier: Classifier, featurizer: Featurizer | None, label: int, top: int
) -> list[tuple[str, float]]:
    """Rank by size of weight. Of a label's several vectors, a feature's largest weight counts."""
    weights = _weights(classifier, label)
    shown: Ints
    if featurizer is None:
        columns = getattr(classifier, "feature_names_in_", range(classifier.n_features_in_))
        names, shown = [*map(str, columns)], np.arange(weights.shape[1])
    else:
        names = featurizer.names()
        if words := featurizer.words:
            names[: len(words.terms)] = words.as_written()
        weights, shown = _by_word(weights, featurizer, names)
        if words:
            shown = np.setdiff1d(shown, np.arange(words.width)[words.buckets])
    own = weights[np.abs(weights).argmax(axis=0), np.arange(weights.shape[1])][shown]
    best = np.argsort(-np.abs(own), kind="stable")[:top]
    return [(names[shown[k]], float(own[k])) for k in best if own[k]]


def _weights(classifier: Any, label: int) -> Floats:
    """Return the label's weight vectors, one a row."""
    if isinstance(classifier, PlannedClassifier):
        return _of_members(classifier, label)
    found = classifier.linear_weights()
    if found is None or found[0].shape[1] != classifier.n_features_in_:
        raise InputError("this model has no weights on single features")
    own = sparse.csr_array(found[0])[np.flatnonzero(found[1] == label)].toarray()
    return own if len(own) else np.zeros((1, own.shape[1]))


def _of_members(auto: Any, label: int) -> Floats:
    """Return the mean weights of the members that are linear in the features."""
    vectors = []
    for member in auto.without_encoder().first.members:
        view, linear = member.view, getattr(member.model, "linear", None)
        nodes: Any = getattr(member.model, "nodes", None)
        if isinstance(view, Rescaled) and (linear or nodes):
            # Where a row is scaled to a fixed length, that undoes the scale of a lone feature.
            scale = np.where(view.lengths[view.groups] > 0, view.lengths[view.groups], view.weights)
            coef = linear.coef[[label]] if linear else nodes.weights[:, nodes.shape.labels == label]
            if (own := coef.toarray().ravel() * scale).any():
                vectors.append(own)
    return np.mean(vectors or [np.zeros(auto.n_features_in_)], axis=0, keepdims=True)


def _by_word(weights: Floats, featurizer: Featurizer, names: Sequence[str]) -> tuple[Floats, Ints]:
    """Add to each word the weight of its characters. Return also the columns that have names."""
    columns = featurizer.columns()
    for block in featurizer.blocks:
        if isinstance(block, Characters):
            grams: Matrix = block(text_rows([names[column] for column in columns["words"]]))
            own = weights[:, columns["words"]]
            # A word without a weight only looks like one that counts, as "hard" does like "card".
            counts = (own != 0) | ~own.any(axis=1, keepdims=True)
            weights[:, columns["words"]] += counts * (weights[:, columns["characters"]] @ grams.T)
    named: list[Any] = [
        columns.get(name, []) for name in ("words", "pairs", "numbers", "categories")
    ]
    return weights, np.sort(np.concatenate(named)).astype(np.intp)
