"""The steps of `auto` with an encoder: embedding, the search, one fine-tuning, and the blend."""

import copy
import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.auto.blend import Blending, Choice
from mlf.auto.encoded import Encoded, part_logits, split, with_embeddings
from mlf.auto.training import Training, shuffled
from mlf.core.arrays import Floats, Ints, LabelSets, Matrix
from mlf.encoders.network import Network, Tuned
from mlf.encoders.tokens import NEEDS_TEXT
from mlf.errors import InputError
from mlf.estimator import Fold, as_seed
from mlf.features.views import Kind, column_kinds
from mlf.measures.resampling import estimate
from mlf.models.encoder import MOST_TO_STOP
from mlf.system.parallel import n_threads
from mlf.tuning.budget import Budget
from mlf.tuning.folds import audit_rows

FINE_TUNED = "fine-tuned encoder"
LEAST_ROWS = 40  # with fewer, those that are set aside cannot judge a blend
MOST_CELLS = 2**21  # rows that fit the blend, times labels
N_PARTS = 4  # of the estimate's cross-validation
PROBE_ROWS = 100
# In readings of all texts: an epoch over them; and all else that fine-tuning needs.
EPOCH, OVERHEAD = 3.3, 0.4
LEAST_EPOCHS, CATCH_UP_SHARE = 0.4, 0.22
EMBEDDING_SHARE, SEARCH_SHARE = 0.7, 0.3  # of a budget: the most for one, the least for the other

log = logging.getLogger("mlf")


class EncoderTraining:
    """Trains a `group` of `AutoClassifier`s that have an encoder.

    The network is fine-tuned once, without the rows that the search sets aside. Those rows fit
    the blend, and then the network catches up on them.
    """

    def __init__(
        self,
        group: Sequence[Any],
        X: Matrix,
        Y: LabelSets,
        valid: Sequence[Fold] | None,
        blocks: Mapping[str, Ints] | None,
        budget: Budget,
    ) -> None:
        others, first = dict(blocks or {}), group[0]
        if "tokens" not in others:
            raise InputError(NEEDS_TEXT)
        self.group, self.Y, self.budget, self.columns = group, Y, budget, others.pop("tokens")
        self.seed, self.n_jobs = as_seed(first.random_state), n_threads(first.n_jobs)
        self.kinds = np.delete(column_kinds(X, others), self.columns)
        self.network = Network.pretrained(first.encoder, first.device)
        self.X, tokens = split(X, self.columns)
        self.texts, self.valid = self.network.texts(tokens), None
        if valid:
            X_valid, tokens = split(valid[0].X_valid, self.columns)
            self.valid = [replace(valid[0], X_valid=X_valid)]
            self.valid_texts = self.network.texts(tokens)

    def run(self, recorded: Mapping[str, Any] | None, out_of_fold: Any) -> None:
        budget, first = self.budget, self.group[0]
        tunes = first.fine_tune is not False and (recorded is None or FINE_TUNED in recorded)
        if tunes and out_of_fold:
            raise InputError("out-of-fold predictions of an encoder need --no-fine-tune")
        if tunes and len(self.texts) < LEAST_ROWS:
            log.warning("with fewer than %d rows, the encoder is not fine-tuned", LEAST_ROWS)
            tunes = False
        recorded = recorded and {name: own for name, own in recorded.items() if name != FINE_TUNED}
        embeds = tunes or not recorded or any(name.endswith("embeddings") for name in recorded)
        reading, seconds = self._embed() if embeds else None, 0.0
        if tunes and reading is not None:
            seconds = self._seconds_to_tune(reading)
        search = Budget(budget.left - seconds if math.isfinite(budget.left) else None)
        training = Training(self.group, self.X, self.Y, self.valid, self.kinds, search)
        training.run(recorded, out_of_fold)
        held_out = (training.audited or self._without_audit(recorded)) if seconds else None
        for each in self.group:
            network = None if reading is None else self.network
            each.model_ = Encoded(each.model_, self.columns, network)
        if held_out:
            assert reading is not None
            self._fine_tune(*held_out, reading, is_estimated=recorded is None)
        for each in self.group:
            each.search_["cut_short"] |= budget.cut_short

    def _embed(self) -> float | None:
        """Add the embeddings to the features, if there is time. Return the seconds that it took."""
        self.network.embed(self.texts[:1])  # which builds the module
        few, started = shuffled(len(self.texts))[:PROBE_ROWS], time.monotonic()
        if math.isfinite(self.budget.left):
            self.network.embed([self.texts[row] for row in few], self.n_jobs)
            seconds = (time.monotonic() - started) * (len(self.texts) / len(few) - 1)
            if not self.budget.allows(seconds / EMBEDDING_SHARE):
                log.warning(
                    "the budget leaves out the encoder, which needs %.0f s to read", seconds
                )
                return None
        self.X = with_embeddings(self.X, self.network.embed(self.texts, self.n_jobs, "embedding"))
        seconds = time.monotonic() - started + 1e-3
        self.kinds = np.r_[self.kinds, np.full(self.network.n_dimensions, Kind.EMBEDDINGS, np.int8)]
        if self.valid:
            embeddings = self.network.embed(self.valid_texts, self.n_jobs, "embedding")
            X_valid = with_embeddings(self.valid[0].X_valid, embeddings)
            self.valid = [replace(self.valid[0], X_valid=X_valid)]
        return seconds

    def _seconds_to_tune(self, reading: float) -> float:
        """Return the time to keep from the search; 0 if it would not pay."""
        from mlf.encoders.fine_tuning import default_epochs

        epochs = self.group[0].epochs or default_epochs(self.texts, self.Y)
        least, wanted = (reading * (OVERHEAD + EPOCH * n) for n in (LEAST_EPOCHS, epochs))
        if not self.budget.allows(min(least, wanted) / (1 - SEARCH_SHARE)):
            log.info("the budget is too short to fine-tune the encoder, which stays frozen")
            return 0.0
        return min(wanted, (1 - SEARCH_SHARE) * self.budget.left)

    def _without_audit(self, recorded: Any) -> tuple[Ints, list[Any]]:
        """Return what a search leaves in `Training.audited`, for members that were given."""
        audit, group = audit_rows(self.Y), [copy.copy(each) for each in self.group]
        X, Y = self.X[~audit], self.Y[~audit]
        Training(group, X, Y, self.valid, self.kinds, Budget()).run(recorded, None)
        return np.flatnonzero(audit), group

    def _fine_tune(
        self, audited: Ints, early: Sequence[Any], reading: float, is_estimated: bool
    ) -> None:
        """The classifiers in `early` were trained without the `audited` rows."""
        from mlf.encoders.fine_tuning import FineTuning

        audit, budget = audit_rows(self.Y), self.budget
        held = audited[shuffled(len(audited))[: max(500, MOST_CELLS // self.Y.shape[1])]]
        texts, n_stop = [self.texts[row] for row in held], min(MOST_TO_STOP, len(held) // 4)
        stop = texts[:n_stop], self.Y[held[:n_stop]]
        if self.valid:
            few, n_stop = shuffled(len(self.valid_texts))[:MOST_TO_STOP], 0
            stop = [self.valid_texts[row] for row in few], self.valid[0].Y_valid[few]
        rows = np.flatnonzero(~audit)
        tuning = FineTuning(self.network, self.texts, self.Y, rows, self.seed, self.n_jobs)
        seconds = (1 - CATCH_UP_SHARE) * (budget.left - OVERHEAD * reading)
        tuning.train(self.group[0].epochs, *stop, seconds)
        logits, choices = tuning.tuned().logits(texts, self.n_jobs, "blending"), []
        for each, before in zip(self.group, early, strict=True):
            blending = self._blending(before, each.model_.window, held, logits)
            choices.append(blending.choose())
            if is_estimated:
                each.estimate_ = _estimate(blending, n_stop)
        if any(choice.blend for choice in choices) and budget.allows(0):
            tuning.catch_up(np.flatnonzero(audit), budget.left)
        budget.cut_short |= tuning.cut_short
        tuned = tuning.tuned()
        for each, choice in zip(self.group, choices, strict=True):
            self._adopt(each, choice, tuned, tuning.record())

    def _blending(self, early: Any, window: Any, rows: Ints, logits: Floats) -> Blending:
        stack, beta, metric = early.model_, float(early.beta), early.metric
        decided = early.decoder_.decide(stack, self.X[rows], early.rule_, beta, True, self.n_jobs)
        is_pooled = stack.first.weights is not None
        shares = (1.0,) if early.support == "on" else (0.0, 0.5) if is_pooled else (0.0,)
        held_out = part_logits(decided.scores, logits), decided.labels, self.Y[rows]
        return Blending(*held_out, stack.first.support, window, shares, metric, beta, self.seed)

    def _adopt(self, each: Any, choice: Choice, tuned: Tuned, record: dict[str, Any]) -> None:
        each.search_["models_tried"] += 1
        each.search_["parts"] = {name: round(own, 6) for name, own in choice.scores.items()}
        if not (choice.blend and choice.policy):
            return
        model, share = each.model_, choice.blend.encoder_share
        each.model_ = replace(model, encoder=tuned, blend=choice.blend, decoder=each.decoder_)
        each.decoder_ = choice.policy.decoder(model.stack.first.support, self.seed, model.window)
        each.rule_ = choice.policy.rule
        each.members_ = {
            name: settings | {"weight": round(settings["weight"] * (1 - share), 3)}
            for name, settings in each.members_.items()
        } | {FINE_TUNED: {"weight": round(share, 3), **record}}


def _estimate(blending: Blending, n_stop: int) -> dict[str, float]:
    """Score each row by a choice made on the others, leaving out those that stopped training."""
    rows = np.arange(len(blending.logits))
    parts = [rows[n_stop + part :: N_PARTS] for part in range(N_PARTS)]
    predicted = [
        blending.take(part).predict(blending.take(np.delete(rows, part)).choose()) for part in parts
    ]
    truth = blending.Y[np.concatenate(parts)]
    return estimate(blending.metric, truth, sparse.vstack(predicted, "csr"), blending.beta)
