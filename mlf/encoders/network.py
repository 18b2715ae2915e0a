"""An encoder's weights as arrays, frozen or fine-tuned, and what they make of texts."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlf.core.arrays import Floats
from mlf.core.named_inputs import Tokenized
from mlf.core.stored import require, require_shape, stored
from mlf.encoders.pooling import Pooling
from mlf.encoders.pretrained import (
    ARCHITECTURES,
    n_positions,
    read_pooling,
    require_extra,
    revision_of,
)
from mlf.errors import InputError

if TYPE_CHECKING:
    from mlf.encoders.modules import Reader

# Half precision halves the model file, and is finer than the bfloat16 that products are taken in.
Weights = dict[str, NDArray[np.float16]]


@stored("Network")
@dataclass(frozen=True)
class Network:
    """`config` is JSON, for transformers. It runs on `device` if the machine has that.

    `revision` is the commit on the Hub that the pretrained weights came from.
    """

    config: str
    weights: Weights
    device: str | None
    pooling: Pooling = field(default_factory=Pooling)
    revision: str | None = None

    @classmethod
    def pretrained(cls, name: str, device: str | None) -> "Network":
        require_extra()
        from mlf.encoders.modules import read_pretrained

        config, weights = read_pretrained(name)
        bare = cls(json.dumps(config), weights, device, revision=revision_of(name))
        return replace(bare, pooling=read_pooling(name, bare.n_hidden))

    @cached_property
    def settings(self) -> dict[str, Any]:
        return json.loads(self.config)

    @property
    def n_hidden(self) -> int:
        """The size of a token's vector."""
        return self.settings.get("hidden_size") or self.settings["dim"]

    @property
    def n_dimensions(self) -> int:
        """The size of an embedding."""
        return self.pooling.n_outputs(self.n_hidden)

    def record(self) -> dict[str, str]:
        return {"encoder_revision": self.revision} if self.revision else {}

    @property
    def n_learned(self) -> int:
        """The number of weights beside the table of token vectors."""
        return (
            sum(map(np.size, self.weights.values())) - self.settings["vocab_size"] * self.n_hidden
        )

    @property
    def has_gpu(self) -> bool:
        from mlf.encoders.modules import device_of

        return device_of(self.device).type != "cpu"

    def checked(self, texts: Tokenized) -> Tokenized:
        """Refuse tokens that another encoder's tokenizer has made."""
        longest, n_tokens = n_positions(self.settings), self.settings["vocab_size"]
        if any(len(text) > longest or text.max() >= n_tokens for text in texts):
            raise InputError("the model's tokenizer does not fit its encoder")
        return texts

    def embed(self, texts: Tokenized, n_jobs: int = 1, desc: str = "") -> Floats:
        """Return each text's pooled token vectors, at length 1."""
        return self._reader(self.checked(texts), n_jobs, desc)

    @cached_property
    def _reader(self) -> "Reader":
        from mlf.encoders.modules import Reader, Tagging

        return Reader(Tagging.of(self.settings, self.weights, self.pooling, self.device))

    def check(self) -> None:
        require(self.settings["model_type"] in ARCHITECTURES, "an unknown type of encoder")
        require_extra()
        from mlf.encoders.modules import weight_shapes

        shapes = {name: weight.shape for name, weight in self.weights.items()}
        require(shapes == weight_shapes(self.settings, len(shapes)), "the encoder does not fit")
        self.pooling.check(self.n_hidden)


@stored("Tuned")
@dataclass(frozen=True)
class Tuned:
    """A `network` with the `changes` of fine-tuning, under the `head` that `Tagging` describes."""

    network: Network
    changes: Weights
    head: Floats
    is_tied: bool = False

    def logits(self, texts: Tokenized, n_jobs: int = 1, desc: str = "") -> Floats:
        return self._reader(self.network.checked(texts), n_jobs, desc)

    def merged(self) -> "Tuned":
        """Return the same without the pretrained weights that were changed."""
        weights = self.network.weights | self.changes
        return replace(self, network=replace(self.network, weights=weights), changes={})

    @cached_property
    def _reader(self) -> "Reader":
        from mlf.encoders.modules import Reader, Tagging

        own = self.merged().network
        return Reader(Tagging.of(own.settings, own.weights, self.head, own.device, self.is_tied))

    def check(self, n_labels: int) -> None:
        self.network.check()
        for name, weight in self.changes.items():
            require_shape(name, weight, *self.network.weights[name].shape)
        require_shape("the encoder's head", self.head, 2 * n_labels, self.network.n_hidden + 1)
