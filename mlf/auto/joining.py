"""Joining a fine-tuned encoder to the other members, in one more second stage.

The encoder may have been fitted on fewer folds than they were. So they, with their own second
stage, count here as one member, and only the folds of both are used.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlf.auto.cross_validation import CrossValidated, Result
from mlf.auto.ensemble import Ensemble, Viewed
from mlf.auto.members.encoder import FINE_TUNED, Encoded, Encoder, FineTuned, HeldLogits, Logits
from mlf.auto.plan import Plan
from mlf.auto.pool import PoolLikelihood
from mlf.auto.search import vote_weights
from mlf.core.arrays import Floats, Ints, Labels, as_matrix, log_odds
from mlf.core.named_inputs import NamedInputs
from mlf.core.stored import stored
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.decode.policy import without_validation
from mlf.decode.support import Support
from mlf.encoders.tied import USUAL_F
from mlf.features.views import Standardised
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.pairs import N_STANDING
from mlf.second_stage.rescoring import Rescorer
from mlf.second_stage.stage import Aim, Decision, SecondStage
from mlf.splits.examples import Fold
from mlf.splits.split import Division, Role, Split
from mlf.tuning.budget import Budget

PARTS = ("stack", "encoder", "blend")  # the other members together, the network, and both
LOWEST = -9.0  # the logit of a label that is no candidate
FIXED_SHARE = 0.25  # the other members', of the logit of a label that has rows


@stored("Stacked")
@dataclass(frozen=True)
class Stacked:
    """The other members and their second stage, as one model of independent labels."""

    INPUTS = ("all",)

    model: Encoded

    @property
    def width(self) -> int:
        return max(self.model.width, self.model.window.n_labels)

    def given(self, X: NamedInputs) -> Independent:
        return Independent(_logits(self.model.given(X).marginals(self.model.window)))

    def check(self, n_features: int, n_labels: int) -> None:
        self.model.check(n_features, n_labels)


def join_encoder(
    encoder: Encoder,
    plan: Plan,
    aims: Sequence[Aim],
    results: Sequence[Result],
    validated: CrossValidated | None,
    rows: Ints | None,
    budget: Budget,
) -> list[Result]:
    """Fine-tune the encoder, and return the `results` with it wherever it helps.

    They were `validated` on these `rows` of the encoder's examples, if at all.
    """
    assert plan.tuning
    divisions = []
    if validated and rows is not None:
        own = validated.divisions[: plan.tuning.n_folds]
        divisions = [Division(rows[each.train], rows[each.held]) for each in own]
    seconds = min(budget.left, 1.2 * plan.tuning.seconds) if plan.tuning.seconds else 0.0
    tuned, record, held = encoder.fine_tune(divisions, plan.tuning.on_all, budget, seconds)
    joining = _Joining(encoder, plan, FineTuned(tuned), record, divisions, held)
    joined = []
    for aim, result in zip(aims, results, strict=True):
        folds = []
        if validated and divisions:
            assert result.decision
            folds = joining.folds(validated.stage.marginals(result.decision))
        joined.append(joining.result(result, aim, folds))
    return joined


@dataclass(frozen=True)
class _Joining:
    encoder: Encoder
    plan: Plan
    network: FineTuned
    record: dict[str, Any]
    divisions: Sequence[Division]
    held: Sequence[HeldLogits]

    @property
    def split(self) -> Split:
        return self.encoder.examples.split

    def folds(self, marginals: Marginals) -> list[Fold]:
        """Return folds whose features are the other members' logits, and then the network's.

        `marginals` are the other members', for the held-out rows of all folds in turn.
        """
        folds, first = [], 0
        for division, own in zip(self.divisions, self.held, strict=True):
            X = as_matrix(np.c_[_logits(marginals.take(first + own.places)), own.logits])
            trained = self.split.take(division.train)
            held = self.split.take(division.held[own.places])
            folds.append(Fold(X[:0], trained.Y, X, held.Y, None, (trained, held)))
            first += len(division.held)
        return folds

    def result(self, others: Result, aim: Aim, folds: Sequence[Fold]) -> Result:
        """Return the result of both, or that of the `others` if the network adds nothing."""
        request, meanings = self.encoder.request, self.encoder.examples.meanings
        window, support = others.model.window, others.decoder.support
        whole = self.split.take(self.split.whole.train)
        search = others.search | {"models_tried": others.search["models_tried"] + 1}
        fixed, share, weights = self._fixed_decision(aim), FIXED_SHARE, None
        halves = _halves(window.n_labels)
        if not folds:
            assert fixed
            decision, estimate, out_of_fold = fixed, {}, None
            decoder = fixed.policy.decoder(support, request.seed, window, meanings.rules)
            decoder = decoder.validated(whole, None, None, aim.beta, fixed.policy.rule == "gfm")
            share = share if len(whole.having(Role.EITHER)) else 0.0
        else:
            if self.plan.is_pooled and not fixed:
                weights = PoolLikelihood.of([halves] * len(folds), folds, request.n_jobs).weights()
            firsts = [Ensemble(halves, weights, Support.of(fold.Y_train)) for fold in folds]
            settings = window, request.seed, request.n_jobs, meanings
            stage = SecondStage.fit(folds, firsts, *settings, kinds=(), fixed=fixed)
            decision = stage.decision(aim)
            estimate = self._estimate(stage, aim) if request.recorded is None else {}
            decoder = stage.decoder(decision, aim, whole, support, window)
            out_of_fold = others.out_of_fold and self._out_of_fold(stage, decision, aim)
        if fixed:
            alone = search.pop("held_out_score", None)
            search |= {} if alone is None else {"parts": {PARTS[0]: alone}}
        else:
            scores = [round(score, 6) for score in (*decision.single_scores, decision.policy.score)]
            search["parts"] = dict(zip(PARTS, scores, strict=True))
            # Held-out rows cannot show what a tied network knows of labels that have no row.
            knows_more = self.encoder.is_tied and np.any(meanings.rowless)
            if decision.alone == 0 or (scores[0] >= scores[-1] and not knows_more):
                return replace(others, search=search)
            share = 0.0 if decision.alone else vote_weights([halves] * len(folds), folds, window)[0]

        both = [Viewed(None, Stacked(others.model), "all"), Viewed(None, self.network, "all")]
        first = Ensemble(both, weights, None if weights is None else support)
        model = TwoStageModel(first, [], window, decision.rescorer, decision.pooled)
        members = {
            name: settings | {"weight": round(settings["weight"] * float(share), 3)}
            for name, settings in others.members.items()
        }
        members[FINE_TUNED] = {"weight": round(1 - float(share), 3), **self.record}
        return Result(model, decoder, decision.policy.rule, members, search, estimate, out_of_fold)

    def _fixed_decision(self, aim: Aim) -> Decision | None:
        """The network alone decides a label without rows, which the others cannot learn."""
        rowless = self.encoder.examples.meanings.rowless
        if not (self.plan.tuning and self.plan.tuning.on_all) or rowless is None:
            return None
        rescorer = Rescorer.idle(2, N_STANDING, len(rowless))
        shift = FIXED_SHARE * np.array([-1, 1], np.float32)
        rescorer.weights[:2] = (0, 1) - shift
        rescorer.by_label[rowless, 2:] = 2 * shift  # these terms are half of each model's logit
        return Decision(rescorer, 0.0, without_validation(aim.metric, aim.beta, USUAL_F))

    def _estimate(self, stage: SecondStage, aim: Aim) -> dict[str, float]:
        """Score the rows that judged no choice: the first fold's, unless the weights are fixed."""
        is_apart: Labels = ~np.concatenate([own.has_stopped for own in self.held])
        if not stage.fixed:
            is_apart[len(self.held[0].places) :] = False
        return stage.estimate(aim, np.flatnonzero(is_apart))

    def _out_of_fold(self, stage: SecondStage, decision: Decision, aim: Aim) -> Any:
        both = zip(self.divisions, self.held, strict=True)
        rows = np.concatenate([division.held[own.places] for division, own in both])
        return stage.decide(decision, aim.beta).placed(rows, len(self.split))


def _halves(n_labels: int) -> list[Viewed]:
    """Return the two members whose logits stand side by side in the features."""
    numbers = np.arange(2 * n_labels) // n_labels
    return [Viewed(Standardised.unchanged(numbers == k), Logits(n_labels)) for k in (0, 1)]


def _logits(marginals: Marginals) -> Floats:
    assert marginals.candidates
    proba = marginals.candidates.spread(marginals.by_label()).toarray()
    return np.maximum(log_odds(proba), LOWEST)
