"""The plan of an experiment: which cell belongs where in its table. Reports need nothing else."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT_VERSION = 1  # of plans and cells

# Each measure's heading and decimals. Scores are shown in percent.
SCORES = {
    "instance_f1": ("Instance-F1", 1),
    "micro_f1": ("Micro-F1", 1),
    "macro_f1": ("Macro-F1", 1),
    "subset_accuracy": ("Subset accuracy", 1),
    "hamming_loss": ("Hamming loss", 2),
}
COUNTS = {"loops": ("Loops", 1), "updates": ("Updates", 1)}
DATA_FACTS = {
    "rows": ("Rows", 0),
    "train_rows": ("Training rows", 0),
    "test_rows": ("Test rows", 0),
    "features": ("Features", 0),
    "labels": ("Labels", 0),
    "label_sets": ("Label sets", 0),
    "cardinality": ("Labels a row", 2),
    "rows_per_label": ("Rows a label", 0),
    "least_frequency": ("Rarest label's share", 4),
    "most_frequency": ("Commonest label's share", 2),
}
PLOTS = ("trace", "reliability", "size", "time")
PAPER_TABLES = (*(f"wang-{number}" for number in range(1, 6)), "pillai-1", "pillai-2")

Key = Annotated[str, Field(pattern="^[0-9a-f]{20}$")]


class Layout(BaseModel):
    """The `table` of an experiment config."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    show: Literal["scores", "sizes", "datasets"] = "scores"
    measure: Literal[*SCORES] = "instance_f1"  # type: ignore[valid-type]
    counts: list[Literal[*COUNTS]] = []  # type: ignore[valid-type]
    columns: list[str] = []
    reference: str | None = None
    published: Literal[*PAPER_TABLES] | None = None  # type: ignore[valid-type]
    plots: list[Literal[*PLOTS]] = list(PLOTS)  # type: ignore[valid-type]
    notes: list[str] = []

    def split(self, method: str) -> tuple[str, str] | None:
        """Return the row and column of a method whose name ends in one of `columns`."""
        for column in sorted(self.columns, key=len, reverse=True):
            if method.endswith(" " + column):
                return method[: -len(column) - 1], column
        return None


class PlannedData(BaseModel):
    """A data set, with the cells of each method's runs on it."""

    name: str
    published: str
    comparable: bool
    note: str | None
    digests: list[str | None]  # one for each subset; None if it has not been fetched
    cells: dict[str, list[Key]]


class Plan(BaseModel):
    """One config as `mlf run` last saw it."""

    format_version: int = FORMAT_VERSION
    config: str
    title: str
    table: Layout
    methods: list[str]
    datasets: list[PlannedData]
