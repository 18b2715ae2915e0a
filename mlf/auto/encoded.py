"""`auto` with an encoder: its embeddings are features, and its fine-tuned self votes too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.auto.blend import Blend
from mlf.auto.ensemble import Ensemble
from mlf.core.arrays import Floats, Ints, Matrix, as_matrix, dense, log_odds
from mlf.core.stored import require, require_indices, stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.marginals import Marginals
from mlf.encoders.network import Network, Tuned
from mlf.models.encoder import WIDTH
from mlf.second_stage.model import TwoStageModel

LOWEST = -9.0  # the logit of a label that is no candidate


@stored("Encoded")
@dataclass(frozen=True)
class Encoded:
    """The model `stack` takes the columns that are not `tokens`, and after them any embeddings.

    If the encoder is `Tuned`, the model `joined` takes the logits of both as its features. Files
    of format 3 have a `blend` for that, and a `decoder` that gives the stack's probabilities.
    """

    stack: TwoStageModel
    tokens: Ints
    encoder: Tuned | Network | None
    blend: Blend | None = None
    decoder: Decoder | None = None
    joined: TwoStageModel | None = None

    @property
    def window(self) -> Window:
        return self.stack.window

    @property
    def width(self) -> int:
        return max(self.stack.width, WIDTH, len(self._ensemble.support.counts))

    @property
    def network(self) -> Network | None:
        return self.encoder.network if isinstance(self.encoder, Tuned) else self.encoder

    @property
    def _ensemble(self) -> Any:
        return self.stack.first

    def given(self, X: Matrix) -> Any:
        X, tokens = without_tokens(X, self.tokens)
        if self.network is None:
            return self.stack.given(X)
        texts = self.network.texts(tokens)
        joint = self.stack.given(with_embeddings(X, self.network.embed(texts)))
        if self.joined and isinstance(self.encoder, Tuned):
            marginals = joint.marginals(self.window)
            return self.joined.given(both_logits(marginals, self.encoder.logits(texts)))
        if self.blend and self.decoder and isinstance(self.encoder, Tuned):
            scores = self.decoder.apply(joint, "threshold", 1.0, scores=True).scores
            logits = np.stack([log_odds(dense(scores)), self.encoder.logits(texts)], axis=2)
            return self.blend.given(logits, self._ensemble.support)
        return joint

    def check(self, n_features: int, n_labels: int) -> None:
        require_indices("the tokens' columns", self.tokens, n_features, None)
        require((np.diff(self.tokens) == 1).all(), "the tokens' columns are out of order")
        require(isinstance(self.stack.first, Ensemble), "an encoder stands before no ensemble")
        n_dimensions = self.network.n_dimensions if self.network else 0
        self.stack.check(n_features - len(self.tokens) + n_dimensions, n_labels)
        if isinstance(self.encoder, Tuned):
            self.encoder.check(len(self.tokens), n_labels)
        elif self.encoder:
            self.encoder.check(len(self.tokens))
        if self.joined:
            fits = isinstance(self.encoder, Tuned) and self.joined.window == self.window
            require(fits, "the encoder does not fit the second stage")
            self.joined.check(2 * n_labels, n_labels)
        if self.blend:
            fits = bool(self.decoder and self.decoder.window == self.window)
            require(fits and isinstance(self.encoder, Tuned), "the blend lacks a part")
            self.blend.check()
        if self.decoder:
            self.decoder.check(n_labels)


def without_tokens(X: Matrix, tokens: Ints) -> tuple[Matrix, Matrix]:
    """Return the other columns, and the tokens, which lie side by side."""
    X, first, stop = sparse.csr_array(X), tokens[0], tokens[-1] + 1
    return as_matrix(sparse.hstack([X[:, :first], X[:, stop:]], "csr")), X[:, first:stop]


def with_embeddings(X: Matrix, embeddings: Floats) -> Matrix:
    return as_matrix(sparse.hstack([X, sparse.csr_array(embeddings)], "csr"))


def both_logits(marginals: Marginals, of_encoder: Floats) -> Floats:
    """Return each label's logit by the `marginals`, and then each one's by the encoder."""
    assert marginals.candidates
    own = log_odds(marginals.candidates.spread(marginals.by_label()).toarray())
    return as_matrix(np.c_[np.maximum(own, LOWEST), of_encoder])
