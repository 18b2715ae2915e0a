"""`mlf predict` and `mlf predict-gfm`."""

from dataclasses import replace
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
    click.option("--jobs", type=click.IntRange(1), help="Threads. Default: every allocated core."),
    read_options,
)


@click.command()
@_options
@click.option("--decode", type=choice(*RULES), help="Default: the rule it was trained for.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="The K best labels, best first.")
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
    jobs: int | None,
    top_k: int | None = None,
    **options: Any,
) -> None:
    if top_k and (rule or beta):
        raise InputError(f"--top-k only ranks labels; leave out {'--decode' if rule else '--beta'}")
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
    classifier.set_params(n_jobs=jobs or -1)

    def decide(X: Any) -> Any:
        if top_k is None:
            return classifier.decide(X, rule, beta=beta, scores=scores)
        best = classifier.top(X, top_k)
        return best if scores else replace(best, scores=None)

    decisions = ((ids, decide(X)) for ids, X in progress(batches, desc="predicting"))
    write_predictions(output, names, decisions)
