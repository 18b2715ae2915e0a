"""The base of every classifier."""

from mlf.estimator.classifier import Classifier, as_seed, check_parameters
from mlf.splits.examples import Fold

__all__ = ["Classifier", "Fold", "as_seed", "check_parameters"]
