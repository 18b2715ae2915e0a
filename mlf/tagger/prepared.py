"""Training rows as features, on which any number of classifiers may be fitted."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlf.core.arrays import Labels, LabelSets, Matrix, as_labels
from mlf.core.meanings import NOTHING_KNOWN
from mlf.core.named_inputs import Features, matrix_of, stack_rows, with_columns
from mlf.data.dataset import Dataset, align, concatenate
from mlf.data.taxonomy import Taxonomy, label_texts
from mlf.errors import InputError
from mlf.features.block import FeatureSettings
from mlf.features.featurizer import Featurizer
from mlf.features.identifiers import masked
from mlf.features.inputs import without_identifiers
from mlf.features.profile import Profile
from mlf.features.selection import select_words
from mlf.features.sources import LEAST_SOURCES, Sources
from mlf.splits.building import build_split
from mlf.splits.examples import Examples, appended, with_validation
from mlf.splits.repeats import repeats
from mlf.splits.split import Role, Split
from mlf.splits.texts import Texts
from mlf.tagger.label_meanings import meanings_of, teaching_rows
from mlf.tagger.row_choices import split_of
from mlf.tagger.text_features import choose_text_features

log = logging.getLogger("mlf")


@dataclass(frozen=True)
class Prepared:
    """The `examples` have all the words, of which `kept` marks those that tell most."""

    featurizer: Featurizer
    examples: Examples
    label_names: tuple[str, ...]
    origin: dict[str, Any]
    kept: Labels | None
    seconds: float
    taxonomy: Taxonomy | None
    profile: Profile | None
    counts: Labels | None = None  # marks, among the rows as they were read, those that are here

    @classmethod
    def of(
        cls,
        train: Dataset,
        duplicates: str | None,
        valid: Dataset | None,
        n_jobs: int | None,
        taxonomy: Taxonomy | None = None,
        *,
        reads_labels: bool = False,
        wanted: Sequence[str] = (),
        budget: float | None = None,
        keep_words: int | None = None,
        **given: Any,
    ) -> "Prepared":
        """Fit the features, choosing those of their settings that are not `given`.

        `wanted` are the blocks that the classifier asks for, and `budget` its seconds.
        """
        if given.get("is_private") and "min_count" not in given:
            given |= {"min_count": LEAST_SOURCES, "hashes_rare_words": True}
        started, settings = time.monotonic(), FeatureSettings(**given)
        origin: dict[str, Any] = {"data": train.source, "rows": len(train)}
        origin["data_digest"] = train.digest
        if settings.is_private:
            train = without_identifiers(train)
        elif train.texts is not None:
            train = replace(train, texts=Texts(train.texts))
        split, sources = _split_and_sources(train, duplicates, taxonomy, settings.is_private)
        if told := [
            name for name in ("groups", "times", "weights") if getattr(train, name) is not None
        ]:
            origin["trained_with"] = told
        if settings.only_tokens and train.texts is not None and train.values.nnz:
            log.warning("an encoder reads only the text; mlf auto takes the other columns too")
        if train.texts is not None and not settings.only_tokens:
            tokens = {key: given.pop(key) for key in ("encoder", "max_length") if key in given}
            settings = choose_text_features(train, split, given, wanted, budget, n_jobs)
            settings = replace(settings, **tokens)
            origin |= {key: getattr(settings, key) for key in ("lead", "stop_words", "characters")}
        rows, own_split = train, split
        if taxonomy and (teaching := teaching_rows(train, taxonomy)):
            rows, split = (
                concatenate([train, teaching[0]]),
                appended(split, teaching[1], Role.TRAINING),
            )
            rows = replace(rows, texts=[*(train.texts or ()), *(teaching[0].texts or ())])
        if not len(train):  # what one label's text alone holds is then the best evidence
            settings = replace(settings, min_gram_count=1)
        featurizer, X = Featurizer.fit(rows, replace(settings, sources=sources))
        _tell_if_most_words_are_hashed(featurizer, matrix_of(X))
        profile = None
        if settings.is_private and len(train):  # only a model that is put to use is monitored
            profile = Profile.of(train, featurizer, own_split, sources)
        meanings = (
            meanings_of(train, taxonomy, featurizer) if taxonomy or reads_labels else NOTHING_KNOWN
        )
        blocks, select = featurizer.columns(), None
        is_word = np.ones(X.shape[1], bool)
        is_word[blocks.get("numbers", [])] = False
        if keep_words is not None and keep_words < is_word.sum():
            select = partial(select_words, is_word=is_word, n_kept=keep_words)
        kept = select(matrix_of(X), split.Y) if select else None
        if valid is not None:
            unknown = valid.unknown_as(train.label_names) if valid.unsure else None
            Y = _labels_as(valid, train.label_names)
            held_out = build_split(Y, weights=valid.weights, unknown=unknown)
            if not held_out.Y.sum():
                raise InputError("no row has a label of the training data", valid.source)
            origin["valid_digest"] = valid.digest
            X = stack_rows([X, featurizer(valid)])
            split = with_validation(split, held_out)
        examples, seconds = (
            Examples(X, split, blocks, select, meanings),
            time.monotonic() - started,
        )
        names = train.label_names
        return cls(featurizer, examples, names, origin, kept, seconds, taxonomy, profile)

    def arrays(self, other: Dataset) -> tuple[Features, LabelSets]:
        """Return other rows' features and labels. Labels that training lacks follow the rest."""
        names = list(dict.fromkeys([*self.label_names, *other.label_names]))
        return with_columns(self.featurizer(other), self.kept), _labels_as(other, names)


def _split_and_sources(
    train: Dataset, duplicates: str | None, taxonomy: Taxonomy | None, is_private: bool
) -> tuple[Split, Sources]:
    """Repeats are one source even where they are held out apart."""
    public = tuple(masked(text) for _, text, _ in label_texts(train.label_names, taxonomy))
    if not len(train):
        return Split(as_labels(train.labels)), Sources(public=public)
    if not is_private:
        return split_of(train, duplicates), Sources()
    found = repeats(train.texts, train.values)
    return split_of(train, duplicates, found), Sources.of(train, found, public)


def _tell_if_most_words_are_hashed(featurizer: Featurizer, X: Matrix) -> None:
    words = featurizer.words
    if words and words.n_buckets and 2 * X[:, words.buckets].nnz > X[:, words.parts()["words"]].nnz:
        cause = f"most words are in fewer than {LEAST_SOURCES} distinct rows, and so are hashed"
        log.info("%s; --min-count 1 keeps them readable", cause)


def _labels_as(rows: Dataset, names: Sequence[str]) -> LabelSets:
    return as_labels(align(rows.labels, rows.label_names, names))
