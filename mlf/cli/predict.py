"""`mlf predict` and `mlf predict-gfm`."""

from typing import Any

import click

from mlf.cli.options import beta_option, choice, read_options, together
from mlf.config.options import reading
from mlf.errors import InputError
from mlf.files import check_output
from mlf.rules import RULES

_options = together(
    click.argument("model"),
    click.argument("data"),
    click.option("-o", "--output", metavar="FILE", help="JSON Lines, or CSV. Default: stdout."),
    beta_option,
    click.option("--scores", is_flag=True, help="Add each label's probability or score."),
    read_options,
)


@click.command()
@_options
@click.option("--decode", type=choice(*RULES), help="Default: the rule it was trained for.")
def predict(decode: str | None, **options: Any) -> None:
    """Predict each row's labels.

    DATA needs no labels, and may be of any length: it is read a batch at a time.
    """
    _predict(decode, **options)


@click.command("predict-gfm")
@_options
def predict_gfm(**options: Any) -> None:
    """Predict the label sets of highest expected F.

    The same as predict --decode gfm: support inference, calibration and GFM.
    """
    _predict("gfm", **options)


def _predict(
    rule: str | None,
    model: str,
    data: str,
    output: str | None,
    beta: float | None,
    scores: bool,
    **options: Any,
) -> None:
    if output is not None:
        check_output(output, model, data)
    from mlf.data.predictions import write_predictions
    from mlf.progress import progress
    from mlf.store.model_file import load
    from mlf.tagger.streaming import stream_features
    from mlf.tagger.tagger import Tagger

    loaded = load(model)
    classifier = loaded.classifier_ if isinstance(loaded, Tagger) else loaded
    if rule not in (None, "threshold") and classifier.rules() == ("threshold",):
        cause = f"this model gives scores, not the probabilities that {rule} needs"
        raise InputError(f"{cause}; use mlf predict, which decodes it by threshold", model)
    names, batches = stream_features(loaded, data, reading(options))
    decisions = (
        (ids, classifier.decide(X, rule, beta=beta, scores=scores))
        for ids, X in progress(batches, desc="predicting")
    )
    write_predictions(output, names, decisions)
