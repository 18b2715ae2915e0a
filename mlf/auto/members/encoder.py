"""A pretrained text encoder. Frozen, it gives embeddings; fine-tuned, it gives logits."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlf.auto.facts import EncoderFacts, Request
from mlf.core.arrays import BATCH_CELLS, Floats, Ints
from mlf.core.meanings import NOTHING_KNOWN, LabelTexts
from mlf.core.named_inputs import NamedInputs, TokenSequences
from mlf.core.stored import require, stored
from mlf.decode.candidates import Window
from mlf.decode.joints.independent import Independent
from mlf.encoders.network import Network, Tuned
from mlf.encoders.source import pretrained
from mlf.encoders.tied import FEW_ROWS, Tie, are_long
from mlf.second_stage.evidence.label_embeddings import are_many
from mlf.second_stage.model import StagedModel
from mlf.splits.examples import Examples
from mlf.splits.split import Division, Role
from mlf.tuning.budget import Budget, timed

FINE_TUNED = "fine-tuned encoder"
WIDTH = BATCH_CELLS // 512  # so that threads share the texts in batches of 512
MOST_CELLS = 2**21  # held-out rows times labels
OVERHEAD = 0.4  # all that fine-tuning needs beside its epochs, in readings of all texts
LEAST_EPOCHS, CATCH_UP_SHARE = 0.4, 0.22
# Of a budget: the most that embedding may take; what long texts are cut to fit, if fine-tuning
# follows and if not; and the most for timing steps of fine-tuning.
EMBEDDING_SHARE, BEFORE_TUNING, IF_FROZEN, TIMING_SHARE = 0.7, 0.15, 0.5, 0.03
N_TIMED = 100  # texts

log = logging.getLogger("mlf")


@stored("Encoded")
@dataclass(frozen=True)
class Encoded:
    """A `model` that is given the embeddings of a frozen `network`, beside the other inputs."""

    reads_tokens = True

    network: Network
    model: StagedModel

    @property
    def window(self) -> Window:
        return self.model.window

    @property
    def width(self) -> int:
        return max(self.model.width, WIDTH)

    def given(self, X: NamedInputs) -> Any:
        return self.model.given(replace(X, embeddings=self.network.embed(X.tokens)))

    def check(self, n_features: int, n_labels: int) -> None:
        self.network.check()
        self.model.check(n_features, n_labels, self.network.n_dimensions)


@stored("FineTuned")
@dataclass(frozen=True)
class FineTuned:
    INPUTS = ("all",)
    reads_tokens = True

    tuned: Tuned

    @property
    def width(self) -> int:
        return max(WIDTH, len(self.tuned.head))

    def given(self, X: NamedInputs) -> Independent:
        return Independent(self.tuned.logits(X.tokens))

    def check(self, n_features: int, n_labels: int) -> None:
        self.tuned.check(n_labels)


@stored("Logits")
@dataclass(frozen=True)
class Logits:
    """The model of rows whose features are their logits."""

    width: int

    def given(self, X: Floats) -> Independent:
        return Independent(X)

    def check(self, n_features: int, n_labels: int) -> None:
        require(self.width == n_features == n_labels, "the logits are not those of the labels")


class HeldLogits(NamedTuple):
    """The `logits` of some of a fold's held-out rows, by a network that did not train on them.

    `places` are theirs among the fold's. Those marked `has_stopped` chose when its training ended.
    """

    places: Ints
    logits: Floats
    has_stopped: Any


class FineTuningResult(NamedTuple):
    tuned: Tuned
    record: dict[str, Any]
    held: list[HeldLogits]


class Encoder:
    """The encoder of one training."""

    def __init__(self, examples: Examples, request: Request) -> None:
        assert request.encoder
        self.examples, self.request = examples, request
        self.texts: TokenSequences = examples.X.tokens
        self.network = pretrained(request.encoder).on(request.device)
        self.reading = 0.0  # the seconds that all texts take to embed, if a budget asks

    def embed(self, budget: Budget) -> Examples | None:
        """Return the examples with their embeddings; None if the budget has no time for that."""
        if budget.is_limited and not self._fit_into(budget):
            return None
        examples, n_jobs = self.examples, self.request.n_jobs
        X = replace(examples.X, embeddings=self.network.embed(self.texts, n_jobs, "embedding"))
        meanings = examples.meanings
        if told := self._compared_texts():
            embeddings = self.network.embed(told.X.tokens, n_jobs, "embedding labels")
            told = told._replace(X=replace(told.X, embeddings=embeddings))
            meanings = meanings._replace(texts=told)
        return replace(examples, X=X, meanings=meanings)

    def _compared_texts(self) -> LabelTexts | None:
        """Return the labels' texts, if the second stage will compare rows with them."""
        return self.examples.meanings.texts if are_many(self.examples.Y.shape[1]) else None

    def _fit_into(self, budget: Budget) -> bool:
        """Time the reading, and cut long texts if need be. Return whether that is enough."""
        network, request, windows = self.network, self.request, self.network.windows
        assert windows
        sample = [windows(text)[0] for text in self.texts[self.examples.split.order()[:N_TIMED]]]
        network.embed(sample[:1])  # which builds the module
        seconds = timed(lambda: network.embed(sample, request.n_jobs))[0]
        pace = seconds / sum(map(len, sample))
        told = self._compared_texts()
        of_labels = pace * sum(map(len, told.X.tokens)) if told else 0.0
        is_frozen = request.fine_tune is False or request.is_sparse(self.examples.Y.shape[1])
        allowed = (IF_FROZEN if is_frozen else BEFORE_TUNING) * budget.left - of_labels
        lengths = np.array([*map(len, self.texts)])
        n_read = int(lengths.max())
        while n_read > windows.size and pace * lengths.clip(max=n_read).sum() > allowed:
            n_read = max(windows.size, int(0.8 * n_read))
        self.reading = pace * lengths.clip(max=n_read).sum()
        needed = self.reading + of_labels
        if not budget.allows((needed - seconds) / EMBEDDING_SHARE):
            log.warning("the budget leaves out the encoder, which needs %.0f s to read", needed)
            return False
        if n_cut := (lengths > n_read).sum():
            log.warning(f"the budget lowers --max-length to {n_read:,}, which cuts {n_cut:,} texts")
            budget.cut_short = True
            self.network = replace(network, windows=replace(windows, n_read=n_read))
        return True

    def facts(self, is_frozen: bool = False, budget: Budget | None = None) -> EncoderFacts:
        """Return what the plan needs to know. If it `is_frozen` anyway, that is nothing."""
        from mlf.encoders.fine_tuning import default_epochs

        if is_frozen:
            return EncoderFacts()
        epochs = self.request.epochs or default_epochs(self.texts, self.examples.Y, self._ties)
        n_tokens = sum(len(text[: self.network.n_read]) for text in self.texts)
        epoch = 0.0
        can_learn = self.is_tied or len(self.examples.split.having(Role.EITHER))
        if budget and budget.is_limited and can_learn and self.request.fine_tune is not False:
            trial = self._training(self.examples.split.whole.train)
            epoch = trial.time_epoch(TIMING_SHARE * budget.left)
        return EncoderFacts(
            operations=6.0 * self.network.n_learned * n_tokens * epochs,
            seconds=OVERHEAD * self.reading + epoch * epochs,
            least_seconds=OVERHEAD * self.reading + epoch * min(epochs, LEAST_EPOCHS),
            has_gpu=self.network.has_gpu,
            is_tied=self.is_tied,
        )

    @property
    def is_tied(self) -> bool:
        """Whether the head is tied to a taxonomy, so that it can do with few rows or none."""
        return self.examples.meanings.rowless is not None and self._label_texts_fit

    @property
    def _ties(self) -> bool:
        """Whether the head is tied at all, which for long texts needs no taxonomy."""
        return self.is_tied or self._is_long

    @cached_property
    def _is_long(self) -> bool:
        return are_long(self.network, self.texts[self.examples.split.having(Role.EITHER)])

    @cached_property
    def _label_texts_fit(self) -> bool:
        """Whether the labels have texts, which fit the rows in this encoder's eyes."""
        meanings, split = self.examples.meanings, self.examples.split
        if meanings.texts is None:
            return False
        rows = split.having(Role.EITHER)
        if len(rows) >= FEW_ROWS:
            rows = rows[~split.estimate_rows[rows]]
        given = self.texts[rows], split.take(rows), self.request.n_jobs
        if Tie.of(self.network, meanings, *given).misleads(*given):
            log.info("to this encoder the labels' texts tell too little; it does without them")
            return False
        return True

    def fine_tune(
        self, divisions: Sequence[Division], on_all: bool, budget: Budget, seconds: float = math.inf
    ) -> FineTuningResult:
        """Train a network on each division, and keep one that has seen all rows.

        That is one more, trained `on_all` at once, or else the first division's, which goes on
        to learn its held-out rows. With 0 `seconds`, a tied head stays as it starts.
        """
        split = self.examples.split
        if not seconds:
            start = self._tie(split.having(Role.EITHER)).start
            return FineTuningResult(start, {"epochs": 0, "tied": True}, [])
        seconds /= len(divisions) + on_all
        if not on_all:
            seconds = (1 - CATCH_UP_SHARE) * (seconds - OVERHEAD * self.reading)
        held = []
        for division in reversed(divisions):
            places = split.take(division.held).order()[: max(500, MOST_CELLS // split.Y.shape[1])]
            rows = division.held[places]
            stop = split.whole.held if len(split.whole.held) else rows[: len(rows) // 4]
            training = self._training(division.train)
            stop = training.train(self.request.epochs, stop[:0] if on_all else stop, seconds)
            tuned = training.calibrated() if on_all else training.tuned()
            logits = tuned.logits(self.texts[rows], self.request.n_jobs, "calibrating")
            held.append(HeldLogits(places, logits, np.isin(rows, stop)))
            budget.cut_short |= training.cut_short
        if on_all:
            training = self._training(split.whole.train)
            training.train(self.request.epochs, training.held, seconds)
        elif budget.allows(0):
            training.catch_up(budget.left)
        budget.cut_short |= training.cut_short
        tuned = training.calibrated() if on_all else training.tuned()
        return FineTuningResult(tuned, training.record(), held[::-1])

    def _training(self, rows: Ints) -> Any:
        from mlf.encoders.fine_tuning import FineTuning  # which imports torch

        split, request = self.examples.split, self.request
        is_held = ~np.isin(np.arange(len(split)), rows)
        tie = self._tie(np.intersect1d(rows, split.having(Role.EITHER))) if self._ties else None
        return FineTuning(
            self.network, self.texts, split, is_held, request.seed, request.n_jobs, tie
        )

    def _tie(self, rows: Ints) -> Tie:
        split = self.examples.split.take(rows)
        meanings = self.examples.meanings if self._label_texts_fit else NOTHING_KNOWN
        n_jobs = self.request.n_jobs
        return Tie.of(self.network, meanings, self.texts[rows], split, n_jobs, self._is_long)
