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
from mlf.core.named_inputs import NamedInputs, TokenSequences
from mlf.core.stored import require, stored
from mlf.decode.candidates import Window
from mlf.decode.joints.independent import Independent
from mlf.encoders.network import Network, Tuned
from mlf.encoders.tied import FEW_ROWS, Tie
from mlf.second_stage.model import StagedModel
from mlf.splits.examples import Examples
from mlf.splits.split import Division, Role
from mlf.tuning.budget import Budget, timed

FINE_TUNED = "fine-tuned encoder"
WIDTH = BATCH_CELLS // 512  # so that threads share the texts in batches of 512
MOST_CELLS = 2**21  # held-out rows times labels
# In readings of all texts: an epoch over them; and all else that fine-tuning needs.
EPOCH, OVERHEAD = 3.3, 0.4
LEAST_EPOCHS, CATCH_UP_SHARE = 0.4, 0.22
EMBEDDING_SHARE = 0.7  # of a budget, at most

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
        self.examples, self.request = examples, request
        self.texts: TokenSequences = examples.X.tokens
        self.network = Network.pretrained(str(request.encoder), request.device)
        self.reading = 0.0  # the seconds that all texts take to embed, if a budget asks

    def embed(self, budget: Budget) -> Examples | None:
        """Return the examples with their embeddings; None if the budget has no time for that."""
        network, texts, n_jobs = self.network, self.texts, self.request.n_jobs
        order = self.examples.split.order()
        network.embed(texts[:1])  # which builds the module

        def embed_some(n_rows: int) -> None:
            network.embed(texts[order[:n_rows]], n_jobs)

        tried, seconds = timed(lambda: budget.seconds_for(embed_some, len(texts), 100, False))
        if not budget.allows((seconds - tried) / EMBEDDING_SHARE):
            log.warning("the budget leaves out the encoder, which needs %.0f s to read", seconds)
            return None
        seconds, embeddings = timed(lambda: network.embed(texts, n_jobs, "embedding"))
        if budget.is_limited:
            self.reading = tried + seconds + 1e-3
        return replace(self.examples, X=replace(self.examples.X, embeddings=embeddings))

    def facts(self, is_frozen: bool = False) -> EncoderFacts:
        """Return what the plan needs to know. If it `is_frozen` anyway, that is nothing."""
        from mlf.encoders.fine_tuning import default_epochs

        if is_frozen:
            return EncoderFacts()
        epochs = self.request.epochs or default_epochs(self.texts, self.examples.Y, self.is_tied)
        n_tokens = sum(map(len, self.texts))
        return EncoderFacts(
            operations=6.0 * self.network.n_learned * n_tokens * epochs,
            seconds=self.reading * (OVERHEAD + EPOCH * epochs),
            least_seconds=self.reading * (OVERHEAD + EPOCH * min(epochs, LEAST_EPOCHS)),
            has_gpu=self.network.has_gpu,
            is_tied=self.is_tied,
        )

    @cached_property
    def is_tied(self) -> bool:
        """Whether there is a taxonomy, and its texts fit the rows in this encoder's eyes."""
        meanings, split = self.examples.meanings, self.examples.split
        if meanings.texts is None or meanings.rowless is None:
            return False
        rows = split.having(Role.EITHER)
        if len(rows) >= FEW_ROWS:
            rows = rows[~split.estimate_rows[rows]]
        if self._tie(rows).misleads(self.texts[rows], split.take(rows), self.request.n_jobs):
            log.info("to this encoder the labels' texts tell too little; its head is not tied")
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
        tie = self._tie(np.intersect1d(rows, split.having(Role.EITHER))) if self.is_tied else None
        return FineTuning(
            self.network, self.texts, split, is_held, request.seed, request.n_jobs, tie
        )

    def _tie(self, rows: Ints) -> Tie:
        split, meanings = self.examples.split.take(rows), self.examples.meanings
        return Tie.of(self.network, meanings, self.texts[rows], split, self.request.n_jobs)
