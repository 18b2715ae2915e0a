"""From rows as read to the matrix that models take. Everything is fitted on training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Ints, Matrix, as_matrix
from mlf.core.named_inputs import Features, NamedInputs, TokenSequences
from mlf.core.stored import require, stored
from mlf.data.dataset import Dataset, move_columns
from mlf.errors import InputError
from mlf.features.block import Block, FeatureSettings
from mlf.features.categories import Categories
from mlf.features.characters import Characters
from mlf.features.inputs import Inputs, without_identifiers, without_rare_categories
from mlf.features.numbers import Numbers, is_mostly_filled
from mlf.features.tokens import Tokens
from mlf.features.words import Words
from mlf.splits.texts import Texts

BLOCKS: tuple[Any, ...] = (Words, Characters, Numbers, Categories)


@stored("Featurizer")
@dataclass(frozen=True)
class Featurizer:
    """Blocks of features. `places` gives the column of each of their features in turn.

    What is made of the text comes first. The data's own columns follow in the data's order.
    With `masks`, identifiers are masked first. What the blocks name had `min_count` sources.
    With a `tokenizer`, the matrix comes with the texts' tokens.
    """

    inputs: Inputs
    blocks: list[Block]
    places: Ints
    dense: bool
    masks: bool
    min_count: int
    tokenizer: Tokens | None = None

    @classmethod
    def fit(
        cls, data: Dataset, settings: FeatureSettings | None = None
    ) -> "tuple[Featurizer, Features]":
        """Return the featurizer, and the features of the same rows."""
        settings = settings or FeatureSettings()
        width = data.values.shape[1]
        if settings.is_private:
            data = without_identifiers(data)
            data = without_rare_categories(data, settings.sources, settings.min_count)
        inputs = Inputs.of(data)
        rows = _cut_once(inputs.select(data))
        tokenizer, tokens = Tokens.fit(rows, settings) or (None, None)
        privacy = settings.is_private, settings.min_count if settings.is_private else 1
        if settings.only_tokens:
            featurizer = cls(inputs, [], np.zeros(0, np.int32), False, *privacy, tokenizer)
            return featurizer, featurizer._join([], tokens)
        fitted = [pair for kind in BLOCKS if (pair := kind.fit(rows, settings))]
        if not any(X.shape[1] for _, X in fitted):
            cause = "there is no text and no feature to learn from"
            if data.values.shape[1] < width:
                cause = f"no category is in {settings.min_count} distinct rows; see --min-count"
            raise InputError(cause, data.source)
        blocks = [block for block, _ in fitted]
        ranks = [getattr(block, "columns", np.full(X.shape[1], -1)) for block, X in fitted]
        places = np.argsort(np.argsort(np.concatenate(ranks), kind="stable")).astype(np.int32)
        only_numbers = all(isinstance(block, Numbers) for block in blocks)
        dense = not inputs.has_text and (only_numbers or is_mostly_filled(rows.values))
        featurizer = cls(inputs, blocks, places, dense, *privacy, tokenizer)
        return featurizer, featurizer._join([X for _, X in fitted], tokens)

    def __call__(self, data: Dataset) -> Features:
        """Return the features. Words, categories and indices unseen in training are left out."""
        rows = self.rows(data)
        tokens = self.tokenizer(rows) if self.tokenizer else None
        return self._join([block(rows) for block in self.blocks], tokens)

    def rows(self, data: Dataset) -> Dataset:
        """Return the rows as the blocks read them: masked, and with the columns of training."""
        return _cut_once(self.inputs.select(without_identifiers(data) if self.masks else data))

    @property
    def words(self) -> Words | None:
        return next((block for block in self.blocks if isinstance(block, Words)), None)

    @property
    def numbers(self) -> Numbers | None:
        return next((block for block in self.blocks if isinstance(block, Numbers)), None)

    def _join(self, matrices: list[Matrix], tokens: TokenSequences | None) -> Features:
        if tokens is not None:
            nothing = sparse.csr_array((len(tokens), 0), dtype=np.float32)
            return NamedInputs(self._join(matrices, None) if matrices else nothing, tokens)
        X = matrices[0]
        if matrices[1:]:
            X = sparse.hstack(matrices, "csr", dtype=np.float32)
            if (np.diff(self.places) < 0).any():
                X = move_columns(X, self.places[X.indices], len(self.places))
        return as_matrix(X.toarray() if self.dense else X)

    def names(self) -> list[str]:
        """Return each feature's name: a term, a column's name or an index."""
        names = [name for block in self.blocks for name in block.names(self.inputs)]
        return [names[at] for at in np.argsort(self.places)]

    def columns(self) -> dict[str, Ints]:
        """Return the columns of each named block, such as "words" or "numbers"."""
        found: dict[str, Ints] = {}
        first = 0
        for parts in (block.parts() for block in self.blocks):
            found |= {name: self.places[first + own] for name, own in parts.items()}
            first += sum(map(len, parts.values()))
        return found

    def check(self) -> None:
        self.inputs.check()
        for block in filter(None, (*self.blocks, self.tokenizer)):
            block.check(self.inputs)
        width = sum(len(own) for block in self.blocks for own in block.parts().values())
        whole = self.places.ndim == 1 and np.array_equal(np.sort(self.places), np.arange(width))
        require(
            (width or self.tokenizer) and whole, "the blocks of features do not fit their columns"
        )


def _cut_once(rows: Dataset) -> Dataset:
    """Return rows whose texts the blocks cut up only once between them."""
    return rows if rows.texts is None else replace(rows, texts=Texts.of(rows.texts))
