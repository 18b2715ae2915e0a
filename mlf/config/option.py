"""An option: one declaration, from which its flag, its YAML key and its check all come."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from mlf.errors import InputError


@dataclass(frozen=True)
class Option:
    """`kind` is int, float, bool, str, or the tuple of the values that are allowed.

    Attributes
    ----------
    above, least, most, below
        A number's bounds. It must be finite, unless `most` is infinity.
    tuned
        It takes a list as well, to tune over.
    repeated
        It takes a list of names, which keep their letter case.
    implied
        The value that a cell's settings leave out.
    """

    name: str
    kind: Any
    help: str
    _: KW_ONLY
    above: float | None = None
    least: float | None = None
    most: float | None = None
    below: float | None = None
    tuned: bool = False
    repeated: bool = False
    metavar: str | None = None
    implied: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def values(self, given: Any) -> list[Any]:
        """Return the value or values that a Python caller gave, checked, in a list."""
        given = given.tolist() if hasattr(given, "tolist") else given
        is_list = self.tuned and hasattr(given, "__iter__") and not isinstance(given, str)
        values = [v.item() if hasattr(v, "item") else v for v in given] if is_list else [given]
        if not values:
            raise InputError(f"{self.name} lists no value")
        for value in values:
            if not self._allows(value):
                raise InputError(f"{self.name} must be {self._wanted()}, not {value!r}")
        return values

    def _allows(self, value: Any) -> bool:
        if self.kind is str:
            return isinstance(value, str)
        if self.kind not in (int, float):
            return value in ((True, False) if self.kind is bool else self.kind)
        return (
            isinstance(value, Integral if self.kind is int else Real)
            and (math.isfinite(number := float(value)) or number == self.most)
            and (self.above is None or number > self.above)
            and (self.least is None or number >= self.least)
            and (self.most is None or number <= self.most)
            and (self.below is None or number < self.below)
        )

    def _wanted(self) -> str:
        if isinstance(self.kind, tuple):
            return f"one of {', '.join(self.kind)}"
        words = {int: "a whole number", float: "a number", bool: "True or False", str: "a string"}
        bounds = {"above": self.above, "from": self.least, "to": self.most, "and below": self.below}
        limits = [f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None]
        return " ".join([words[self.kind], *limits])
