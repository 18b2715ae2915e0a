"""Snowball's stemmers: compiled where PyStemmer has a wheel, and else the same ones in Python."""

from collections.abc import Sequence
from functools import partial

from mlf.errors import InputError

try:
    import Stemmer

    _algorithms, _stemmer = Stemmer.algorithms, partial(Stemmer.Stemmer, maxCacheSize=0)
except ImportError:
    import snowballstemmer

    _algorithms, _stemmer = snowballstemmer.algorithms, snowballstemmer.stemmer


def languages() -> list[str]:
    """Return the languages that have a stemmer."""
    return sorted(_algorithms())


def check_language(language: str) -> None:
    """Refuse a language that has no stemmer."""
    if language != "none" and language not in languages():
        known = ", ".join(languages())
        raise InputError(f"language must be none or one of {known}, not {language!r}")


def stem_words(words: Sequence[str], language: str) -> list[str]:
    return _stemmer(language).stemWords(words)
