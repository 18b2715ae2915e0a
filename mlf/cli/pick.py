"""`mlf pick`."""

import logging
from dataclasses import replace
from typing import Any

import click

from mlf.cli.options import read_options
from mlf.config.options import reading
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.system.files import STANDARD, as_file, check_output

log = logging.getLogger("mlf")


@click.command()
@click.argument("pile")
@click.option("-n", "n", required=True, type=click.IntRange(1), metavar="N", help="How many rows.")
@click.option(
    "-o",
    "--output",
    default=STANDARD,
    metavar="FILE",
    help="JSON Lines, .json, .csv, .tsv, .xlsx, .parquet or .txt. Default: stdout.",
)
@click.option("--model", metavar="MODEL", help="Prefer rows that this model is in doubt of.")
@click.option("--labelled", multiple=True, metavar="DATA", help="Rows that are done; repeatable.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Default: 0.")
@read_options
def pick(
    pile: str,
    n: int,
    output: str,
    model: str | None,
    labelled: tuple[str, ...],
    seed: int,
    **options: Any,
) -> None:
    """Pick the rows that are most worth labelling.

    They are written best first, with all their columns. PILE needs no labels. Rows that repeat a
    --labelled row are passed over.
    """
    check_output(output, pile, model, *labelled)
    from mlf.data.load import locate
    from mlf.data.piles import check_row_format, read_pile, rows_at, write_rows
    from mlf.store.model_file import load
    from mlf.tagger.picking import pick_rows
    from mlf.tagger.streaming import layout_for
    from mlf.tagger.tagger import Tagger

    check_row_format(output)
    layout = reading(options)
    usual_format: str | None = "fasttext"  # whose reader takes plain lines of text
    tagger = None
    if model is not None:
        tagger = load(model)
        if not isinstance(tagger, Tagger):
            raise InputError("it was trained on a matrix; pick needs a model of a Tagger", model)
        tagger.classifier_.set_params(n_jobs=-1)
        layout, usual_format = layout_for(tagger, layout)
    with as_file(pile) as path:
        if not locate(path).is_file() and not locate(path).is_dir():
            raise InputError("is a pipe, but pick reads its pile twice; give a file, or -", pile)
        rows = read_pile(path, layout, usual_format)
        like_pile = replace(rows.layout, format=None, columns=(), ignore=())
        if any(rows.texts or ()):  # by which alone the rows are compared
            like_pile = ReadOptions(
                text=rows.layout.text, categories=() if rows.layout.text else None
            )
        done = [read_pile(each, like_pile, usual_format) for each in labelled]
        picked = pick_rows(rows, n, tagger, done, seed)
        if not picked:
            raise InputError("every row repeats a labelled one, so none is left to pick", pile)
        write_rows(output, rows_at(picked, path, layout, usual_format))
    log.info("picked %s of %s rows", f"{len(picked):,}", f"{len(rows):,}")
    if len(picked) < min(n, len(rows)):
        log.info("all others repeat a labelled row")
