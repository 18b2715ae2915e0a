"""What `mlf inspect` tells of data."""

import logging
from itertools import pairwise
from typing import Any

import numpy as np

from mlf.data.load import load_data
from mlf.data.options import ReadOptions
from mlf.features.terms import Terms, english_stop_words
from mlf.splits.repeats import count_repeated, repeats
from mlf.splits.texts import Texts

log = logging.getLogger("mlf")


def describe_data(spec: str, options: ReadOptions) -> dict[str, Any]:
    """Return the counts of rows, features and labels, and the roles that columns were given."""
    data = load_data(spec, options, labelled=False)
    if data.unlabelled:
        log.warning("%s", data.unlabelled)
    labels, layout = data.labels, data.layout
    sets = {labels.indices[a:b].tobytes() for a, b in pairwise(labels.indptr.tolist())}
    n_features = data.values.shape[1] - data.first_index if data.values.shape[1] else 0
    texts = None if data.texts is None else Texts(data.texts)
    if texts is not None:
        terms = Terms.of(texts, "english", english_stop_words(), texts.has_unspaced_letters)
        n_features += len(terms.stems)
    return {
        "format": layout.format,
        "rows": len(data),
        "repeated_rows": count_repeated(repeats(texts, data.values)),
        "features": n_features,
        "labels": len(data.label_names),
        "positives": int(labels.nnz),
        "cardinality": labels.nnz / len(data),
        "label_sets": len(sets),
        "rows_without_labels": int((np.diff(labels.indptr) == 0).sum()),
        "missing_values": int(np.isnan(data.values.data).sum()),
        "text_columns": list(layout.text),
        "numeric_columns": [
            name for name in layout.features if name not in (layout.categories or ())
        ],
        "category_columns": list(layout.categories or ()),
        "label_names": list(data.label_names),
        "label_counts": labels.sum(axis=0).tolist(),
    }
