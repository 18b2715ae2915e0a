"""What is known of the labels beside the rows that have them."""

from typing import NamedTuple

from mlf.core.arrays import Ints, Labels
from mlf.core.label_rules import LabelRules
from mlf.core.named_inputs import Features

WORD, PAIR, GRAM, OTHER = range(4)  # what a column of features stands for


class LabelTexts(NamedTuple):
    """The labels' names and descriptions, each featurized as a row of the data would be.

    Attributes
    ----------
    X, owners, is_name
        For each text: its features, its label, and whether it is a name or a description.
    n_words
        Each text's number of distinct stems, also those that are no feature.
    kinds
        For each column of the matrix: `WORD`, `PAIR` of words, character `GRAM` or `OTHER`.
    """

    X: Features
    owners: Ints
    is_name: Labels
    n_words: Ints
    kinds: Ints


class Meanings(NamedTuple):
    """`rowless` marks the labels that only a taxonomy has; without one it is None."""

    texts: LabelTexts | None = None
    rules: LabelRules | None = None
    rowless: Labels | None = None


NOTHING_KNOWN = Meanings()
