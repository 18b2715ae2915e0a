"""The stack with an encoder: its frozen embeddings before it, and its fine-tuned self beside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.auto.blend import Blend
from mlf.auto.stack import Stack
from mlf.core.arrays import Floats, Ints, Matrix, as_matrix, dense, log_odds
from mlf.core.stored import require, require_indices, stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.encoders.network import Network, Tuned
from mlf.models.encoder import WIDTH


@stored("Encoded")
@dataclass(frozen=True)
class Encoded:
    """The `stack` takes the columns that are not `tokens`, and after them any embeddings.

    With a `blend`, the encoder is `Tuned`, and `decoder` gives the stack's probabilities.
    """

    stack: Stack
    tokens: Ints
    encoder: Tuned | Network | None
    blend: Blend | None = None
    decoder: Decoder | None = None

    @property
    def window(self) -> Window:
        return self.stack.first.window

    @property
    def width(self) -> int:
        return max(self.stack.width, WIDTH, len(self.stack.first.support.counts))

    @property
    def network(self) -> Network | None:
        return self.encoder.network if isinstance(self.encoder, Tuned) else self.encoder

    def given(self, X: Matrix) -> Any:
        X, tokens = split(X, self.tokens)
        if self.network is None:
            return self.stack.given(X)
        texts = self.network.texts(tokens)
        joint = self.stack.given(with_embeddings(X, self.network.embed(texts)))
        if not (self.blend and self.decoder and isinstance(self.encoder, Tuned)):
            return joint
        scores = self.decoder.apply(joint, "threshold", 1.0, scores=True).scores
        logits = part_logits(scores, self.encoder.logits(texts))
        return self.blend.given(logits, self.stack.first.support)

    def check(self, n_features: int, n_labels: int) -> None:
        require_indices("the tokens' columns", self.tokens, n_features, None)
        require((np.diff(self.tokens) == 1).all(), "the tokens' columns are out of order")
        n_dimensions = self.network.n_dimensions if self.network else 0
        self.stack.check(n_features - len(self.tokens) + n_dimensions, n_labels)
        if isinstance(self.encoder, Tuned):
            self.encoder.check(len(self.tokens), n_labels)
        elif self.encoder:
            self.encoder.check(len(self.tokens))
        if self.blend:
            fits = self.decoder and self.decoder.window == self.window
            require(fits and isinstance(self.encoder, Tuned), "the blend lacks a part")
            self.blend.check()
        if self.decoder:
            self.decoder.check(n_labels)


def split(X: Matrix, tokens: Ints) -> tuple[Matrix, Matrix]:
    """Return the other columns, and the tokens, which lie side by side."""
    X, first, stop = sparse.csr_array(X), tokens[0], tokens[-1] + 1
    return as_matrix(sparse.hstack([X[:, :first], X[:, stop:]], "csr")), X[:, first:stop]


def with_embeddings(X: Matrix, embeddings: Floats) -> Matrix:
    return as_matrix(sparse.hstack([X, sparse.csr_array(embeddings)], "csr"))


def part_logits(stack_proba: Matrix, encoder_logits: Floats) -> Floats:
    return np.stack([log_odds(dense(stack_proba)), encoder_logits], axis=2)
