"""A pretrained text encoder under a multi-label head."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from mlf.core.arrays import BATCH_CELLS, Floats, LabelSets, Matrix, row_batches
from mlf.core.stored import stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.joints.independent import Independent
from mlf.decode.support import Support
from mlf.encoders.network import Network, Tuned
from mlf.encoders.settings import check_encoding, token_settings
from mlf.errors import InputError
from mlf.estimator import Fold, as_seed
from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance, Regressions
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.folds import N_FOLDS, fold_numbers
from mlf.tuning.goals import RARELY_KNOWN, Goal, Judge, known_share

MOST_HELD_OUT, MOST_TO_STOP = 4000, 1000  # rows
WIDTH = BATCH_CELLS // 512  # so that threads share the texts in batches of 512


@stored("FineTuned")
@dataclass(frozen=True)
class FineTuned:
    tuned: Tuned

    @property
    def width(self) -> int:
        return max(WIDTH, len(self.tuned.head))

    def given(self, X: Matrix) -> Independent:
        return Independent(self.tuned.logits(self.tuned.network.texts(X)))

    def check(self, n_features: int, n_labels: int) -> None:
        self.tuned.check(n_features, n_labels)


@stored("Frozen")
@dataclass(frozen=True)
class Frozen:
    """BR on the embeddings of an encoder as it came."""

    network: Network
    regressions: Regressions

    @property
    def width(self) -> int:
        return max(WIDTH, self.regressions.width)

    def given(self, X: Matrix) -> Independent:
        return self.regressions.given(self.network.embed(self.network.texts(X)))

    def check(self, n_features: int, n_labels: int) -> None:
        self.network.check(n_features)
        self.regressions.check(self.network.n_dimensions, n_labels)


class EncoderClassifier(ProbabilisticModel):
    """Fine-tunes a pretrained encoder. It reads texts, so it belongs in a `Tagger`.

    Parameters
    ----------
    encoder
        A name on the Hugging Face Hub, or a folder.
    fine_tune
        If False, BR is tuned on the encoder's embeddings.
    epochs, max_length, device
        The most passes over the rows; the most tokens of a text; where torch runs. None leaves
        them to the data and the machine.
    """

    model_: FineTuned | Frozen
    record_: dict[str, Any]

    def __init__(
        self,
        encoder: str | None = None,
        *,
        fine_tune: bool | None = None,
        epochs: float | None = None,
        max_length: int | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.epochs = epochs
        self.max_length = max_length
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        if self.encoder is None:
            raise InputError("name the encoder to train, with --encoder")
        check_encoding(self)

    def feature_settings(self) -> dict[str, Any]:
        return token_settings(self) | {"only_tokens": True}

    def fit_for(
        self,
        X: Matrix,
        Y: LabelSets,
        folds: Sequence[Fold] | None,
        goals: Sequence[Goal],
        n_samples: int = 1000,
        validate: bool = True,
    ) -> list[Self]:
        """Return a trained copy for each goal, from one fine-tuning. It always validates."""
        self.check_settings()
        if Y.shape[0] < 2:
            raise InputError("an encoder needs at least 2 rows, but there is 1 sample")
        network, copies = Network.pretrained(str(self.encoder), self.device), []
        fit = self._freeze if self.fine_tune is False else self._fine_tune
        for fitted in fit(network, X, Y, folds, goals, n_samples):
            own = copy.copy(self)
            own.n_features_in_, own.classes_ = X.shape[1], np.arange(Y.shape[1])
            own.model_, own.decoder_, own.record_, own.cv_score_ = fitted
            own.settings_ = {}
            copies.append(own)
        return copies

    def _fit(self, X: Matrix, Y: LabelSets, folds: Sequence[Fold] | None) -> None:
        self.__dict__.update(self.fit_for(X, Y, folds, [Goal(self.RULES[0])])[0].__dict__)

    def _freeze(
        self, network: Network, X: Matrix, Y: LabelSets, folds: Any, goals: Any, n_samples: int
    ) -> list[Any]:
        def embed(X: Matrix) -> Floats:
            return network.embed(network.texts(X), n_threads(self.n_jobs), "embedding")

        X = embed(X)
        folds = folds and [Fold(X, Y, embed(folds[0].X_valid), folds[0].Y_valid)]
        br = BinaryRelevance(l1_ratio=0.0, n_jobs=self.n_jobs, random_state=self.random_state)
        return [
            (Frozen(network, each.model_), each.decoder_, each.settings_, each.cv_score_)
            for each in br.fit_for(X, Y, folds, goals, n_samples)
        ]

    def _fine_tune(
        self, network: Network, X: Matrix, Y: LabelSets, folds: Any, goals: Any, n_samples: int
    ) -> list[Any]:
        from mlf.encoders.fine_tuning import FineTuning

        seed, n_jobs = as_seed(self.random_state), n_threads(self.n_jobs)
        n_parts = max(N_FOLDS, Y.shape[0] // MOST_HELD_OUT)
        is_held = fold_numbers(Y, n_parts, seed) == (-1 if folds else 0)
        fold = folds[0] if folds else Fold(X[~is_held], Y[~is_held], X[is_held], Y[is_held])
        rows, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        training = FineTuning(network, network.texts(X), Y, rows, seed, n_jobs)
        few = np.random.default_rng(seed).permutation(fold.Y_valid.shape[0])[:MOST_TO_STOP]
        training.train(self.epochs, network.texts(fold.X_valid[few]), fold.Y_valid[few])
        logits = training.tuned().logits(network.texts(fold.X_valid), n_jobs, "calibrating")
        with single_threaded_blas():
            found = _decoders(replace(fold, X_valid=logits), Y, goals, n_samples, seed, n_jobs)
        if len(held):
            training.catch_up(held)
        model = FineTuned(training.tuned().merged())
        return [(model, decoder, training.record(), score) for score, decoder in found]

    def chosen(self) -> dict[str, Any]:
        return {**self.record_, "held_out_instance_f": self.cv_score_}

    def _label_proba(self, X: Matrix) -> Floats:
        batches = row_batches(X.shape[0], self.model_.width)
        return expit(np.vstack([self.model_.given(X[rows]).logits for rows in batches], dtype="d"))


@dataclass(frozen=True)
class _Logits:
    """The model of rows whose features are their logits."""

    width: int

    def given(self, X: Matrix) -> Independent:
        return Independent(X)


def _decoders(
    fold: Fold, Y: LabelSets, goals: Sequence[Goal], n_samples: int, seed: int, n_jobs: int
) -> list[tuple[float, Decoder]]:
    """Return for each goal the best score on the fold's held-out logits, and its decoder."""
    support, found = Support.of(Y), []
    tried = ("off", "on") if known_share(fold) > RARELY_KNOWN else ("off",)
    for goal in goals:
        scored = []
        for answer in tried if goal.support == "auto" else (goal.support,):
            window = Window.of(Y) if answer == "off" else None
            judge = Judge([fold], n_samples, seed, n_jobs, window)
            score, own = judge([_Logits(Y.shape[1])], [goal])[goal]
            fitted = own.calibrator, own.threshold, n_samples, seed, window, own.curve
            scored.append((score, Decoder(support, *fitted)))
        found.append(max(scored, key=lambda pair: pair[0]))
    return found
