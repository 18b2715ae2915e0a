"""`mlf.read`."""

from typing import Any

from mlf.config.options import READING, reading
from mlf.data.in_memory import read_rows
from mlf.system.files import PathLike


def read(data: PathLike, **options: Any) -> tuple[Any, Any]:
    """Return the rows of a file, or of a split such as "bibtex:train", and each row's labels.

    The rows are a list of texts, a sparse matrix or a DataFrame, as suits the data. The labels are
    a list of names for each row, or None if the file has no labels. `options` are the commands'
    reading options, such as `labels="tags"`.
    """
    known = {option.name: option for option in READING}
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"read() takes {', '.join(known)}, not {name!r}")
        if known[name].repeated and isinstance(value, str):
            options[name] = [value]
        elif not known[name].repeated and value is not None:
            known[name].values(value)
    return read_rows(data, reading(options))
