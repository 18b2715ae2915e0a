"""The baselines and their options, by the names that configs use. Nothing numerical is imported."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mlf.errors import InputError

if TYPE_CHECKING:
    from mlf.estimator import Classifier

BASELINES = {
    "liblinear": "mlf.baselines.liblinear.Liblinear",
    "pd-sparse": "mlf.baselines.pd_sparse.PDSparse",
    "lift": "mlf.baselines.lift.Lift",
    "clems": "mlf.baselines.clems.Clems",
    "cft": "mlf.baselines.cft.FilterTree",
    "spen": "mlf.baselines.spen.Spen",
}
# The module that a baseline imports, and the extra that installs it.
_EXTRAS = {"liblinear": ("liblinear", "baselines"), "spen": ("autograd", "spen")}

_Count = Annotated[int, Field(gt=0)]
_Grid = Annotated[
    list[Annotated[float, Field(gt=0, allow_inf_nan=False)]],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]


class _Options(BaseModel):
    """None leaves a setting to its default, or to tuning. A list is tuned over."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cv: Annotated[int, Field(ge=2)] | None = None


class _Liblinear(_Options):
    loss: Literal["svm", "logistic"] = "svm"
    penalty: Literal["l1", "l2"] = "l2"
    tune_threshold: bool = False
    cost: _Grid | None = None


class _PDSparse(_Options):
    strength: _Grid | None = None


class _Lift(_Options):
    ratio: Annotated[float, Field(gt=0, le=1)] | None = None
    cost: _Grid | None = None


class _Clems(_Options):
    dimensions: _Count | None = None
    strength: _Grid | None = None


class _FilterTree(_Options):
    rounds: _Count | None = None
    strength: _Grid | None = None


class _Spen(_Options):
    hidden: _Count | None = None
    strength: _Grid | None = None


BASELINE_OPTIONS: dict[str, type[BaseModel]] = {
    "liblinear": _Liblinear,
    "pd-sparse": _PDSparse,
    "lift": _Lift,
    "clems": _Clems,
    "cft": _FilterTree,
    "spen": _Spen,
}


def check_installed(name: str) -> None:
    """Refuse a baseline whose extra is missing, saying what to install."""
    if name in _EXTRAS and find_spec(_EXTRAS[name][0]) is None:
        extra = _EXTRAS[name][1]
        raise InputError(f"{name} needs the {extra} extra: pip install 'mlf[{extra}]'")


def build_baseline(
    name: str, options: BaseModel | Mapping[str, Any], n_jobs: int | None, seed: int
) -> "Classifier":
    """Return the untrained baseline."""
    settings = BASELINE_OPTIONS[name].model_validate(options).model_dump(exclude_none=True)
    check_installed(name)
    module, _, cls = BASELINES[name].rpartition(".")
    return getattr(import_module(module), cls)(**settings, n_jobs=n_jobs, random_state=seed)
