"""What the classifiers share that are trained by a plan."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from mlf.auto.cross_validation import Result
from mlf.auto.facts import Request
from mlf.auto.joining import Stacked
from mlf.auto.members.encoder import Encoded
from mlf.auto.pipeline import train
from mlf.auto.plan import bytes_needed
from mlf.core.arrays import LabelSets
from mlf.core.decisions import Decisions
from mlf.core.named_inputs import Features
from mlf.core.rules import RULES
from mlf.core.stored import require
from mlf.decode.decoder import Decoder
from mlf.estimator import Classifier
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.stage import Aim
from mlf.splits.examples import Examples
from mlf.system.parallel import single_threaded_blas


class PlannedClassifier(Classifier):
    """Decides as its `metric` needs, and holds an `estimate_` of that measure on new rows.

    A subclass writes `request`.
    """

    READS_LABELS = True
    RULES: ClassVar[tuple[str, ...]] = RULES

    metric: str
    beta: float

    model_: TwoStageModel | Encoded
    decoder_: Decoder
    rule_: str
    estimate_: dict[str, float]

    def request(self) -> Request:
        raise NotImplementedError

    def takes(self) -> tuple[str, ...]:
        return "weights", "partial labels", "a taxonomy"

    def _train(self, group: Sequence[Self], examples: Examples, request: Request) -> list[Result]:
        """Make each of the `group` the result for its own measure."""
        aims = [Aim(each.metric, float(each.beta), each.request().support) for each in group]
        with single_threaded_blas():
            results = train(examples, request, aims)
        for each, result in zip(group, results, strict=True):
            each.model_, each.decoder_ = result.model, result.decoder
            each.rule_, each.estimate_ = result.rule, result.estimate
        return results

    def _decide(self, X: Features, rule: str, beta: float | None, scores: bool) -> Decisions:
        with single_threaded_blas():
            beta = beta or self.beta
            return self.decoder_.decide(self.model_, X, rule, beta, scores, self.n_jobs)

    def rules(self) -> tuple[str, ...]:
        return (self.rule_, *(rule for rule in self.RULES if rule != self.rule_))

    def without_encoder(self) -> TwoStageModel:
        """Return the members that are not fine-tuned, with their second stage."""
        model: Any = self.model_
        if isinstance(model, TwoStageModel):
            first: Any = model.first
            if not isinstance(first.members[0].model, Stacked):
                return model
            model = first.members[0].model.model
        return getattr(model.model, "stack", model.model)  # a blend of format 3 has a stack

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        of_one_model = super().memory_needed(n_entries, Y, n_features)
        return bytes_needed(self.request().is_sparse(Y.shape[1]), n_entries, Y, of_one_model)

    def chosen(self) -> dict[str, Any]:
        assert self.decoder_.calibrator
        calibration = self.decoder_.calibrator.kind
        return {"calibration": calibration, "rule": self.rule_, "estimate": self.estimate_}

    def check(self) -> None:
        super().check()
        self.model_.check(self.n_features_in_, len(self.classes_))
        self.decoder_.check(len(self.classes_))
        require(self.rule_ in self.RULES and self.decoder_.calibrator, "no rule or no calibration")
        is_pool_alone = getattr(self.model_, "pooled", 0) == 1 and self.decoder_.window is None
        fits = is_pool_alone or self.decoder_.window == self.model_.window
        require(fits, "the decoder does not fit")
