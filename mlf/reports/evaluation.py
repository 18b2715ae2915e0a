"""Files of predictions against the true labels. Everything stays sparse."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlf.core.arrays import Ints, Labels, Matrix
from mlf.data.dataset import Dataset, align
from mlf.data.load import load_data
from mlf.data.matching import check_rows
from mlf.data.options import LabelHints, ReadOptions
from mlf.data.reading_predictions import read_predictions
from mlf.data.tables.label_doubts import warn_of_look_alikes
from mlf.data.tables.label_names import are_numbers_of, by_number, name_labels, read_label_names
from mlf.data.taxonomy import Taxonomy
from mlf.errors import InputError
from mlf.measures import ranking, sets
from mlf.measures.intervals import average_intervals, label_intervals
from mlf.measures.resampling import (
    Tally,
    each_label_tally,
    label_tally,
    mean_tally,
    paired_test,
    row_tally,
)
from mlf.tagger.row_choices import repeating

LABELS_AT_ONCE = 1000  # in a comparison, which keeps each one's F on every resample

log = logging.getLogger("mlf")


@dataclass(frozen=True)
class Matched:
    """The true rows, and one or more files of predictions for them."""

    true: Dataset
    files: Sequence[Dataset]
    names: list[str]  # of the labels that are true or predicted
    ranked_names: list[str]  # those, then the ones that only have scores
    kept: Ints | None = None  # the rows' numbers, if those with unknown labels were left out
    n_skipped: int = 0

    @classmethod
    def read(
        cls,
        predictions: Sequence[str],
        data: str,
        options: ReadOptions,
        skip_unknown: bool = False,
        with_text: bool = False,
    ) -> "Matched":
        """Match rows by their order, and labels by their names."""
        files = [read_predictions(path) for path in predictions]
        if options.label_names:
            files = [_named(file, read_label_names(options.label_names)) for file in files]
        guessed, scored = _names_in(files)
        is_whole = any(0 < file.values.nnz == np.prod(file.values.shape) for file in files)
        hinted = replace(options, hints=LabelHints((*guessed, *scored), complete=is_whole))
        true = read_labels(data, hinted, guessed, labelled=False, with_text=with_text)
        if true.unlabelled and true.unknown is None:
            raise true.unlabelled
        files = [_by_name(file, true.numbered) for file in files]
        guessed, scored = _names_in(files)
        for file in files:
            check_rows(file.source, len(file), file.ids, file.lines, true, "predictions")
        n_rows, kept = len(true), None
        names = list(dict.fromkeys([*true.label_names, *guessed]))
        if options.partial:
            kept = np.flatnonzero(
                true.unknown_as(true.label_names).sum(axis=1) < len(true.label_names)
            )
            if not len(kept):
                raise InputError("no row has a known label", true.source)
            files = [_on_known_cells(file, true) for file in files]
        elif true.unknown is not None:
            kept = np.flatnonzero(_known_rows(true, skip_unknown))
        if kept is not None:
            true, files = true.take(kept), [file.take(kept) for file in files]
        for file in files:
            if file.label_names and set(file.label_names).isdisjoint(true.label_names):
                log.warning("no predicted label occurs in %s; are they named alike?", data)
            elif not set(file.label_names) <= set(true.label_names):
                warn_of_look_alikes(names, file.source)
        ranked = list(dict.fromkeys([*names, *scored]))
        return cls(true, files, names, ranked, kept, n_rows - len(true))

    def row_number(self, row: int) -> int:
        """Return a row's place in its file, from 1."""
        return 1 + int(row if self.kept is None else self.kept[row])

    def read_training(self, data: str, options: ReadOptions) -> Dataset:
        """Read the labels of the training rows, whose columns are found as those of `true` were."""
        hints = LabelHints(tuple(self.ranked_names), complete=True)
        return read_labels(data, replace(options, hints=hints), self.ranked_names, with_text=True)

    def labels(self, rows: Dataset) -> Matrix:
        return align(rows.labels, rows.label_names, self.names)

    def ranked_labels(self, rows: Dataset) -> Matrix:
        return align(rows.labels, rows.label_names, self.ranked_names)

    def scores(self, file: Dataset) -> Matrix:
        return align(file.values, file.columns or (), self.ranked_names)


def read_labels(
    data: str,
    options: ReadOptions,
    known: Sequence[str],
    *,
    labelled: bool = True,
    with_text: bool = False,
) -> Dataset:
    """Read a data file without its features."""
    options = replace(options, text=options.text if with_text else (), features=(), categories=())
    return load_data(data, options, known_labels=known, labelled=labelled)


def _named(file: Dataset, listed: Sequence[str]) -> Dataset:
    """Name the labels in the predictions of a model that knows only their numbers."""
    scored = tuple(by_number(file.columns or (), listed, file.source))
    return replace(name_labels(file, listed), columns=scored)


def _names_in(files: Sequence[Dataset]) -> tuple[list[str], list[str]]:
    """Return the labels that are predicted, and those that have scores."""
    guessed = [name for file in files for name in file.label_names]
    return guessed, [name for file in files for name in file.columns or ()]


def _by_name(file: Dataset, numbered: Sequence[str]) -> Dataset:
    """Name the predictions' numbers as the true rows' file does, if it names any."""
    own = file.label_names, file.columns or ()
    if not are_numbers_of(own[0] + own[1], numbered):
        return file
    names, scored = (tuple(numbered[int(number)] for number in numbers) for numbers in own)
    return replace(file, label_names=names, columns=scored)


def _on_known_cells(file: Dataset, true: Dataset) -> Dataset:
    """Return the predictions of known flags alone. Unknown ones would spoil any ranking."""
    if not true.unknown_as(true.label_names).nnz:
        return file
    labels = file.labels > true.unknown_as(file.label_names)
    return replace(file, labels=labels, values=file.values[:, :0], columns=())


def _known_rows(true: Dataset, may_skip: bool) -> Labels:
    assert true.unknown is not None and true.unlabelled
    error = true.unlabelled
    if true.unknown.all():
        raise error
    if not may_skip:
        raise InputError(
            f"{error.cause}; --skip-unknown leaves out such rows", error.file, error.line
        )
    log.info("skipped %d of %d rows, whose labels are unknown", true.unknown.sum(), len(true))
    return ~true.unknown


def evaluate(matched: Matched, beta: float, train: Dataset | None = None) -> dict[str, Any]:
    """Return the measures of the first file: those of rankings too, if it has scores."""
    file, truth = matched.files[0], matched.labels(matched.true)
    facts: dict[str, Any] = {"rows": len(file), "labels": len(matched.names), "beta": beta}
    trained = None if train is None else matched.ranked_labels(train)
    is_true = truth.sum(axis=0) > 0
    facts["unpredicted_labels"] = int((is_true & (matched.labels(file).sum(axis=0) == 0)).sum())
    if train is not None:
        unseen = is_true & (matched.labels(train).sum(axis=0) == 0)
        facts["unseen_labels"] = int(unseen.sum())
    facts |= _with_intervals(truth, matched.labels(file), beta)
    if file.columns:
        truth, scores = matched.ranked_labels(matched.true), matched.scores(file)
        facts |= ranking.summary(truth, scores, trained, missing=ranking.floor_of(scores))
    return facts


def _with_intervals(truth: Matrix, predicted: Matrix, beta: float) -> dict[str, Any]:
    """Return the measures of label sets, and under "intervals" the 95% interval of each F."""
    intervals = {
        f"{average}_{key}": ends
        for key, own in _f_measures(beta).items()
        for average, ends in average_intervals(truth, predicted, own).items()
    }
    return {**sets.summary(truth, predicted, beta), "intervals": intervals}


def _f_measures(beta: float) -> dict[str, float]:
    """Return the key and the β of each F that is reported."""
    return {"f1": 1.0} if beta == 1 else {"f1": 1.0, "f_beta": beta}


def hierarchical(matched: Matched, taxonomy: Taxonomy, facts: dict[str, Any]) -> dict[str, Any]:
    """Add micro-F1 with both sides closed under parents, and the rows that break a rule."""
    names = list(dict.fromkeys([*matched.names, *taxonomy.labels]))
    both = matched.true, matched.files[0]
    truth, predicted = (align(each.labels, each.label_names, names) for each in both)
    n_broken = 0
    if rules := taxonomy.rules(names):
        unknown = matched.true.unknown_as(names)  # predictions of those have been taken out
        lacking = ((rules.closed(predicted) > predicted) > unknown).sum(axis=1) > 0
        n_broken = int((lacking | rules.has_rivals(predicted)).sum())
        truth = rules.closed(truth)
        predicted = rules.closed(predicted) > (unknown > truth)
    interval = average_intervals(truth, predicted, 1.0)["micro"]
    return facts | {
        "hierarchical_f1": sets.micro_f(truth, predicted),
        "violations": n_broken,
        "intervals": facts["intervals"] | {"hierarchical_f1": interval},
    }


def without_repeats(
    matched: Matched, train: Dataset, options: ReadOptions, beta: float
) -> dict[str, Any]:
    """Return how many true rows repeat a training row, and the set measures of the others."""
    rows = matched.true
    try:
        if rows.texts is None and rows.columns is not None:  # its features have not been read
            if not all(os.path.isfile(each.source) for each in (rows, train)):
                raise InputError("a pipe cannot be read a second time")
            train = load_data(
                train.source, replace(options, labels=train.layout.labels), labelled=False
            )
            rows = load_data(rows.source, replace(train.layout, format=None), labelled=False)
            rows = rows if matched.kept is None else rows.take(matched.kept)
        is_new = ~repeating(rows, train)
    except InputError as error:
        log.warning("repeats were not looked for: %s", error)
        return {}
    truth, predicted = (matched.labels(each)[is_new] for each in (matched.true, matched.files[0]))
    measures = None
    if is_new.any():
        measures = {"rows": int(is_new.sum())} | _with_intervals(truth, predicted, beta)
    return {"repeated_rows": int((~is_new).sum()), "without_repeats": measures}


def per_label(matched: Matched, beta: float) -> list[dict[str, Any]]:
    """Return the counts and measures of each label that is true or predicted in the first file."""
    truth, predicted = matched.labels(matched.true), matched.labels(matched.files[0])
    hits, n_true, n_predicted = sets.counts(truth, predicted, axis=0)
    columns: dict[str, Any] = {"true": n_true, "predicted": n_predicted, "hits": hits}
    columns |= sets.rates(hits, n_true, n_predicted, beta)
    intervals = {
        key: label_intervals(hits, n_true, n_predicted, own).tolist()
        for key, own in _f_measures(beta).items()
    }
    return [
        {"label": name}
        | {key: values[at].item() for key, values in columns.items()}
        | {"intervals": {key: ends[at] for key, ends in intervals.items()}}
        for at, name in enumerate(matched.names)
        if n_true[at] + n_predicted[at]
    ]


def compare(matched: Matched, beta: float) -> dict[str, dict[str, float]]:
    """Return, for each measure, the paired test of the second file against the first."""
    truth, are_scored = matched.labels(matched.true), all(file.columns for file in matched.files)

    def tallies(file: Dataset) -> list[Tally]:
        predicted = matched.labels(file)
        counts = np.column_stack(sets.counts(truth, predicted, axis=1))
        found = [row_tally(counts, len(matched.names), beta), label_tally(truth, predicted, beta)]
        if are_scored:
            true, scores = matched.ranked_labels(matched.true), matched.scores(file)
            by_row = ranking.row_measures(true, scores, missing=ranking.floor_of(scores))
            found.append(mean_tally(by_row))
        return found

    results: dict[str, dict[str, float]] = {}
    for a, b in zip(*map(tallies, matched.files), strict=True):
        results |= paired_test(a, b)
    # The averages first, as `evaluate` has them.
    place = {"instance": 0, "micro": 1, "macro": 2}
    return {k: results[k] for k in sorted(results, key=lambda k: place.get(k.split("_")[0], 3))}


def compare_labels(matched: Matched, beta: float) -> list[dict[str, Any]]:
    """Return the paired test of each label's F, first for the label that has lost the most."""
    truth = matched.labels(matched.true)
    a, b = (matched.labels(file) for file in matched.files)
    n_true = truth.sum(axis=0)
    occurring = np.flatnonzero(n_true + a.sum(axis=0) + b.sum(axis=0))
    found = []
    for start in range(0, len(occurring), LABELS_AT_ONCE):
        labels = occurring[start : start + LABELS_AT_ONCE]
        names = [matched.names[label] for label in labels]
        first, second = (
            each_label_tally(truth[:, labels], p[:, labels], names, beta) for p in (a, b)
        )
        tests = paired_test(first, second)
        for label, name in zip(labels, names, strict=True):
            found.append({"label": name, "true": int(n_true[label]), **tests[name]})
    return sorted(found, key=lambda each: each["difference"])
