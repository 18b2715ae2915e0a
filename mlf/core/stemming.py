"""Snowball's stemmers: compiled where PyStemmer has a wheel, and else the same ones in Python."""

from collections.abc import Sequence
from functools import partial

try:
    import Stemmer

    _algorithms, _stemmer = Stemmer.algorithms, partial(Stemmer.Stemmer, maxCacheSize=0)
except ImportError:
    import snowballstemmer

    _algorithms, _stemmer = snowballstemmer.algorithms, snowballstemmer.stemmer


def languages() -> list[str]:
    """Return the languages that have a stemmer."""
    return sorted(_algorithms())


def stem_words(words: Sequence[str], language: str) -> list[str]:
    return _stemmer(language).stemWords(words)
