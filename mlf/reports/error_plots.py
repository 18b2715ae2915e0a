"""The plots of the scores, on the page of errors. They hold no text of the user's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlf.core.arrays import Floats, Labels
from mlf.measures.precision import PrecisionCurve
from mlf.reports.drawing import COLOURS, drawing, image_of
from mlf.reports.mistakes import reliability


def error_plots(
    facts: dict[str, Any], pairs: tuple[Floats, Labels], n_true: int
) -> list[tuple[str, bytes]]:
    """Return captions and SVG images. `pairs` are the scores, and whether each label is true."""
    with drawing("svg"):
        return [(text, image_of(figure, "svg")) for text, figure in _figures(facts, pairs, n_true)]


def _figures(
    facts: dict[str, Any], pairs: tuple[Floats, Labels], n_true: int
) -> Iterator[tuple[str, Figure]]:
    curve = PrecisionCurve.of(*pairs, n_true)
    if curve:
        figure, axes = _square("Recall", "Precision")
        axes.plot(curve.recall, curve.precision, c=COLOURS[0], label="by threshold")
        own = facts["micro_recall"], facts["micro_precision"]
        axes.plot(*own, "o", c=COLOURS[1], label="these predictions")
        axes.legend(loc="lower left")
        yield "Micro precision and recall, as one threshold for all labels falls.", figure
    if len(pairs[0]) and pairs[0].min() >= 0 and pairs[0].max() <= 1:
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
