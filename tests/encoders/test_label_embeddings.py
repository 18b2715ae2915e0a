"""Comparing rows with very many labels by their embeddings."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from mlf.core.meanings import LabelTexts, Meanings
from mlf.core.named_inputs import NamedInputs
from mlf.decode.candidates import Candidates
from mlf.encoders.pooling import unit
from mlf.second_stage.evidence.base import Query, Sizes, TrainingRows
from mlf.second_stage.evidence.label_embeddings import LabelEmbeddings
from mlf.second_stage.pairs import Pairs, Proposal
from mlf.splits.split import Split

N_LABELS = 2000


@pytest.fixture(scope="module")
def case():
    """Each row lies near its label's text. Label 0 has no text, and label 2 only two sources."""
    rng = np.random.default_rng(0)
    texts = unit(rng.normal(size=(N_LABELS, 32))).astype("f")
    labels = np.r_[0, 0, 0, 1, 1, 1, 1, 2, 2, 2, rng.integers(3, N_LABELS, 290)]
    groups = np.r_[0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8:298]
    X = unit(texts[labels] + rng.normal(0, 0.05, (300, 32))).astype("f")
    Y = sparse.csr_array((np.ones(300, bool), (np.arange(300), labels)), (300, N_LABELS))
    told = LabelTexts(NamedInputs(None, None, texts[1:]), np.arange(1, N_LABELS), None, None, None)
    fitted = LabelEmbeddings.fit(TrainingRows(X, None, Split(Y, groups), Meanings(told)))
    fitted.check(Sizes(0, 0, N_LABELS, 32))
    return fitted, X, texts, np.delete(X, [4, 8], axis=0).mean(axis=0)


def test_the_cosines_are_those_by_hand_and_a_mean_needs_three_sources(case):
    fitted, X, texts, centre = case
    candidates = Candidates(np.array([[0, 1, 2, -1]], np.int32), N_LABELS)
    found = np.vstack(fitted.describe(Query(X[3:4], None, candidates, None)))
    row = unit(X[3] - centre)
    of_texts = [0, *unit(texts[1:3] - texts[1:].mean(axis=0)) @ row, 0]
    of_means = [unit(X[own].mean(axis=0) - centre) @ row for own in ([0, 1, 2], [3, 5, 6])]
    np.testing.assert_allclose(found[[0, 3]], [of_texts, [*of_means, 0, 0]], atol=2e-3)
    assert found[[2, 5]].tolist() == [[0, 1, 1, 0], [1, 1, 0, 0]]
    assert found[1, 2] == pytest.approx(of_texts[1] - of_texts[2], abs=2e-3)


def test_it_suggests_labels_that_no_row_has(case):
    fitted, _, texts, _ = case
    labels, proba = fitted.suggest(texts[1:])
    assert np.array_equal(labels[:, 0], np.arange(1, N_LABELS))
    np.testing.assert_allclose(proba[0, :2], [0.99, 0], atol=0.011)


def test_its_suggestions_leave_room_for_those_of_the_labels_words():
    def suggesting(labels, proba):
        found = np.array([labels], np.int32), np.array([proba], "f")
        return SimpleNamespace(
            INPUT="matrix", suggest=lambda X: found, describe=lambda _: [], floors=lambda *_: None
        )

    scores = sparse.csr_array(np.array([[0.9, 0.8, 0.7, 0.03, 0.02, 0.01, 0, 0, 0, 0]], "f"))
    proposal = Proposal(Candidates.best(scores, 6), [scores], None)
    evidence = suggesting([6, 7], [0.5, 0.04]), suggesting([7, 6, 8, 9], [0.3, 0.2, 0.1, 0.05])
    labels = Pairs.of(np.zeros((1, 1)), proposal, evidence).candidates.labels
    assert sorted(labels[0]) == [0, 1, 2, 6, 7, 8]
