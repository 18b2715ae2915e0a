"""Choosing from the training texts which features to make of them. docs/data.md has the rules."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlf.data.dataset import Dataset
from mlf.errors import InputError
from mlf.features.block import FeatureSettings
from mlf.features.featurizer import Featurizer
from mlf.features.terms import english_stop_words
from mlf.models.br import rough_walk
from mlf.splits.examples import Examples
from mlf.splits.split import Split
from mlf.splits.texts import Texts
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.budget import Budget
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import MOST_STEPS, enough_folds, race

SHORT, TITLE = 400, 120  # mean characters of a text; below the second, it has no lead
# In characters of all texts: up to these, n-grams are tried on long English texts; are made of
# short or other texts; and are made within a second of a budget.
FEW_CHARACTERS, MOST_CHARACTERS, CHARACTERS_A_SECOND = 3e6, 3e7, 1.5e4
ENGLISH = 0.2  # the least share of stop words in English prose
LEAD = 8.0
LEAST_ROWS, MOST_ROWS, MOST_LABELS = 200, 6000, 200
MOST_JUDGED = 8e6  # characters; the papers' features have no such limit
LEAST_GAIN = 0.005  # a share of the loss
BUDGET_SHARE, FITS_IN_FEATURIZINGS = 0.2, 6


def choose_text_features(
    rows: Dataset,
    split: Split,
    given: dict[str, Any],
    wanted: Sequence[str],
    seconds: float | None,
    n_jobs: int | None,
) -> FeatureSettings:
    """Return the settings. A classifier that has `wanted` characters validates them by itself."""
    texts, budget = rows.texts or [""], Budget(seconds and BUDGET_SHARE * seconds)
    size = sum(map(len, texts))
    is_short, is_large = size < SHORT * len(texts), size > MOST_CHARACTERS
    is_large |= bool(seconds and size > CHARACTERS_A_SECOND * seconds)
    plain = replace(FeatureSettings(stop_words=not is_short), **given)
    rich = replace(FeatureSettings(stop_words=False, characters=True, word_pairs=True), **given)
    most_rows = MOST_ROWS
    if plain.is_private:
        most_rows = min(max(int(MOST_JUDGED * len(texts) / max(size, 1)), LEAST_ROWS), MOST_ROWS)
    trial = _Trial(rows, split, budget, n_jobs, most_rows)
    settings = rich if given.get("characters") else plain
    if "characters" not in given and plain.weighting == "tfidf" and not is_large:
        is_few = size <= FEW_CHARACTERS
        is_sure = is_short or not _is_english(texts) or (is_few and "characters" in wanted)
        if is_sure or (is_few and trial.prefers(rich, plain)):
            settings = rich
    if "lead" in given or settings.weighting != "tfidf" or size < TITLE * len(texts):
        return settings
    words = replace(plain, characters=False) if settings.characters else settings
    if settings.is_private:  # pairs would take most of the time, and follow their words
        words = replace(words, word_pairs=False)
    return replace(settings, lead=LEAD * trial.prefers(replace(words, lead=LEAD), words))


def _is_english(texts: Sequence[str]) -> bool:
    words = " ".join(text[:2000] for text in texts[:: 1 + len(texts) // 500]).lower().split()
    return sum(map(english_stop_words().__contains__, words)) > ENGLISH * len(words)


class _Trial:
    """Compares features by BR's loss on held-out rows. The seed is fixed, for like features."""

    def __init__(
        self, rows: Dataset, split: Split, budget: Budget, n_jobs: int | None, most_rows: int
    ) -> None:
        self.rows, self.budget, self.n_jobs = rows, budget, n_jobs
        self.losses: dict[FeatureSettings, float] = {}
        self.split: Split | None = None
        self.factor: float | None = (
            None  # from the start of the first path of penalties to its best
        )
        if len(rows) < LEAST_ROWS:
            return
        with suppress(InputError):  # groups or times that allow no folds: the defaults stand
            others = np.flatnonzero(~split.estimate_rows)
            self.judged = others[split.take(others).order()][:most_rows]
            split.take(self.judged).folds()
            self.split = split.take(self.judged)
            if len(others) > most_rows:
                taken = rows.take(self.judged)
                kind = type(Texts.of(rows.texts or ()))  # masked texts stay so, and are cut once
                self.rows = replace(taken, texts=kind(taken.texts or ()))
                self.judged = np.arange(most_rows)

    def prefers(self, new: FeatureSettings, old: FeatureSettings) -> bool:
        if self.split is None:
            return False
        n_rows = len(self.rows)
        seconds = self.budget.seconds_for(
            lambda n: Featurizer.fit(self.rows.take(slice(n)), new), n_rows, n_rows // 20, False
        )
        if not self.budget.allows(2 * FITS_IN_FEATURIZINGS * seconds):
            return False
        return self._loss(old) - self._loss(new) > LEAST_GAIN

    def _loss(self, settings: FeatureSettings) -> float:
        if settings not in self.losses:
            X = Featurizer.fit(self.rows, settings)[1][self.judged]
            assert self.split is not None
            split = self.split.with_commonest_labels(MOST_LABELS)
            folds = enough_folds(Examples(X, split).folds())
            first = PenaltyGrid.of(folds[0].X_train, None, None, ()).first_strength(0.5)
            start = {"strength": first * (self.factor or 1), "l1_ratio": 0.5}
            with single_threaded_blas():
                n_steps = 1 if self.factor else MOST_STEPS
                found = race(rough_walk, folds, start, n_threads(self.n_jobs), most_steps=n_steps)
            self.losses[settings], self.factor = found.loss, found.settings["strength"] / first
        return self.losses[settings]
