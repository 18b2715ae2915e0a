"""The base of every classifier."""

from mlf.estimator.classifier import Classifier, Fold, as_seed, check_parameters

__all__ = ["Classifier", "Fold", "as_seed", "check_parameters"]
