"""Finding the rows whose labels are probably wrong. docs/methods-use.md has the method."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mlf.auto.classifier import AutoClassifier
from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix, as_labels
from mlf.core.decisions import Decisions
from mlf.data.dataset import Dataset, align
from mlf.errors import InputError
from mlf.splits.split import N_FOLDS
from mlf.tagger.python_rows import training_rows
from mlf.tagger.row_choices import counting
from mlf.tagger.tagger import Tagger

SLIP = 0.1  # the prior odds that a row lacks a label, and that it has one too many
SUREST, LEAST_LIFT = 0.999, 0.002  # bounds of a probability; the lower as a share of its prior


def audit(
    X: Any,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    duplicates: str | None = None,
    empty: str | None = None,
    probabilities: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> list[dict[str, Any]]:
    """Return an entry for each row, the most doubtful first, as `mlf audit` writes them.

    `X`, `y`, `groups`, `duplicates` and `empty` are as for a `Tagger`. `probabilities` replace the
    cross-validation. They come from models that did not see the row: a DataFrame with a column for
    each label, or a matrix whose columns follow a `Tagger`'s `label_names_`.
    """
    rows = training_rows(X, y, groups=groups)
    if probabilities is None:
        scores = held_out_scores(rows, n_jobs, random_state, duplicates, empty)
        return rank_by_doubt(rows, scores, rows.label_names, empty)
    if groups is not None or duplicates:
        raise InputError("with probabilities no row is held out; leave out groups and duplicates")
    names = [*map(str, getattr(probabilities, "columns", rows.label_names))]
    scores = probabilities if sparse.issparse(probabilities) else np.asarray(probabilities, float)
    if scores.shape != (len(rows), len(names)):
        raise InputError(f"probabilities of shape {scores.shape}, not {len(rows), len(names)}")
    return rank_by_doubt(rows, scores, names, empty)


def held_out_scores(
    rows: Dataset, n_jobs: int | None, seed: int, duplicates: str | None, empty: str | None
) -> Matrix:
    """Cross-validate `auto` without its search, which adds much time and little to the ranking."""
    if len(rows) < N_FOLDS:
        raise InputError(f"cross-validation needs {N_FOLDS} rows, not {len(rows)}", rows.source)
    found: list[Decisions] = []
    auto = AutoClassifier(n_jobs=n_jobs, random_state=seed)
    tagger = Tagger(auto, duplicates=duplicates, empty=empty)
    tagger.fit_prepared(tagger.prepare(rows, private=False), members={}, out_of_fold=found.append)
    return found[0].scores


def rank_by_doubt(
    rows: Dataset, scores: Matrix, names: Sequence[str], empty: str | None
) -> list[dict[str, Any]]:
    """Judge the labels that `names` lists, which are the columns of `scores`.

    Rows that are `empty` because they are unlabelled get no entry.
    """
    scores = sparse.csr_array(scores)
    if not ((scores.data >= 0) & (scores.data <= 1 + 1e-6)).all():
        raise InputError("the scores are not all probabilities from 0 to 1")
    Y = as_labels(align(rows.labels, rows.label_names, names))
    if not Y.nnz:
        raise InputError("no row has a label that the probabilities name", rows.source)
    missing, surplus = _odds_of_missing(Y, scores), _odds_of_surplus(Y, scores)
    odds = SLIP * np.sum([np.bincount(k[0], k[2], len(rows)) for k in (missing, surplus)], axis=0)
    named = {"missing": _named(*missing, names), "surplus": _named(*surplus, names)}
    counts, order = counting(rows, empty), np.argsort(-odds, kind="stable")
    twins, entries = disagreeing_duplicates(rows, counts), []
    for row in order[counts[order]].tolist():
        entry: dict[str, Any] = {"row": row + 1} | ({"id": rows.ids[row]} if rows.ids else {})
        entry["doubt"] = round(float(odds[row] / (1 + odds[row])), 6)
        entry |= {key: by_row.get(row, []) for key, by_row in named.items()}
        entries.append(entry | ({"duplicates": twins[row]} if row in twins else {}))
    return entries


def _odds_of_missing(Y: LabelSets, scores: Matrix) -> tuple[Ints, Ints, Floats, Floats]:
    """Return rows, labels, the likelihood ratio of a slip, and the label's chance to be wrong.

    The label was true, and of all the row's true labels it is the one that was forgotten.
    """
    absent = (scores - scores.multiply(Y)).tocoo()
    proba = np.minimum(absent.data.astype(float), SUREST)
    return absent.row, absent.col, proba / (1 - proba) / (Y.sum(axis=1)[absent.row] + 1), proba


def _odds_of_surplus(Y: LabelSets, scores: Matrix) -> tuple[Ints, Ints, Floats, Floats]:
    """The same for a label that was false, and added by a slip as often as it is used."""
    (rows, labels), counts = Y.nonzero(), Y.sum(axis=0)
    proba = np.maximum(scores[rows, labels].astype(float), LEAST_LIFT * counts[labels] / Y.shape[0])
    return rows, labels, (1 - proba).clip(0) / proba * counts[labels] / Y.nnz, 1 - proba


def _named(
    rows: Ints, labels: Ints, ratios: Floats, wrong: Floats, names: Sequence[str]
) -> dict[int, list[str]]:
    """Return by row the labels that the model contradicts, and a slip explains, likeliest first."""
    found, kept = defaultdict(list), np.flatnonzero((wrong > 0.5) & (ratios > 0.25))
    for k in kept[np.argsort(-ratios[kept], kind="stable")]:
        found[int(rows[k])].append(names[labels[k]])
    return found


def disagreeing_duplicates(rows: Dataset, counts: Labels, most: int = 20) -> dict[int, list[int]]:
    """Return by row the numbers, from 1, of up to `most` equal rows that have other labels.

    Texts are equal whatever their case and spacing. Without text, all features must be equal.
    """
    if rows.texts is None:
        keys: list[Any] = _row_bytes(rows.values)
    else:
        keys = [" ".join(unicodedata.normalize("NFKC", t).casefold().split()) for t in rows.texts]
    groups: dict[Any, dict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (key, labels) in enumerate(zip(keys, _row_bytes(rows.labels), strict=True)):
        if key and counts[row]:
            groups[key][labels].append(row)
    found: dict[int, list[int]] = {}
    for by_labels in (list(group.values()) for group in groups.values() if len(group) > 1):
        for own in by_labels:
            others = (each[:most] for each in by_labels[: most + 1] if each is not own)
            found |= dict.fromkeys(own, sorted(r + 1 for each in others for r in each)[:most])
    return found


def _row_bytes(matrix: Matrix) -> list[bytes]:
    matrix = matrix.sorted_indices()
    matrix.eliminate_zeros()
    ends = pairwise(matrix.indptr)
    return [matrix.indices[a:b].tobytes() + matrix.data[a:b].tobytes() for a, b in ends]
