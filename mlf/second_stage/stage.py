"""Fitting the second stage on held-out rows: the rescorer, and a decision for each measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import Ints, Labels, batch_of, row_batches
from mlf.core.decisions import Decisions
from mlf.core.meanings import NOTHING_KNOWN, Meanings
from mlf.core.named_inputs import has_input, named
from mlf.decode.calibration import UNCALIBRATED
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.imputation import imputed
from mlf.decode.marginals import Marginals
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.scored_pairs import ScoredPairs
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.measures.resampling import drift_variance, estimate
from mlf.measures.sets import weighted_score
from mlf.second_stage import evidence
from mlf.second_stage.evidence.base import Evidence, TrainingRows
from mlf.second_stage.model import TwoStageModel, mix, pooled_marginals
from mlf.second_stage.pairs import FirstStage, Pairs
from mlf.second_stage.rescoring import MOST_PAIRS, N_PARTS, Rescored, Rescorer
from mlf.splits.examples import Fold
from mlf.splits.split import Split
from mlf.system.parallel import thread_map

SHARES = {"auto": (0.0, 0.5, 1.0), "on": (1.0,), "off": (0.0,)}  # of the pool, by `support`
ROWS_TO_ESTIMATE = 2000  # a cross-validated estimate takes no further part once it has these


class Aim(NamedTuple):
    """The measure to maximise, and whether to keep to the label sets seen in training."""

    metric: str
    beta: float = 1.0
    support: str = "auto"


class Decision(NamedTuple):
    """How the held-out rows are best decided for one measure.

    `single_scores` are those of the first stage's models, each under one threshold. If the rest
    falls short of the best of them, that model decides `alone`.
    """

    rescorer: Rescorer
    pooled: float
    policy: Policy
    single_scores: Sequence[float] = ()
    alone: int | None = None


@dataclass(frozen=True)
class SecondStage:
    """The held-out rows of all folds in turn, each rescored by a fit that did not see its part.

    Attributes
    ----------
    free, pooled
        The rows' marginals by the rescorer, and by the first stage's pool if it has one.
    judged, held
        Their labels: as they came, and with unknown cells drawn from the rescorer's probabilities.
    fixed
        A decision that was given, which the rows only measure.
    """

    kinds: Sequence[type[Evidence]]
    meanings: Meanings
    window: Window
    rescorer: Rescorer
    pairs: Pairs
    free: Marginals
    pooled: Marginals | None
    judged: Split
    held: Split
    parts: Ints
    is_sparse: bool
    fixed: Decision | None
    seed: int
    n_jobs: int

    @classmethod
    def fit(
        cls,
        folds: Sequence[Fold],
        firsts: Sequence[FirstStage],
        window: Window,
        seed: int,
        n_jobs: int,
        meanings: Meanings = NOTHING_KNOWN,
        *,
        kinds: Sequence[type[Evidence]] | None = None,
        first_apart: bool = False,
        fixed: Decision | None = None,
        most_pairs: int = MOST_PAIRS,
    ) -> "SecondStage":
        """Fit to what each fold's first stage, in `firsts`, proposes for its held-out rows.

        Parameters
        ----------
        kinds
            The evidence to weigh. None is all there is.
        first_apart
            Make the first fold's rows one part, for an estimate on rows that no choice was
            judged on.
        """
        kinds = evidence.EVIDENCE if kinds is None else kinds
        batches = []
        for fold, first in zip(folds, firsts, strict=True):
            fitted = _fit_evidence(kinds, first, fold, meanings)
            batches += _describe(fold, first, fitted, _known_labels(fold, meanings), window, n_jobs)
        pairs, held = Pairs.join([own for own, _ in batches]), Split.join([f.held for f in folds])
        pooled = [each for _, each in batches if each]
        del batches
        is_first = np.arange(len(held)) < len(folds[0].held)
        parts = held.parts(N_PARTS, first=is_first if first_apart else None)
        if fixed:
            rescorer, logits = fixed.rescorer, fixed.rescorer(pairs)
        else:
            rescorer, logits = Rescorer.fit(pairs, held, parts, seed, n_jobs, most_pairs)
        free = Rescored(pairs, logits).marginals(window)
        return cls(
            kinds=kinds,
            meanings=meanings,
            window=window,
            rescorer=rescorer,
            pairs=pairs,
            free=free,
            pooled=Marginals.join(pooled) if pooled else None,
            judged=held,
            held=imputed(free, held),
            parts=parts,
            is_sparse=firsts[0].is_sparse,
            fixed=fixed,
            seed=seed,
            n_jobs=n_jobs,
        )

    def decision(self, aim: Aim) -> Decision:
        """Return the best mixture with its policy, unless one model under a threshold wins."""
        if self.fixed:
            return self.fixed
        metric, beta, support = aim
        mixtures = []
        shares = SHARES[support] if self.pooled else (0.0,)
        for share in shares[:1] if self.pairs.floors is not None else shares:
            held_out = HeldOut([(self._mixed(share), self.held)], beta, self.n_jobs)
            if metric == "instance-f1":  # whose threshold `decoder` finds, as GFM needs none
                policy = Policy("gfm", held_out.calibrator("auto"), 0.5, held_out.score("auto"))
            else:
                policy = choose_policy(held_out, metric, self.seed)
            mixtures.append(Decision(self.rescorer, share, policy))
        # Held-out scores are noisy, and an even mixture is seldom far from the best.
        noise = 0.1 / np.sqrt(len(self.held))
        best = max(mixtures, key=lambda each: each.policy.score + noise * (0 < each.pooled < 1))

        @cache
        def scored(model: int) -> ScoredPairs:
            proba = expit(self.pairs.features[..., model])
            return ScoredPairs.of(self.pairs.candidates, proba, self.held, beta)

        # A shortlist's logits need not be a label's own. Those of the members' mean follow them.
        n_models = self.pairs.n_models
        models = [n_models] if self.is_sparse else range(n_models - (self.pooled is not None))
        scores = thread_map(lambda m: scored(m).cross_validate(metric), models, self.n_jobs)
        if max(scores) > best.policy.score:
            best = max(mixtures, key=lambda each: each.policy.score)
        # One model alone would never give a label that has no row. It also drops what a taxonomy
        # says, which a few rows must not decide by chance.
        to_beat = best.policy.score + 4 * noise * (self.meanings.rowless is not None)
        if support == "on" or self.pairs.floors is not None or max(scores) <= to_beat:
            return best._replace(single_scores=scores)
        alone = int(np.argmax(scores))
        own, passing = scored(models[alone]), self.rescorer.passing(models[alone])
        policy = Policy("threshold", UNCALIBRATED, own.thresholds(metric), max(scores))
        return Decision(passing, 0.0, policy, scores, alone)

    def models(
        self, first: FirstStage, whole: Fold, decisions: Sequence[Decision]
    ) -> list[TwoStageModel]:
        """Return the model for each decision, given the first stage of the `whole` training."""
        fitted, window = (
            _fit_evidence(self.kinds, first, whole, self.meanings),
            self.window.widened(whole.Y_train),
        )
        return [TwoStageModel(first, fitted, window, d.rescorer, d.pooled) for d in decisions]

    def decoder(
        self, decision: Decision, aim: Aim, trained: Split, support: Support | None, window: Window
    ) -> Decoder:
        """Return the decoder of a model that is `trained` on these rows, with its record."""
        policy, decided = decision.policy, self.decide(decision, aim.beta)
        if policy.rule == "gfm" and not self.fixed:
            candidates = self.pairs.candidates
            pairs = ScoredPairs.of(
                candidates, candidates.gather(decided.scores), self.held, aim.beta
            )
            policy = policy._replace(threshold=pairs.thresholds(aim.metric))
        decoder = policy.decoder(support, self.seed, window, self.meanings.rules)
        decoder = replace(decoder, keeps_scores=True)
        may_be_empty = policy.rule == "gfm" and aim.support != "on"
        return decoder.validated(trained, decided, self.judged, aim.beta, may_be_empty)

    def estimate(self, aim: Aim, rows: Ints | None = None) -> dict[str, float]:
        """Return the score of some rows, each by a decision that was chosen without its part.

        Without `rows`, whole parts are scored until there are enough. Under time, the standard
        error also covers how far the scores of two periods differ.
        """
        if rows is None:
            n_parts = np.searchsorted(np.cumsum(np.bincount(self.parts)), ROWS_TO_ESTIMATE) + 1
            rows = np.flatnonzero(self.parts < n_parts)
        rows, found = rows[np.argsort(self.parts[rows], kind="stable")], []
        for part in np.unique(self.parts[rows]):
            others = np.flatnonzero(self.parts != part)
            decision = (self._take(others) if len(others) else self).decision(aim)
            found.append(self._take(rows[self.parts[rows] == part]).decide(decision, aim.beta))
        held, predicted = (
            self.held.take(rows),
            sparse.vstack([each.labels for each in found], "csr"),
        )
        result = estimate(aim.metric, held.Y, predicted, aim.beta, held.groups, held.weights)
        if (periods := self.held.periods()) is not None:
            sampling = result["standard_error"] ** 2
            drift = self._drift(aim, decision, periods, sampling * len(rows))
            result["standard_error"] = float(np.sqrt(sampling + 2 * drift))
        if (unknown := self.judged.unknown) is not None and unknown.nnz:
            result["known_share"] = float(1 - unknown.nnz / np.prod(unknown.shape))
        return result

    def _drift(self, aim: Aim, decision: Decision, periods: Ints, row_variance: float) -> float:
        """Return the variance of the true score between the held-out rows' periods."""
        predicted = self.decide(decision, aim.beta).labels
        score = weighted_score(aim.metric, self.held.Y, predicted, aim.beta)
        sizes = np.bincount(periods)
        scores = [score(self.held.row_weights * (periods == each)) for each in range(len(sizes))]
        return drift_variance(np.array(scores), row_variance / sizes)

    def decide(self, decision: Decision, beta: float) -> Decisions:
        """Return what is predicted for the held-out rows, with their candidates' scores."""
        marginals, policy = self.marginals(decision), decision.policy
        decoder = policy.decoder(None, self.seed, self.window, self.meanings.rules)
        decided = replace(decoder, keeps_scores=True).apply(marginals, policy.rule, beta)
        return replace(decided, scores=self.pairs.candidates.spread(marginals.by_label()))

    def marginals(self, decision: Decision) -> Marginals:
        """Return those of the held-out rows, before calibration."""
        if decision.alone is None:
            return self._mixed(decision.pooled)
        return Rescored(self.pairs, decision.rescorer(self.pairs)).marginals(self.window)

    def _mixed(self, share: float) -> Marginals:
        return mix(self.free, self.pooled, share) if self.pooled and share else self.free

    def _take(self, rows: Ints) -> "SecondStage":
        pairs, free, held = self.pairs.take(rows), self.free.take(rows), self.held.take(rows)
        pooled, judged = self.pooled and self.pooled.take(rows), self.judged.take(rows)
        parts = self.parts[rows]
        return replace(
            self, pairs=pairs, free=free, pooled=pooled, judged=judged, held=held, parts=parts
        )


def _fit_evidence(
    kinds: Sequence[type[Evidence]], first: FirstStage, fold: Fold, meanings: Meanings
) -> list[Evidence]:
    if not kinds:
        return []
    X, near = fold.X_train, first.near(fold.X_train)
    fitted = (
        kind.fit(TrainingRows(named(X, kind.INPUT), near, fold.trained, meanings))
        for kind in kinds
        if has_input(X, kind.INPUT)
    )
    return [each for each in fitted if each]


def _known_labels(fold: Fold, meanings: Meanings) -> Labels:
    """Mark the labels that a model of this fold's training rows alone would know of.

    Any other is known only because a held-out row has it, so suggesting it would leak the truth.
    """
    has_rows = fold.trained.Y.sum(axis=0) > 0
    return has_rows if meanings.rowless is None else has_rows | meanings.rowless


def _describe(
    fold: Fold,
    first: FirstStage,
    fitted: Sequence[Evidence],
    known: Labels,
    window: Window,
    n_jobs: int,
) -> list[tuple[Pairs, Marginals | None]]:
    def describe(rows: slice) -> tuple[Pairs, Marginals | None]:
        X = batch_of(fold.X_valid, rows)
        proposal = first.propose(X, window.n_candidates)
        pairs = Pairs.of(X, proposal, fitted, known)
        pairs = pairs.take(slice(None))  # without the scores of all labels
        pool = proposal.pool
        return pairs, pooled_marginals(pool, pairs.candidates, window) if pool else None

    width = max(first.width, 64 * window.n_candidates)
    return thread_map(describe, row_batches(fold.X_valid.shape[0], width), n_jobs)
