"""The base of every classifier."""

from mlf.estimator.classifier import NEEDS_TEXT, Classifier, as_seed, check_parameters, check_target
from mlf.splits.examples import Fold

__all__ = ["NEEDS_TEXT", "Classifier", "Fold", "as_seed", "check_parameters", "check_target"]
