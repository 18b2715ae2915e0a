"""Choosing the features' scaling, the models and the decision rule by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from mlf.auto.facts import Request
from mlf.auto.planned import PlannedClassifier
from mlf.core.arrays import Floats
from mlf.core.decisions import Decisions
from mlf.core.stored import require
from mlf.encoders.settings import check_encoding, token_settings
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.splits.examples import Examples
from mlf.splits.split import N_FOLDS, Role
from mlf.system.parallel import n_threads


class AutoClassifier(PlannedClassifier):
    """Joins the models that cross-validate best, and decides as `metric` needs.

    `estimate_` is the score on a fifth of the rows, on which no choice is judged, by models that
    did not train on them. The final model is then trained on all rows.

    Parameters
    ----------
    metric
        "instance-f1", "micro-f1" or "macro-f1", with `beta` in place of 1.
    support
        Whether to keep to the label sets seen in training: "on", "off", or "auto" for the mixture
        of the two that cross-validates best.
    budget
        Seconds. Models, and then rows, that would not be done in time are left out.
    encoder, fine_tune, epochs, max_length, device
        A pretrained text encoder to add to the search, as `EncoderClassifier` takes it.
    """

    BLOCKS = ("pairs", "characters")

    members_: dict[str, Any]
    search_: dict[str, Any]

    def __init__(
        self,
        *,
        metric: str = "instance-f1",
        beta: float = 1.0,
        support: str = "auto",
        budget: float | None = None,
        encoder: str | None = None,
        fine_tune: bool | None = None,
        epochs: float | None = None,
        max_length: int | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.beta = beta
        self.support = support
        self.budget = budget
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.epochs = epochs
        self.max_length = max_length
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability. None is quite 0 or 1."""
        return self._label_scores(X).clip(1e-30, 1 - 1e-7)

    def request(self) -> Request:
        return Request(
            support=self.support,
            encoder=self.encoder,
            fine_tune=self.fine_tune,
            epochs=self.epochs,
            device=self.device,
            n_jobs=n_threads(self.n_jobs),
        )

    def _fit_together(
        self,
        group: Sequence[Self],
        examples: Examples,
        *,
        spent: float = 0.0,
        members: Mapping[str, Any] | None = None,
        half_life: float | None = None,
        out_of_fold: Callable[[Decisions], None] | None = None,
        **more: Any,
    ) -> None:
        """Train with one search.

        Parameters
        ----------
        spent
            The seconds of the budget that are gone already.
        members, half_life
            Another model's choices, to train in place of a search. There is then no estimate.
        out_of_fold
            Is given the prediction for each row by the models of the fold that held it out.
            A row that none did is marked `is_undecided`.
        """
        if more:
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(more))!r}")
        rows = examples.split.having(Role.EITHER)
        if out_of_fold and len(rows) < N_FOLDS:
            raise InputError(f"out-of-fold predictions need {N_FOLDS} rows, not {len(rows)}")
        request = replace(
            self.request(),
            budget=self.budget and self.budget - spent,
            recorded=members,
            half_life=half_life,
            out_of_fold=bool(out_of_fold),
            seed=as_seed(self.random_state),
        )
        results = self._train(group, examples, request)
        for each, result in zip(group, results, strict=True):
            each.members_, each.search_ = result.members, result.search
        if out_of_fold and results[0].out_of_fold:
            out_of_fold(results[0].out_of_fold.take(rows))

    def settled(self) -> tuple[Self, dict[str, Any]]:
        has_searched = self.search_.get("rows", N_FOLDS) >= N_FOLDS
        choices = {"members": self.members_, "half_life": self.search_.get("half_life")}
        recorded = choices if has_searched else {}
        return super().settled()[0].set_params(budget=None), recorded

    def check_settings(self) -> None:
        super().check_settings()
        check_encoding(self)

    def feature_settings(self) -> dict[str, Any]:
        return token_settings(self)

    def chosen(self) -> dict[str, Any]:
        return {"models": self.members_, **self.search_, **super().chosen()}

    def check(self) -> None:
        super().check()
        require(self.decoder_.support, "the decoder does not fit")
        half_life = self.search_.get("half_life", 1.0)
        require(isinstance(half_life, float) and half_life > 0, "a wrong half-life")
