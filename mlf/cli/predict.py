"""`mlf predict` and `mlf predict-gfm`."""

import logging
import re
import sys
from typing import Any

import click

from mlf.cli.options import beta_option, choice, device_option, read_options, together
from mlf.config.options import reading
from mlf.core.rules import RULES
from mlf.errors import InputError
from mlf.system.files import STANDARD, check_output
from mlf.system.process import defer_numpy_tools

log = logging.getLogger("mlf")

_options = together(
    click.argument("model"),
    click.argument("data"),
    click.option(
        "-o",
        "--output",
        metavar="FILE",
        help="JSON Lines, .csv, .tsv, .xlsx or .parquet. Default: stdout.",
    ),
    beta_option,
    click.option("--scores", is_flag=True, help="Add each label's probability or score."),
    click.option("--explain", is_flag=True, help="Add the words or columns behind each label."),
    click.option("--with-input", is_flag=True, help="Add each row's own columns."),
    click.option("--keep-going", is_flag=True, help="Answer a malformed row with its error."),
    click.option("--jobs", type=click.IntRange(1), help="Threads. Default: every allocated core."),
    device_option,
    read_options,
)


@click.command()
@_options
@click.option("--decode", type=choice(*RULES), help="Default: the rule it was trained for.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="The K best labels, best first.")
@click.option("--threshold", type=float, metavar="T", help="The labels whose score is above T.")
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="P",
    help="The labels above the threshold at which the micro precision is at least P.",
)
@click.option(
    "--accept",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="F",
    help="Mark the rows that may pass unread: their mean instance-F is at least F.",
)
@click.option(
    "--recall",
    multiple=True,
    metavar="LABEL=R",
    help="Give this label so that its recall is at least R; repeatable.",
)
def predict(decode: str | None, recall: tuple[str, ...], **options: Any) -> None:
    """Predict each row's labels.

    DATA needs no labels, and may be of any length: it is read a batch at a time. From a pipe,
    such as - for stdin, each line is answered as it arrives. --precision, --accept and --recall
    hold at 90% confidence, for rows like the training rows.
    """
    _predict(decode, recall=dict(map(_label_and_target, recall)), **options)


def _label_and_target(given: str) -> tuple[str, float]:
    label, _, target = given.rpartition("=")
    if not label.strip() or not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*", target):
        raise InputError(f"--recall takes LABEL=R, such as fraud=0.95, not {given!r:.60}")
    return label.strip(), float(target)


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
    explain: bool,
    with_input: bool,
    keep_going: bool,
    jobs: int | None,
    device: str | None,
    top_k: int | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    accept: float | None = None,
    recall: dict[str, float] | None = None,
    **options: Any,
) -> None:
    cuts = {"--top-k": top_k, "--threshold": threshold, "--precision": precision}
    given = [name for name, value in cuts.items() if value is not None]
    if given[1:]:
        raise InputError(f"{given[0]} and {given[1]} each say which labels to give; keep one")
    others = [*given, *(name for name, value in (("--decode", rule), ("--beta", beta)) if value)]
    if (accept or recall) and others:
        promise = "--accept" if accept else "--recall"
        raise InputError(f"{promise} holds for the model's own decision; leave out {others[0]}")
    is_other_rule = rule and (top_k or rule != "threshold")
    if given and (is_other_rule or beta):
        other = "--decode" if is_other_rule else "--beta"
        raise InputError(f"{given[0]} goes by the scores alone; leave out {other}")
    if output is not None:
        check_output(output, model, data)
    defer_numpy_tools()
    from mlf.data.arrivals import as_they_arrive
    from mlf.data.predictions import Answers, write_predictions
    from mlf.data.writing import table_format
    from mlf.store.model_file import load
    from mlf.system.progress import progress
    from mlf.tagger.answering import Answerer, Question
    from mlf.tagger.streaming import stream_features
    from mlf.tagger.tagger import Tagger

    if table_format(output) and keep_going:
        raise InputError("--keep-going writes JSON Lines only; name a .jsonl file", output)
    loaded = load(model, device=device)
    classifier = loaded.classifier_ if isinstance(loaded, Tagger) else loaded
    if rule not in (None, "threshold") and classifier.rules() == ("threshold",):
        cause = f"this model gives scores, not the probabilities that {rule} needs"
        raise InputError(f"{cause}; use mlf predict, which decodes it by threshold", model)
    classifier.set_params(n_jobs=jobs or -1)
    question = Question(
        rule=rule,
        beta=beta,
        top_k=top_k,
        threshold=threshold,
        precision=precision,
        recall=recall,
        accept=accept,
        scores=scores,
        explain=explain,
    )
    n_lacking, n_refused, first_error = 0, 0, None

    def answer(batch: tuple[Any, Any] | InputError) -> Answers | InputError:
        nonlocal n_lacking, n_refused, first_error
        if isinstance(batch, InputError):
            if not keep_going:
                raise batch
            n_refused, first_error = n_refused + 1, first_error or batch
            return batch
        answers = answerer(*batch, question)._replace(inputs=batch[0].inputs)
        n_lacking += 0 if answers.no_evidence is None else int(answers.no_evidence.sum())
        return answers

    with as_they_arrive(with_input=with_input):
        names, batches = stream_features(loaded, data, reading(options))
        answerer = loaded.answerer(names) if isinstance(loaded, Tagger) else Answerer(loaded, names)
        try:
            _say_what_to_expect(answerer, question)
        except InputError as error:
            raise InputError(error.cause, model) from None
        if data != STANDARD and sys.stderr.isatty():
            batches = progress(batches, desc="predicting")
        n_rows = write_predictions(output, names, map(answer, batches))
    if n_lacking:
        log.warning(
            f"{n_lacking:,} of {n_rows:,} rows had no feature that the model knows, so their "
            "labels are only a guess; JSON marks them no_evidence"
        )
    if first_error:
        raise InputError(f"{n_refused:,} of {n_rows:,} rows were refused; the first: {first_error}")


def _say_what_to_expect(answerer: Any, question: Any) -> None:
    """Say what each promise costs, or refuse one that the held-out rows do not support."""
    if question.precision:
        point = answerer.classifier.threshold_for(question.precision)
        log.info(
            "threshold %.6g: expect a recall of %.3f; held-out rows had a precision of %.3f "
            "over %s predicted labels",
            *(point.threshold, point.recall, point.precision, f"{point.n_predicted:,}"),
        )
    if question.accept:
        found = answerer.classifier.record().for_accept(question.accept)
        said = "expect %.0f%% of the rows to be accepted; such held-out rows had a mean F of %.3f"
        log.info(said, 100 * found.share, found.f)
    for label, point in answerer.recall_points(question.recall).items() if question.recall else ():
        said = "%s: expect a precision of %.3f; held-out rows had a recall of %.3f"
        log.info(said, label, point.precision, point.recall)
