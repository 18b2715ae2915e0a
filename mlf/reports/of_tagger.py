"""`mlf.evaluate` and `mlf.compare`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy import sparse

from mlf.config.options import BETA
from mlf.data.taxonomy import Taxonomy
from mlf.errors import InputError
from mlf.reports import evaluation
from mlf.system.files import PathLike
from mlf.system.scikit import check_is_fitted
from mlf.tagger.python_rows import rows_like, with_true_labels
from mlf.tagger.tagger import Tagger


def evaluate(
    tagger: Tagger,
    X: Any,
    y: Any,
    *,
    beta: float = 1.0,
    taxonomy: Any = None,
    report: PathLike | None = None,
) -> dict[str, Any]:
    """Tag `X`, and return what `mlf evaluate --json --per-label` prints for the true labels `y`.

    `report` names an HTML file, as `--report` does. `taxonomy` is a file or a DataFrame; None
    stands for the tagger's own, if it has one.
    """
    BETA.values(beta)
    matched = _tagged([tagger], X, y, "evaluate")
    facts = evaluation.evaluate(matched, beta) | {"per_label": evaluation.per_label(matched, beta)}
    if own := tagger.taxonomy_ if taxonomy is None else Taxonomy.of(taxonomy):
        facts = evaluation.hierarchical(matched, own, facts)
    if report is not None:
        from mlf.reports.error_page import write_page

        write_page(report, matched, facts, None, own)
    return facts


def compare(
    a: Tagger, b: Tagger, X: Any, y: Any, *, beta: float = 1.0, per_label: bool = False
) -> dict[str, Any]:
    """Tag `X` with both, and return what `mlf compare --json` prints for the true labels `y`.

    For each measure: both values, `b` minus `a`, its 95% interval and a p-value. `per_label`
    adds the same for each label's F, under that key.
    """
    BETA.values(beta)
    matched = _tagged([a, b], X, y, "compare")
    results: dict[str, Any] = evaluation.compare(matched, beta)
    if per_label:
        results["per_label"] = evaluation.compare_labels(matched, beta)
    return results


def _tagged(taggers: Sequence[Tagger], X: Any, y: Any, caller: str) -> evaluation.Matched:
    """Return the true rows and each tagger's predictions, as if read from files."""
    for tagger in taggers:
        if not isinstance(tagger, Tagger):
            raise InputError(f"{caller} takes a Tagger, not a {type(tagger).__name__}")
        check_is_fitted(tagger)
    rows = [rows_like(X, tagger.featurizer_.inputs) for tagger in taggers]
    true, files, chosen = with_true_labels(rows[0], y, taggers[0].label_names_), [], []
    for tagger, own in zip(taggers, rows, strict=True):
        decisions, names = tagger.decide(own, scores=True), tuple(tagger.label_names_)
        scores = sparse.csr_array(decisions.scores, dtype=float)
        predicted = replace(true, labels=decisions.labels, label_names=names)
        files.append(replace(predicted, source="the tagger", values=scores, columns=names))
        chosen += [names[label] for label in decisions.labels.indices]
    occurring = list(dict.fromkeys([*true.label_names, *chosen]))
    scored = (name for tagger in taggers for name in tagger.label_names_)
    return evaluation.Matched(true, files, occurring, list(dict.fromkeys([*occurring, *scored])))
