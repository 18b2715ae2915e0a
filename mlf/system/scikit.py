"""What mlf's estimators take from scikit-learn, imported so that a command still starts quickly."""

import warnings

from mlf.system.process import deferring

# scikit-learn imports these two with its base classes, which do not use them. They take longer to
# import than all else in `mlf predict`.
with deferring("pandas", "scipy.stats"):
    from sklearn.base import BaseEstimator, ClassifierMixin, clone
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import validation
    from sklearn.utils.metaestimators import available_if

__all__ = ["BaseEstimator", "ClassifierMixin", "available_if", "clone"]


def check_is_fitted(estimator: object) -> None:
    """Raise `NotFittedError` unless the estimator is trained, quickly enough for every call."""
    if not any(name.endswith("_") and not name.startswith("__") for name in vars(estimator)):
        validation.check_is_fitted(estimator)


def warn_of_no_convergence(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
