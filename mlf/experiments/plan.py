"""The plan of an experiment: which cell belongs where in its table. Reports need nothing else."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from mlf.config.training import OneOrMore

FORMAT_VERSION = 3  # of plans and cells; migrations.py reads the earlier ones


class Score(NamedTuple):
    """How a table shows a measure."""

    heading: str
    decimals: int = 1
    sign: int = 1  # -1 where less is better
    factor: int = 100  # for percent


SET_SCORES = {
    **{
        f"{average}_{key}": Score(f"{average.title()}-{name}")
        for average in ("instance", "micro", "macro")
        for key, name in (("f1", "F1"), ("precision", "precision"), ("recall", "recall"))
    },
    "subset_accuracy": Score("Subset accuracy"),
    "hamming_loss": Score("Hamming loss", 2, -1),
}
SCORES = {
    **SET_SCORES,
    **{
        f"{key}_at_{k}": Score(f"{name}@{k}")
        for key, name in (("precision", "P"), ("ndcg", "nDCG"), ("psp", "PSP"))
        for k in (1, 3, 5)
    },
    "ranking_loss": Score("Ranking loss", 2, -1),
    "one_error": Score("One-error", 1, -1),
    "coverage": Score("Coverage", 2, -1, 1),
    "average_precision": Score("Average precision"),
    "micro_auc": Score("Micro-AUC"),
    "macro_auc": Score("Macro-AUC"),
    "macro_ap": Score("Macro-AP"),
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
PLOTS = ("trace", "reliability", "size", "time", "critical-difference")
PAPER_TABLES = (*(f"wang-{number}" for number in range(1, 6)), "pillai-1", "pillai-2")

Key = Annotated[str, Field(pattern="^[0-9a-f]{20,24}$")]


class Layout(BaseModel):
    """The `table` of an experiment config."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    show: Literal["scores", "sizes", "datasets"] = "scores"
    measure: OneOrMore[Literal[*SCORES]] = ["instance_f1"]  # type: ignore[valid-type]
    counts: list[Literal[*COUNTS]] = []  # type: ignore[valid-type]
    columns: list[str] = []
    reference: str | None = None
    published: Literal[*PAPER_TABLES] | None = None  # type: ignore[valid-type]
    published_as: dict[str, str] = {}
    plots: list[Literal[*PLOTS]] = list(PLOTS)  # type: ignore[valid-type]
    notes: list[str] = []

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(self.measure))

    def split(self, method: str) -> tuple[str, str] | None:
        """Return the row and column of a method whose name ends in one of `columns`."""
        for column in sorted(self.columns, key=len, reverse=True):
            if method.endswith(" " + column):
                return method[: -len(column) - 1], column
        return None

    def paper_name(self, method: str) -> str:
        """Return the name that a method, or a row of `columns`, has in the paper's table."""
        if (place := self.split(method)) and place[0] in self.published_as:
            return f"{self.published_as[place[0]]} {place[1]}"
        return self.published_as.get(method, method)


class PlannedData(BaseModel):
    """A data set, with the cells of each method's runs on it."""

    name: str
    published: str
    comparable: bool
    note: str | None
    digests: list[str | None]  # one for each subset; None if it has not been fetched
    cells: dict[str, list[Key]]
    earlier: dict[Key, list[Key]] = {}  # a cell's keys at past revisions, the latest first
    folds: int | None = None


class Plan(BaseModel):
    """One config as `mlf run` last saw it."""

    format_version: int = FORMAT_VERSION
    config: str
    plugins: list[str] = []  # the files' names
    title: str
    table: Layout
    methods: list[str]
    datasets: list[PlannedData]
