"""Fitting a plan's members on its folds, the second stage on their held-out rows, and the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mlf.auto.ensemble import Ensemble, Viewed
from mlf.auto.fitting import Fitter
from mlf.auto.members.base import Trial
from mlf.auto.plan import Plan
from mlf.auto.pool import PoolLikelihood
from mlf.auto.search import MemberSearch, Tried
from mlf.core.arrays import Floats, Ints
from mlf.core.decisions import Decisions
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.support import Support
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.pairs import N_STANDING
from mlf.second_stage.rescoring import MOST_PAIRS, Rescorer
from mlf.second_stage.stage import Aim, Decision, SecondStage
from mlf.splits.examples import Fold
from mlf.splits.split import N_FOLDS, Division, Role
from mlf.system.progress import progress
from mlf.tuning.budget import Budget, timed
from mlf.tuning.racing import enough_folds

LEAST_TO_ESTIMATE = 150  # groups
PAIRS_A_SECOND = 1500  # of a budget, for the rescorer
MOST_CANDIDATES = 60  # of a row under a sparse plan, unless its sets are large


@dataclass(frozen=True)
class Result:
    """What training gives for one measure. The dictionaries are for `chosen`."""

    model: Any
    decoder: Decoder
    rule: str
    members: dict[str, Any]
    search: dict[str, Any]
    estimate: dict[str, float] = field(default_factory=dict)
    out_of_fold: Decisions | None = None
    decision: Decision | None = None  # of the second stage


@dataclass(frozen=True)
class CrossValidated:
    """The `trials` that were kept, of `n_tried`, and the second stage over them.

    Attributes
    ----------
    divisions
        The folds, as rows of the fitter's examples. The stage holds their held-out rows in turn.
    first_models
        Each trial's model of the first fold, all of which took so many `seconds`.
    """

    plan: Plan
    trials: list[Trial]
    n_tried: int
    divisions: list[Division]
    stage: SecondStage
    pool_weights: Floats | None
    first_models: list[Viewed]
    seconds: float

    @classmethod
    def run(cls, plan: Plan, fitter: Fitter, budget: Budget, unit: float) -> "CrossValidated":
        """Under a budget, one fit of the first trial takes `unit` seconds."""
        examples, request = fitter.examples, fitter.request
        divisions = plan.divisions(examples.split, request.seed)
        folds = [examples.fold(division) for division in divisions]
        window = _window(Window.of(examples.split.guessed()), plan.is_sparse)
        if plan.searches:  # the first fold judges no choice, as it is for the estimate
            judges = enough_folds(folds[1:])
            search = MemberSearch(fitter, judges, budget, unit, len(folds) - len(judges))
            kept = search.run(plan, window)
            n_tried, judged = len(search.tried), slice(1, None)
        else:
            total = sum(trial.weight for trial in plan.trials)
            shared = (replace(trial, weight=trial.weight / total) for trial in plan.trials)
            kept = [Tried(fitter.with_penalty(trial, folds[0])) for trial in shared]
            n_tried, judged = len(kept), slice(None)

        by_trial, seconds = [], 0.0
        for trial, models in progress(kept, desc="folds"):
            others = [folds[0], *folds[1 + len(models) :]]
            spent, (first, *later) = timed(partial(fitter.fit_each, trial, others))
            by_trial.append([first, *models, *later])
            seconds += spent / len(others)
        by_fold, weights = list(zip(*by_trial, strict=True)), None
        if plan.is_pooled:
            weights = PoolLikelihood.of(by_fold[judged], folds[judged], request.n_jobs).weights()

        both = zip(by_fold, folds, strict=True)
        stage = SecondStage.fit(
            folds,
            [_ensemble(plan, fitter, models, weights, fold) for models, fold in both],
            window,
            request.seed,
            request.n_jobs,
            examples.meanings,
            first_apart=plan.searches,
            most_pairs=int(min(MOST_PAIRS, PAIRS_A_SECOND * (request.budget or math.inf))),
        )
        trials = [each.trial for each in kept]
        return cls(plan, trials, n_tried, divisions, stage, weights, [*by_fold[0]], seconds)

    @property
    def held(self) -> Ints:
        return np.concatenate([division.held for division in self.divisions])

    def estimate(self, aim: Aim) -> dict[str, float]:
        """A first fold of few rows would promise little, so all held-out rows are then scored."""
        first = np.arange(len(self.divisions[0].held))
        is_few = self.stage.held.take(first).n_groups < LEAST_TO_ESTIMATE
        is_apart = self.plan.searches and not (is_few and len(self.divisions) == N_FOLDS)
        return self.stage.estimate(aim, first if is_apart else None)

    def results(
        self, fitter: Fitter, aims: Sequence[Aim], decisions: Sequence[Decision], is_same: bool
    ) -> list[Result]:
        """Train on all of the fitter's rows. They may be more than, or `is_same` as, the folds'."""
        whole, n_jobs = fitter.examples.whole(), fitter.request.n_jobs
        models = self.first_models
        if not (is_same and len(whole.trained) == len(self.divisions[0].train)):
            starts = models if is_same else [None] * len(models)
            both = progress([*zip(self.trials, starts, strict=True)], desc="training")
            models = [fitter.fit(trial, whole, n_jobs, start) for trial, start in both]
        fitter.forget()
        models = [Viewed(each.view, each.model, each.input) for each in models]
        first = _ensemble(self.plan, fitter, models, self.pool_weights, whole)
        staged = self.stage.models(first, whole, decisions)
        support = None if fitter.request.tree else Support.of(whole.Y_train)
        results = []
        for aim, decision, model in zip(aims, decisions, staged, strict=True):
            trials = self.trials
            if decision.alone is not None and not self.plan.is_sparse:
                trials = [replace(trials[decision.alone], weight=1.0)]
                model = unrescored(Ensemble([models[decision.alone]]), model.window, 0)
            decoder = self.stage.decoder(decision, aim, whole.trained, support, model.window)
            members = {trial.name: trial.record() for trial in trials}
            search = {
                "models_tried": self.n_tried,
                "rows": len(whole.trained.having(Role.EITHER)),
                "support_share": decision.pooled,
                "rescored": decision.alone is None and decision.pooled < 1,
                "held_out_score": round(decision.policy.score, 6),
                "best_single_score": round(max(decision.single_scores), 6),
            }
            rule = decision.policy.rule
            results.append(Result(model, decoder, rule, members, search, decision=decision))
        return results


def unrescored(first: Ensemble, window: Window, passed: int) -> TwoStageModel:
    """Return the model that gives one member's logits or, past the last, those of their mean."""
    idle = Rescorer.idle(first.n_models, N_STANDING, window.n_labels)
    return TwoStageModel(first, [], window, idle.passing(passed))


def _ensemble(
    plan: Plan, fitter: Fitter, models: Sequence[Viewed], weights: Floats | None, fold: Fold
) -> Ensemble:
    support = Support.of(fold.Y_train) if plan.is_pooled else None
    nearness = fitter.views.nearness(plan.is_sparse)
    return Ensemble(list(models), weights, support, nearness, plan.is_sparse)


def _window(window: Window, is_sparse: bool) -> Window:
    if not is_sparse:
        return window
    most = max(MOST_CANDIDATES, 3 * window.largest)
    return replace(window, n_candidates=min(window.n_candidates, most))
