"""`mlf auto`."""

import time
from typing import Any

import click

from mlf.cli.output import in_words, print_table
from mlf.cli.training import Training, log, training_options
from mlf.config.options import KEEP_WORDS, LANGUAGE, MIN_COUNT
from mlf.errors import InputError
from mlf.system.files import STANDARD, check_output


@click.command()
@training_options(["auto"], features=[LANGUAGE, KEEP_WORDS, MIN_COUNT])
@click.option(
    "--out-of-fold",
    metavar="PREDICTIONS",
    help="Write each row's labels and scores from when it was held out; null if it never was.",
)
def auto(out_of_fold: str | None, **options: Any) -> None:
    """Train the best model for a measure, with no settings.

    It chooses the features' scaling, the models and the decision rule by cross-validation, and
    estimates the score on rows that no choice saw. DATA is one or more files, or splits of known
    data sets such as bibtex:train. With --taxonomy it may be left out, for a first tagger.
    """
    if out_of_fold is not None:
        if out_of_fold == STANDARD:
            raise InputError("--out-of-fold needs a file, since stdout gets the choices")
        if not options["data"]:
            raise InputError("--out-of-fold has no effect without DATA")
        inputs = (options[key] for key in ("output", "config", "label_names", "taxonomy"))
        check_output(out_of_fold, *options["data"], *inputs)
    training = Training(model="auto", **options)
    classifier: Any = training.tagger.classifier
    n_rows = training.prepared.origin["rows"]
    if training.data.texts is not None and not classifier.encoder:
        log.info("on text, a pretrained encoder often adds a few points: see --encoder")
    held_out: list[Any] = []
    more: dict[str, Any] = {} if out_of_fold is None else {"out_of_fold": held_out.append}
    if classifier.budget:
        more["spent"] = time.perf_counter() - training.started
    chosen = training.run(say_chosen=False, **more).classifier_.chosen()
    if out_of_fold is not None:
        _write_held_out(out_of_fold, training, held_out[0])

    rows = [["model", "settings", "weight"]]
    for name, settings in chosen["models"].items():
        others = {key: value for key, value in settings.items() if key != "weight"}
        rows.append([name, in_words(others), f"{settings['weight']:.2f}"])
    print_table(rows, left=2)
    cut = "; the budget cut the search short" if chosen["cut_short"] else ""
    click.echo(f"\nkept {len(rows) - 1} of {chosen['models_tried']} models{cut}")
    if chosen["rows"] < n_rows:
        click.echo(f"trained on {chosen['rows']:,} of {n_rows:,} rows")
    if "half_life" in chosen:
        click.echo(f"a row's weight halves with each {chosen['half_life']:.0%} of later rows")
    if "support_share" in chosen:
        rescored, share = "yes" if chosen["rescored"] else "no", chosen["support_share"]
        click.echo(f"rescoring: {rescored}; share of the support: {share:g}")
    if "parts" in chosen:
        parts = ", ".join(f"{name} {score:.3f}" for name, score in chosen["parts"].items())
        click.echo(f"on held-out rows: {parts}")
    click.echo(f"calibration: {chosen['calibration']}; decision rule: {chosen['rule']}")
    estimate, valid = chosen["estimate"], training.config.valid
    if not estimate:
        cause = "no row was held out" if n_rows else "there are no rows to score it on"
        click.echo(f"there is no estimate, as {cause}")
        return
    measure = classifier.metric.replace("f1", f"F{classifier.beta:g}")
    rows_used = f"on {estimate['rows']:,} rows that no choice was judged on"
    if estimate["rows"] == n_rows:
        rows_used = f"by cross-validation on all {n_rows:,} rows"
    score = f"{estimate['score']:.3f} ± {estimate['standard_error']:.3f}"
    click.echo(f"estimated {measure}: {score}, {rows_used}")
    if how := _held_out_by(training.config):
        click.echo(f"those rows are {how}")
    if "known_share" in estimate:
        known = f"{estimate['known_share']:.0%} of their flags are known"
        click.echo(f"{known}; the others were drawn from probabilities calibrated on those")
    if valid and not classifier.request().is_sparse(len(training.tagger.label_names_)):
        source = training.data.source
        click.echo(f"those rows were set aside from {source}; the choices were made on {valid}")
    elif valid:
        click.echo(f"those rows were set aside from {valid}; the choices were made on its others")


def _held_out_by(config: Any) -> str:
    by_time = config.time and f"later by {config.time} than those trained on"
    by_group = config.groups and f"whole groups by {config.groups}, over which the error is taken"
    return ", and ".join(filter(None, (by_time, by_group)))


def _write_held_out(path: str, training: Training, decisions: Any) -> None:
    from mlf.data.predictions import Answers, write_predictions
    from mlf.data.probabilities import LEAST_SCORED

    names = training.tagger.label_names_
    if len(names) <= LEAST_SCORED:
        decisions.scores = decisions.scores.toarray()
    write_predictions(path, names, [Answers(training.data.ids, decisions)])
    log.info("wrote %s", path)
