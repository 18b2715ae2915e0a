"""`mlf auto`."""

import time
from typing import Any

import click

from mlf.cli.output import in_words, print_table
from mlf.cli.training import Training, training_options
from mlf.config.options import KEEP_WORDS, LANGUAGE


@click.command()
@training_options(["auto"], features=[LANGUAGE, KEEP_WORDS])
def auto(**options: Any) -> None:
    """Train the best model for a measure, with no settings.

    It chooses the features' scaling, the models and the decision rule by cross-validation, and
    estimates the score on rows that no choice saw. DATA is a file, or a split of a known data set
    such as bibtex:train.
    """
    training = Training(model="auto", **options)
    classifier: Any = training.tagger.classifier
    spent = {"spent": time.perf_counter() - training.started} if classifier.budget else {}
    chosen = training.run(say_chosen=False, **spent).classifier_.chosen()

    rows = [["model", "settings", "weight"]]
    for name, settings in chosen["models"].items():
        others = {key: value for key, value in settings.items() if key != "weight"}
        rows.append([name, in_words(others), f"{settings['weight']:.2f}"])
    print_table(rows, left=2)
    cut = "; the budget cut the search short" if chosen["cut_short"] else ""
    click.echo(f"\nkept {len(rows) - 1} of {chosen['models_tried']} models{cut}")
    if chosen["rows"] < len(training.data):
        click.echo(f"trained on {chosen['rows']:,} of {len(training.data):,} rows")
    if "support_share" in chosen:
        rescored, share = "yes" if chosen["rescored"] else "no", chosen["support_share"]
        click.echo(f"rescoring: {rescored}; share of the support: {share:g}")
    click.echo(f"calibration: {chosen['calibration']}; decision rule: {chosen['rule']}")
    estimate, valid = chosen["estimate"], training.config.valid
    measure = classifier.metric.replace("f1", f"F{classifier.beta:g}")
    source = valid if valid and "support_share" not in chosen else training.data.source
    click.echo(
        f"estimated {measure}: {estimate['score']:.3f} ± {estimate['standard_error']:.3f}, "
        f"on {estimate['rows']:,} rows that no choice saw"
        + (f" (from {source}; the choices were validated on {valid})" if valid else "")
    )
