"""The plots on the page of errors. They hold no text of the user's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlf.core.arrays import Floats, Labels
from mlf.measures.precision import PrecisionCurve
from mlf.reports.drawing import COLOURS, drawing, image_of
from mlf.reports.mistakes import reliability

MOST_DOTS = 500


def error_plots(
    facts: dict[str, Any], labels: list[dict[str, Any]], pairs: tuple[Floats, Labels] | None
) -> list[tuple[str, bytes]]:
    """Return captions and SVG images. `labels` are the commonest first; `pairs` are the scores."""
    with drawing("svg"):
        return [(text, image_of(figure, "svg")) for text, figure in _figures(facts, labels, pairs)]


def _figures(
    facts: dict[str, Any], labels: list[dict[str, Any]], pairs: tuple[Floats, Labels] | None
) -> Iterator[tuple[str, Figure]]:
    curve = pairs and PrecisionCurve.of(*pairs, sum(label["true"] for label in labels))
    if curve:
        figure, axes = _square("Recall", "Precision")
        axes.plot(curve.recall, curve.precision, c=COLOURS[0], label="by threshold")
        own = facts["micro_recall"], facts["micro_precision"]
        axes.plot(*own, "o", c=COLOURS[1], label="these predictions")
        axes.legend(loc="lower left")
        yield "Micro precision and recall, as one threshold for all labels falls.", figure
    if shown := [label for label in labels if label["true"]][:MOST_DOTS]:
        figure, axes = _square("Recall", "Precision")
        x, y, n = (
            np.array([each[key] for each in shown]) for key in ("recall", "precision", "true")
        )
        axes.scatter(x, y, 8 + 150 * n / n.max(), COLOURS[0], alpha=0.5, lw=0, clip_on=False)
        which = f"the {MOST_DOTS} commonest labels" if len(shown) == MOST_DOTS else "each label"
        yield f"Precision and recall of {which}. A larger dot has more true rows.", figure
    if pairs and len(pairs[0]) and pairs[0].min() >= 0 and pairs[0].max() <= 1:
        cases, promised, happened = reliability(*pairs)
        figure, axes = _square("Predicted probability", "Share that is true")
        axes.plot([0, 1], [0, 1], ":", c="0.5", lw=1)
        error = np.sqrt(promised * (1 - promised) / cases)
        axes.errorbar(promised, happened, error, fmt="o-", c=COLOURS[0], ms=4, elinewidth=0.7)
        yield "Reliability: true probabilities lie on the diagonal. Bars: standard error.", figure


def _square(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(3.6, 3.4), layout="constrained")
    axes = figure.add_subplot()
    axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure, axes
