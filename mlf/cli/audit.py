"""`mlf audit`."""

import logging
from collections.abc import Sequence
from typing import Any

import click

from mlf.cli.options import flags, read_options
from mlf.cli.output import in_words
from mlf.config.options import DUPLICATES, EMPTY, GROUPS, TRAINING, reading
from mlf.errors import InputError
from mlf.system.files import check_output

log = logging.getLogger("mlf")

_LISTED = 10


@click.command()
@click.argument("data")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="JSON Lines, .csv, .tsv, .xlsx or .parquet. Default: stdout.",
)
@click.option(
    "--probabilities",
    metavar="FILE",
    help="Held-out probabilities for these rows, as from auto --out-of-fold. Default: make them.",
)
@flags(option for option in TRAINING if option.name != "valid")
@read_options
@flags((GROUPS, DUPLICATES, EMPTY))
def audit(
    data: str,
    output: str | None,
    probabilities: str | None,
    seed: int | None,
    jobs: int | None,
    **options: Any,
) -> None:
    """Rank the rows by how doubtful their labels are.

    It cross-validates, names each row's missing and surplus labels, and finds equal texts whose
    labels disagree.
    """
    if probabilities and (seed is not None or jobs is not None):
        raise InputError("with --probabilities nothing is trained; leave out --seed and --jobs")
    if probabilities and (options["groups"] or options["duplicates"]):
        raise InputError(
            "with --probabilities no row is held out; leave out --groups and --duplicates"
        )
    if output is not None:
        check_output(output, data, probabilities, options["label_names"])
    from mlf.data.audits import write_audit
    from mlf.data.load import load_data
    from mlf.data.probabilities import read_probabilities
    from mlf.tagger.audit import held_out_scores, rank_by_doubt

    rows = load_data(data, reading(options))
    names: Sequence[str]
    if probabilities is None:
        n_jobs = -1 if jobs is None else jobs
        scores = held_out_scores(rows, n_jobs, seed or 0, options["duplicates"], options["empty"])
        names = rows.label_names
    else:
        found = read_probabilities(probabilities).with_names(rows.label_names)
        scores, names = found.values, found.truth(rows)[0]
        if left := sorted(set(rows.label_names) - set(names)):
            log.warning("%s lacks %d labels, such as %r", probabilities, len(left), left[0])
    entries = rank_by_doubt(rows, scores, names, options["empty"])
    write_audit(output, entries, rows)

    n_doubted = sum(entry["doubt"] > 0.5 for entry in entries)
    log.info("%s of %s rows have a doubt above 0.5", f"{n_doubted:,}", f"{len(rows):,}")
    seen, groups = set[int](), []
    for row, others in sorted((e["row"], e["duplicates"]) for e in entries if "duplicates" in e):
        if seen.isdisjoint([row, *others]):
            groups.append(f"row {row} and {in_words(others)}")
        seen.update([row, *others])
    if groups:
        more = f"; ... ({len(groups):,} in all)" * (len(groups) > _LISTED)
        log.info("duplicates whose labels disagree: %s%s", "; ".join(groups[:_LISTED]), more)
