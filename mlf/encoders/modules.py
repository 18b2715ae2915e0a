"""Building an encoder in torch from its arrays, and running it on texts."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, PreTrainedConfig
from transformers.initialization import no_init_weights

from mlf.core.arrays import Floats, Ints
from mlf.core.named_inputs import Tokenized
from mlf.encoders.pooling import Pooling
from mlf.encoders.pretrained import first_line, locate, read_config, reading
from mlf.errors import InputError
from mlf.system.parallel import thread_map
from mlf.system.progress import progress

BATCH_TOKENS = 1024  # more would outgrow a core's cache
GPU_BATCH_TOKENS = 16_384
REMEMBERED = 2**23  # numbers in the outputs that a reader keeps
# How torch's allocators, and the GPU's own libraries, say that they got no memory.
FULL = "out of memory", "_ALLOC_FAILED", "can't allocate memory"

_building = threading.Lock()  # transformers patches torch while it builds a model


def device_of(name: str | None) -> torch.device:
    """Return the named device, which must work; for None, a GPU if there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        with within_memory():
            torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"torch cannot use the device {name} ({first_line(error)})") from None
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    able = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return any(able.get(name) for name in ("avx512_bf16", "amx_bf16"))


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn torch's errors for a full device into Python's own, which commands tell in a line."""
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or any(s in str(error) for s in FULL)):
            raise
        if "CPUAllocator" in str(error):
            raise MemoryError("The encoder needs less with a lower --max-length.") from None
        advice = "free some, or train with a lower --max-length or with --device cpu"
        raise MemoryError(
            f"The GPU has too little memory left for the encoder: {advice}."
        ) from None


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def read_pretrained(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return an encoder's settings and its weights."""
    folder = locate(name)
    with _building, reading(name):
        config = _config(read_config(folder, name))
        body, report = AutoModel.from_pretrained(
            os.fspath(folder),
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        for missing in sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it lacks the weight {missing}")
        weights = halved(dict(_without_pooler(body).named_parameters()))
    return _architecture(config.to_dict()), weights


def halved(weights: dict[str, Any]) -> dict[str, Any]:
    arrays = {name: each.detach().to("cpu", torch.half).numpy() for name, each in weights.items()}
    if not all(np.isfinite(each).all() for each in arrays.values()):
        raise InputError("a weight of the encoder is not a finite number")
    return arrays


def weight_shapes(settings: dict[str, Any], most_layers: int) -> dict[str, tuple[int, ...]]:
    """Return the shapes that the settings call for, without allocating them."""
    counts = [n for key, n in settings.items() if key.endswith(("_layers", "_groups", "group_num"))]
    if any(isinstance(n, int) and n > most_layers for n in counts):
        return {}
    with _building, reading("the model"), torch.device("meta"):
        return {name: tuple(each.shape) for name, each in _body(settings).named_parameters()}


def _architecture(settings: dict[str, Any]) -> dict[str, Any]:
    """Keep what sets the layers' shapes. Other keys can name code for transformers to fetch."""
    own = AutoConfig.for_model(settings["model_type"]).to_dict().keys()
    kept = own - PreTrainedConfig().to_dict().keys() | {"model_type"}
    kept |= {"embedding_size", "conv_kernel_size", "conv_act", "conv_groups", "share_att_key"}
    kept |= {"position_buckets", "norm_rel_ebd", "attention_head_size"}  # DeBERTa has no defaults
    kept |= {"global_attn_every_n_layers", "global_rope_theta", "local_rope_theta"}
    return {key: value for key, value in settings.items() if key in kept}


def _config(settings: dict[str, Any]) -> Any:
    # On a CPU, the fused attention's backward pass takes as long as all the rest.
    return AutoConfig.for_model(**_architecture(settings), attn_implementation="eager")


def _body(settings: dict[str, Any]) -> Any:
    with no_init_weights():
        return _without_pooler(AutoModel.from_config(_config(settings), trust_remote_code=False))


def _without_pooler(body: Any) -> Any:
    if hasattr(body, "pooler"):
        body.pooler = None
    return body


class Tagging(torch.nn.Module):
    """An encoder that gives a text its embedding by a `Pooling`, or its logits by a head.

    The head is linear, with its biases in the last column, and gives each token two numbers for
    each label. A logit is the mean of the first over the text, plus the highest of the second.
    If it `is_tied`, it is given each token's vector, and their mean, at length 1.
    """

    def __init__(
        self, body: Any, top: Floats | Pooling, device: torch.device, is_tied: bool
    ) -> None:
        super().__init__()
        self.body, self.device, self.is_bfloat16 = body, device, has_bfloat16(device)
        self.is_tied, self.pooling = is_tied, top if isinstance(top, Pooling) else None
        self.head = None if self.pooling else torch.nn.Parameter(torch.tensor(top).float())
        self.to(device).eval()

    @classmethod
    def of(
        cls,
        settings: dict[str, Any],
        weights: dict[str, Any],
        top: Floats | Pooling,
        device: str | None,
        is_tied: bool = False,
    ) -> "Tagging":
        with _building, reading("the model"), torch.no_grad():
            body = _body(settings)
            for name, weight in body.named_parameters():
                weight.copy_(torch.from_numpy(weights[name]))
        try:
            place = device_of(device)
        except InputError:  # the model was trained on another machine
            place = device_of(None)
        with within_memory():
            return cls(body, top, place, is_tied)

    def forward(self, texts: Tokenized) -> torch.Tensor:
        """Return the logits or, without a head, the tokens' vectors."""
        lengths = np.array([*map(len, texts)])
        is_text = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(is_text.shape, self.body.config.pad_token_id or 0)
        padded[is_text] = np.concatenate(texts)
        tokens, mask = (torch.from_numpy(each).to(self.device) for each in (padded, is_text))
        with self._precision():
            vectors = self.body(tokens, attention_mask=mask.long()).last_hidden_state
        vectors, mask = vectors.float(), mask[..., None]
        if self.head is None:
            return vectors
        mean = (vectors * mask).sum(dim=1) / mask.sum(dim=1)
        if self.is_tied:
            mean, vectors = (torch.nn.functional.normalize(v, dim=-1) for v in (mean, vectors))
        of_mean, of_tokens = self.head.chunk(2)
        highest = (vectors @ of_tokens[:, :-1].T).masked_fill(~mask, -torch.inf).amax(dim=1)
        return mean @ of_mean[:, :-1].T + of_mean[:, -1] + highest + of_tokens[:, -1]

    @property
    def n_outputs(self) -> int:
        if self.head is not None:
            return len(self.head) // 2
        assert self.pooling
        return self.pooling.n_outputs(self.body.config.hidden_size)

    def _precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_bfloat16)

    def read(self, texts: Tokenized, n_jobs: int, desc: str = "") -> Floats:
        """Return the outputs. No text is padded, and each batch has one thread to itself."""
        out = np.empty((len(texts), self.n_outputs), np.float32)
        lengths, is_cpu = np.array([*map(len, texts)], int), self.device.type == "cpu"
        batches: list[Ints] = []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            n_batches = -(-len(rows) * length // (BATCH_TOKENS if is_cpu else GPU_BATCH_TOKENS))
            batches += np.array_split(rows, min(n_batches, len(rows)))
        with torch_threads(1), progress(total=int(lengths.sum()), desc=desc) as bar:
            bar.disable |= not desc

            def read(rows: Ints) -> None:
                with torch.inference_mode(), within_memory():
                    found = self([texts[row] for row in rows]).cpu().numpy()
                out[rows] = self.pooling(found) if self.pooling else found
                bar.update(lengths[rows].sum())

            thread_map(read, batches, n_jobs if is_cpu else 1)
        return np.nan_to_num(out, copy=False).clip(-1e4, 1e4)


class Reader:
    """Runs a module that no longer learns, and reads a text that it has lately seen only once."""

    def __init__(self, module: Tagging) -> None:
        self.module = module
        self.seen: dict[bytes, Floats] = {}
        for layer in module.body.modules():  # or autocast would convert them for every batch
            if module.is_bfloat16 and isinstance(layer, torch.nn.Linear):
                with within_memory():
                    layer.bfloat16()

    def __call__(self, texts: Tokenized, n_jobs: int, desc: str) -> Floats:
        seen, keys, width = self.seen, [text.tobytes() for text in texts], self.module.n_outputs
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in seen}
        seen.update(zip(new, self.module.read(list(new.values()), n_jobs, desc), strict=True))
        if len(seen) * max(width, 384) > REMEMBERED:
            self.seen = {}
        return np.array([seen[key] for key in keys], np.float32).reshape(len(keys), width)
