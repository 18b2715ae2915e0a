"""The steps of every training by a plan: from examples and a request to results."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlf.auto.cross_validation import CrossValidated, Result, unrescored
from mlf.auto.ensemble import Ensemble, Viewed
from mlf.auto.facts import Facts, Request
from mlf.auto.fitting import Fitter
from mlf.auto.joining import join_encoder
from mlf.auto.members.base import Trial
from mlf.auto.members.encoder import Encoded, Encoder
from mlf.auto.plan import (
    LEAST_ROWS,
    STAGE_SHARE,
    Plan,
    make_plan,
    reads_encoder,
    refuse,
    why_frozen,
)
from mlf.auto.training_rows import MOST_DATED, best_half_life, by_recency, with_useful_label_rows
from mlf.core.arrays import Ints
from mlf.decode.candidates import Window
from mlf.decode.policy import without_validation
from mlf.decode.support import Support
from mlf.second_stage.stage import Aim
from mlf.splits.examples import Examples
from mlf.splits.split import Role
from mlf.tuning.budget import Budget

USUAL_F = 0.5  # what a model that no held-out row has judged is taken to reach

log = logging.getLogger("mlf")


def train(examples: Examples, request: Request, aims: Sequence[Aim]) -> list[Result]:
    """Return a result for each aim. They share all but their decision."""
    budget = Budget(request.budget)
    facts = Facts.of(examples, request)
    refuse(facts)
    examples = with_useful_label_rows(examples, request.n_jobs)
    if half_life := _half_life(examples, request):
        examples = replace(examples, split=by_recency(examples.split, half_life))
        facts = replace(facts, is_weighted=True)
    encoder = Encoder(examples, request) if reads_encoder(facts) else None
    embedded = encoder.embed(budget) if encoder else None
    examples = embedded or examples

    fitter = Fitter(examples, request)
    facts = replace(facts, views=fitter.views.names)
    if encoder and embedded:
        facts = replace(facts, encoder=encoder.facts(facts.is_sparse, budget))
    if budget.is_limited and facts.has_folds:
        facts = replace(
            facts, fit_seconds=_time_one_fit(make_plan(facts).trials[0], fitter, budget)
        )
    plan = make_plan(replace(facts, seconds_left=budget.left))

    # The members must leave the time that fine-tuning needs.
    own = Budget(budget.left - plan.tuning_seconds if budget.is_limited else None)
    if plan.n_folds:
        results, validated, rows = _on_folds(plan, fitter, aims, own, facts.fit_seconds)
    else:
        results, validated, rows = _without_folds(plan, fitter, aims), None, None
    if encoder and embedded:
        results = [replace(each, model=Encoded(encoder.network, each.model)) for each in results]
        if plan.tuning:
            results = join_encoder(encoder, plan, aims, results, validated, rows, budget)
        elif request.fine_tune is not False and request.recorded is None:
            log.info("the encoder stays frozen, as %s", why_frozen(facts))

    is_cut_short = plan.is_cut_short or budget.cut_short or own.cut_short
    more = {"cut_short": is_cut_short, **(encoder.network.record() if encoder else {})}
    if half_life:
        more["half_life"] = half_life
    return [replace(each, search=each.search | more) for each in results]


def _half_life(examples: Examples, request: Request) -> float | None:
    """Return how fast old rows fade. A refit keeps its model's, and a lone tree has none."""
    if examples.split.times is None or request.tree is not None:
        return None
    if request.recorded is not None:
        return request.half_life
    n_rows = MOST_DATED if request.budget is None else LEAST_ROWS
    return best_half_life(examples.take(examples.split.sample(n_rows)), request.n_jobs)


def _time_one_fit(trial: Trial, fitter: Fitter, budget: Budget) -> float:
    """Return the seconds that a trial takes to be fitted to a fold of all rows, and judged."""
    examples, request = fitter.examples, fitter.request

    def fit_and_predict(n_rows: int) -> None:
        own = Fitter(examples.take(examples.split.sample(n_rows)), request)
        (fold,) = own.examples.folds(most=1)
        model = own.fit(own.with_penalty(trial, fold), fold, request.n_jobs)
        model.given(fold.X_valid[:100])

    fit_and_predict(LEAST_ROWS // 10)  # which loads the compiled kernels
    return budget.seconds_for(fit_and_predict, len(examples.split), LEAST_ROWS)


def _on_folds(
    plan: Plan, fitter: Fitter, aims: Sequence[Aim], budget: Budget, fit_seconds: float
) -> tuple[list[Result], CrossValidated, Ints]:
    """Return also the cross-validation, and the rows of the examples that it was made on."""
    examples, request = fitter.examples, fitter.request
    n_rows = len(examples.split.having(Role.EITHER))
    is_sample = plan.n_rows < n_rows
    rows = examples.split.sample(plan.n_rows) if is_sample else np.arange(len(examples.split))
    if is_sample:
        fitter = Fitter(examples.take(rows), request)
    if budget.is_limited:
        budget.reserved = STAGE_SHARE * budget.left
    validated = CrossValidated.run(plan, fitter, budget, fit_seconds * plan.n_rows / n_rows)
    decisions = [validated.stage.decision(aim) for aim in aims]

    if is_sample:  # the final model takes as many rows as the rest of the time allows
        budget.reserved = 0.0
        seconds = 1.5 * validated.seconds * (n_rows / plan.n_rows) ** 1.2
        n_final = budget.rows_within(seconds, n_rows, plan.n_rows)
        fitter = Fitter(examples.take(examples.split.sample(n_final)), request)
        trials = [trial.for_more_rows(0.8 * n_final / plan.n_rows) for trial in validated.trials]
        validated = replace(validated, trials=trials)
    results = validated.results(fitter, aims, decisions, is_same=not is_sample)

    if request.recorded is None:
        both = zip(results, aims, strict=True)
        results = [replace(each, estimate=validated.estimate(aim)) for each, aim in both]
    if request.out_of_fold:
        decided = validated.stage.decide(decisions[0], aims[0].beta)
        placed = decided.placed(rows[validated.held], len(examples.split))
        results[0] = replace(results[0], out_of_fold=placed)
    return results, validated, rows


def _without_folds(plan: Plan, fitter: Fitter, aims: Sequence[Aim]) -> list[Result]:
    """Join the members by the mean of their probabilities, and take those for true."""
    whole, request = fitter.examples.whole(), fitter.request
    trials = [fitter.with_penalty(trial, whole) for trial in plan.trials]
    fitted = (fitter.fit(trial, whole, request.n_jobs) for trial in trials)
    models = [Viewed(each.view, each.model, each.input) for each in fitted]
    rows = whole.trained.take(whole.trained.having(Role.EITHER))
    window = Window.usual(whole.Y_train.shape[1]).widened(rows.guessed())
    model = unrescored(Ensemble(models, is_sparse=plan.is_sparse), window, len(models))
    members = {trial.name: replace(trial, weight=1 / len(trials)).record() for trial in trials}
    search = {"models_tried": len(trials), "rows": len(rows)}
    results = []
    for aim in aims:
        policy = without_validation(aim.metric, aim.beta, USUAL_F)
        support, rules = Support.of(whole.Y_train), fitter.examples.meanings.rules
        decoder = policy.decoder(support, request.seed, window, rules)
        decoder = decoder.validated(whole.trained, None, None, aim.beta, policy.rule == "gfm")
        results.append(Result(model, decoder, policy.rule, members, search))
    return results
