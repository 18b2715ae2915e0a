"""Options that several commands share."""

import math
from collections.abc import Callable
from typing import Any

import click

from mlf.data.options import FORMATS, ReadOptions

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


def _positive(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"must be a number above 0, not {value:g}.")
    return value


beta_option = click.option(
    "--beta", type=float, callback=_positive, help="Recall counts this many times as precision."
)
metric_option = click.option(
    "--metric",
    type=choice("instance-f1", "micro-f1", "macro-f1"),
    help="The measure to maximise. Default: instance-f1.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

read_options = together(
    click.option("--format", type=choice(*FORMATS), help="Default: told from name and content."),
    click.option(
        "--labels",
        multiple=True,
        metavar="COLUMN",
        help="The column that lists a row's labels or, repeated, the 0/1 columns.",
    ),
    click.option("--text", multiple=True, metavar="COLUMN", help="A column of text; repeatable."),
    click.option(
        "--features",
        multiple=True,
        metavar="COLUMN",
        help="A column of numbers or categories; repeatable. Default: all.",
    ),
    click.option("--label-separator", metavar="MARK", help="What joins the labels in a cell."),
)


def reading(options: dict[str, Any]) -> ReadOptions:
    """Return what the options of `read_options` say."""
    keys = ("format", "labels", "text", "features", "label_separator")
    return ReadOptions(*(options[key] for key in keys))
