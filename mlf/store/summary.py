"""What `mlf inspect` tells of a model file."""

import os
from typing import Any

import numpy as np

from mlf.core.arrays import Matrix
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.sources import LEAST_SOURCES
from mlf.store.model_file import load_with_header
from mlf.system.files import PathLike
from mlf.tagger.kept_encoder import encoder_name
from mlf.tagger.strongest import strongest
from mlf.tagger.tagger import Tagger


def describe_model(path: PathLike, labels: tuple[str, ...] = (), top: int = 10) -> dict[str, Any]:
    """Return a model's settings and size, and the `top` strongest features of each of `labels`."""
    model, header = load_with_header(path)
    classifier = model.classifier_ if isinstance(model, Tagger) else model
    if isinstance(model, Tagger):
        label_names, featurizer = model.label_names_, model.featurizer_
        made = {"settings": model.settings, **model.origin_}
    else:
        label_names, featurizer = [str(label) for label in range(len(model.classes_))], None
        made = {"settings": _settings(model)}
    facts = {
        "estimator": type(classifier).__name__,
        **made,
        "chosen": classifier.chosen(),
        "rules": list(classifier.rules()),
        "reveals": what_it_reveals(model),
        "labels": len(label_names),
        "features": classifier.n_features_in_,
    }
    if (found := classifier.linear_weights()) is not None:
        facts["nonzero_weights"], facts["features_used"] = count_weights(found[0])
    facts |= {"size_bytes": os.path.getsize(path), "label_names": label_names}
    facts |= {key: header.get(key) for key in ("mlf_version", "format_version")}
    for label in labels:
        if label not in label_names:
            raise InputError(f"no label {shown(label)}{suggestion(label, label_names)}", path)
        ranked = strongest(classifier, featurizer, label_names.index(label), top)
        entries = [{"feature": feature, "weight": weight} for feature, weight in ranked]
        facts.setdefault("strongest", {})[label] = entries
    return facts


def what_it_reveals(model: Tagger | Classifier) -> str:
    """Say in a line what a model file tells of its training rows. See docs/privacy.md."""
    if not isinstance(model, Tagger):
        if hasattr(model, "may_hold_rows_"):
            return "may hold rows, as it was made in an earlier format; refit a clone to mend that"
        return "weights by column; no words and no rows"
    min_count = model.featurizer_.min_count
    if not model.featurizer_.masks:
        earlier = "may hold rare words, identifiers or rows, as it was made in an earlier format"
        if (model.min_count or LEAST_SOURCES) < LEAST_SOURCES:
            return f"{earlier}; refit mends all but the rare words of --min-count {model.min_count}"
        return f"{earlier}; mlf refit mends that"
    if min_count < LEAST_SOURCES:
        return f"rare words and categories, by --min-count {min_count}; no identifiers and no rows"
    named = f"labels, columns, and words and categories that {min_count} or more rows hold"
    if model.featurizer_.words and model.featurizer_.words.n_buckets:
        named += ", with short hashes of the other words"
    if encoder_name(model.classifier_):
        named += ", and what a fine-tuned encoder may have memorised"
    return f"{named}; no identifiers and no rows"


def count_weights(weights: Matrix) -> tuple[int, int]:
    """Return how many weights are not 0, and on how many features they are."""
    features = weights.nonzero()[1]
    return len(features), len(np.unique(features))


def _settings(estimator: Classifier) -> dict[str, Any]:
    settings = estimator.get_params().items()
    return {k: type(v).__name__ if isinstance(v, Classifier) else v for k, v in settings}
