"""A pretrained text encoder alone: the plan whose only member it is."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from mlf.auto.facts import Facts, Request
from mlf.auto.members.encoder import WIDTH, Encoder, FineTuned, Logits
from mlf.auto.plan import plan_alone, refuse
from mlf.core.arrays import Floats, row_batches
from mlf.core.named_inputs import NamedInputs
from mlf.core.stored import stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.joints.independent import Independent
from mlf.decode.policy import without_validation
from mlf.encoders.network import Network
from mlf.encoders.settings import check_encoding, token_settings
from mlf.encoders.tied import USUAL_F
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance, Regressions
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS, Role, Split
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.budget import Budget
from mlf.tuning.goals import RARELY_KNOWN, Goal, Judge, Learned, held_out_f, known_share

MOST_HELD_OUT = 4000  # rows


@stored("Frozen")
@dataclass(frozen=True)
class Frozen:
    """BR on the embeddings of an encoder as it came."""

    reads_tokens = True

    network: Network
    regressions: Regressions

    @property
    def width(self) -> int:
        return max(WIDTH, self.regressions.width)

    def given(self, X: NamedInputs) -> Independent:
        return self.regressions.given(self.network.embed(X.tokens))

    def check(self, n_features: int, n_labels: int) -> None:
        self.network.check()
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

        Held-out rows choose the decision, unless there is a taxonomy and few rows.
        """
        self.check_settings()
        request = Request(
            encoder=self.encoder,
            fine_tune=self.fine_tune,
            epochs=self.epochs,
            device=self.device,
            seed=as_seed(self.random_state),
            n_jobs=n_threads(self.n_jobs),
        )
        facts = Facts.of(examples, request)
        refuse(facts)
        if examples.split.unknown is not None:
            goals = [goal.for_partial_labels() for goal in goals]
        if len(examples.split) < 2:
            raise InputError("an encoder needs at least 2 rows, but there is 1 sample")
        encoder, copies = Encoder(examples, request), []
        is_frozen = self.fine_tune is False and facts.n_rows > 0
        fit = _freeze if is_frozen else _fine_tune
        for fitted in fit(encoder, goals, n_samples):
            own = copy.copy(self)
            own.n_features_in_, own.classes_ = examples.X.shape[1], np.arange(facts.n_labels)
            own.model_, own.decoder_, own.record_, own.cv_score_ = fitted
            own.settings_, own.decoder_ = {}, replace(own.decoder_, rules=examples.meanings.rules)
            copies.append(own)
        return copies

    def takes(self) -> tuple[str, ...]:
        return "weights", "partial labels", "a taxonomy"

    def chosen(self) -> dict[str, Any]:
        own = self.model_
        network = own.network if isinstance(own, Frozen) else own.tuned.network
        score = {} if self.cv_score_ is None else {"held_out_instance_f": self.cv_score_}
        return {**self.record_, **network.record(), **score}

    def _label_proba(self, X: NamedInputs) -> Floats:
        batches = row_batches(X.shape[0], self.model_.width)
        return expit(np.vstack([self.model_.given(X[rows]).logits for rows in batches], dtype="d"))


def _freeze(encoder: Encoder, goals: Sequence[Goal], n_samples: int) -> list[Fitted]:
    request = encoder.request
    X = encoder.network.embed(encoder.texts, request.n_jobs, "embedding")
    br = BinaryRelevance(l1_ratio=0.0, n_jobs=request.n_jobs, random_state=request.seed)
    return [
        (Frozen(encoder.network, each.model_), each.decoder_, each.settings_, each.cv_score_)
        for each in br.fit_for(replace(encoder.examples, X=X), goals, n_samples)
    ]


def _fine_tune(encoder: Encoder, goals: Sequence[Goal], n_samples: int) -> list[Fitted]:
    request, split = encoder.request, encoder.examples.split
    calibrates = any(goal.calibration not in ("auto", "none") for goal in goals)
    facts = replace(Facts.of(encoder.examples, request), encoder=encoder.facts())
    tuning = plan_alone(facts, must_validate=calibrates or len(split.whole.held) > 0)
    if tuning.n_folds == 1:
        divisions = [split.holdout(min(1 / N_FOLDS, MOST_HELD_OUT / len(split)), request.seed)]
    else:
        divisions = split.folds(N_FOLDS, request.seed)[: tuning.n_folds] if tuning.n_folds else []
    tuned, record, held = encoder.fine_tune(divisions, tuning.on_all, Budget(), tuning.seconds)
    folds = []
    for division, own in zip(divisions, held, strict=True):
        splits = split.take(division.train), split.take(division.held[own.places])
        folds.append(Fold(own.logits[:0], splits[0].Y, own.logits, splits[1].Y, None, splits))

    whole = split.take(split.whole.train)
    fitted: list[Fitted] = []
    rows = whole.take(whole.having(Role.EITHER))
    for goal in goals:
        if tuning.on_all:
            score, learned = _measured(folds, goal, rows)
        else:
            score, learned = _judged(folds, goal, whole, n_samples, request)
        decoder = learned.decoder(goal, whole, n_samples, request.seed)
        fitted.append((FineTuned(tuned), decoder, record, score))
    return fitted


def _judged(
    folds: Sequence[Fold], goal: Goal, whole: Split, n_samples: int, request: Request
) -> tuple[float | None, Learned]:
    """Return the best score on the folds' held-out logits, with or without the support."""
    answers = [goal.support]
    if goal.support == "auto":
        answers = ["off", "on"] if known_share(folds[0]) > RARELY_KNOWN else ["off"]
    models, scored = [Logits(whole.Y.shape[1])] * len(folds), []
    for answer in answers:
        window = Window.of(whole.guessed()) if answer == "off" else None
        with single_threaded_blas():
            judge = Judge(folds, n_samples, request.seed, request.n_jobs, window)
            score, learned = judge(models, [goal])[goal]
        scored.append((score, learned._replace(window=window)))
    return max(scored, key=lambda pair: pair[0])


def _measured(folds: Sequence[Fold], goal: Goal, rows: Split) -> tuple[float | None, Learned]:
    """Take the probabilities for true. Any folds choose nothing, and only measure that."""
    policy = without_validation("instance-f1", goal.beta, USUAL_F)._replace(calibrator=None)
    window = Window.of(rows.guessed()) if len(rows) else Window.usual(rows.Y.shape[1])
    learned = Learned(policy, None if goal.support == "on" else window)
    if not folds or goal.support == "on" or goal.rule not in ("gfm", "threshold", "mode"):
        return None, learned
    logits = np.concatenate([fold.X_valid for fold in folds])
    decoder = policy.decoder(None, 0, window)
    decided = decoder.apply(Independent(logits), goal.rule, goal.beta, scores=True)
    held = Split.join([fold.held for fold in folds])
    return held_out_f(decided.labels, held, goal.beta), learned._replace(decided=decided, held=held)
