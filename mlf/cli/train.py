"""`mlf train-br` and `mlf train`."""

from typing import Any

import click

from mlf.cli.options import choice
from mlf.cli.training import Training, training_options
from mlf.config.registry import METHODS

_MODELS = [name for name, method in METHODS.items() if method.stored and method.command == "train"]


@click.command("train-br")
@training_options(["br"])
def train_br(**options: Any) -> None:
    """Train elastic-net binary relevance.

    DATA is one or more files, or splits of known data sets such as bibtex:train.
    """
    Training(model="br", **options).run()


@click.command()
@click.option(
    "--model",
    type=choice(*_MODELS),
    help="; ".join(f"{name} is {METHODS[name].about}" for name in _MODELS) + ".",
)
@training_options(_MODELS)
def train(**options: Any) -> None:
    """Train any one model.

    DATA is one or more files, or splits of known data sets such as bibtex:train.
    """
    Training(**options).run()
