"""Finding a pretrained encoder, in a folder or on the Hugging Face Hub, and reading its files."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlf.errors import InputError
from mlf.system.progress import bar_settings

# Text encoders whose code is part of transformers. Nothing else is built from a file's word.
ARCHITECTURES = (
    *("albert", "bert", "camembert", "deberta-v2", "distilbert", "electra"),
    *("modernbert", "mpnet", "roberta", "xlm-roberta"),
)
FILES = ["*.json", "*.txt", "*.model", "model.safetensors", "model-*.safetensors"]


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise InputError("a text encoder needs the encoders extra: pip install 'mlf[encoders]'")


def locate(name: str) -> Path:
    """Return the folder of an encoder that mlf can use, downloading it if need be."""
    require_extra()
    is_folder = os.path.isdir(name)
    if not is_folder:  # its kind is known before its weights are fetched
        read_config(_download(name, ("config.json",)), name)
    folder = Path(name) if is_folder else _download(name, tuple(FILES))
    read_config(folder, name)
    if not any(folder.glob("model*.safetensors")):
        raise InputError("has no model.safetensors; other weights could run code", name)
    return folder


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
    return config


def read_tokenizer(name: str) -> tuple[str, int]:
    """Return the tokenizer as JSON, and the most tokens of a text that the encoder can read."""
    folder = locate(name)
    from transformers import AutoTokenizer

    with reading(name):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer has no vocabulary")
        config, backend = read_config(folder, name), tokenizer.backend_tokenizer
        if backend.get_vocab_size() > config.get("vocab_size", len(tokenizer)):
            raise ValueError("its tokenizer has more tokens than its weights")
        return backend.to_str(), min(tokenizer.model_max_length, n_positions(config))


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


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160]


@cache
def _download(name: str, files: tuple[str, ...]) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **given: Any) -> None:
            super().__init__(*arguments, **given | bar_settings())

    patterns = {"allow_patterns": list(files), "ignore_patterns": "*/*"}
    their_log = logging.getLogger("huggingface_hub")
    level = their_log.level
    their_log.setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, **patterns, tqdm_class=Bar))
    except errors.HFValidationError:
        raise InputError("no such folder, nor a name on the Hugging Face Hub", name) from None
    except errors.RepositoryNotFoundError:
        cause = "no such folder, and the Hugging Face Hub offers no model of this name"
        raise InputError(cause, name) from None
    except errors.LocalEntryNotFoundError as error:
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        answer = f"refuses it (HTTP {status})" if status else "cannot be reached"
        raise InputError(f"no such folder, and the Hugging Face Hub {answer}", name) from None
    except Exception as error:  # the HTTP client's errors share no base with the Hub's
        raise InputError(f"the download failed ({first_line(error)})", name) from None
    finally:
        their_log.setLevel(level)
