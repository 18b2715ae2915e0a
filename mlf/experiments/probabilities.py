"""`model: probabilities`: the stored output of another tool as a method of an experiment."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from scipy import sparse

from mlf.config.options import METRICS
from mlf.config.yaml_file import Document, Place
from mlf.core.arrays import Floats, Matrix
from mlf.core.decisions import Decisions
from mlf.data.dataset import Dataset, align
from mlf.data.probabilities import Probabilities, alike, read_probabilities
from mlf.errors import InputError

PROBABILITIES = "probabilities"


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    test: Annotated[str, Field(min_length=1)]
    valid: Annotated[str, Field(min_length=1)] | None = None
    metric: Literal[*METRICS] | None = None  # type: ignore[valid-type]
    beta: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None


def probabilities_settings(
    document: Document, values: dict[str, Any], at: Place
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a method's settings, and the pattern of each file's path. No key depends on a path."""
    settings = document.check(_Entry, values, at).model_dump(exclude_none=True)
    if ("valid" in settings) == ("threshold" in settings):
        raise document.fault("give valid, to tune the decision on, or else a threshold", at)
    if "threshold" in settings and "metric" in settings:
        raise document.fault("with a threshold, metric has no effect", (*at, "metric"))
    files: dict[str, str] = {
        role: settings.pop(role) for role in ("valid", "test") if role in settings
    }
    return {"model": PROBABILITIES, **settings}, files


def probabilities_path(pattern: str, config: str, dataset: str, seed: int) -> Path:
    filled = pattern.replace("{seed}", str(seed)).replace("{dataset}", dataset)
    return (Path(config).parent / Path(filled).expanduser()).absolute()


def probabilities_arrays(
    files: dict[str, Path], train: Dataset, valid: Dataset | None, test: Dataset
) -> tuple[dict[str, Any], Floats, list[str]]:
    """Return the keywords for `fit`, the test rows' probabilities and their labels' names.

    Without validation rows, the file `valid` is for the training rows.
    """
    asked = read_probabilities(str(files["test"]))
    names, _ = _truth(asked, test, train)
    if "valid" not in files:
        return {}, asked.values, list(names)
    asked, known = alike(asked, read_probabilities(str(files["valid"])))
    names, Y = _truth(known, valid or train, train)
    values = asked.in_order(known.names or names, known.source)
    return {"X": known.values, "y": Y}, values, list(names)


def _truth(found: Probabilities, rows: Dataset, train: Dataset) -> tuple[tuple[str, ...], Matrix]:
    """Columns without names are the labels of training, though these rows may lack some."""
    if found.names is None or set(rows.label_names) <= set(train.label_names):
        labels = align(rows.labels, rows.label_names, train.label_names)
        rows = replace(rows, labels=labels, label_names=train.label_names)
    return found.truth(rows)


@dataclass
class ProbabilitiesMethod:
    """Stands for a classifier whose features are the probabilities. It decides as `mlf decode`."""

    seed: int
    metric: str = "instance-f1"
    beta: float = 1.0
    threshold: float | None = None

    def fit(self, X: Matrix = None, y: Matrix = None) -> None:
        from mlf.tagger.decoding import Decoding  # slow to import, and no part of planning

        if self.threshold is None:
            self.decoding = Decoding.fit(X, y, self.metric, self.beta, self.seed)
            if self.decoding.model.slope <= 0:
                cause = "the probabilities do not rise with the validation rows' labels"
                raise InputError(f"{cause}; are the rows and columns in the same order?")

    def decide(self, X: Floats, *, scores: bool = False) -> Decisions:
        if self.threshold is not None:
            return Decisions(sparse.csr_array(self.threshold < X), scores=X)
        return self.decoding.decide(X, scores)

    def chosen(self) -> dict[str, Any]:
        if self.threshold is not None:
            return {}
        policy = self.decoding.policy
        return {
            "rule": policy.rule,
            "calibration": policy.calibration,
            "cv_score": policy.score,
        }

    def linear_weights(self) -> None:
        return None
