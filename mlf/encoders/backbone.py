"""What describes a pretrained encoder, without the means to run it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlf.encoders.pooling import Pooling
from mlf.encoders.windows import Windows

# Half precision halves the model file, and is finer than the bfloat16 that products are taken in.
Weights = dict[str, NDArray[np.float16]]


@dataclass(frozen=True)
class Backbone:
    """`config` is JSON, for transformers. It runs on `device` if the machine has that.

    `revision` is the commit on the Hub that the pretrained weights came from. Before format 5
    there were no `windows`, and the tokenizer cut every text to one.
    """

    config: str
    weights: Weights
    device: str | None
    pooling: Pooling = field(default_factory=Pooling)
    revision: str | None = None
    windows: Windows | None = None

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

    def record(self) -> dict[str, Any]:
        found = {"encoder_revision": self.revision, "max_length": self.n_read}
        return {key: value for key, value in found.items() if value}

    @property
    def n_read(self) -> int | None:
        """The most tokens that it reads of a text, if a budget has lowered that."""
        return self.windows.n_read if self.windows else None

    @property
    def n_learned(self) -> int:
        """The number of weights beside the table of token vectors."""
        return (
            sum(map(np.size, self.weights.values())) - self.settings["vocab_size"] * self.n_hidden
        )
