"""What mlf takes from scikit-learn, whose import takes longer than all else in `mlf predict`.

Base classes cannot be imported late. They are the real ones unless `process.only_predicts` was set
before this module was imported, and then stand-ins that only hold the parameters. No Python caller
ever sees those.
"""

import warnings
from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mlf.system import process

__all__ = ["BaseEstimator", "ClassifierMixin", "available_if", "clone"]

T = TypeVar("T")


class _Parameters:
    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **values: object) -> Self:
        vars(self).update(values)
        return self


def _clone(estimator: _Parameters) -> _Parameters:
    return type(estimator)(**estimator.get_params())


def _always(_: Callable[..., bool]) -> Callable[[T], T]:
    return lambda method: method


if TYPE_CHECKING or not process.only_predicts:
    from sklearn.base import BaseEstimator, ClassifierMixin, clone
    from sklearn.utils.metaestimators import available_if
else:
    BaseEstimator, ClassifierMixin = _Parameters, type("ClassifierMixin", (), {})
    available_if, clone = _always, _clone


def check_is_fitted(estimator: object) -> None:
    """Raise scikit-learn's `NotFittedError` unless the estimator is trained."""
    if not any(name.endswith("_") and not name.startswith("__") for name in vars(estimator)):
        from sklearn.utils import validation

        validation.check_is_fitted(estimator)


def warn_of_no_convergence(message: str) -> None:
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=3)
