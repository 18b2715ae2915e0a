"""Decisions from another tool's label probabilities, tuned on its validation rows."""

from dataclasses import dataclass, replace

from scipy import sparse

from mlf.core.arrays import Matrix
from mlf.core.decisions import Decisions
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.models.probabilities import RescaledCandidates, RescaledProbabilities
from mlf.splits.examples import Examples
from mlf.splits.split import Split
from mlf.tuning.goals import Judge

N_FOLDS = 10  # nothing is trained, so many folds are cheap, and their supports nearly whole


@dataclass(frozen=True)
class Decoding:
    """The way from probabilities to label sets that cross-validated best."""

    model: RescaledProbabilities | RescaledCandidates
    policy: Policy
    support: Support | None
    window: Window | None
    beta: float

    @classmethod
    def fit(cls, proba: Matrix, Y: Matrix, metric: str, beta: float, seed: int = 0) -> "Decoding":
        """Try with and without support inference: few rows show too few of the sets that occur.

        Sparse probabilities are of too many labels for a support.
        """
        Y = sparse.csr_array(Y)
        if sparse.issparse(proba):
            own = RescaledCandidates.fit(proba, Y)
            marginals = Decoder(None, window=own.window).marginals(own, proba)
            policy = choose_policy(HeldOut([(marginals, Split(Y))], beta), metric, seed)
            return cls(own, policy, None, own.window, beta)
        judge, tried = Judge(Examples(proba, Split(Y)).folds(N_FOLDS, seed), 0, seed, None), []
        rescored, support = RescaledProbabilities.fit(proba, Y.toarray()), Support.of(Y)
        for model in (replace(rescored, largest_size=max(1, int(support.sizes.max()))), rescored):
            policy = choose_policy(judge.held_out([model] * len(judge.folds), beta), metric, seed)
            tried.append(cls(model, policy, None if model.largest_size else support, None, beta))
        return max(tried, key=lambda each: each.policy.score)

    def decide(self, proba: Matrix, scores: bool = False) -> Decisions:
        decoder = self.policy.decoder(self.support, 0, self.window)
        return decoder.decide(self.model, proba, self.policy.rule, self.beta, scores)
