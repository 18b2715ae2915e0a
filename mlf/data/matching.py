"""Checking that a file of predictions or probabilities is for the rows of some data."""

from collections.abc import Sequence
from typing import Any

from mlf.data.dataset import Dataset
from mlf.errors import InputError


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
