"""Noticing that new rows are unlike the training rows. docs/methods-use.md has the method."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from mlf.core.arrays import Floats, Ints
from mlf.core.named_inputs import Features
from mlf.data.dataset import Dataset
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.featurizer import Featurizer
from mlf.features.profile import LOG_LENGTH, Profile
from mlf.measures.moments import Moments, added, z_scores

RISK = 0.02  # of a false alarm, which all kinds of sign share
LEAST_SIZE = 0.15  # of a change, in standard deviations of the training rows
# So far may the final model's outputs lie from those of the folds' models, on the same rows.
OUTPUT_ALLOWANCE = 0.2
N_POSSIBLE_WORDS = 20_000  # any of which chance might have made one of the commonest
# These fall as a model learns, and on rows that it has seen, so only a rise is a sign.
_ONLY_RISING = ("doubt", "unknown words")


class Sign(NamedTuple):
    """What has changed: a `kind` of figure, the word, label or column, and its two values."""

    kind: str
    name: str
    before: float
    now: float


@dataclass(frozen=True)
class Monitor:
    """Compares rows with what one tagger has kept of its training rows."""

    profile: Profile
    featurizer: Featurizer
    classifier: Classifier
    label_names: Sequence[str]

    def __call__(self, batches: Iterable[tuple[Dataset, Features]]) -> dict[str, Any]:
        """Return the number of `rows`, whether they have `changed`, and the `signs` of it."""
        record = self.classifier.record() if self.classifier.has_record else None
        now: dict[str, Moments] = {}
        n_rows = 0
        for rows, X in batches:
            if not len(rows):
                continue
            moments = self.profile.moments_of(rows, self.featurizer)
            if record:
                scores = self.classifier.decide(X, scores=True).scores
                moments |= record.outputs_of(scores)
            now = added(now, moments)
            n_rows += len(rows)
        if not n_rows:
            raise InputError("there are no rows to compare")
        signs = self._signs(self.profile.moments | (record.outputs if record else {}), now)
        return {"rows": n_rows, "changed": bool(signs), "signs": [s._asdict() for s in signs]}

    def _signs(self, before: dict[str, Moments], now: dict[str, Moments]) -> list[Sign]:
        kinds = [kind for kind in before if kind != "standardised" and len(before[kind].sums)]
        found = []
        for kind in kinds:
            old, new = before[kind], now[kind]
            changed = _changed(kind, old, new, RISK / len(kinds))
            spreads = np.sqrt((_variances(kind, old) + _variances(kind, new)) / 2)
            sizes = np.abs(new.means - old.means) / spreads
            names = self._names(kind)
            then, since = self._figures(kind, before), self._figures(kind, now)
            for at in changed:
                figures = float(f"{then[at]:.6g}"), float(f"{since[at]:.6g}")
                found.append((-sizes[at], Sign(kind, names(at), *figures)))
        return [sign for _, sign in sorted(found)]

    def _names(self, kind: str) -> Callable[[int], str]:
        words, numbers = self.featurizer.words, self.featurizer.numbers
        if kind == "label":
            return self.label_names.__getitem__
        if kind == "word" and words:
            return np.array(words.as_written(), object)[self.profile.words].__getitem__
        columns = np.array(self.featurizer.inputs.names(), object)
        if kind == "category":
            return columns[self.profile.categories].__getitem__
        if kind in ("mean", "spread", "missing") and numbers:
            return columns[numbers.columns].__getitem__
        return lambda _: kind

    def _figures(self, kind: str, moments: dict[str, Moments]) -> Floats:
        """Return what is reported of each sign, in the user's own units."""
        means, numbers = moments[kind].means, self.featurizer.numbers
        if kind == "length":
            return np.expm1(LOG_LENGTH * means)
        if kind == "doubt":
            return means / (1 - means)
        if kind == "mean" and numbers:
            return numbers.mean + numbers.scale * moments["standardised"].means
        if kind == "spread" and numbers:
            return numbers.scale * np.sqrt(moments["standardised"].variances)
        return means


def _variances(kind: str, moments: Moments) -> Floats:
    """Return the variances that a change is measured against.

    The outputs of a model that has learnt little hardly vary, and the least shift would look
    large. So a label's variance is that of its truth, and the doubt's has a floor.
    """
    variances = moments.means * (1 - moments.means) if kind == "label" else moments.variances
    return variances.clip(0.05**2 if kind == "doubt" else 1e-6)


def _changed(kind: str, before: Moments, now: Moments, risk: float) -> Ints:
    """Return the signs whose change is both beyond chance and large enough to matter."""
    deviations = np.sqrt(_variances(kind, before))
    is_output = kind in ("label", "doubt")
    z = z_scores(before, now, OUTPUT_ALLOWANCE * deviations if is_output else 0.0)
    n_tests = N_POSSIBLE_WORDS if kind == "word" else len(z)
    rises = now.means - before.means
    changes = rises if kind in _ONLY_RISING else np.abs(rises)
    return np.flatnonzero((z > -ndtri(risk / n_tests / 2)) & (changes > LEAST_SIZE * deviations))
