import json
import os
import signal
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize

import mlf
from mlf.errors import InputError
from mlf.measures import sets
from mlf.models.tree import nodes
from mlf.models.tree.shape import Shape
from mlf.solvers.linear import Penalty
from mlf.splits.examples import Examples
from mlf.splits.split import Split
from mlf.system import memory
from mlf.system.workers import Workers


def topical(n_rows, n_labels, seed=0):
    """A label has three features of its own and three of its topic's; a row has one or two."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_labels, size=(n_rows, 2))
    labels[::2, 1] = labels[::2, 0]
    own = 3 * labels[..., None] + rng.integers(3, size=(n_rows, 2, 3))
    shared = 3 * (n_labels + labels[..., None] // 10) + np.arange(3)

    def matrix(columns, width):
        rows = np.repeat(np.arange(n_rows), columns[0].size)
        return sparse.csr_array((np.ones(len(rows), "f"), (rows, columns.ravel())), (n_rows, width))

    return normalize(matrix(np.c_[own, shared], 4 * n_labels)), matrix(labels, n_labels) > 0


X, Y = topical(700, 60)
ROWS, PENALTY = np.arange(700), Penalty(0.01, 0.2)


def test_with_one_level_the_tree_is_binary_relevance(monkeypatch):
    monkeypatch.setattr(nodes, "TOLERANCE", 1e-6)
    penalty = Penalty.elastic_net(1e-4, 0.2, 700)
    tree = nodes.Nodes.fit(Shape.fit(X, Y, 60, 0, 1), X, Split(Y), penalty, 0, Workers(1))
    best, proba, _ = tree.search(X, 1, 60)
    peer = mlf.BinaryRelevance(strength=1e-4, l1_ratio=0.2).fit(X, Y)
    assert best.spread(proba).toarray() == pytest.approx(peer.predict_proba(X), abs=0.01)


def test_a_wide_beam_scores_every_label_by_its_path():
    shape = Shape.fit(X, Y, 4, 0, 1)
    shape.check(60)
    assert np.diff(shape.firsts).max() <= 4
    tree = nodes.Nodes.fit(shape, X, Split(Y), PENALTY, 0.05, Workers(1))
    logits = (X[:40] @ tree.weights).toarray() + tree.intercepts
    reach = expit(logits * np.where(shape.labels < 0, nodes.SOFTNESS, 1))
    reach[:, 0] = 1
    for node, parent in list(enumerate(shape.parents))[1:]:
        reach[:, node] *= reach[:, parent]
    expected = reach[:, np.argsort(shape.labels)[-60:]]
    best, proba, _ = tree.search(X[:40], 1000, 60)
    assert best.spread(proba).toarray() == pytest.approx(expected, abs=1e-5)
    assert (np.diff(proba, axis=1) <= 0).all()


def test_labels_of_one_topic_share_a_parent():
    shape = Shape.fit(X, Y, 30, 0, 1)
    parents = shape.parents[np.argsort(shape.labels)[-60:]]
    together, topics = parents[:, None] == parents, np.arange(60) // 10
    assert (topics[:, None] == topics)[together].mean() > 0.6  # one in six by chance


@pytest.mark.parametrize("metric", sets.METRICS)
def test_it_learns_and_returns_sparse_matrices(metric, tmp_path):
    tree = mlf.LabelTree(metric=metric, branching=8).fit(X, Y)
    X_new, Y_new = topical(300, 60, seed=1)
    predicted, proba = tree.predict(X_new), tree.predict_proba(X_new)
    assert sparse.issparse(predicted) and sparse.issparse(proba) and proba.max() <= 1
    assert sets.score(metric, Y_new, predicted) > 0.85
    mlf.save(mlf.LabelTree(metric=metric, branching=8, n_jobs=2).fit(X, Y), tmp_path / "m.mlf")
    again = mlf.load(tmp_path / "m.mlf")
    assert (again.predict_proba(X_new) != proba).nnz == 0
    assert (again.predict_proba(X_new[7:8]) != proba[7:8]).nnz == 0


def write_libsvm(path, X, Y):
    with open(path, "w") as file:
        for x, y in zip(X, Y, strict=True):
            pairs = (f"{j + 1}:{v:.3f}" for j, v in zip(x.indices, x.data, strict=True))
            print(",".join(map(str, y.indices)), *pairs, file=file)


def test_no_command_holds_rows_by_labels(mlf_cli, monkeypatch):
    monkeypatch.setattr("mlf.core.arrays.BATCH_CELLS", 2**17)
    monkeypatch.setattr("mlf.solvers.boosting.N_TREES", 3)
    n = 9000
    X_all, Y_all = topical(n + 600, 2 * n)
    write_libsvm("train.svm", X_all[:n], Y_all[:n])
    write_libsvm("new.svm", X_all[-900:], Y_all[-900:])
    write_libsvm("few.svm", X, Y)
    mlf_cli("train", "few.svm", "--model", "tree", "--branching", 8, "-o", "m.mlf")  # compiles
    tracemalloc.start()
    try:
        mlf_cli("auto", "train.svm", "-o", "m.mlf", "--jobs", 1)
        mlf_cli("predict", "m.mlf", "new.svm", "--scores", "-o", "p.jsonl")
        scores = json.loads(mlf_cli("evaluate", "p.jsonl", "new.svm", "--json").out)
        mlf_cli("decode", "p.jsonl", "--valid", "p.jsonl", "new.svm", "-o", "d.jsonl")
        decoded = json.loads(mlf_cli("evaluate", "d.jsonl", "new.svm", "--json").out)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * n * len(np.unique(Y_all[:n].indices))  # a dense float32 table is twice this
    assert "tree on plain" in mlf_cli("inspect", "m.mlf").out
    assert scores["precision_at_1"] > 0.45 and decoded["instance_f1"] > scores["instance_f1"] - 0.02


@pytest.mark.parametrize("model", ["tree", "br"])
def test_top_k_lists_the_best_labels_first(mlf_cli, model):
    write_libsvm("d.svm", X, Y)
    fixed = ["--strength", 1e-4, "--l1-ratio", 0.5] if model == "br" else []
    mlf_cli("train", "d.svm", "--model", model, "-o", "m.mlf", *fixed)
    for line in mlf_cli("predict", "m.mlf", "d.svm", "--top-k", 3, "--scores").out.splitlines():
        row = json.loads(line)
        best = sorted(row["scores"].values(), reverse=True)[:3]
        assert [row["scores"][label] for label in row["labels"]] == best
    assert "--beta" in mlf_cli("predict", "m.mlf", "d.svm", "--top-k", 3, "--beta", 2, status=2).err


def test_training_that_cannot_fit_is_refused_and_names_the_tree(mlf_cli, monkeypatch):
    monkeypatch.setattr(memory, "allowed_bytes", lambda: 0.7e9)
    X, Y = topical(9000, 18_000)
    write_libsvm("d.svm", X, Y)
    for command in (["train-br"], ["train", "--model", "crf"], ["optimize-microf"]):
        assert "--model tree" in mlf_cli(*command, "d.svm", "-o", "m.mlf", status=2).err
    with pytest.raises(InputError, match=r"mlf\.LabelTree"):
        mlf.GFMClassifier().fit(X, Y)
    mlf.LabelTree().check_memory(X.nnz, Y, X.shape[1])


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_cgroups_limit_counts(tmp_path, line, file):
    files = {"proc/self/cgroup": f"2:cpu:/\n{line}\n", f"sys/fs/cgroup/{file}": "12345\n"}
    for name, text in (files | {"sys/fs/cgroup/job/step/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.allowed_bytes(tmp_path) == 12345


def test_a_cluster_that_loses_a_worker_trains_the_models_of_one_machine(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(nodes, "TASK_SIZE", 3000)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    sent, n_tasks = [], []
    with distributed.LocalCluster(n_workers=2, silence_logs=100, **settings) as cluster:
        register, submit = distributed.Client.register_plugin, distributed.Client.submit

        def submit_and_kill(*arguments, **keywords):
            n_tasks.append(1)
            if len(n_tasks) == 5:
                os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
            return submit(*arguments, **keywords)

        monkeypatch.setattr(distributed.Client, "submit", submit_and_kill)
        monkeypatch.setattr(
            distributed.Client, "register_plugin", lambda *a, **k: sent.append(register(*a, **k))
        )
        for model in (
            mlf.LabelTree(branching=8),
            mlf.BinaryRelevance(strength=[1e-3, 1e-4], l1_ratio=0.5, cv=2),
        ):
            here = sparse.csr_array(model.fit(X, Y).predict_proba(X))
            model.set_params(scheduler=cluster.scheduler_address)
            assert (sparse.csr_array(model.fit(X, Y).predict_proba(X)) != here).nnz == 0
            monkeypatch.setattr("mlf.solvers.logistic.MANY_ROWS", 90)  # BR starts from samples
    assert len(sent) == 6 + 1 and len(n_tasks) > 20


def test_one_training_serves_several_measures():
    group = [mlf.LabelTree(metric=metric) for metric in ("instance-f1", "macro-f1")]
    group[0].fit_examples(Examples.of(X, Y), group[1:])
    alone = mlf.LabelTree(metric="macro-f1").fit(X, Y)
    assert group[0].model_.first is group[1].model_.first
    assert (
        group[1].chosen() == alone.chosen() and (group[1].predict(X) != alone.predict(X)).nnz == 0
    )


def test_the_estimate_of_few_rows_is_on_all_of_them():
    assert mlf.LabelTree().fit(X[:150], Y[:150]).estimate_["rows"] == 150


def test_texts_that_share_no_word_give_a_model():
    texts = [f"{a}{b}{a}" for a in "bcdf" for b in "klmn"]
    tagger = mlf.Tagger(mlf.LabelTree(), characters=False).fit(texts, [["a"], ["a", "b"]] * 8)
    assert "a" in tagger.tag(["new"])[0]
