"""How to read a data file. Light, so that the commands can import it at once."""

from dataclasses import dataclass

from mlf.data.formats import READERS

FORMATS = tuple(READERS)
ABOUT_ROWS = {
    "groups": "groups",
    "time": "times",
    "weights": "weights",
}  # option: field of a Dataset


@dataclass(frozen=True)
class LabelHints:
    """Labels that a model or its predictions name, and whether they are all that it knows."""

    names: tuple[str, ...]
    complete: bool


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
    listed_labels: tuple[str, ...] = ()  # the names that `label_names` gave
    # These describe one file, so a model does not record them.
    columns: tuple[str, ...] = ()  # of a table without a header
    label_names: str | None = None  # a file with the name of each numbered label
    hints: LabelHints | None = None  # to find the label columns by, if no name marks them
    # For training alone: columns that tell of the rows and are no features, and whether a label
    # may be unknown.
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    partial: bool = False
    ignore: tuple[str, ...] = ()

    def about_rows(self) -> dict[str, str]:
        """Return the name of the column that is given for each of groups, time and weights."""
        return {role: name for role in ABOUT_ROWS if (name := getattr(self, role))}

    def named(self) -> list[str]:
        """Return the columns that are given a role: each entry whole, and divided at commas."""
        entries = [*self.labels, *self.text, *self.features, *self.ignore]
        entries += self.about_rows().values()
        return [*entries, *(part for entry in entries for part in entry.split(","))]
