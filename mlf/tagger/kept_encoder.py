"""The encoder that a trained model holds: refitting from it, and forgetting where it lay."""

import copy
import os
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from mlf.config.options import ENCODING
from mlf.encoders.network import Network, Tuned
from mlf.encoders.source import KeptEncoder, Pretrained
from mlf.estimator import Classifier
from mlf.features.tokens import Tokens

T = TypeVar("T")

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@.+)?")


def encoder_name(trained: Classifier) -> str | None:
    return getattr(_innermost(trained), "encoder", None)


def keep_encoder(untrained: Classifier, trained: Classifier, tokens: Tokens | None) -> None:
    """Give a copy of a trained classifier the pretrained encoder that the trained one holds."""
    if not (name := encoder_name(trained)):
        return
    owner: Any = getattr(untrained, "estimator", untrained)
    network = next(_parts(trained, Network), None)
    if network is None or tokens is None:  # a budget has left it out
        owner.set_params(**dict.fromkeys(option.name for option in ENCODING))
        return
    if network.windows is None and any(not each.changes for each in _parts(trained, Tuned)):
        return  # before format 5, a lone encoder's changes replaced its pretrained weights
    windows = replace(network.windows or tokens.windows(), n_read=None)
    kept = KeptEncoder(name)
    tokenizer = tokens.tokenizer.tobytes()
    kept.pretrained = Pretrained(replace(network, windows=windows), tokenizer, tokens.prompt)
    owner.set_params(encoder=kept)


def as_read(tokens: Tokens, trained: Classifier) -> Tokens | None:
    """Return the tokenizer as far as the classifier reads, which a budget may have limited."""
    if not trained.reads_tokens:
        return None
    n_read = next(_parts(trained, Network)).n_read
    return replace(tokens, length=n_read) if n_read else tokens


def without_encoder_folder(trained: Classifier) -> Classifier:
    """Return a classifier that knows a local encoder only by its folder's own name."""
    if not (name := encoder_name(trained)):
        return trained
    network = next(_parts(trained, Network), None)
    if network and network.windows:
        is_on_hub = network.revision is not None
    else:  # the model does not say where it came from
        is_on_hub = bool(HUB_NAME.fullmatch(name)) and not os.path.isdir(name)
    return trained if is_on_hub else _renamed(trained, os.path.basename(os.path.abspath(name)))


def _renamed(classifier: Any, name: str) -> Any:
    renamed = copy.copy(classifier)
    if hasattr(renamed, "encoder"):
        renamed.encoder = name
    for key in vars(renamed).keys() & {"estimator", "estimator_"}:
        setattr(renamed, key, _renamed(getattr(renamed, key), name))
    return renamed


def _innermost(trained: Any) -> Classifier:
    """Return the classifier itself, or the one whose decisions it makes."""
    return getattr(trained, "estimator_", trained)


def _parts(value: Any, kind: type[T]) -> Iterator[T]:
    """Yield all parts of this kind in a trained classifier."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Classifier):
        yield from _parts(getattr(_innermost(value), "model_", None), kind)
    elif isinstance(value, list):
        for each in value:
            yield from _parts(each, kind)
    elif is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in fields(value)], kind)
