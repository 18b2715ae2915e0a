"""A first tagger from a taxonomy alone: it matches each row against the labels' texts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlf.auto.ensemble import Ensemble, Viewed
from mlf.core.arrays import FARTHEST
from mlf.decode.calibration import UNCALIBRATED
from mlf.decode.candidates import Window
from mlf.decode.policy import Policy
from mlf.decode.support import Support
from mlf.errors import InputError
from mlf.features.views import Rescaled
from mlf.models.br import Regressions
from mlf.second_stage.evidence.base import TrainingRows
from mlf.second_stage.evidence.label_text import N_SUGGESTED, LabelText
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.pairs import N_STANDING
from mlf.second_stage.rescoring import Rescorer
from mlf.second_stage.stage import Aim, Decision
from mlf.solvers.linear import Linear
from mlf.splits.examples import Examples

if TYPE_CHECKING:
    from mlf.auto.classifier import AutoClassifier

LABEL_TEXT = "label text"
USUAL_F = 0.5  # under true probabilities, the best threshold is the F reached over 1 + beta²


def fit_untrained(group: Sequence["AutoClassifier"], examples: Examples) -> list[TwoStageModel]:
    """Make each of the group such a tagger, and return their models."""
    if group[0].support == "on":
        raise InputError("without rows there is no support to keep to")
    models = []
    for each in group:
        model, decision = untrained_model(examples, each.aim())
        each.adopt(model, decision, Support.of(examples.Y), 0, examples.meanings.rules)
        each.members_, each.estimate_ = {LABEL_TEXT: {"weight": 1.0}}, {}
        each.search_ = {"models_tried": 1, "cut_short": False, "rows": 0}
        models.append(model)
    return models


def untrained_model(examples: Examples, aim: Aim) -> tuple[TwoStageModel, Decision]:
    """Return a model whose first stage knows nothing, so that the label text alone decides."""
    n_features, n_labels = examples.X.shape[1], examples.Y.shape[1]
    view = Rescaled(np.ones(n_features), np.zeros(n_features, np.int8), np.zeros(1))
    blank = Regressions(Linear.constant(np.full(n_labels, -FARTHEST), n_features))
    first = Ensemble([Viewed(view, blank)], None, Support.of(examples.Y), view)
    text = LabelText.fit(TrainingRows(examples.X, None, examples.split, examples.meanings))
    assert text
    n_places = min(n_labels, 2 * N_SUGGESTED)
    window = Window(n_labels, n_places, min(n_places, 6), False)
    rescorer = Rescorer.idle(1, N_STANDING + text.N_COLUMNS, n_labels).passing(0)
    return TwoStageModel(first, [text], window, rescorer), fixed_decision(rescorer, aim, USUAL_F)


def fixed_decision(rescorer: Rescorer, aim: Aim, usual_f: float) -> Decision:
    """Return the decision that takes the probabilities for true, as no held-out row says better."""
    rule = "gfm" if aim.metric == "instance-f1" else "threshold"
    return Decision(rescorer, 0.0, Policy(rule, UNCALIBRATED, usual_f / (1 + aim.beta**2), 0.0))
