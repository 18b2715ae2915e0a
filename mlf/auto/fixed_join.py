"""Joining the other members and a tied network by fixed weights, where no row is held out."""

import numpy as np

from mlf.auto.ensemble import Ensemble, Viewed
from mlf.core.arrays import Floats, Labels
from mlf.decode.support import Support
from mlf.features.views import Standardised
from mlf.models.encoder import Logits
from mlf.second_stage.pairs import N_STANDING
from mlf.second_stage.rescoring import Rescorer

STACK_SHARE = 0.25  # of the logit of a label that has rows


def both_as_members(n_labels: int, support: Support) -> Ensemble:
    """Return the first stage whose features are the stack's logits, and then the network's."""
    halves = [Standardised.unchanged(np.arange(2 * n_labels) // n_labels == k) for k in (0, 1)]
    return Ensemble([Viewed(half, Logits(n_labels)) for half in halves], None, support, halves[0])


def fixed_rescorer(rowless: Labels) -> Rescorer:
    """The network alone decides a label without rows, which the other members cannot learn."""
    rescorer = Rescorer.idle(2, N_STANDING, len(rowless))
    shift: Floats = STACK_SHARE * np.array([-1, 1], np.float32)
    rescorer.weights[:2] = (0, 1) - shift
    rescorer.by_label[rowless, 2:] = 2 * shift  # these terms are half of each model's logit
    return rescorer
