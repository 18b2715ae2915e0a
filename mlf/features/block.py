"""What a block of features is, and the settings that blocks are fitted with."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from mlf.core.arrays import Ints, Matrix
from mlf.data.dataset import Dataset
from mlf.features.inputs import Inputs
from mlf.features.sources import Sources


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    """docs/data.md explains most of them. The defaults are the papers' features.

    Attributes
    ----------
    min_count, sources
        A word must have so many sources to be stored.
    min_pair_count, min_gram_count
        A pair of words or an n-gram must be in so many texts.
    is_private
        Whether identifiers are masked, and `min_count` holds for pairs and categories too.
    hashes_rare_words
        Whether words of fewer sources may share a few columns, in place of being left out.
    """

    language: str = "english"
    weighting: str = "tfidf"
    lead: float = 0.0
    stop_words: bool = True
    characters: bool = False
    word_pairs: bool = False
    min_count: int = 1
    sources: Sources = field(default=Sources(), compare=False)
    is_private: bool = False
    hashes_rare_words: bool = False
    min_pair_count: int = 2
    min_gram_count: int = 2
    standardize: bool = True
    encoder: str | None = None
    max_length: int | None = None
    only_tokens: bool = False


@runtime_checkable
class Block(Protocol):
    """Columns of one kind, fitted on training rows.

    Its class has `fit(rows, settings)`, which returns the block and the rows' features, or None
    if the rows or the settings call for no such block.
    """

    def __call__(self, rows: Dataset) -> Matrix:
        """Return the features of rows that have the training data's columns, as a `csr_array`."""

    def names(self, inputs: Inputs) -> list[str]:
        """Return each feature's name."""

    def parts(self) -> dict[str, Ints]:
        """Return its features' numbers, by the name under which a model asks for them."""

    def check(self, inputs: Inputs) -> None: ...
