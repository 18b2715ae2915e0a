"""Building an encoder in torch from its arrays."""

import os
import threading
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, PreTrainedConfig
from transformers.initialization import no_init_weights

from mlf.encoders.pretrained import locate, read_config, reading
from mlf.errors import InputError

_building = threading.Lock()  # transformers patches torch while it builds a model


def body_of(settings: dict[str, Any], weights: dict[str, Any], attention: str | None) -> Any:
    """Return the module of transformers that has these weights."""
    with _building, reading("the model"), torch.no_grad():
        body = _body(settings, attention)
        for name, weight in body.named_parameters():
            weight.copy_(torch.from_numpy(weights[name]))
    return body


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


def _config(settings: dict[str, Any], attention: str | None = "eager") -> Any:
    return AutoConfig.for_model(**_architecture(settings), attn_implementation=attention)


def _body(settings: dict[str, Any], attention: str | None = "eager") -> Any:
    with no_init_weights():
        body = AutoModel.from_config(_config(settings, attention), trust_remote_code=False)
    return _without_pooler(body)


def _without_pooler(body: Any) -> Any:
    if hasattr(body, "pooler"):
        body.pooler = None
    return body
