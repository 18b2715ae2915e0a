"""`auto`, the label tree and the audit share one second stage, and all fits share one `Split`."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse

import mlf
from mlf.core.stored import stored
from mlf.decode.validation import HeldOut
from mlf.features import featurizer
from mlf.measures.sets import instance_f
from mlf.second_stage import evidence
from mlf.second_stage.evidence.base import Evidence
from mlf.second_stage.rescoring import Rescorer
from mlf.splits.examples import Examples
from mlf.splits.split import Split


@stored("ToyParity")
@dataclass(frozen=True)
class Parity(Evidence):
    """Whether a row has an odd number of features and the label is 0, or an even one and 1."""

    N_COLUMNS = 1

    @classmethod
    def fit(cls, rows):
        return cls()

    def describe(self, query):
        return [(np.diff(query.X.indptr)[:, None] + query.candidates.labels) % 2]


rng = np.random.default_rng(0)
X = sparse.csr_array(rng.random((500, 400)) < 0.15, dtype=np.float32)
ODD = np.diff(X.indptr) % 2 == 1
Y = np.c_[ODD, ~ODD]


@pytest.mark.parametrize("make", [mlf.AutoClassifier, mlf.LabelTree])
def test_a_new_piece_of_evidence_reaches_the_classifier_and_its_file(monkeypatch, tmp_path, make):
    assert instance_f(Y[300:], make().fit(X[:300], Y[:300]).decide(X[300:]).labels) < 0.75
    monkeypatch.setattr(evidence, "EVIDENCE", [*evidence.EVIDENCE, Parity])
    mlf.save(make().fit(X[:300], Y[:300]), tmp_path / "m.mlf")
    assert instance_f(Y[300:], mlf.load(tmp_path / "m.mlf").decide(X[300:]).labels) > 0.97


def test_a_new_piece_of_evidence_reaches_the_audit(monkeypatch):
    wrong = Y ^ (np.arange(500) < 5)[:, None]
    assert max(entry["row"] for entry in mlf.audit(X, wrong)[:5]) > 5
    monkeypatch.setattr(evidence, "EVIDENCE", [*evidence.EVIDENCE, Parity])
    assert max(entry["row"] for entry in mlf.audit(X, wrong)[:5]) == 5


@pytest.mark.parametrize(
    "model",
    [
        mlf.AutoClassifier(),
        mlf.AutoClassifier(metric="macro-f1", budget=1e6),
        mlf.LabelTree(),
        mlf.GFMClassifier(),
        mlf.GFMClassifier(mlf.ClassifierChain(l1_ratio=0.5), decode="threshold"),
        mlf.MicroFClassifier(),
        mlf.MicroFClassifier(holdout=0.3),
    ],
    ids=repr,
)
def test_no_fit_sees_a_row_whose_twin_it_is_judged_on(monkeypatch, model):
    """The labels are noise, which only a twin can tell. Every fit's rows are watched too."""
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(120), 2))
    noise, n_checked = np.random.default_rng(2).random((500, 3)) < 0.4, []

    def require_apart(*groups):
        n_checked.append(1)
        assert sum(len({*each}) for each in groups) == len({*np.concatenate(groups)})

    def watch(owner, name, parts_of):
        function = getattr(owner, name)

        def watched(*given, **keywords):
            result = function(*given, **keywords)
            require_apart(*parts_of(result, *given))
            return result

        monkeypatch.setattr(owner, name, watched)

    def by_number(held, numbers):
        return [held.groups[numbers == number] for number in np.unique(numbers)]

    watch(Examples, "fold", lambda fold, *_: [fold.trained.groups, fold.held.groups])
    watch(HeldOut, "__init__", lambda _, own, *__: [held.groups for _, held in own.parts])
    watch(Rescorer, "fit", lambda _, pairs, held, parts, *__: by_number(held, parts))
    watch(Split, "parts", lambda numbers, held, *_: by_number(held, numbers))
    jitter = sparse.csr_array(np.arange(240, dtype="f")[:, None] / 1e4)  # so only groups tell twins
    chosen = model.fit(sparse.hstack([X[rows], jitter]), noise[rows], groups=rows).chosen()
    scores = [chosen.get(key, 0) for key in ("cv_instance_f", "held_out_score", "train_micro_f")]
    assert n_checked and max(*scores, chosen.get("estimate", {}).get("score", 0)) < 0.72


@stored("ToyLengths")
@dataclass(frozen=True)
class Lengths:
    """A block of features, made as docs/architecture.md says."""

    @classmethod
    def fit(cls, rows, settings):
        return cls(), cls()(rows)

    def __call__(self, rows):
        return sparse.csr_array(np.float32([[len(text)] for text in rows.texts]))

    def names(self, inputs):
        return ["length"]

    def parts(self):
        return {"lengths": np.arange(1)}

    def check(self, inputs):
        pass


@pytest.mark.parametrize("make", [mlf.AutoClassifier, mlf.LabelTree])
def test_a_new_block_of_features_reaches_the_classifier(monkeypatch, make):
    monkeypatch.setattr(featurizer, "BLOCKS", (*featurizer.BLOCKS, Lengths))
    texts = [f"note{row}x" + " " * (row % 2 * 30) for row in range(80)]
    tagger = mlf.Tagger(make()).fit(texts, [["long" if row % 2 else "short"] for row in range(80)])
    assert tagger.tag(["new", "new" + " " * 35]) == [["short"], ["long"]]
