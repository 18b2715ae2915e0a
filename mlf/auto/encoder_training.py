"""The steps of `auto` with an encoder: embedding, the search, one fine-tuning, and joining both."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlf.auto.encoded import Encoded, both_logits, with_embeddings, without_tokens
from mlf.auto.fixed_join import STACK_SHARE, both_as_members, fixed_rescorer
from mlf.auto.pool import PoolLikelihood
from mlf.auto.search import is_pooled, vote_weights
from mlf.auto.training import AutoTraining, OutOfFold
from mlf.auto.untrained import fit_untrained, fixed_decision
from mlf.core.arrays import Floats, Ints
from mlf.core.meanings import OTHER
from mlf.decode.support import Support
from mlf.encoders.network import Network, Tuned
from mlf.encoders.tied import USUAL_F, Tie, has_few_rows
from mlf.encoders.tokens import NEEDS_TEXT
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.features.views import Kind, column_kinds
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.stage import SecondStage
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import Role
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
    learns to join it with the other members, and then the network catches up on them. With a
    taxonomy and few rows, it trains on all of them, and the two are joined by fixed weights.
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
        self.texts, self.meanings = self.network.texts(tokens), examples.meanings
        self.examples, self.is_few = replace(examples, X=X), False
        if (
            texts := examples.meanings.texts
        ):  # the second stage sees no tokens, and the network no more
            kinds, (others, own) = (
                np.delete(texts.kinds, self.columns),
                without_tokens(texts.X, self.columns),
            )
            told = self.meanings._replace(texts=texts._replace(X=others, kinds=kinds))
            self.examples = replace(self.examples, meanings=told)
            self.meanings = self.meanings._replace(texts=texts._replace(X=own))
            # Only held-out rows can tell what other columns are worth, or fit a pool of sets.
            is_plain = OTHER not in kinds and first.support != "on"
            self.is_few = is_plain and has_few_rows(examples.split)

    def run(self, recorded: Mapping[str, Any] | None, out_of_fold: OutOfFold | None) -> None:
        budget, first = self.budget, self.group[0]
        n_rows = len(self.examples.split.having(Role.EITHER))
        tunes = first.fine_tune is not False and (recorded is None or FINE_TUNED in recorded)
        if tunes and out_of_fold:
            raise InputError("out-of-fold predictions of an encoder need --no-fine-tune")
        recorded = recorded and {name: own for name, own in recorded.items() if name != FINE_TUNED}
        embeds = tunes or not recorded or any(name.endswith("embeddings") for name in recorded)
        reading = self._embed() if embeds else None
        tie = self._tie() if tunes and reading else None
        if tunes and n_rows < LEAST_ROWS and not (tie and self.is_few):
            log.warning("with fewer than %d rows, the encoder is not fine-tuned", LEAST_ROWS)
            tunes = False
        seconds = self._seconds_to_tune(reading, bool(tie)) if tunes and reading else 0.0
        search = Budget(budget.left - seconds if budget.is_limited else None)
        training = AutoTraining(self.group, self.examples, self.kinds, search)
        training.run(recorded, out_of_fold)
        frozen = self.network if reading else None
        models = [Encoded(model, self.columns, frozen) for model in training.models]
        if seconds and tie and self.is_few:
            models = self._join_fixed(models, *self._tune_on_all(tie))
        elif seconds and reading:
            models = self._fine_tune(training, models, reading, tie, is_estimated=recorded is None)
        self._finish(models)

    def run_without_rows(self) -> None:
        """Make a first tagger from a taxonomy alone."""
        frozen = self.network if (reading := self._embed()) else None
        stacks = fit_untrained(self.group, self.examples)
        models = [Encoded(stack, self.columns, frozen) for stack in stacks]
        if reading and (tie := self._tie()):
            is_tuned = self.group[0].fine_tune is not False and self._seconds_to_tune(reading, True)
            found = self._tune_on_all(tie) if is_tuned else (tie.start, {"epochs": 0, "tied": True})
            models = self._join_fixed(models, *found)
        self._finish(models)

    def _finish(self, models: Sequence[Encoded]) -> None:
        for each, model in zip(self.group, models, strict=True):
            each.model_ = model
            each.search_["cut_short"] |= self.budget.cut_short
            each.search_ |= self.network.record()

    def _tie(self) -> Tie | None:
        split = self.examples.split
        is_held = np.zeros(len(split), bool) if self.is_few else split.estimate_rows
        return Tie.of(self.network, self.meanings, self.texts, split, is_held, self.n_jobs)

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

    def _seconds_to_tune(self, reading: float, is_tied: bool) -> float:
        """Return the time to keep from the search; 0 if it would not pay."""
        from mlf.encoders.fine_tuning import default_epochs

        epochs = self.group[0].epochs or default_epochs(self.texts, self.examples.Y, is_tied)
        least, wanted = (reading * (OVERHEAD + EPOCH * n) for n in (LEAST_EPOCHS, epochs))
        if not self.budget.allows(min(least, wanted) / (1 - SEARCH_SHARE)):
            log.info("the budget is too short to fine-tune the encoder, which stays frozen")
            return 0.0
        return min(wanted, (1 - SEARCH_SHARE) * self.budget.left)

    def _tune_on_all(self, tie: Tie) -> tuple[Tuned, Mapping[str, Any]]:
        from mlf.encoders.fine_tuning import tune_on_all

        settings = self.group[0].epochs, self.seed, self.n_jobs, self.budget.left
        tuned, tuning = tune_on_all(tie, self.texts, self.examples.split, *settings)
        self.budget.cut_short |= tuning.cut_short
        return tuned, tuning.record()

    def _join_fixed(
        self, models: Sequence[Encoded], tuned: Tuned, record: Mapping[str, Any]
    ) -> list[Encoded]:
        """The network has seen every row, so nothing is fitted here, and there is no estimate."""
        rowless, found = self.meanings.rowless, []
        assert rowless is not None
        rescorer, share = fixed_rescorer(rowless), STACK_SHARE * (not rowless.all())
        for each, model in zip(self.group, models, strict=True):
            support = each.decoder_.support
            assert support
            joined = TwoStageModel(
                both_as_members(len(rowless), support), [], model.window, rescorer
            )
            decision = fixed_decision(rescorer, each.aim(), USUAL_F)
            each.adopt(joined, decision, support, self.seed, self.meanings.rules)
            _add_member(each, np.array([share, 1 - share]), record)
            each.search_["models_tried"] += 1
            if "held_out_score" in each.search_:
                each.search_["parts"] = {PARTS[0]: each.search_.pop("held_out_score")}
            each.estimate_ = {}
            found.append(replace(model, encoder=tuned, joined=joined))
        return found

    def _fine_tune(
        self,
        training: AutoTraining,
        models: list[Encoded],
        reading: float,
        tie: Tie | None,
        is_estimated: bool,
    ) -> list[Encoded]:
        from mlf.encoders.fine_tuning import FineTuning

        budget, split, held = self.budget, self.examples.split, training.divisions[0].held
        # These are places among the held-out rows of the search's second stage.
        places = split.take(held).order()[: max(500, MOST_CELLS // split.Y.shape[1])]
        stop = split.whole.held if len(split.whole.held) else held[places[: len(places) // 4]]
        tuning = FineTuning(
            self.network, self.texts, split, split.estimate_rows, self.seed, self.n_jobs, tie
        )
        seconds = (1 - CATCH_UP_SHARE) * (budget.left - OVERHEAD * reading)
        stop = tuning.train(self.group[0].epochs, stop, seconds)
        logits = tuning.logits(held[places])
        trained, joined = tuning.split.take(tuning.rows), []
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
        first = both_as_members(n_labels, Support.of(fold.Y_train))
        members = first.members
        if is_pooled(aim.support, fold):
            weights = PoolLikelihood.of([members], [fold], self.n_jobs).weights()
            first = replace(first, weights=weights)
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
        # Held-out rows cannot show what a tied network knows of labels that have no row.
        knows_more = record.get("tied") and np.any(self.meanings.rowless)
        if decision.alone == 0 or (scores[0] >= scores[-1] and not knows_more):
            return None
        support = each.decoder_.support
        assert support
        (joined,) = stage.models(replace(first, support=support), fold, [decision])
        each.adopt(joined, decision, support, self.seed, stage.meanings.rules)
        shares: Floats = np.eye(2)[1] if decision.alone else vote_weights([members], [fold], window)
        _add_member(each, shares, record)
        return joined


def _add_member(auto: "AutoClassifier", shares: Floats, record: Mapping[str, Any]) -> None:
    """List the network beside the other members. `shares` are theirs and its own."""
    auto.members_ = {
        name: settings | {"weight": round(settings["weight"] * float(shares[0]), 3)}
        for name, settings in auto.members_.items()
    } | {FINE_TUNED: {"weight": round(float(shares[1]), 3), **record}}
