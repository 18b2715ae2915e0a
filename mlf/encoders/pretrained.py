"""Finding a pretrained encoder, in a folder or on the Hugging Face Hub, and reading its files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlf.encoders.hub import download, first_line, require_settled
from mlf.encoders.pooling import Pooling
from mlf.encoders.sentence_model import (
    SentenceModel,
    module_folders,
    read_sentence_model,
    unfaithful,
)
from mlf.encoders.windows import Windows
from mlf.errors import InputError

# Text encoders whose code is part of transformers. Nothing else is built from a file's word.
ARCHITECTURES = (
    *("albert", "bert", "camembert", "deberta-v2", "distilbert", "electra"),
    *("modernbert", "mpnet", "roberta", "xlm-roberta"),
)
FILES = ["*.json", "*.txt", "*.model", "model.safetensors", "model-*.safetensors"]
LENGTH, LONGEST = 256, 512  # tokens in a window: of a bare encoder, and at most
# Files that a model may lack, but whose absence changes how it is run.
OF_ANY = "tokenizer_config.json", "modules.json"
OF_SENTENCE_MODELS = "sentence_bert_config.json", "config_sentence_transformers.json"
NEEDS_EXTRA = "needs the encoders extra: pip install 'mlf[encoders]'"


@dataclass(frozen=True)
class Tokenizing:
    """`tokenizer` is JSON, in UTF-8. The `prompt` stands before each text."""

    tokenizer: bytes
    prompt: str
    windows: Windows


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError(f"a text encoder {NEEDS_EXTRA}")


def locate(name: str) -> Path:
    """Return the folder of an encoder that mlf can use, downloading it if need be."""
    require_extra()
    is_folder = os.path.isdir(name)
    if not is_folder:  # its kind is known before its weights are fetched
        read_config(download(name, ("config.json",)), name)
    folder = Path(name) if is_folder else download(name, tuple(FILES))
    read_config(folder, name)
    if not is_folder:
        require_settled(name, folder, OF_ANY)
        if (folder / "modules.json").exists():
            require_settled(name, folder, OF_SENTENCE_MODELS)
    if not any(folder.glob("model*.safetensors")):
        if not is_folder:
            require_settled(name, folder, ("model.safetensors",))
        raise InputError("has no model.safetensors; other weights could run code", name)
    if not is_folder:
        with reading(name):
            paths = [path for _, path in module_folders(folder) if path]
        files = [
            f"{path}/{file}" for path in paths for file in ("config.json", "model.safetensors")
        ]
        folder = download(name, tuple(files)) if files else folder
    return folder


def revision_of(name: str) -> str | None:
    """Return the commit of a model on the Hub, by which its folder in the cache is named."""
    return None if os.path.isdir(name) else locate(name).name


def read_config(folder: Path, name: str) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        kind = config.get("model_type")
    except (OSError, ValueError, AttributeError):
        raise InputError("is no encoder: it has no readable config.json", name) from None
    if "AutoModel" in (config.get("auto_map") or ()):
        raise InputError("needs code of its own, which mlf never runs", name)
    if kind not in ARCHITECTURES:
        raise InputError(f"is of the type {kind}; mlf takes {', '.join(ARCHITECTURES)}", name)
    # transformers 5 would load these without a word, and leave out a part of their weights.
    if config.get("position_embedding_type") in ("relative_key", "relative_key_query"):
        raise unfaithful(
            f"position embeddings of the type {config['position_embedding_type']}", name
        )
    if config.get("quantization_config"):
        raise unfaithful("quantized weights", name)
    return config


def read_tokenizer(name: str) -> Tokenizing:
    folder = locate(name)
    from tokenizers import normalizers
    from transformers import AutoTokenizer

    is_sentencepiece = any(folder.glob("*.model")) and not (folder / "tokenizer.json").exists()
    if is_sentencepiece and not all(map(find_spec, ("sentencepiece", "google", "google.protobuf"))):
        raise InputError(f"its SentencePiece tokenizer {NEEDS_EXTRA}", name)
    with reading(name):
        declared = read_sentence_model(folder, name)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer has no vocabulary")
        config, backend = read_config(folder, name), tokenizer.backend_tokenizer
        if backend.get_vocab_size() > config.get("vocab_size", len(tokenizer)):
            raise ValueError("its tokenizer has more tokens than its weights")
        own, most = declared or SentenceModel(length=LENGTH), tokenizer.model_max_length
        if own.lower_case:
            others = [] if backend.normalizer is None else [backend.normalizer]
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *others])
        limit = min(max(most, (declared and declared.length) or 0), n_positions(config))
        as_json = backend.to_str().encode()
        backend.no_padding()
        backend.no_truncation()
        windows = Windows.framed(min(own.length or most, limit, LONGEST), backend, own.prompt)
        windows.check(limit)
        return Tokenizing(as_json, own.prompt, windows)


def read_pooling(name: str, n_hidden: int, windows: Windows) -> Pooling:
    folder = locate(name)
    with reading(name):
        own = read_sentence_model(folder, name) or SentenceModel()
        own.pooling.check(n_hidden)
    if own.pools_prompt or not own.prompt:
        return own.pooling
    return replace(own.pooling, n_skipped=windows.n_first)


def n_positions(config: dict[str, Any]) -> int:
    """RoBERTa and its kin keep their first two positions for padding."""
    is_shifted = config["model_type"] in ("camembert", "mpnet", "roberta", "xlm-roberta")
    return config.get("max_position_embeddings", 512) - 2 * is_shifted


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Keep transformers quiet, and turn its complaint about a file into one line."""
    from transformers.utils import logging as their_log

    level, has_bars = their_log.get_verbosity(), their_log.is_progress_bar_enabled()
    their_log.set_verbosity_error()
    their_log.disable_progress_bar()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # tokenizers and safetensors raise nothing narrower
        raise InputError(f"cannot be read as an encoder ({first_line(error)})", name) from None
    finally:
        their_log.set_verbosity(level)
        if has_bars:
            their_log.enable_progress_bar()
