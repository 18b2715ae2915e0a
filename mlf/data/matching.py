"""Checking that a file of predictions or probabilities is for the rows of some data."""

import logging
from collections.abc import Sequence
from typing import Any

from mlf.data.dataset import Dataset
from mlf.errors import InputError

log = logging.getLogger("mlf")


def rows_by_id(source: str, ids: Sequence[object] | None, lines: Any, truth: Dataset) -> Dataset:
    """Return the rows of `truth` that have these ids, in their order, if its ids all differ."""
    places = {_plain_id(name): row for row, name in enumerate(truth.ids or ())}
    if not ids or len(places) < len(truth):
        return truth
    rows: dict[int, None] = {}
    for line, name in zip(lines, ids, strict=True):
        row = places.get(_plain_id(name))
        if row is None:
            raise InputError(f"the id is {name!r}, which {truth.source} lacks", source, line)
        if row in rows:
            raise InputError(f"the id {name!r} occurs twice", source, line)
        rows[row] = None
    if len(rows) < len(truth):
        cause = f"{len(truth) - len(rows):,} of its rows are not in {source}, and are left out"
        log.warning("%s: %s", truth.source, cause)
    return truth.take(list(rows))


def check_rows(
    source: str, n_rows: int, ids: Sequence[object] | None, lines: Any, truth: Dataset, what: str
) -> None:
    """Refuse another number of rows than `truth` has, or other ids where both have them."""
    if n_rows != len(truth):
        raise InputError(f"{n_rows} {what}, but {truth.source} has {len(truth)} rows", source)
    if ids and truth.ids:
        for line, ours, theirs in zip(lines, ids, truth.ids, strict=True):
            if _plain_id(ours) != _plain_id(theirs):
                cause = f"the id is {ours!r}, but that row of {truth.source} has {theirs!r}"
                raise InputError(cause, source, line)


def _plain_id(name: object) -> str:
    """Return what is left of an id after a spreadsheet has saved it."""
    return "" if name is None else str(name).strip().removesuffix(".0").lstrip("'0").strip()
