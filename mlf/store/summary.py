"""What `mlf inspect` tells of a model file."""

import os
from typing import Any

import numpy as np
from scipy import sparse

from mlf.arrays import Matrix
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.files import PathLike
from mlf.store.model_file import load_with_header
from mlf.tagger.tagger import Tagger


def describe_model(path: PathLike, labels: tuple[str, ...] = (), top: int = 10) -> dict[str, Any]:
    """Return a model's settings and size, and the `top` strongest features of each of `labels`."""
    model, header = load_with_header(path)
    classifier = model.classifier_ if isinstance(model, Tagger) else model
    if isinstance(model, Tagger):
        label_names, feature_names = model.label_names_, model.featurizer_.names()
        made = {"settings": model.settings, **model.origin_}
    else:
        label_names = [str(label) for label in range(len(model.classes_))]
        columns = getattr(model, "feature_names_in_", range(model.n_features_in_))
        feature_names = [str(column) for column in columns]
        made = {"settings": _settings(model)}
    facts = {
        "estimator": type(classifier).__name__,
        **made,
        "chosen": classifier.chosen(),
        "rules": list(classifier.rules()),
        "labels": len(label_names),
        "features": len(feature_names),
    }
    found = classifier.linear_weights()
    if found is not None:
        weights, owners = sparse.csr_array(found[0]), found[1]
        facts["nonzero_weights"], facts["features_used"] = count_weights(weights)
    facts |= {"size_bytes": os.path.getsize(path), "label_names": label_names}
    facts |= {key: header.get(key) for key in ("mlf_version", "format_version")}
    for label in labels:
        if label not in label_names:
            raise InputError(f"no label {shown(label)}{suggestion(label, label_names)}", path)
        if found is None or weights.shape[1] != len(feature_names):
            raise InputError("this model has no weights on single features", path)
        own = weights[np.flatnonzero(owners == label_names.index(label))]
        facts.setdefault("strongest", {})[label] = _strongest(own, feature_names, top)
    return facts


def count_weights(weights: Matrix) -> tuple[int, int]:
    """Return how many weights are not 0, and on how many features they are."""
    features = weights.nonzero()[1]
    return len(features), len(np.unique(features))


def _settings(estimator: Classifier) -> dict[str, Any]:
    settings = estimator.get_params().items()
    return {k: type(v).__name__ if isinstance(v, Classifier) else v for k, v in settings}


def _strongest(weights: Matrix, names: list[str], top: int) -> list[dict[str, Any]]:
    """Rank by size of weight. Of a label's several vectors, a feature's largest weight counts."""
    strongest: dict[int, float] = {}
    for at in np.argsort(-np.abs(weights.data), kind="stable"):
        if len(strongest) == top or weights.data[at] == 0:
            break
        strongest.setdefault(weights.indices[at], float(weights.data[at]))
    return [{"feature": names[column], "weight": weight} for column, weight in strongest.items()]
