"""`mlf split`."""

import logging
from typing import Any

import click

from mlf.cli.options import flags, read_options
from mlf.config.options import DUPLICATES, GROUPS, TIME, reading
from mlf.errors import InputError
from mlf.system.files import STANDARD, as_file, check_output

log = logging.getLogger("mlf")


@click.command()
@click.argument("data")
@click.option("--train", required=True, metavar="FILE", help="Where the training rows go.")
@click.option("--test", required=True, metavar="FILE", help="Where the test rows go.")
@click.option("--test-size", default=0.2, help="The test rows' share. Default: 0.2.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Default: 0.")
@read_options
@flags((GROUPS, DUPLICATES, TIME))
def split(data: str, train: str, test: str, test_size: float, seed: int, **options: Any) -> None:
    """Divide data into training and test files.

    Both keep the format of DATA, and rare labels are spread over both. Repeats and groups stay on
    one side, and under --time the test rows are the latest.
    """
    if not 0 < test_size < 1:
        raise click.UsageError(f"--test-size must be between 0 and 1, not {test_size:g}.")
    if train == test == STANDARD:
        raise click.UsageError("Only one of --train and --test can be stdout.")
    check_output(train, data, test)
    check_output(test, data)
    with as_file(data) as path:  # the data are read twice
        _split(path, train, test, test_size, seed, options)


def _split(
    data: str, train: str, test: str, share: float, seed: int, options: dict[str, Any]
) -> None:
    import numpy as np

    from mlf.data.copying import write_split
    from mlf.data.load import load_several, locate
    from mlf.tagger.row_choices import split_of

    if not (source := locate(data)).is_file() and not source.is_dir():
        raise InputError("is a pipe, but split reads its data twice; give a file, or -", data)
    rows = load_several([data], reading(options))
    if len(rows) < 2:
        raise InputError("one row cannot be split", data)
    divided = split_of(rows, options["duplicates"])
    chosen, groups = divided.test_rows(share, seed), divided.groups
    if groups is not None and (n_across := sum(np.isin(groups[chosen], groups[~chosen]))):
        cause = f"{n_across:,} test rows have a repeat or their group among the earlier rows"
        log.warning("%s, so they may score too well", cause)
    write_split(rows, chosen, train, test)
    log.info("wrote %d rows to %s and %d to %s", (~chosen).sum(), train, chosen.sum(), test)
