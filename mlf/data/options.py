"""How to read a data file. Light, so that the commands can import it at once."""

from dataclasses import dataclass

FORMATS = ("arff", "libsvm", "xc", "csv", "tsv", "jsonl", "fasttext", "libmultilabel")


@dataclass(frozen=True)
class ReadOptions:
    """The format and the columns' roles. What is left empty is inferred from the file."""

    format: str | None = None
    labels: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    label_separator: str | None = None
    # Set when the roles come from training data. Then `features` is complete, these of them hold
    # categories and the rest numbers, and the label columns may be absent.
    categories: tuple[str, ...] | None = None
