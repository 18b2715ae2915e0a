"""Long texts in windows, against transformers' own outputs joined by hand."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import mutual_info_score

import mlf
from mlf.encoders.network import Tuned
from mlf.encoders.source import pretrained
from mlf.encoders.telling_tokens import telling_tokens
from mlf.encoders.windows import Windows
from mlf.splits.split import Split


def texts_of(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [np.r_[0, rng.integers(3, 30, length - 1)] for length in lengths]


def training_of(folder, texts, Y, is_held=None, **split):
    from mlf.encoders.fine_tuning import FineTuning

    is_held = np.zeros(len(texts), bool) if is_held is None else is_held
    network = pretrained(folder).on("cpu")
    training = FineTuning(network, texts, Split(sparse.csr_array(Y), **split), is_held, 0, 1)
    training.module.is_bfloat16 = False
    return training


@pytest.mark.parametrize("length", [3, 35, 36, 63, 64, 500])
def test_windows_hold_every_token_in_the_texts_own_frame(length):
    text = np.arange(length)
    windows = Windows(35, 2, 1)(text)
    assert np.array_equal(np.unique(np.concatenate(windows)), text)
    assert all([*own[:2], own[-1]] == [0, 1, length - 1] for own in windows)
    assert {len(own) for own in windows[:-1]} <= {35} and len(windows[-1]) <= 35
    for before, after in pairwise(windows):
        assert np.array_equal(before[-5:-1], after[2:6]) and len(after) > 7
    cut = np.unique(np.concatenate(Windows(35, 2, 1, n_read=50)(text)))
    assert len(cut) == min(length, 50)


def test_a_text_joins_its_windows_whatever_its_batch(tiny, like_a_gpu):
    import torch
    from transformers import AutoModel

    network, theirs = pretrained(tiny).on("cpu"), AutoModel.from_pretrained(tiny)
    head = np.random.default_rng(0).normal(0, 0.1, (6, 65)).astype("f")
    texts, embeddings, logits = texts_of([5, 100, 24, 25, 60]), [], []
    for text in texts:
        with torch.no_grad():
            own = [theirs(torch.tensor(w[None]))[0][0].numpy() for w in network.windows(text)]
        embeddings.append((mean := np.vstack(own).mean(axis=0)) / np.linalg.norm(mean))
        terms = [vectors @ head[:, :-1].T + head[:, -1] for vectors in (np.vstack(own), *own)]
        whole, *windows = (each[:, :3].mean(axis=0) + each[:, 3:].max(axis=0) for each in terms)
        logits.append(0.25 * whole + 0.75 * np.max(windows, axis=0))
    tuned = Tuned(network, {}, head, best_share=0.75)
    np.testing.assert_allclose(network.embed(texts), embeddings, atol=0.005)
    np.testing.assert_allclose(tuned.logits(texts), logits, atol=0.02)
    alone = replace(tuned)
    np.testing.assert_allclose(
        [alone.logits([t])[0] for t in texts], tuned.logits(texts), atol=1e-5
    )
    with like_a_gpu():
        np.testing.assert_allclose(replace(tuned).logits(texts), logits, atol=0.02)


def test_a_step_in_parts_or_padded_has_the_gradient_of_the_whole(tiny, like_a_gpu, monkeypatch):
    from mlf.encoders import devices

    texts, Y = texts_of([5, 40, 24, 60, 9, 13]), np.random.default_rng(0).random((6, 3)) < 0.4

    def gradient():
        training = training_of(tiny, texts, Y, weights=np.arange(6) + 1.0)
        training.steps.backward(np.arange(6), training.rng)
        return np.concatenate([each.grad.ravel() for each in training.learned])

    whole = gradient()
    with like_a_gpu():
        np.testing.assert_allclose(gradient(), whole, atol=1e-4)
    monkeypatch.setattr(devices, "ON_CPU", replace(devices.ON_CPU, learned_tokens=40))
    np.testing.assert_allclose(gradient(), whole, atol=1e-4)


def test_the_work_of_a_step_is_linear_in_the_length_and_its_gradients_are_bounded(tiny):
    import torch

    def tokens_at(length):
        training, counts = training_of(tiny, texts_of([length] * 4), np.eye(4) > 0), [0, 0]

        def count(_, given):
            counts[torch.is_grad_enabled()] += given[0].numel()

        training.module.register_forward_pre_hook(count)
        training.train(1, np.arange(0))
        return counts

    (read, learned), (more_read, more_learned) = tokens_at(200), tokens_at(2000)
    assert 9.5 < more_read / read < 10.5
    assert 0 < learned <= 4 * 3 * 24 and more_learned <= 4 * 3 * 24


def test_held_out_rows_say_how_much_the_best_window_counts(wordy):
    import torch

    def share(is_given):
        rng = np.random.default_rng(0)
        texts = [np.r_[0, np.where(rng.random(150) < rng.random() / 8, 3, 4)] for _ in range(80)]
        for text in texts[::2]:
            text[50:65] = 3
        training = training_of(wordy, texts, np.eye(80, 1) > 0)
        # The logit rises with the share of token 3, and has no term of the highest token.
        ends = training.network.embed([np.full(9, 3), np.full(9, 4)])
        with torch.no_grad():
            training.module.head.zero_()[0, :-1] = torch.tensor(ends[0] - ends[1])
        whole, gain = training.module.read(texts, 1).T
        told = whole + is_given * gain
        training.prior = np.zeros(1)
        with torch.no_grad():
            training.module.head[0, -1] = -float(np.median(told))
            training.module.head *= 10
        Y = sparse.csr_array((told > np.median(told))[:, None])
        training.steps = type(training.steps)(training.module, texts, Split(Y), None)
        training._choose_share(np.arange(80))
        return training.tuned().best_share

    assert share(0) == 0 and share(1) == 1


@pytest.fixture
def long_rows(tmp_path):
    """One word, far past the first window, tells each label."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(200):
        words = [f"filler{number}" for number in rng.integers(20, size=110)]
        labels = rng.choice(["trout", "oven", "storm"], rng.integers(1, 3), replace=False)
        for label, place in zip(labels, rng.permutation(80), strict=False):
            words[30 + place] = label
        rows.append({"text": " ".join(words), "labels": "|".join(labels)})
    pd.DataFrame(rows[:150]).to_csv(tmp_path / "train.csv", index=False)
    pd.DataFrame(rows[150:]).to_csv(tmp_path / "test.csv", index=False)


def test_a_word_anywhere_in_a_long_text_is_learnt(mlf_cli, long_rows, wordy):
    command = "train", "train.csv", "--model=encoder", "--encoder", wordy, "--jobs=1", "-om.mlf"
    assert "were cut" not in mlf_cli(*command, "--epochs=2").err
    assert mlf.load("m.mlf").score(*mlf.read("test.csv")) > 0.95
    assert "150 of 150 texts were cut" in mlf_cli(*command, "--epochs=2", "--max-length=24").err
    assert mlf.load("m.mlf").score(*mlf.read("test.csv")) < 0.8


@pytest.mark.parametrize("name", ["hook", "C01"])
def test_in_long_texts_a_label_starts_from_its_name_and_its_telling_tokens(wordy, name):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"filler{n}" for n in rng.integers(20, size=40)) for _ in range(30)]
    texts[:10] = [f"{text} bait" for text in texts[:10]]
    untrained = mlf.EncoderClassifier(wordy, epochs=0.1, n_jobs=1)
    trained = mlf.Tagger(untrained).fit(texts, [[name]] * 10 + [["C02"]] * 20)
    words = trained.features(["bait", "hook", "storm"]).tokens
    logits = trained.classifier_.model_.tuned.logits(words)
    bait, hook, storm = logits[:, trained.label_names_.index(name)]
    assert bait > storm + 3 and (hook > storm + 3) == (name == "hook")


def test_telling_tokens_are_those_of_most_information_among_three_sources():
    rng = np.random.default_rng(0)
    Y = np.c_[rng.random((60, 2)) < 0.4, np.arange(60) < 4]
    held = rng.random((60, 30)) < np.where(Y[:, :1], rng.random(30), 0.3)
    held[:, 29] = Y[:, 0] = Y[:, 0] | Y[:, 2]
    groups = np.r_[0, 0, 1, 1, 2:58]
    held[:, 0], held[:, 28] = Y[:, 2], ~Y[:, 0]  # of two sources; and a sign against the label
    texts = [np.repeat(np.flatnonzero(row), 2) for row in held]
    found = telling_tokens(texts, Split(sparse.csr_array(Y), groups), np.array([2, 0]), 30)
    gains = np.array([60 * mutual_info_score(Y[:, 0], column) for column in held.T])
    gains *= (held[Y[:, 0]].mean(axis=0) > held.mean(axis=0)) & (np.arange(30) > 0)
    expected = gains**2 * (gains >= np.sort(gains)[-8])
    np.testing.assert_allclose(found.toarray(), [np.zeros(30), expected], rtol=1e-5)


def test_a_budget_lowers_the_length_and_a_refit_reads_all(mlf_cli, long_rows, wordy, monkeypatch):
    # A window of each of 100 texts takes 100 seconds, so all tokens would take nearly 700.
    monkeypatch.setattr("mlf.auto.members.encoder.timed", lambda work: (100.0, work()))
    options = "--encoder", wordy, "--no-fine-tune", "--budget=1000", "--jobs=1", "-om.mlf"
    assert "lowers --max-length to 70, which cuts 150" in mlf_cli("auto", "train.csv", *options).err
    chosen = json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["chosen"]
    assert chosen["max_length"] == 70 and chosen["cut_short"]
    assert "cut at the limit of 70 tokens" in mlf_cli("predict", "m.mlf", "test.csv").err
    mlf_cli("refit", "m.mlf", "train.csv", "--jobs=1", "-om.mlf")
    assert "were cut" not in mlf_cli("predict", "m.mlf", "test.csv").err


def test_an_epoch_is_timed_by_a_few_steps(tiny, monkeypatch):
    clock = [0.0]
    training = training_of(tiny, texts_of([20] * 320), np.eye(320, 2) > 0)
    training.module.register_forward_pre_hook(lambda *_: clock.append(clock[-1] + 3))
    monkeypatch.setattr("mlf.encoders.fine_tuning.time.monotonic", lambda: clock[-1])
    assert training.time_epoch(100) == pytest.approx(20 * 3) and len(clock) == 1 + 4
    assert training.time_epoch(1) == pytest.approx(20 * 3) and len(clock) == 1 + 4 + 1


def test_compiling_gives_the_same_weights_also_if_it_fails(tiny, like_a_gpu, monkeypatch, caplog):
    import torch

    def head():
        training = training_of(tiny, texts_of([5, 9, 11] * 8), np.eye(24, 2) > 0)
        training.train(2, np.arange(0))
        return training.tuned().head

    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    with like_a_gpu():
        plain = head()
        monkeypatch.setattr("mlf.encoders.fine_tuning.LEAST_COMPILED", 1)
        monkeypatch.setattr("mlf.encoders.fine_tuning.can_compile", lambda _: True)
        monkeypatch.setattr(torch, "compile", lambda module, mode: compile(module, backend=backend))
        np.testing.assert_allclose(head(), plain, atol=1e-4)
        assert graphs and "without compiling" not in caplog.text
        monkeypatch.setattr(torch, "compile", lambda module, mode: lambda *_: 1 / 0)
        np.testing.assert_array_equal(head(), plain)
        assert caplog.text.count("goes on without compiling") == 1
