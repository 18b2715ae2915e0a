"""Reading an encoder, against transformers' own way."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from mlf.encoders.pretrained import ARCHITECTURES, n_positions
from mlf.encoders.source import pretrained
from mlf.splits.split import Split

UNUSUAL = {
    "deberta-v2": {"relative_attention": True, "position_buckets": 8, "share_att_key": True}
    | {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm", "conv_kernel_size": 3},
    "modernbert": {"num_hidden_layers": 2, "local_attention": 4},
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_embeddings_are_those_of_transformers(build_encoder, kind, like_a_gpu):
    import torch
    from transformers import AutoModel

    folder = build_encoder(kind, **UNUSUAL.get(kind, {}))
    network, theirs = pretrained(str(folder)).on("cpu"), AutoModel.from_pretrained(folder)
    longest, rng = n_positions(network.settings), np.random.default_rng(0)
    texts = [rng.integers(3, 30, size) for size in (1, 5, longest, 5, 9)]
    network.check()
    with torch.no_grad():
        means = [theirs(torch.tensor(text[None])).last_hidden_state[0].mean(0) for text in texts]
        expected = torch.nn.functional.normalize(torch.stack(means)).numpy()
    with like_a_gpu():
        padded = replace(network).embed(texts)
    np.testing.assert_allclose(network.embed(texts), expected, atol=0.01)
    np.testing.assert_allclose(padded, expected, atol=0.01)
    np.testing.assert_array_equal(replace(network).embed(texts, n_jobs=2), network.embed(texts))


def test_a_stored_setting_cannot_name_code_or_shapes_that_are_not_there(tiny):
    network = pretrained(tiny).on("cpu")

    def edited(**settings):
        return replace(network, config=json.dumps(network.settings | settings))

    module = edited(_attn_implementation="sdpa", attn_implementation="sdpa")._reader.module
    assert module.body.config._attn_implementation == "eager"
    for wrong in ({"model_type": "gpt2"}, {"vocab_size": 10**9}, {"num_hidden_layers": 10**6}):
        with pytest.raises(ValueError, match="encoder"):
            edited(**wrong).check()


def test_training_goes_back_to_before_held_out_rows_fared_worse(tiny):
    from mlf.encoders.fine_tuning import FineTuning

    texts = list(np.random.default_rng(0).integers(3, 9, (160, 2)))
    Y = sparse.csr_array(np.array([[3 in text] for text in texts]))
    network, opposite = pretrained(tiny).on("cpu"), sparse.csr_array(~Y.toarray())
    is_held, held = np.arange(320) >= 160, np.arange(160, 320)

    def training(Y_held):
        return FineTuning(
            network, texts * 2, Split(sparse.vstack([Y, Y_held], "csr")), is_held, 0, 1
        )

    agreeing, opposed = training(Y), training(opposite)
    agreeing.train(6, held)
    opposed.train(6, held)
    assert agreeing.record() == {"epochs": 6, "stopped_early": False}
    assert opposed.record() == {"epochs": 1, "stopped_early": True}
    assert ((agreeing.tuned().logits(texts) > 0) == Y.toarray()).all()
    spreads = [each.tuned().logits(texts).std() for each in (opposed, agreeing)]
    assert spreads[0] < spreads[1] / 2

    hurried = training(Y)
    hurried.train(10_000, held[:0], seconds=0.1)
    assert hurried.cut_short and 0 < hurried.epochs < 1000


def set_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: (at / "model.safetensors").rename(at / "pytorch_model.bin"), "no model.safe"),
        (lambda at: (at / "model.safetensors").write_text("a pointer"), "cannot be read as an"),
        (lambda at: (at / "config.json").unlink(), "no readable config.json"),
        (lambda at: [file.unlink() for file in at.glob("token*")], "no vocabulary"),
        (lambda at: set_config(at, auto_map={"AutoModel": "own.Own"}), "code of its own"),
        (lambda at: set_config(at, model_type="gpt2"), "of the type gpt2"),
        (lambda at: set_config(at, position_embedding_type="relative_key"), "type relative_key"),
        (lambda at: set_config(at, quantization_config={"bits": 4}), "quantized weights"),
        (lambda at: set_config(at, num_hidden_layers=2), "lacks the weight"),
    ],
)
def test_an_unusable_folder_gets_one_line(mlf_cli, notes_csv, tiny, damage, message):
    damage(Path(shutil.copytree(tiny, "mine")))
    result = mlf_cli("train", "train.csv", "--model=encoder", "--encoder=mine", "-om", status=2)
    assert "mine: " in result.err and message in result.err


@pytest.mark.parametrize("place", ["Module.to", "Linear.forward", "Tensor.backward"])
@pytest.mark.parametrize("is_allocator", [True, False])
def test_a_full_gpu_gets_one_line(mlf_cli, notes_csv, tiny, monkeypatch, place, is_allocator):
    import torch

    def fail(*_, **__):
        if is_allocator:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED\nCompile with more checks")

    monkeypatch.setattr(f"torch.{'' if 'Tensor' in place else 'nn.'}{place}", fail)
    command = "train", "train.csv", "--model=encoder", "--encoder", tiny, "-om"
    last = mlf_cli(*command, status=1).err.splitlines()[-1]
    assert last.startswith("mlf: out of memory. The GPU") and "--device cpu" in last
