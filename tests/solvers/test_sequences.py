from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from mlf.solvers.sequences import split_at_spaces


def lists(sequences, names):
    return [[names[k] for k in sequences.items[a:b]] for a, b in pairwise(sequences.ends)]


@pytest.mark.parametrize("n_texts", [0, 1, 300])
def test_splitting_pairing_and_counting_agree_with_plain_python(n_texts):
    rng = np.random.default_rng(n_texts)
    alphabet = np.array([*"abcé火\0\ud800  \t\n"], object)
    texts = ["".join(rng.choice(alphabet, rng.integers(60))) for _ in range(n_texts)]
    expected = [text.split() for text in texts]
    sequences, lines = split_at_spaces(texts)
    tokens = lines.split("\n")[:-1]
    assert lists(sequences, tokens) == expected and len(set(tokens)) == len(tokens)

    pairs, members = sequences.pairs()
    names = [(tokens[a], tokens[b]) for a, b in members]
    assert lists(pairs, names) == [[*pairwise(each)] for each in expected]
    assert len(set(names)) == len(names)

    owners = rng.integers(20, size=n_texts)
    held = {(token, owner) for own, owner in zip(expected, owners, strict=True) for token in own}
    n_owners = Counter(token for token, _ in held)
    assert sequences.n_holders(owners).tolist() == [n_owners[token] for token in tokens]

    counts = sequences.counts(np.arange(len(tokens)) - 1, max(len(tokens) - 1, 0))
    assert counts.toarray().tolist() == [[own.count(t) for t in tokens[1:]] for own in expected]
