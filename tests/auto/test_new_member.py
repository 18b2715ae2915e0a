"""A new member is one file, as this is, and one entry in `MEMBERS`."""

from dataclasses import dataclass

import numpy as np

import mlf
from mlf.auto import members
from mlf.auto.members.base import Member, Trial
from mlf.core.arrays import Floats, dense
from mlf.core.stored import require_shape, stored
from mlf.decode.joints.independent import Independent


def parity(X):
    return (dense(X) > 0).sum(axis=1) % 2


@stored("ToyByParity")
@dataclass(frozen=True)
class ByParity:
    logits: Floats
    width = 2

    def given(self, X):
        return Independent(self.logits[parity(X)])

    def check(self, n_features, n_labels):
        require_shape("the logits", self.logits, 2, n_labels)


class Parity(Member):
    name = "parity"

    def trials(self, facts):
        return [Trial(self, "features")]

    def fit(self, task, settings):
        Y, odd = task.split.Y.toarray(), parity(task.X)
        shares = np.array([(Y[odd == k].sum(axis=0) + 0.5) / (sum(odd == k) + 1) for k in (0, 1)])
        return ByParity(np.log(shares / (1 - shares), dtype="f"))


def test_it_is_chosen_stored_loaded_and_refitted(monkeypatch, tmp_path):
    monkeypatch.setattr(members, "MEMBERS", [*members.MEMBERS, Parity()])
    X = np.random.default_rng(0).normal(size=(600, 12)).astype("f")
    labels = [["odd" if k else "even"] for k in parity(X)]
    mlf.save(mlf.Tagger(standardize=False).fit(X[:200], labels[:200]), tmp_path / "m.mlf")
    loaded = mlf.load(tmp_path / "m.mlf")
    for tagger in (loaded, loaded.refit(X[:400], labels[:400])):
        assert tagger.classifier_.members_["parity on features"]["weight"] > 0.5
        assert tagger.tag(X[400:]) == labels[400:]
