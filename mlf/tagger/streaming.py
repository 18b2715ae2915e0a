"""Feeding a data file to a trained model, batch by batch."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from mlf.core.arrays import Matrix, as_matrix
from mlf.data.dataset import Dataset, align, move_columns
from mlf.data.faults import converted
from mlf.data.load import locate, read_batches
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import present, shown
from mlf.data.tables.label_names import by_number, read_label_names
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.tokens import Tokens
from mlf.tagger.tagger import Tagger

Batches: TypeAlias = Iterator[tuple[Dataset, Matrix] | InputError]

log = logging.getLogger("mlf")


def stream_features(
    model: Tagger | Classifier, spec: str, options: ReadOptions
) -> tuple[Sequence[str], Batches]:
    """Return the labels' names, and each batch's rows and features, or a malformed row's error."""
    if isinstance(model, Classifier):
        names, batches = _for_bare(model, spec, options)
    else:
        names, batches = _for_tagger(model, spec, options)
    if options.label_names:
        names = by_number(names, read_label_names(options.label_names), "the model")
    return names, batches


def layout_for(model: Tagger, options: ReadOptions) -> tuple[ReadOptions, str | None]:
    """Return how to read rows for a tagger, and their format if they show none."""
    trained = model.featurizer_.inputs.layout
    layout = replace(
        trained,
        format=options.format,
        labels=options.labels or trained.labels,
        text=options.text or trained.text,
        columns=options.columns,
        ignore=options.ignore,
    )
    for name in present(options.ignore, (*layout.text, *layout.features))[:1]:
        raise InputError(f"the model needs the column {shown(name)}, so it cannot be ignored")
    # Lines of text without labels show no format, and fastText's reader takes them.
    only_text = model.featurizer_.inputs.columns == () and trained.format != "libmultilabel"
    return layout, "fasttext" if only_text else trained.format


def _for_tagger(model: Tagger, spec: str, options: ReadOptions) -> tuple[Sequence[str], Batches]:
    batches = read_batches(spec, *layout_for(model, options))
    if model.featurizer_.tokenizer:
        batches = _telling_cuts(model.featurizer_.tokenizer, batches)
    return model.label_names_, _with_features(batches, model.features)


def _with_features(batches: Iterator[Dataset], features: Callable[[Dataset], Matrix]) -> Batches:
    for batch in batches:
        yield batch.refusal or (batch, features(batch))


def _telling_cuts(tokens: Tokens, batches: Iterator[Dataset]) -> Iterator[Dataset]:
    n_cut = n_texts = 0
    for batch in batches:
        n_cut, n_texts = n_cut + (len(batch) and tokens.tokenize(batch)[1]), n_texts + len(batch)
        yield batch
    if n_cut:
        tokens.tell(n_cut, n_texts)


def _for_bare(model: Classifier, spec: str, options: ReadOptions) -> tuple[Sequence[str], Batches]:
    """Serve an estimator saved from Python, which knows positions and nothing of files."""
    batches = read_batches(spec, options)
    head = [next(batches)]
    while head[-1].refusal and (following := next(batches, None)) is not None:
        head.append(following)
    first = head[-1]
    width, n_labels = model.n_features_in_, len(model.classes_)
    if first.refusal:
        return [], (batch.refusal for batch in head if batch.refusal)
    declared = not first.joined and len(first.layout.labels) == n_labels
    names = first.layout.labels if declared else [str(label) for label in range(n_labels)]
    if first.texts is not None and not first.columns:
        raise InputError("the model was trained on a matrix, so it cannot read text", first.source)
    base = _first_index(spec, options, width) if first.columns is None and first.first_index else 0
    columns = list(getattr(model, "feature_names_in_", first.columns or ()))
    if first.columns is not None:
        if len(columns) != width:
            raise InputError(f"{len(columns)} features, but the model takes {width}", first.source)
        for name in sorted(set(columns) - set(first.columns))[:1]:
            raise InputError(f"there is no feature column {name}", first.source)

    def features(batch: Dataset) -> Matrix:
        values = batch.values
        if batch.columns is not None:
            return align(values, batch.columns, columns)
        places = values.indices - base
        return move_columns(values, np.where(places < width, places, -1), width)

    whole = (part for batch in chain(head, batches) for part in _without_missing(batch))
    return names, _with_features(whole, lambda batch: as_matrix(features(batch)))


def _without_missing(data: Dataset) -> Iterator[Dataset]:
    def checked(numbers: list[int], rows: list[int]) -> Dataset:
        part = data.take(rows)
        for row in part.values.tocoo().row[np.isnan(part.values.data)][:1]:
            raise part.fault("this model cannot take a missing value", row)
        return part

    return (
        iter([data]) if data.refusal else converted(data.lines.tolist(), range(len(data)), checked)
    )


def _first_index(spec: str, options: ReadOptions, width: int) -> int:
    if not locate(spec).is_file():  # a pipe cannot be read a second time
        cause = "cannot tell from a pipe whether the features count from 0 or 1; give a file"
        raise InputError(cause, spec)
    highest = 0
    for batch in read_batches(spec, options):
        if batch.first_index == 0 and not batch.refusal:
            return 0
        highest = max(highest, batch.values.shape[1] - 1)
    if highest != width:
        log.warning("%s has no feature 0, so feature 1 is taken for the model's first", spec)
    return 1
