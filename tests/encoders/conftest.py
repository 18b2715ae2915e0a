import csv
import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

TOPICS = {"bread": "flour yeast oven", "fish": "trout hook bait", "rain": "drizzle cloud storm"}
WORDS = [*" ".join(TOPICS.values()).split(), "then", *(f"filler{n}" for n in range(20))]


@pytest.fixture(scope="session", autouse=True)
def _needs_the_extra():
    if not all(map(find_spec, ("torch", "transformers"))):
        pytest.skip("needs the encoders extra: pip install 'mlf[encoders]'")


@pytest.fixture(scope="session")
def build_encoder(tmp_path_factory):
    """Return a function that writes an encoder with random weights to a new folder."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    def build(kind="bert", **more):
        folder, names = tmp_path_factory.mktemp(kind), ["[CLS]", "[PAD]", "[UNK]", *WORDS]
        tokenizer = Tokenizer(models.WordLevel({name: n for n, name in enumerate(names)}, "[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.TemplateProcessing(
            "[CLS] $A", special_tokens=[("[CLS]", 0)]
        )
        PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
        sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 32}
        sizes |= {"vocab_size": len(names), "max_position_embeddings": 24, "pad_token_id": 1}
        torch.manual_seed(0)
        AutoModel.from_config(AutoConfig.for_model(kind, **sizes | more)).save_pretrained(folder)
        return folder

    return build


@pytest.fixture(scope="session")
def tiny(build_encoder):
    return str(build_encoder())


@pytest.fixture(scope="session")
def wordy(build_encoder):
    """An encoder whose vectors depend on the word, and not on its place."""
    from safetensors.numpy import load_file, save_file

    file = build_encoder() / "model.safetensors"
    weights = load_file(file)
    for name in ("position", "token_type"):
        weights[f"embeddings.{name}_embeddings.weight"] *= 0
    save_file(weights, file, {"format": "pt"})
    return str(file.parent)


@pytest.fixture
def like_a_gpu(monkeypatch):
    """Return a context in which the CPU pads, batches and attends as a GPU does."""
    from mlf.encoders import devices

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(devices, "ON_CPU", replace(devices.ON_GPU, lengths=(12, 16)))
            yield

    return context


@pytest.fixture(scope="session")
def notes():
    """400 texts and their labels. Only the place of one word tells `early`."""
    rng, texts, labels = np.random.default_rng(0), [], []
    for _ in range(400):
        tags = [tag for tag in TOPICS if rng.random() < 0.4]
        words = [rng.choice(TOPICS[tag].split()) for tag in tags]
        words += [f"filler{number}" for number in rng.integers(20, size=3)]
        words, is_early = [*rng.permutation(words)], rng.random() < 0.5
        words.insert(1 if is_early else 2, "then")
        texts.append(" ".join(words))
        labels.append(tags + ["early"] * is_early)
    return texts, labels


@pytest.fixture
def notes_csv(tmp_path, notes):
    for name, rows in (("train.csv", slice(300)), ("test.csv", slice(300, None))):
        with (tmp_path / name).open("w", newline="") as file:
            joined = map("|".join, notes[1][rows])
            csv.writer(file).writerows(
                [("text", "labels"), *zip(notes[0][rows], joined, strict=True)]
            )


@pytest.fixture
def sentence_model(tiny, tmp_path_factory):
    """Return a function that writes `tiny` as sentence-transformers does, with more modules.

    Each of `modules` is a class of that library, or the activation of a dense layer.
    """
    import torch
    from safetensors.torch import save_file

    def write(file, content):
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(content))

    def build(pooling, *modules, first=None, general=None, width=64):
        folder = Path(shutil.copytree(tiny, tmp_path_factory.mktemp("sentence") / "model"))
        listed = [("Transformer", ""), ("Pooling", "1_Pooling")]
        write(folder / "1_Pooling/config.json", {"word_embedding_dimension": 64} | pooling)
        for kind in modules:
            is_dense = kind in ("Tanh", "Identity", "GELU", "Mish")
            listed.append((own := "Dense" if is_dense else kind, f"{len(listed)}_{own}"))
            if is_dense:
                config = {"in_features": width, "out_features": 16, "bias": True}
                config["activation_function"] = f"torch.nn.{kind}"
                write(folder / listed[-1][1] / "config.json", config)
                torch.manual_seed(len(listed))
                layer, width = torch.nn.Linear(width, 16), 16
                weights = {f"linear.{name}": each for name, each in layer.state_dict().items()}
                save_file(weights, folder / listed[-1][1] / "model.safetensors")
        entries = [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (kind, path) in enumerate(listed)
        ]
        write(folder / "modules.json", entries)
        about = folder / "tokenizer_config.json"
        write(about, json.loads(about.read_text()) | {"pad_token": "[PAD]"})
        write(folder / "sentence_bert_config.json", first or {})
        write(folder / "config_sentence_transformers.json", general or {})
        return folder

    return build
