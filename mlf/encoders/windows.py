"""Cutting a long text into overlapping windows of the encoder's own length."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlf.core.arrays import Ints
from mlf.core.stored import require, stored

OVERLAP = 8  # two windows share one in so many tokens


@stored("Windows")
@dataclass(frozen=True)
class Windows:
    """Each has at most `size` tokens, and repeats the text's `n_first` and `n_last` ones.

    Those are its special tokens and its prompt. A budget may have left time for only `n_read`
    tokens of a text.
    """

    size: int
    n_first: int = 0
    n_last: int = 0
    n_read: int | None = None

    @classmethod
    def framed(cls, size: int, tokenizer: Any, prompt: str) -> "Windows":
        """Return the windows for a `tokenizer` of the tokenizers library that does not pad."""
        n_last = tokenizer.encode("a").special_tokens_mask[::-1].index(0)
        return cls(size, len(tokenizer.encode(prompt).ids) - n_last, n_last)

    def __call__(self, text: Ints) -> list[Ints]:
        if len(text) <= self.size:
            return [text]
        end = min(len(text), self.n_read or len(text)) - self.n_last
        inner = text[self.n_first : end]
        width = self.size - self.n_first - self.n_last
        shared = width // OVERLAP
        starts = range(0, len(inner) - shared, width - shared)
        return [self.around(inner[at : at + width], text) for at in starts]

    def around(self, tokens: Ints, text: Ints) -> Ints:
        """Return the `tokens` between the first and the last ones of a `text`."""
        return np.concatenate([text[: self.n_first], tokens, text[len(text) - self.n_last :]])

    def check(self, n_positions: int) -> None:
        require(self.n_first >= 0 and self.n_last >= 0, "a wrong frame of the encoder's windows")
        require(self.n_first + self.n_last < self.size, "the encoder has no room for a text")
        require(self.size <= n_positions, "the windows are too long for the encoder")
        require(self.n_read is None or self.n_read >= self.size, "less than a window is read")
