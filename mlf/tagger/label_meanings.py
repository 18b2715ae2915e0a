"""Joining a taxonomy to the training rows, and turning the labels' texts into features."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.core.arrays import MANY_LABELS
from mlf.core.label_rules import label_sets
from mlf.core.meanings import GRAM, OTHER, PAIR, WORD, LabelTexts, Meanings
from mlf.core.named_inputs import matrix_of
from mlf.data.dataset import Dataset, Unsure, align
from mlf.data.tables.cells import shown
from mlf.data.taxonomy import Taxonomy, label_texts
from mlf.errors import InputError
from mlf.features.featurizer import Featurizer
from mlf.splits.split import Split

log = logging.getLogger("mlf")


def under_taxonomy(rows: Dataset, taxonomy: Taxonomy, warns: bool = True) -> Dataset:
    """Return the rows with the taxonomy's labels too, and with every label's parents."""
    names = tuple(dict.fromkeys([*rows.label_names, *taxonomy.labels]))
    if warns and (lacking := sorted({*rows.label_names} - {*taxonomy.labels})):
        cause = f"the taxonomy lacks {len(lacking):,} of its labels, such as {shown(lacking[0])}"
        log.warning("%s: %s", rows.source, cause)
    Y, unknown = align(rows.labels, rows.label_names, names), rows.unknown_as(names)
    if rows.layout.partial:  # nobody has judged a label that the data never name
        unnamed = sparse.csr_array((np.arange(len(names)) >= len(rows.label_names))[None])
        unknown = unknown + sparse.csr_array(np.ones((len(rows), 1), bool)) @ unnamed
    if rules := taxonomy.rules(names):
        closed = rules.closed(Y)
        faults = {
            "lack a label's parent, which is added": ((closed > Y) > unknown).sum(axis=1) > 0,
            "have labels that exclude each other": rules.has_rivals(closed),
        }
        for fault, marked in faults.items():
            if warns and marked.any():
                count = f"{marked.sum():,} of {len(rows):,} rows"
                line = rows.lines[marked.argmax()]
                log.warning("%s: %s %s; the first is in line %d", rows.source, count, fault, line)
        Y = closed
    unsure = Unsure(unknown > Y, names) if unknown.nnz else None
    return replace(rows, labels=Y, label_names=names, unsure=unsure, unknown=None)


def teaching_rows(rows: Dataset, taxonomy: Taxonomy) -> tuple[Dataset, Split] | None:
    """Return the names and descriptions as rows to train on, if the data are texts alone."""
    if rows.texts is None or rows.values.shape[1]:
        return None
    names, texts = rows.label_names, label_texts(rows.label_names, taxonomy)
    if len(names) > MANY_LABELS:  # it then trains only the labels that have no other row
        counts = rows.labels.sum(axis=0)
        texts = [each for each in texts if not counts[each[0]]]
    if not texts and not len(rows):
        raise InputError("without rows the labels need names or descriptions, and they are codes")
    if not texts:
        return None
    Y, rules = label_sets([[label] for label, *_ in texts], len(names)), taxonomy.rules(names)
    Y = rules.closed(Y) if rules else Y
    own = _like(rows, [text for _, text, _ in texts])
    return replace(own, labels=Y, label_names=names), Split(Y)


def meanings_of(rows: Dataset, taxonomy: Taxonomy | None, featurizer: Featurizer) -> Meanings:
    """Without a taxonomy, the labels' own names are all that is known of them."""
    texts = None if rows.texts is None else _featurized(rows, taxonomy, featurizer)
    if taxonomy is None:
        return Meanings(texts)
    return Meanings(texts, taxonomy.rules(rows.label_names), rows.labels.sum(axis=0) == 0)


def _like(rows: Dataset, texts: Sequence[str]) -> Dataset:
    """Return rows of these texts, whose other columns are empty."""
    nothing, values = sparse.csr_array((len(texts), 0)), (len(texts), rows.values.shape[1])
    blank = Dataset(rows.source, np.zeros(len(texts), int), nothing, (), sparse.csr_array(values))
    return replace(blank, columns=rows.columns, layout=rows.layout, texts=list(texts))


def _featurized(
    rows: Dataset, taxonomy: Taxonomy | None, featurizer: Featurizer
) -> LabelTexts | None:
    if not (found := label_texts(rows.label_names, taxonomy)):
        return None
    owners, texts, is_name = zip(*found, strict=True)
    own = featurizer.rows(_like(rows, texts))
    X = featurizer(own)
    kinds, n_words = np.full(X.shape[1], OTHER, np.int8), np.zeros(len(texts), np.intp)
    for name, columns in featurizer.columns().items():
        kinds[columns] = {"words": WORD, "pairs": PAIR, "characters": GRAM}.get(name, OTHER)
    if words := featurizer.words:
        kinds[words.buckets] = OTHER  # a word that only shares a bucket matches no name
        found_terms = words.terms_of(own.texts or ())
        n_stems = len(found_terms.stems)
        n_words = np.diff(found_terms.counts(np.arange(n_stems), None, n_stems, 0).indptr)
    only_tokens = featurizer.tokenizer is not None and not words
    if taxonomy is None and not only_tokens and not (kinds[matrix_of(X).indices] == WORD).any():
        return None
    return LabelTexts(X, np.array(owners), np.array(is_name), n_words, kinds)
