"""What the files of sentence-transformers say about running an encoder.

Their names of classes are only compared with those that mlf knows, and never imported.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mlf.encoders.pooling import ACTIVATIONS, DenseLayer, Pooling
from mlf.errors import InputError

# Older files have a flag for each mode, and join the modes in this order.
FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# The settings of the first module that change nothing: at any value, and at these values.
HEEDED = {"max_seq_length", "do_lower_case", "unpad_inputs"}
PLAIN = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}

Json = dict[str, Any]


@dataclass(frozen=True)
class SentenceModel:
    """`prompt` stands before every text. Without a `length`, the tokenizer's limit holds."""

    pooling: Pooling = field(default_factory=Pooling)
    prompt: str = ""
    pools_prompt: bool = True
    length: int | None = None
    lower_case: bool = False


def module_folders(folder: Path) -> list[tuple[str, str]]:
    """Return each module's class and its folder within `folder`, if it is a sentence model."""
    if not (folder / "modules.json").exists():
        return []
    if _general(folder).get("model_type", "SentenceTransformer") != "SentenceTransformer":
        return []  # a reranker, say, of which that library too takes the bare encoder
    modules = json.loads((folder / "modules.json").read_bytes())
    for path in (Path(each["path"]) for each in modules):
        if path.is_absolute() or ".." in path.parts:
            raise ValueError("a module lies outside its folder")
    return [(_short(each["type"], "sentence_transformers."), each["path"]) for each in modules]


def read_sentence_model(folder: Path, name: str) -> SentenceModel | None:
    """Return None for a bare encoder. Refuse what mlf would not run as its makers do."""
    modules = module_folders(folder)
    if not modules:
        return None
    if modules[0] != ("Transformer", "") or [kind for kind, _ in modules[1:2]] != ["Pooling"]:
        raise unfaithful(f"the modules {', '.join(kind for kind, _ in modules)}", name)
    first = next(map(_read, sorted(folder.glob("sentence_*_config.json"))), {})
    for key, value in first.items():
        if value and key not in HEEDED and value != PLAIN.get(key):
            raise unfaithful(f"the setting {key}", name)
    general, pooling = _general(folder), _read(folder / modules[1][1] / "config.json")
    flagged = [mode for flag, mode in FLAGS.items() if pooling.get(f"pooling_mode_{flag}")]
    modes = pooling.get("pooling_mode") or flagged or "mean"
    own = Pooling([modes] if isinstance(modes, str) else modes, _layers(folder, modules[2:], name))
    chosen, kept = general.get("default_prompt_name"), general.get("truncate_dim")
    return SentenceModel(
        replace(own, n_kept=kept and int(kept)),
        str(general["prompts"][chosen] or "") if chosen else "",
        bool(pooling.get("include_prompt", True)),
        int(first.get("max_seq_length") or 0) or None,
        bool(first.get("do_lower_case")),
    )


def unfaithful(what: str, name: str) -> InputError:
    return InputError(f"has {what}, which mlf cannot run as its makers meant", name)


def _layers(folder: Path, modules: list[tuple[str, str]], name: str) -> list[DenseLayer]:
    layers, normalises = [], False
    for kind, path in modules:
        if kind not in ("Dense", "Normalize", "Dropout"):
            raise unfaithful(f"a module {kind}", name)
        file = folder / path / "config.json"
        config = _read(file) if kind == "Dense" or file.exists() else {}
        ends = {config.get(f"module_{end}_name") for end in ("input", "output")}
        if config.get("use_residual") or ends - {None, "sentence_embedding"}:
            raise unfaithful(f"an unusual module {kind}", name)
        if kind == "Dense":
            layers.append(_dense(folder / path, config, normalises, name))
        normalises = kind == "Normalize" or (normalises and kind == "Dropout")
    return layers


def _dense(folder: Path, config: Json, normalises: bool, name: str) -> DenseLayer:
    from safetensors.torch import load_file

    activation = _short(config.get("activation_function", "Tanh"), "torch.")
    if activation not in ACTIVATIONS:
        raise unfaithful(f"the activation {activation}", name)
    if not (folder / "model.safetensors").exists():
        cause = f"has no {folder.name}/model.safetensors; other weights could run code"
        raise InputError(cause, name)
    found = {k: v.float().numpy() for k, v in load_file(folder / "model.safetensors").items()}
    weights = found["linear.weight"]
    bias = found.get("linear.bias", np.zeros(len(weights), np.float32))
    return DenseLayer(weights, bias, activation, normalises)


def _short(kind: str, library: str) -> str:
    """Drop the path of a class, if it is one of that library's."""
    return kind.rpartition(".")[2] if kind.startswith(library) else kind


def _general(folder: Path) -> Json:
    file = folder / "config_sentence_transformers.json"
    return _read(file) if file.exists() else {}


def _read(file: Path) -> Json:
    if not file.exists():
        raise ValueError(f"it lacks {file.parent.name}/{file.name}")
    return dict(json.loads(file.read_bytes()))
