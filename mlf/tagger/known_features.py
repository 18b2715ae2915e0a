"""Finding the rows that hold no feature that a model knows, and so get its commonest labels."""

import json

import numpy as np
from scipy import sparse

from mlf.core.arrays import Ints, Labels
from mlf.core.named_inputs import Features, NamedInputs, matrix_of
from mlf.data.dataset import Dataset
from mlf.features.characters import Characters
from mlf.features.featurizer import Featurizer
from mlf.features.numbers import Numbers
from mlf.features.tokens import Tokens
from mlf.tagger.python_rows import text_rows

_PLAIN, _MARK, _NUMBER, _BUCKET = range(4)  # the kinds of features


class KnownFeatures:
    """Judges rows for one model.

    A number counts unless it is missing, even if it is 0. Punctuation counts only in a text
    without letters: the "?" of a question in another script says nothing about it. Nor does a
    hashed word count, since every word has a hash.
    """

    def __init__(self, width: int, featurizer: Featurizer | None) -> None:
        self.featurizer, self.kinds = featurizer, np.full(width, _PLAIN, np.int8)
        self.special_tokens: list[int] = []
        self.numeric: list[int] = []  # among the columns of the data
        if featurizer is None:
            return
        columns, inputs = featurizer.columns(), featurizer.inputs
        named = {*inputs.layout.features} - {*(inputs.layout.categories or ())}
        numeric = {at for at, name in enumerate(inputs.columns or ()) if name in named}
        if featurizer.words:
            self.kinds[featurizer.words.buckets] = _BUCKET
        for block in featurizer.blocks:
            if isinstance(block, Characters):
                is_mark = [not any(map(str.isalnum, gram)) for gram in block.grams]
                self.kinds[columns["characters"][is_mark]] = _MARK
            elif isinstance(block, Numbers):
                self.kinds[columns["numbers"]] = _NUMBER
                numeric.update(block.columns.tolist())
        self.numeric = sorted(numeric)
        if featurizer.tokenizer:
            self.special_tokens = _special_tokens(featurizer.tokenizer)

    def lacking(self, rows: Dataset, inputs: Features) -> Labels:
        """Return which of the `rows`, whose features are `inputs`, hold nothing to go by."""
        if self.featurizer is None and rows.dense:
            return np.zeros(len(rows), bool)
        X = sparse.csr_array(matrix_of(inputs))
        kinds = np.where(X.data != 0, self.kinds[X.indices], -1)
        lacking = _by_row(kinds == _PLAIN, X.indptr) == 0
        if isinstance(inputs, NamedInputs):
            for row in np.flatnonzero(lacking):
                lacking[row] = np.isin(inputs.tokens[row], self.special_tokens).all()
        if not lacking.any():
            return lacking
        for row in np.flatnonzero(lacking & (_by_row(kinds == _MARK, X.indptr) > 0)):
            lacking[row] = any(map(str.isalpha, rows.texts[row] if rows.texts else ""))
        if self.featurizer and self.numeric:
            values = self.featurizer.inputs.select(rows).values[:, self.numeric]
            lacking &= _by_row(np.isnan(values.data), values.indptr) == len(self.numeric)
        return lacking


def _special_tokens(block: Tokens) -> list[int]:
    """Return the tokens that every text gets and the one for unknown words."""
    tokenizer = json.loads(block.tokenizer.tobytes())
    model, added = tokenizer["model"], tokenizer.get("added_tokens") or ()
    unknown = model["vocab"].get(model["unk_token"]) if model.get("unk_token") else None
    numbers = [unknown, model.get("unk_id"), *(t["id"] for t in added if t["special"])]
    return [*map(int, block(text_rows([""]))[0]), *(n for n in numbers if n is not None)]


def _by_row(marked: Labels, indptr: Ints) -> Ints:
    """Count the marked entries in each row of a sparse matrix."""
    return np.diff(np.concatenate([[0], np.cumsum(marked)])[indptr])
