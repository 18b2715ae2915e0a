"""Tables and their figures, before any format."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Entry:
    """One figure. Without a `mean` it is missing, or not planned if `planned` is 0."""

    dataset: str
    method: str
    measure: str
    decimals: int
    mean: float | None = None
    std: float | None = None
    runs: int = 0
    planned: int = 0
    published: str = ""
    published_std: str = ""
    comparable: bool = True
    best_in_row: bool = False
    best_in_dataset: bool = False
    reference: str = ""  # if given, `mean` is the difference from this method
    interval: tuple[float, float] | None = None
    lacking: int = 0  # finished runs whose cells do not hold the measure
    outdated: bool = False  # the runs are of a past revision of the method

    @property
    def difference(self) -> float | None:
        """Ours as shown minus the paper's, if the data are comparable and that is a number."""
        if self.mean is None or not self.comparable or not self.published[:1].isdigit():
            return None
        return round(self.mean, self.decimals) - float(self.published)

    def number(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z,.{self.decimals}f}"

    def ours(self) -> str:
        """Return the figure that was measured."""
        if self.mean is None:
            if self.lacking:
                return "not stored"
            return "missing" if self.planned else "–"
        if self.reference:
            return "reference" if self.reference == self.method else self.number(self.mean, "+")
        spread = "" if self.std is None else f" ± {self.number(self.std)}"
        return self.number(self.mean) + spread

    def remark(self) -> str:
        """Return what stands beside the figure."""
        parts = [f"{self.runs} of {self.planned} runs"] if 0 < self.runs < self.planned else []
        if self.lacking and self.runs:
            parts.append(f"not stored in {self.lacking}")
        if self.outdated:
            parts.append("outdated")
        if self.interval:
            parts.append(" to ".join(self.number(bound, "+") for bound in self.interval))
        if self.published:
            value = f"{int(self.published):,}" if self.published.isdigit() else self.published
            spread = f" ± {self.published_std}" if self.published_std else ""
            gap = "" if self.difference is None else f", {self.number(self.difference, '+')}"
            parts.append(f"paper {value}{spread}{gap}")
        return "; ".join(parts)


@dataclass
class Table:
    """Each row is its names, then its figures. `key` is unique within an experiment."""

    title: str
    header: list[str]
    rows: list[tuple[list[str], list[Entry]]]
    notes: list[str] = field(default_factory=list)
    key: str = ""

    def entries(self) -> Iterator[Entry]:
        return (entry for _, entries in self.rows for entry in entries)
