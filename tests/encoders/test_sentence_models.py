"""Models of sentence-transformers, by hand. test_against_library.py asks the library itself."""

import json
import sys

import numpy as np
import pytest

import mlf
from mlf.encoders.pretrained import read_tokenizer
from mlf.errors import InputError

PROMPTED = {"prompts": {"query": "oven then ", "other": "bait "}, "default_prompt_name": "query"}


def stored(folder, notes, tmp_path, **settings):
    untrained = mlf.EncoderClassifier(str(folder), fine_tune=False, n_jobs=1, **settings)
    mlf.save(mlf.Tagger(untrained).fit(notes[0][:40], notes[1][:40]), tmp_path / "m.mlf")
    return mlf.load(tmp_path / "m.mlf")


def embedding(tagger, text):
    network = tagger.classifier_.model_.network
    return network.embed(tagger.features([text]).tokens)[0]


def vectors_of(folder, text):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        return AutoModel.from_pretrained(folder)(tokens).last_hidden_state[0].numpy()


def assert_parallel(found, expected):
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=0.01)


@pytest.mark.parametrize(
    ("pooling", "by_hand"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda v: v[0]),
        ({"pooling_mode": "lasttoken"}, lambda v: v[3]),
        ({"pooling_mode": "weightedmean"}, lambda v: v[0] + 2 * v[1] + 3 * v[2] + 4 * v[3]),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda v: np.r_[v.max(axis=0), v.sum(axis=0) / 2],
        ),
    ],
)
def test_a_stored_model_pools_as_its_source_says(sentence_model, notes, tmp_path, pooling, by_hand):
    folder = sentence_model(pooling)
    found = embedding(stored(folder, notes, tmp_path), "trout flour storm")
    assert_parallel(found, by_hand(vectors_of(folder, "trout flour storm")))


def test_dense_layers_follow_in_their_order(sentence_model, notes, tmp_path):
    from safetensors.numpy import load_file

    folder = sentence_model({}, "Tanh", "Normalize", "Identity", general={"truncate_dim": 9})
    first, second = (load_file(folder / f"{n}_Dense/model.safetensors") for n in (2, 4))
    x = np.tanh(first["linear.weight"] @ vectors_of(folder, "hook").mean(0) + first["linear.bias"])
    x = second["linear.weight"] @ x / np.linalg.norm(x) + second["linear.bias"]
    assert_parallel(embedding(stored(folder, notes, tmp_path), "hook"), x[:9])


@pytest.mark.parametrize("is_pooled", [True, False])
def test_the_prompt_the_case_and_the_length_hold(sentence_model, notes, tmp_path, is_pooled):
    first = {"max_seq_length": 5, "do_lower_case": True}
    folder = sentence_model({"include_prompt": is_pooled}, first=first, general=PROMPTED)
    text, skipped = "TROUT flour storm", 0 if is_pooled else 3
    expected = vectors_of(folder, "oven then trout flour")[skipped:].mean(axis=0)
    assert_parallel(embedding(stored(folder, notes, tmp_path, max_length=5), text), expected)
    expected = 5 * expected + 4 * vectors_of(folder, "oven then storm")[skipped:].mean(axis=0)
    assert_parallel(embedding(stored(folder, notes, tmp_path), text), expected)


def test_auto_takes_embeddings_of_another_size_than_the_tokens(sentence_model, notes, tmp_path):
    untrained = mlf.AutoClassifier(encoder=str(sentence_model({}, "Tanh")), epochs=1, n_jobs=1)
    tagger = mlf.Tagger(untrained).fit(notes[0][:150], notes[1][:150])
    mlf.save(tagger, tmp_path / "m.mlf")
    assert mlf.load(tmp_path / "m.mlf").score(notes[0][300:], notes[1][300:]) > 0.7


def set_module(folder, **settings):
    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([*modules[:-1], modules[-1] | settings]))


@pytest.mark.parametrize(
    ("build", "damage", "message"),
    [
        (lambda new: new({}, "LayerNorm"), None, "has a module LayerNorm, which mlf cannot run"),
        (lambda new: new({}, "Mish"), None, "the activation Mish"),
        (lambda new: new({"pooling_mode": "median"}), None, "unknown kind of pooling"),
        (lambda new: new({}, "Tanh", width=7), None, "a dense layer: the shape"),
        (lambda new: new({}, first={"query_length": 32}), None, "the setting query_length"),
        (lambda new: new({}), lambda at: set_module(at, type="own.Pooling"), "own.Pooling"),
        (lambda new: new({}), lambda at: set_module(at, path="../x"), "outside its folder"),
        (lambda new: new({}), lambda at: set_module(at, path="x"), "lacks x/config.json"),
        (
            lambda new: new({}, "Tanh"),
            lambda at: (at / "2_Dense/model.safetensors").unlink(),
            "no 2_Dense/model.safetensors",
        ),
    ],
)
def test_what_mlf_cannot_follow_is_refused(mlf_cli, sentence_model, build, damage, message):
    folder = build(sentence_model)
    if damage:
        damage(folder)
    assert message in mlf_cli("auto", "absent.csv", "--encoder", folder, "-om", status=2).err


def test_a_sentencepiece_model_serves_as_the_tokenizer(build_encoder, notes, tmp_path, monkeypatch):
    sentencepiece = pytest.importorskip("sentencepiece")
    folder = build_encoder("xlm-roberta", vocab_size=64)
    for file in folder.glob("token*"):
        file.unlink()
    with (folder / "sentencepiece.bpe.model").open("wb") as file:
        settings = {"vocab_size": 40, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(notes[0]), model_writer=file, **settings
        )
    theirs = sentencepiece.SentencePieceProcessor(model_file=file.name).encode("trout oven")
    tagger = stored(folder, notes, tmp_path)
    (tokens,) = tagger.features(["trout oven"]).tokens
    assert tokens.tolist() == [0, *np.add(theirs, 1), 2]  # XLM-R's numbers are one higher

    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(InputError, match="SentencePiece tokenizer needs the encoders extra"):
        read_tokenizer(str(folder))
