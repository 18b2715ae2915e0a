"""How the vectors of a text's tokens become its embedding."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, ndtr

from mlf.core.arrays import Floats
from mlf.core.stored import require, require_shape, stored

# By their names in sentence-transformers.
MODES = "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
# By their names in torch.
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: x.clip(0),
    "GELU": lambda x: x * ndtr(x),
    "SiLU": lambda x: x * expit(x),
    "Sigmoid": expit,
}


def unit(vectors: Floats) -> Floats:
    """Return the rows at length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@stored("DenseLayer")
@dataclass(frozen=True)
class DenseLayer:
    """`weights` are outputs by inputs. If it `normalises`, its input is first put to length 1."""

    weights: Floats
    bias: Floats
    activation: str
    normalises: bool

    def __call__(self, X: Floats) -> Floats:
        # Without BLAS, whose rounding would depend on the other rows of a batch.
        product = np.einsum("ni,oi->no", unit(X) if self.normalises else X, self.weights)
        return ACTIVATIONS[self.activation](product + self.bias)


@stored("Pooling")
@dataclass(frozen=True)
class Pooling:
    """The `modes` side by side, then the `layers`, then the first `n_kept` numbers, at length 1.

    The first `n_skipped` tokens, which are a prompt's, are not pooled.
    """

    modes: list[str] = field(default_factory=lambda: ["mean"])
    layers: list[DenseLayer] = field(default_factory=list)
    n_skipped: int = 0
    n_kept: int | None = None

    def embeddings(self, X: Floats) -> Floats:
        """`X` holds the modes side by side, as `Tagging` pools them on its device."""
        for layer in self.layers:
            X = layer(X)
        return unit(X[:, : self.n_kept])

    def n_outputs(self, n_hidden: int) -> int:
        width = len(self.layers[-1].bias) if self.layers else len(self.modes) * n_hidden
        return min(width, self.n_kept or width)

    def check(self, n_hidden: int) -> None:
        require(self.modes and {*MODES} >= {*self.modes}, "an unknown kind of pooling")
        require(self.n_skipped >= 0, "a wrong length of the prompt")
        require(self.n_kept is None or self.n_kept > 0, "a wrong size of the embedding")
        width = len(self.modes) * n_hidden
        for layer in self.layers:
            require(layer.activation in ACTIVATIONS, "an unknown activation")
            require_shape("a dense layer", layer.weights, None, width)
            require_shape("a dense layer's bias", layer.bias, width := len(layer.weights))
