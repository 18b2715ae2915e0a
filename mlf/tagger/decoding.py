"""Decisions from another tool's label probabilities, tuned on its validation rows."""

from dataclasses import dataclass, replace

from mlf.arrays import Floats, Labels
from mlf.decisions import Decisions
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.support import Support
from mlf.models.external import ExternalProbabilities
from mlf.tuning.folds import make_folds
from mlf.tuning.goals import Judge

N_FOLDS = 10  # nothing is trained, so many folds are cheap, and their supports nearly whole


@dataclass(frozen=True)
class Decoding:
    """The way from probabilities to label sets that cross-validated best."""

    model: ExternalProbabilities
    policy: Policy
    support: Support
    beta: float

    @classmethod
    def fit(cls, proba: Floats, Y: Labels, metric: str, beta: float, seed: int = 0) -> "Decoding":
        """Try with and without support inference: few rows show too few of the sets that occur."""
        judge, tried = Judge(make_folds(proba, Y, N_FOLDS, seed), 0, seed, None), []
        rescored, support = ExternalProbabilities.fit(proba, Y), Support.of(Y)
        for model in (replace(rescored, largest_size=max(1, int(support.sizes.max()))), rescored):
            policy = choose_policy(judge.held_out([model] * len(judge.folds), beta), metric, seed)
            tried.append(cls(model, policy, support, beta))
        return max(tried, key=lambda each: each.policy.score)

    def decide(self, proba: Floats, scores: bool = False) -> Decisions:
        decoder = self.policy.decoder(self.support, 0)
        return decoder.decide(self.model, proba, self.policy.rule, self.beta, scores)
