"""Options that several commands share."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import click

from mlf.config.option import Option
from mlf.config.options import BETA, METRIC, READING

Decorator = Callable[[Callable[..., Any]], Any]


def together(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds the given options, in order."""

    def decorate(function: Callable[..., Any]) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def choice(*values: str) -> click.Choice:
    """Return a type for one of `values`, in any letter case."""
    return click.Choice(values, case_sensitive=False)


def flag(option: Option, help_prefix: str = "") -> Decorator:
    """Return the flag of an option. It has no default, so that a config's value can stand."""
    name, kind = option.flag, option.kind
    settings: dict[str, Any] = {"help": help_prefix + option.help, "metavar": option.metavar}
    if kind is bool:
        name += "" if name.startswith("--no-") else f"/--no-{name[2:]}"
        return click.option(name, option.name, is_flag=True, default=None, **settings)
    if option.tuned:
        one = "|".join(kind) if isinstance(kind, tuple) else "X"
        settings["metavar"] = f"{one}[,...]"
        return click.option(name, multiple=True, **settings)
    kind = choice(*kind) if isinstance(kind, tuple) else kind
    return click.option(name, type=kind, multiple=option.repeated, **settings)


def flags(options: Iterable[Option]) -> Decorator:
    return together(*map(flag, options))


def _positive(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"must be a number above 0, not {value:g}.")
    return value


beta_option = click.option(BETA.flag, type=float, callback=_positive, help=BETA.help)
metric_option = flag(METRIC)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
skip_option = click.option(
    "--skip-unknown", is_flag=True, help="Leave out rows whose true labels are unknown."
)
read_options = flags(READING)


device_option = click.option(
    "--device", metavar="NAME", help="Where the model's encoder runs. Default: as in training."
)
