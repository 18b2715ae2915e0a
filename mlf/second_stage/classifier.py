"""What the classifiers that end in the second stage share."""

from typing import Any, ClassVar

from mlf.core.arrays import Matrix
from mlf.core.decisions import Decisions
from mlf.core.label_rules import LabelRules
from mlf.core.rules import RULES
from mlf.core.stored import require
from mlf.decode.decoder import Decoder
from mlf.decode.support import Support
from mlf.estimator import Classifier
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.stage import Aim, Decision
from mlf.system.parallel import single_threaded_blas


class TwoStageClassifier(Classifier):
    """Decides as its `metric` needs, and holds an `estimate_` of that measure on new rows."""

    READS_LABELS = True
    RULES: ClassVar[tuple[str, ...]] = RULES

    metric: str
    beta: float

    model_: Any
    decoder_: Decoder
    rule_: str
    estimate_: dict[str, float]

    def aim(self) -> Aim:
        return Aim(self.metric, float(self.beta), getattr(self, "support", "off"))

    def adopt(
        self,
        model: TwoStageModel,
        decision: Decision,
        support: Support | None,
        seed: int,
        rules: LabelRules | None,
    ) -> None:
        """Become this model under this decision."""
        self.model_, self.rule_ = model, decision.policy.rule
        self.decoder_ = decision.policy.decoder(support, seed, model.window, rules)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        with single_threaded_blas():
            beta = beta or self.beta
            return self.decoder_.decide(self.model_, X, rule, beta, scores, self.n_jobs)

    def rules(self) -> tuple[str, ...]:
        return (self.rule_, *(rule for rule in self.RULES if rule != self.rule_))

    def chosen(self) -> dict[str, Any]:
        assert self.decoder_.calibrator
        calibration = self.decoder_.calibrator.kind
        return {"calibration": calibration, "rule": self.rule_, "estimate": self.estimate_}

    def check(self) -> None:
        super().check()
        self.model_.check(self.n_features_in_, len(self.classes_))
        self.decoder_.check(len(self.classes_))
        require(self.rule_ in self.RULES and self.decoder_.calibrator, "no rule or no calibration")
        own = getattr(self.model_, "window", None)
        require(self.decoder_.window == own, "the decoder does not fit")
