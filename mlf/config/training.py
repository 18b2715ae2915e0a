"""The training config: the options as a schema for YAML and flags."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
)

from mlf.config.option import Option
from mlf.config.options import reading
from mlf.config.registry import METHODS, all_options
from mlf.core.stemming import check_language
from mlf.data.options import ReadOptions

T = TypeVar("T")

OneOrMore = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]


class _Settings(BaseModel):
    """None leaves a setting to its default, or to tuning."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Literal[*METHODS] = "br"  # type: ignore[valid-type]

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any, info: ValidationInfo) -> Any:
        option = _OPTIONS.get(info.field_name or "")
        if option and option.kind is str and option.name != "language":
            return value
        if isinstance(value, bool) and info.field_name == "support":  # YAML's on and off
            return "on" if value else "off"
        if isinstance(value, list):
            return [each.lower() if isinstance(each, str) else each for each in value]
        return value.lower() if isinstance(value, str) else value

    @field_validator("*")
    @classmethod
    def _check(cls, value: Any, info: ValidationInfo) -> Any:
        key, model = info.field_name, info.data.get("model")
        if value is None:
            return None
        takers = [name for name, method in METHODS.items() if key in method.keys]
        if model and takers and model not in takers:
            raise ValueError(f"applies to {', '.join(takers)}, not to the model {model}")
        if key == "language":
            check_language(value)
        if key == "jobs" and value == 0:
            raise ValueError("must be positive, or -1 for every core")
        return value

    def read_options(self) -> ReadOptions:
        """Return how the training data are to be read."""
        return reading(dict(self))

    def given(self, options: Iterable[Option]) -> dict[str, Any]:
        """Return those of `options` that are set. A list of one value is that value."""
        values = {o.name: value for o in options if (value := getattr(self, o.name)) is not None}
        return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in values.items()}


def _annotation(option: Option) -> Any:
    one: Any = option.kind
    if isinstance(option.kind, tuple):
        one = Literal[*option.kind]
    elif option.kind is str and not option.repeated:
        one = Annotated[str, Field(min_length=1)]
    elif option.kind in (int, float):
        endless = {"allow_inf_nan": option.most == math.inf} if option.kind is float else {}
        bounds = {"gt": option.above, "ge": option.least, "le": option.most, "lt": option.below}
        one = Annotated[one, Field(**bounds, **endless)]  # type: ignore[call-overload]
    return (OneOrMore[one] if option.tuned or option.repeated else one) | None


_OPTIONS = all_options()
_FIELDS: dict[str, Any] = {name: (_annotation(option), None) for name, option in _OPTIONS.items()}
TrainingConfig: Any = create_model("TrainingConfig", __base__=_Settings, **_FIELDS)
