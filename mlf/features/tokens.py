"""A pretrained encoder's tokens, which travel beside the matrix of features."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlf.core.named_inputs import TokenSequences, as_sequences
from mlf.core.stored import require, stored
from mlf.data.dataset import Dataset
from mlf.encoders.pretrained import reading, require_extra
from mlf.encoders.settings import MAX_LENGTH
from mlf.encoders.source import pretrained
from mlf.encoders.windows import Windows
from mlf.errors import InputError
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs

BATCH = 500  # texts; the tokenizer keeps much beside their tokens

log = logging.getLogger("mlf")


@stored("Tokens")
@dataclass(frozen=True)
class Tokens:
    """`tokenizer` is the JSON of the tokenizers library, in UTF-8. Texts are cut at `length`.

    The `prompt` stands before each text, and counts toward its length.
    """

    tokenizer: NDArray[np.uint8]
    length: int
    prompt: str = ""

    @classmethod
    def fit(
        cls, rows: Dataset, settings: FeatureSettings
    ) -> "tuple[Tokens, TokenSequences] | None":
        if settings.encoder is None:
            return None
        if rows.texts is None:
            raise InputError("an encoder needs text, and there is none", rows.source)
        own = pretrained(settings.encoder)
        tokenizer = np.frombuffer(own.tokenizer, np.uint8)
        fitted = cls(tokenizer, settings.max_length or MAX_LENGTH, own.prompt)
        tokens, n_cut = fitted.tokenize(rows)
        if n_cut:
            fitted.tell(n_cut, len(rows))
        return fitted, tokens

    def __call__(self, rows: Dataset) -> TokenSequences:
        return self.tokenize(rows)[0]

    def tell(self, n_cut: int, n_texts: int) -> None:
        log.info(f"{n_cut:,} of {n_texts:,} texts were cut at the limit of {self.length:,} tokens")

    def tokenize(self, rows: Dataset) -> tuple[TokenSequences, int]:
        """Return the tokens, and how many of the texts were cut."""
        texts, tokens, n_cut = rows.texts or [], [], 0
        for first in range(0, len(texts), BATCH):
            prompted = (self.prompt + text for text in texts[first : first + BATCH])
            own = [text.encode(errors="replace").decode() for text in prompted]
            found = self._tokenizer.encode_batch_fast(own)
            tokens += [np.array(each.ids[: self.length]) for each in found]
            n_cut += sum(bool(each.overflowing) for each in found)
        return as_sequences(tokens), n_cut

    def windows(self) -> Windows:
        """Return windows as long as the texts are cut, which is how files before format 5 read."""
        with reading("the tokenizer"):
            return Windows.framed(self.length, self._tokenizer, self.prompt)

    @cached_property
    def _tokenizer(self) -> Any:
        require_extra()
        from tokenizers import Tokenizer

        with reading("the tokenizer"):
            tokenizer = Tokenizer.from_str(self.tokenizer.tobytes().decode())
            tokenizer.no_padding()
            tokenizer.enable_truncation(self.length)
        return tokenizer

    def check(self, inputs: Inputs) -> None:
        require(inputs.has_text and 0 < self.length <= 2**20, "the tokens do not fit the data")
        require(self._tokenizer.get_vocab_size(), "the tokenizer has no vocabulary")
