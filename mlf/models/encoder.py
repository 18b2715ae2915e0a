"""A pretrained text encoder under a multi-label head."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from mlf.core.arrays import BATCH_CELLS, Floats, LabelSets, Matrix, row_batches
from mlf.core.stored import require, stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.joints.independent import Independent
from mlf.decode.support import Support
from mlf.encoders.network import Network, Tuned
from mlf.encoders.settings import check_encoding, token_settings
from mlf.encoders.tied import USUAL_F, Tie, has_few_rows
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance, Regressions
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS, Role
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.goals import RARELY_KNOWN, Goal, Judge, known_share

MOST_HELD_OUT = 4000  # rows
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


# A model, its decoder, the record of its training, and its score on held-out rows.
Fitted = tuple[FineTuned | Frozen, Decoder, dict[str, Any], float | None]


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
        examples: Examples,
        goals: Sequence[Goal],
        n_samples: int = 1000,
        validate: bool = True,
    ) -> list[Self]:
        """Return a trained copy for each goal, from one fine-tuning.

        It validates, unless there is a taxonomy and few rows.
        """
        self.check_settings()
        X, Y = (examples := examples.without_given()).X, examples.Y
        if examples.split.unknown is not None:
            goals = [goal.for_partial_labels() for goal in goals]
        if Y.shape[0] < 2:
            raise InputError("an encoder needs at least 2 rows, but there is 1 sample")
        network, copies = Network.pretrained(str(self.encoder), self.device), []
        is_frozen = self.fine_tune is False and len(examples.split.having(Role.EITHER))
        fit = self._freeze if is_frozen else self._fine_tune
        for fitted in fit(network, examples, goals, n_samples):
            own = copy.copy(self)
            own.n_features_in_, own.classes_ = X.shape[1], np.arange(Y.shape[1])
            own.model_, own.decoder_, own.record_, own.cv_score_ = fitted
            own.settings_, own.decoder_ = {}, replace(own.decoder_, rules=examples.meanings.rules)
            copies.append(own)
        return copies

    def takes(self) -> tuple[str, ...]:
        return "weights", "partial labels", "a taxonomy"

    def _freeze(
        self, network: Network, examples: Examples, goals: Sequence[Goal], n_samples: int
    ) -> list[Fitted]:
        X = network.embed(network.texts(examples.X), n_threads(self.n_jobs), "embedding")
        br = BinaryRelevance(l1_ratio=0.0, n_jobs=self.n_jobs, random_state=self.random_state)
        return [
            (Frozen(network, each.model_), each.decoder_, each.settings_, each.cv_score_)
            for each in br.fit_for(replace(examples, X=X), goals, n_samples)
        ]

    def _fine_tune(
        self, network: Network, examples: Examples, goals: Sequence[Goal], n_samples: int
    ) -> list[Fitted]:
        from mlf.encoders.fine_tuning import FineTuning

        seed, n_jobs, split = as_seed(self.random_state), n_threads(self.n_jobs), examples.split
        texts, meanings = network.texts(examples.X), examples.meanings
        must_validate = len(split.whole.held) or any(
            goal.calibration not in ("auto", "none") for goal in goals
        )
        is_few = has_few_rows(split) and not must_validate
        if is_few and (tie := Tie.of(network, meanings, texts, split, np.zeros(0, bool), n_jobs)):
            return self._tune_on_all(tie, examples, goals, n_samples)
        division = split.holdout(min(1 / N_FOLDS, MOST_HELD_OUT / len(split)), seed)
        is_held = ~np.isin(np.arange(len(split)), division.train)
        tie = None if is_few else Tie.of(network, meanings, texts, split, is_held, n_jobs)
        training = FineTuning(network, texts, split, is_held, seed, n_jobs, tie)
        training.train(self.epochs, division.held)
        fold = replace(examples.fold(division), X_valid=training.logits(division.held))
        with single_threaded_blas():
            Y = split.take(split.whole.train).guessed()
            found = _decoders(fold, Y, goals, n_samples, seed, n_jobs)
        training.catch_up()
        model = FineTuned(training.tuned().merged())
        return [(model, decoder, training.record(), score) for score, decoder in found]

    def _tune_on_all(
        self, tie: Tie, examples: Examples, goals: Sequence[Goal], n_samples: int
    ) -> list[Fitted]:
        from mlf.encoders.fine_tuning import tune_on_all

        seed, n_jobs, split = as_seed(self.random_state), n_threads(self.n_jobs), examples.split
        tuned = tie.start
        record: dict[str, float | bool] = {"tied": True}
        if self.fine_tune is not False:
            texts = tuned.network.texts(examples.X)
            tuned, training = tune_on_all(tie, texts, split, self.epochs, seed, n_jobs)
            record = training.record()
        rows, support = split.take(split.having(Role.EITHER)), Support.of(split.guessed())
        window = Window.of(rows.guessed()) if len(rows) else window_without_rows(split.Y.shape[1])
        model, found = FineTuned(tuned.merged()), []
        for goal in goals:
            threshold, own = USUAL_F / (1 + goal.beta**2), None if goal.support == "on" else window
            found.append(Decoder(support, None, threshold, n_samples, seed, own))
        return [(model, decoder, record, None) for decoder in found]

    def chosen(self) -> dict[str, Any]:
        own = self.model_
        network = own.network if isinstance(own, Frozen) else own.tuned.network
        score = {} if self.cv_score_ is None else {"held_out_instance_f": self.cv_score_}
        return {**self.record_, **network.record(), **score}

    def _label_proba(self, X: Matrix) -> Floats:
        batches = row_batches(X.shape[0], self.model_.width)
        return expit(np.vstack([self.model_.given(X[rows]).logits for rows in batches], dtype="d"))


@stored("Logits")
@dataclass(frozen=True)
class Logits:
    """The model of rows whose features are their logits."""

    width: int

    def given(self, X: Matrix) -> Independent:
        return Independent(X)

    def check(self, n_features: int, n_labels: int) -> None:
        require(self.width == n_features == n_labels, "the logits are not those of the labels")


def window_without_rows(n_labels: int) -> Window:
    """Take it that a row has from one label to a handful."""
    return Window(n_labels, min(n_labels, 32), min(n_labels, 6), False)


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
            score, own = judge([Logits(Y.shape[1])], [goal])[goal]
            fitted = own.calibrator, own.threshold, n_samples, seed, window, own.curve
            scored.append((score, Decoder(support, *fitted)))
        found.append(max(scored, key=lambda pair: pair[0]))
    return found
