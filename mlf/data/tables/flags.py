"""Label columns of flags or ticks. Whether a blank means no depends on the whole file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.data.dataset import Dataset, FlagPlace, Unsure, unknown_rows
from mlf.data.tables.cells import CHECK_MARKS, FLAGS, UNKNOWN, shown
from mlf.errors import InputError

_WITHHELD = ("?", "-1", "-1.0", "-1,0")  # unknown in any file; the rest are how tools save a blank


def with_flags(data: Dataset, columns: Sequence[Sequence[str]]) -> Dataset:
    """Return a batch with a label for each of these columns, for `settle_flags` to finish."""
    names = data.layout.labels
    cells = [[cell.strip().lower() for cell in column] for column in columns]
    firsts: dict[str, FlagPlace] = {}
    for label, column in enumerate(cells):
        for word in set(column):
            row = column.index(word)
            place = FlagPlace(int(data.lines[row]), label, columns[label][row].strip())
            firsts[word] = min(place, firsts.get(word, place))

    def marked(wanted: set[str]) -> sparse.csr_array:
        flags = np.array([[cell in wanted for cell in column] for column in cells], dtype=bool)
        return sparse.csr_array(flags.reshape(len(columns), len(data)).T)

    return replace(
        data,
        labels=marked({word for word in firsts if FLAGS.get(word)}),
        label_names=names,
        unsure=Unsure(marked(set(_WITHHELD)), names),
        blanks=marked(set(UNKNOWN) - set(_WITHHELD)),
        flag_words=firsts,
    )


def settle_flags(data: Dataset) -> Dataset:
    """In a sheet of ticks, where no flag is 0, a blank means no. Beside a 0 it is unknown."""
    if data.blanks is None or data.unsure is None:
        return data
    strange = [at for word, at in data.flag_words.items() if word not in (*FLAGS, *UNKNOWN)]
    if strange:
        raise InputError(_not_a_flag(data, min(strange)), data.source, min(strange).line)
    if "x" in data.flag_words and not data.flag_words.keys().isdisjoint(CHECK_MARKS):
        cause = "the label columns hold both check marks and x, which may then mean no"
        raise InputError(f"{cause}; write 1 for yes, and 0 or nothing for no", data.source)
    is_ticked = {FLAGS[word] for word in data.flag_words if word in FLAGS} == {True}
    unknown_words = _WITHHELD if is_ticked else UNKNOWN
    unknown = data.unsure.cells if is_ticked else data.unsure.cells + data.blanks
    data = replace(data, blanks=None, unsure=None)
    if data.layout.partial:
        return replace(data, unsure=Unsure(unknown, data.label_names))
    if not unknown.nnz:
        return data
    first = min(place for word, place in data.flag_words.items() if word in unknown_words)
    cause = f"{_not_a_flag(data, first)}, so the label is unknown"
    return unknown_rows(data, unknown.sum(axis=1) > 0, cause)


def _not_a_flag(data: Dataset, place: FlagPlace) -> str:
    name = shown(data.label_names[place.label])
    return f"value {shown(place.cell)} in label column {name} is not 0 or 1"
