"""What an encoder's name stands for: files to read, or what a trained model has kept of them."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

from mlf.encoders.network import Network
from mlf.encoders.pretrained import locate, read_pooling, read_tokenizer, revision_of


class Pretrained(NamedTuple):
    """`tokenizer` is JSON, in UTF-8. The `prompt` stands before each text."""

    network: Network
    tokenizer: bytes
    prompt: str

    def on(self, device: str | None) -> Network:
        return replace(self.network, device=device)


class KeptEncoder(str):
    """An encoder's name, which carries the encoder itself wherever settings take a name."""

    pretrained: Pretrained

    def __deepcopy__(self, memo: Any) -> Self:  # as `clone` makes of each setting
        return self


def pretrained(name: str) -> Pretrained:
    """Return the whole encoder, which is read once for each version of its files."""
    if isinstance(name, KeptEncoder):
        return name.pretrained
    files = sorted(locate(name).glob("*.*"))
    return _read(name, tuple((file.resolve(), file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=1)
def _read(name: str, version: Any) -> Pretrained:
    from mlf.encoders.modules import read_pretrained

    config, weights = read_pretrained(name)
    own = read_tokenizer(name)
    bare = Network(json.dumps(config), weights, None, revision=revision_of(name))
    pooling = read_pooling(name, bare.n_hidden, own.windows)
    return Pretrained(
        replace(bare, pooling=pooling, windows=own.windows), own.tokenizer, own.prompt
    )
