"""An encoder's weights as arrays, frozen or fine-tuned, and what they make of texts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mlf.core.arrays import Floats
from mlf.core.named_inputs import Tokenized
from mlf.core.stored import require, require_shape, stored
from mlf.encoders.backbone import Backbone, Weights
from mlf.encoders.pretrained import ARCHITECTURES, n_positions, require_extra
from mlf.errors import InputError

if TYPE_CHECKING:
    from mlf.encoders.reader import Reader
    from mlf.encoders.tagging import Tagging

BEST_SHARE = 0.5  # in training, and afterwards unless held-out rows speak against it


@stored("Network")
@dataclass(frozen=True)
class Network(Backbone):
    """A pretrained encoder that embeds texts. It imports torch only when it is run."""

    @property
    def has_gpu(self) -> bool:
        from mlf.encoders.devices import device_of

        return device_of(self.device).type != "cpu"

    def checked(self, texts: Tokenized) -> Tokenized:
        """Refuse tokens that another encoder's tokenizer has made."""
        longest = math.inf if self.windows else n_positions(self.settings)
        n_tokens = self.settings["vocab_size"]
        if any(len(text) > longest or text.max() >= n_tokens for text in texts):
            raise InputError("the model's tokenizer does not fit its encoder")
        return texts

    def embed(self, texts: Tokenized, n_jobs: int = 1, desc: str = "") -> Floats:
        """Return each text's pooled token vectors, as the mean of its windows', at length 1."""
        return self.pooling.embeddings(self._reader(self.checked(texts), n_jobs, desc))

    @cached_property
    def _reader(self) -> "Reader":
        from mlf.encoders.reader import Reader
        from mlf.encoders.tagging import Tagging

        return Reader(Tagging(self))

    def check(self) -> None:
        require(self.settings["model_type"] in ARCHITECTURES, "an unknown type of encoder")
        require_extra()
        from mlf.encoders.modules import weight_shapes

        shapes = {name: weight.shape for name, weight in self.weights.items()}
        require(shapes == weight_shapes(self.settings, len(shapes)), "the encoder does not fit")
        self.pooling.check(self.n_hidden)
        if self.windows:
            self.windows.check(n_positions(self.settings))


@stored("Tuned")
@dataclass(frozen=True)
class Tuned:
    """A `network` with the `changes` of fine-tuning, under the `head` that `Tagging` describes.

    A text's best window has the `best_share` of a label's logit, and the whole text the rest.
    """

    network: Network
    changes: Weights
    head: Floats
    is_tied: bool = False
    best_share: float = BEST_SHARE

    def logits(self, texts: Tokenized, n_jobs: int = 1, desc: str = "") -> Floats:
        return blended(self._reader(self.network.checked(texts), n_jobs, desc), self.best_share)

    def module(self) -> "Tagging":
        from mlf.encoders.tagging import Tagging

        changed = replace(self.network, weights=self.network.weights | self.changes)
        return Tagging(changed, self.head, self.is_tied)

    @cached_property
    def _reader(self) -> "Reader":
        from mlf.encoders.reader import Reader

        return Reader(self.module())

    def check(self, n_labels: int) -> None:
        self.network.check()
        for name, weight in self.changes.items():
            require_shape(name, weight, *self.network.weights[name].shape)
        require_shape("the encoder's head", self.head, 2 * n_labels, self.network.n_hidden + 1)
        require(0 <= self.best_share <= 1, "a wrong share of the best window")


def blended(joined: Any, best_share: float) -> Any:
    """Return the logits, from the array or tensor that `Tagging.join` gives for a head."""
    n_labels = joined.shape[1] // 2
    return joined[:, :n_labels] + best_share * joined[:, n_labels:]
