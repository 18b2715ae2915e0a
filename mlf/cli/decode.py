"""`mlf decode`."""

import logging
from typing import Any

import click

from mlf.cli.options import beta_option, metric_option, read_options
from mlf.cli.output import in_words
from mlf.config.options import reading
from mlf.errors import InputError
from mlf.system.files import check_output

log = logging.getLogger("mlf")


@click.command()
@click.argument("probabilities")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="JSON Lines, .csv, .tsv, .xlsx or .parquet. Default: stdout.",
)
@click.option(
    "--valid",
    nargs=2,
    required=True,
    metavar="PROBABILITIES DATA",
    help="The tool's probabilities for rows that it did not train on, and those rows' labels.",
)
@metric_option
@beta_option
@click.option("--scores", is_flag=True, help="Add each label's calibrated probability.")
@read_options
def decode(
    probabilities: str,
    output: str | None,
    valid: tuple[str, str],
    metric: str | None,
    beta: float | None,
    scores: bool,
    **options: Any,
) -> None:
    """Decide label sets from another tool's probabilities.

    PROBABILITIES is a matrix of rows by labels: .npy, sparse .npz, CSV or TSV, or the JSON Lines
    of predict --scores. Columns are matched by name, or else by the order of the data's labels.
    Rows are matched by id where both files have ids, or else by their order.
    """
    if output is not None:
        check_output(output, probabilities, *valid)
    from mlf.data.predictions import Answers, write_predictions
    from mlf.data.probabilities import alike, read_probabilities
    from mlf.data.tables.label_names import numbered_like
    from mlf.reports.evaluation import read_labels
    from mlf.tagger.decoding import Decoding

    asked, known = alike(read_probabilities(probabilities), read_probabilities(valid[0]))
    data = read_labels(valid[1], reading(options), known.names or ())
    data = numbered_like(data, known.names or ())
    if set(known.names or ()) & set(data.label_names):
        asked, known = (each.with_names(data.label_names) for each in (asked, known))
    names, Y = known.truth(data)
    if not Y.sum():
        raise InputError("no row has a label", data.source)
    if missing := sorted(set(data.label_names) - set(names)):
        log.warning(
            "%s has no column for %d labels, such as %r", valid[0], len(missing), missing[0]
        )
    values = asked.in_order(known.names or names, valid[0])

    metric = metric or "instance-f1"
    decoding = Decoding.fit(known.values, Y, metric, beta or 1.0)
    if decoding.model.slope <= 0:
        cause = f"the probabilities do not rise with the labels of {data.source}"
        raise InputError(f"{cause}; are the rows and columns in the same order?", valid[0])
    if known.names is None:
        log.info("the columns are taken as %s", in_words(names))
    log.info(
        "support inference: %s; calibration: %s; rule: %s; %s on the validation rows: %.3f",
        "yes" if decoding.support else "no",
        decoding.policy.calibration,
        decoding.policy.rule,
        metric.replace("f1", f"F{decoding.beta:g}"),
        decoding.policy.score,
    )
    write_predictions(output, names, [Answers(asked.ids, decoding.decide(values, scores))])
