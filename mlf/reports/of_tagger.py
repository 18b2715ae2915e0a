"""`mlf.evaluate`."""

from dataclasses import replace
from typing import Any

from scipy import sparse

from mlf.config.options import BETA
from mlf.errors import InputError
from mlf.reports import evaluation
from mlf.system.files import PathLike
from mlf.tagger.python_rows import rows_like, with_labels
from mlf.tagger.tagger import Tagger


def evaluate(
    tagger: Tagger, X: Any, y: Any, *, beta: float = 1.0, report: PathLike | None = None
) -> dict[str, Any]:
    """Tag `X`, and return what `mlf evaluate --json --per-label` prints for the true labels `y`.

    `report` names an HTML file, as `--report` does.
    """
    if not isinstance(tagger, Tagger):
        raise InputError(f"evaluate takes a Tagger, not a {type(tagger).__name__}")
    BETA.values(beta)
    decisions, names = tagger.decide(X, scores=True), tuple(tagger.label_names_)
    true = with_labels(rows_like(X, tagger.featurizer_.inputs), y)
    scores = sparse.csr_array(decisions.scores, dtype=float)
    predicted = replace(true, labels=decisions.labels, label_names=names)
    predicted = replace(predicted, source="the tagger", values=scores, columns=names)
    chosen = [names[label] for label in decisions.labels.indices]
    occurring = list(dict.fromkeys([*true.label_names, *chosen]))
    ranked = list(dict.fromkeys([*occurring, *names]))
    matched = evaluation.Matched(true, [predicted], occurring, ranked)
    facts = evaluation.evaluate(matched, beta) | {"per_label": evaluation.per_label(matched, beta)}
    if report is not None:
        from mlf.reports.error_page import write_page

        write_page(report, matched, facts)
    return facts
