"""`mlf train-br` and `mlf train`."""

from typing import Any

import click

from mlf.cli.options import beta_option, choice, together
from mlf.cli.training import feature_options, train_and_save, training_options, tunable
from mlf.rules import RULES

_model_options = together(
    feature_options,
    tunable("--strength", "The penalty's strength λ. Default: tuned."),
    tunable("--l1-ratio", "The share α of L1 in the penalty, 0 to 1. Default: tuned."),
    click.option("--cv", type=int, help="Folds of the cross-validation. Default: 5."),
    click.option("--decode", type=choice(*RULES), help="The rule to tune for. Default: gfm."),
    beta_option,
    click.option(
        "--calibration",
        type=choice("auto", "none", "pooled", "per-size"),
        help="Default: auto, which validation decides.",
    ),
    click.option("--no-calibration", is_flag=True, default=None, help="As --calibration none."),
    click.option("--n-samples", type=int, help="Draws a row for gfm-samples. Default: 1000."),
)


@click.command("train-br")
@training_options
@_model_options
def train_br(**options: Any) -> None:
    """Train elastic-net binary relevance.

    DATA is a file, or a split of a known data set such as bibtex:train.
    """
    train_and_save(model="br", **options)


@click.command()
@click.option("--model", type=choice("br", "pcc", "crf", "cbm", "lsf"), help="The model to train.")
@training_options
@_model_options
@click.option("--order", type=choice("given", "frequency", "random"), help="pcc: of the labels.")
@click.option("--beam-width", type=int, help="pcc: sets kept in the search for the mode.")
@click.option("--pairs/--no-pairs", default=None, help="crf: weights for pairs of labels.")
@tunable("--n-components", "cbm: components of the mixture. Default: tuned.")
@tunable("--n-iter", "cbm: EM iterations. Default: tuned.")
@tunable("--blend", "cbm: pull toward a BR model, 0 to 1. Default: tuned.")
@click.option("--form", type=choice("direct", "factored"), help="lsf: how sizes are modelled.")
def train(**options: Any) -> None:
    """Train any of the probabilistic models.

    br is binary relevance, pcc a classifier chain, crf a pairwise conditional random field, cbm a
    conditional Bernoulli mixture and lsf the label-square model. DATA is a file, or a split of a
    known data set such as bibtex:train.
    """
    train_and_save(**options)
