"""The steps of `auto` with an encoder: embedding, the search, one fine-tuning, and joining both."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlf.auto.encoded import Encoded, both_logits, with_embeddings, without_tokens
from mlf.auto.ensemble import Ensemble, Viewed
from mlf.auto.pool import PoolLikelihood
from mlf.auto.search import is_pooled, vote_weights
from mlf.auto.training import AutoTraining, OutOfFold
from mlf.core.arrays import Floats, Ints
from mlf.decode.support import Support
from mlf.encoders.network import Network
from mlf.encoders.tokens import NEEDS_TEXT
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.features.views import Kind, Standardised, column_kinds
from mlf.models.encoder import Logits
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.stage import SecondStage
from mlf.splits.examples import Examples, Fold
from mlf.system.parallel import n_threads
from mlf.tuning.budget import Budget, timed

if TYPE_CHECKING:
    from mlf.auto.classifier import AutoClassifier

FINE_TUNED = "fine-tuned encoder"
PARTS = ("stack", "encoder", "blend")  # the other members together, the network, and both
LEAST_ROWS = 40  # with fewer, those that are held out cannot judge how to join the two
MOST_CELLS = 2**21  # held-out rows times labels
# In readings of all texts: an epoch over them; and all else that fine-tuning needs.
EPOCH, OVERHEAD = 3.3, 0.4
LEAST_EPOCHS, CATCH_UP_SHARE = 0.4, 0.22
EMBEDDING_SHARE, SEARCH_SHARE = 0.7, 0.3  # of a budget: the most for one, the least for the other

log = logging.getLogger("mlf")


class EncoderTraining:
    """Trains a `group` of `AutoClassifier`s that have an encoder.

    The network is fine-tuned once, without the rows of the estimate. On those, a second stage
    learns to join it with the other members, and then the network catches up on them.
    """

    def __init__(
        self, group: Sequence["AutoClassifier"], examples: Examples, budget: Budget
    ) -> None:
        blocks, first = dict(examples.blocks), group[0]
        if "tokens" not in blocks:
            raise InputError(NEEDS_TEXT)
        self.group, self.budget, self.columns = group, budget, blocks.pop("tokens")
        self.seed, self.n_jobs = as_seed(first.random_state), n_threads(first.n_jobs)
        self.kinds = np.delete(column_kinds(examples.X, blocks), self.columns)
        self.network = Network.pretrained(str(first.encoder), first.device)
        X, tokens = without_tokens(examples.X, self.columns)
        self.texts, self.label_texts = self.network.texts(tokens), examples.meanings.texts
        if texts := self.label_texts:  # the second stage sees no tokens
            kinds = np.delete(texts.kinds, self.columns)
            texts = texts._replace(X=without_tokens(texts.X, self.columns)[0], kinds=kinds)
        self.examples = replace(examples, X=X, meanings=examples.meanings._replace(texts=texts))

    def run(self, recorded: Mapping[str, Any] | None, out_of_fold: OutOfFold | None) -> None:
        budget, first = self.budget, self.group[0]
        tunes = first.fine_tune is not False and (recorded is None or FINE_TUNED in recorded)
        if tunes and out_of_fold:
            raise InputError("out-of-fold predictions of an encoder need --no-fine-tune")
        if tunes and len(self.texts) < LEAST_ROWS:
            log.warning("with fewer than %d rows, the encoder is not fine-tuned", LEAST_ROWS)
            tunes = False
        recorded = recorded and {name: own for name, own in recorded.items() if name != FINE_TUNED}
        embeds = tunes or not recorded or any(name.endswith("embeddings") for name in recorded)
        reading = self._embed() if embeds else None
        seconds = self._seconds_to_tune(reading) if tunes and reading else 0.0
        search = Budget(budget.left - seconds if budget.is_limited else None)
        training = AutoTraining(self.group, self.examples, self.kinds, search)
        training.run(recorded, out_of_fold)
        frozen = self.network if reading else None
        models = [Encoded(model, self.columns, frozen) for model in training.models]
        if seconds and reading:
            models = self._fine_tune(training, models, reading, is_estimated=recorded is None)
        for each, model in zip(self.group, models, strict=True):
            each.model_ = model
            each.search_["cut_short"] |= budget.cut_short
            each.search_ |= self.network.record()

    def _embed(self) -> float | None:
        """Add the embeddings to the features, if there is time. Return the seconds that it took."""
        network, texts, order = self.network, self.texts, self.examples.split.order()
        network.embed(texts[:1])  # which builds the module

        def embed_some(n_rows: int) -> None:
            network.embed([texts[row] for row in order[:n_rows]], self.n_jobs)

        tried, seconds = timed(lambda: self.budget.seconds_for(embed_some, len(texts), 100, False))
        if not self.budget.allows((seconds - tried) / EMBEDDING_SHARE):
            log.warning("the budget leaves out the encoder, which needs %.0f s to read", seconds)
            return None
        seconds, embeddings = timed(lambda: network.embed(texts, self.n_jobs, "embedding"))
        self.examples = replace(self.examples, X=with_embeddings(self.examples.X, embeddings))
        self.kinds = np.r_[self.kinds, np.full(network.n_dimensions, Kind.EMBEDDINGS, np.int8)]
        return tried + seconds + 1e-3

    def _seconds_to_tune(self, reading: float) -> float:
        """Return the time to keep from the search; 0 if it would not pay."""
        from mlf.encoders.fine_tuning import default_epochs

        epochs = self.group[0].epochs or default_epochs(self.texts, self.examples.Y)
        least, wanted = (reading * (OVERHEAD + EPOCH * n) for n in (LEAST_EPOCHS, epochs))
        if not self.budget.allows(min(least, wanted) / (1 - SEARCH_SHARE)):
            log.info("the budget is too short to fine-tune the encoder, which stays frozen")
            return 0.0
        return min(wanted, (1 - SEARCH_SHARE) * self.budget.left)

    def _fine_tune(
        self, training: AutoTraining, models: list[Encoded], reading: float, is_estimated: bool
    ) -> list[Encoded]:
        from mlf.encoders.fine_tuning import FineTuning

        budget, split, held = self.budget, self.examples.split, training.divisions[0].held
        # These are places among the held-out rows of the search's second stage.
        places = split.take(held).order()[: max(500, MOST_CELLS // split.Y.shape[1])]
        stop = split.whole.held if len(split.whole.held) else held[places[: len(places) // 4]]
        tuning = FineTuning(
            self.network, self.texts, split, split.estimate_rows, self.seed, self.n_jobs
        )
        seconds = (1 - CATCH_UP_SHARE) * (budget.left - OVERHEAD * reading)
        stop = tuning.train(self.group[0].epochs, stop, seconds)
        logits = tuning.logits(held[places])
        trained, joined = split.take(tuning.rows), []
        for each, decision in zip(self.group, training.decisions, strict=True):
            X = both_logits(training.stage.marginals(decision).take(places), logits)
            own = split.take(held[places])
            fold = Fold(X[:0], trained.Y, X, own.Y, None, (trained, own))
            scored = np.flatnonzero(~np.isin(held[places], stop)) if is_estimated else None
            joined.append(self._join(each, fold, scored, tuning.record()))
        if any(joined) and budget.allows(0):
            tuning.catch_up(budget.left)
        budget.cut_short |= tuning.cut_short
        tuned = tuning.tuned()
        both = zip(models, joined, strict=True)
        return [replace(model, encoder=tuned, joined=own) if own else model for model, own in both]

    def _join(
        self, each: "AutoClassifier", fold: Fold, scored: Ints | None, record: Mapping[str, Any]
    ) -> TwoStageModel | None:
        """Fit a second stage to the two models' logits. Return it if it wants the encoder."""
        n_labels, window, aim = fold.Y_train.shape[1], each.decoder_.window, each.aim()
        assert window
        halves = [Standardised.unchanged(np.arange(2 * n_labels) // n_labels == k) for k in (0, 1)]
        members, weights = [Viewed(half, Logits(n_labels)) for half in halves], None
        if is_pooled(aim.support, fold):
            weights = PoolLikelihood.of([members], [fold], self.n_jobs).weights()
        first = Ensemble(members, weights, Support.of(fold.Y_train), halves[0])
        stage = SecondStage.fit(
            [fold], [first], window, self.seed, self.n_jobs, self.examples.meanings, kinds=()
        )
        decision = stage.decision(aim)
        if scored is not None:
            each.estimate_ = stage.estimate(aim, scored)
        scores = *decision.single_scores, decision.policy.score
        each.search_["models_tried"] += 1
        each.search_["parts"] = {
            name: round(own, 6) for name, own in zip(PARTS, scores, strict=True)
        }
        if decision.alone == 0:
            return None
        support = each.decoder_.support
        assert support
        (joined,) = stage.models(replace(first, support=support), fold, [decision])
        each.adopt(joined, decision, support, self.seed, stage.meanings.rules)
        shares: Floats = np.eye(2)[1] if decision.alone else vote_weights([members], [fold], window)
        each.members_ = {
            name: settings | {"weight": round(settings["weight"] * float(shares[0]), 3)}
            for name, settings in each.members_.items()
        } | {FINE_TUNED: {"weight": round(float(shares[1]), 3), **record}}
        return joined
