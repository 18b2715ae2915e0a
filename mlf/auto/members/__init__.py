"""The kinds of model that `auto` joins.

A new one is a subclass of `Member` in a file here, and an entry in `MEMBERS`. The fine-tuned
encoder, in `encoder.py`, is planned apart, as it may be too costly for every fold.
"""

from mlf.auto.members.base import Member
from mlf.auto.members.crf import ConditionalRandomField
from mlf.auto.members.feature_votes import Voting
from mlf.auto.members.forest import RandomForest
from mlf.auto.members.label_text import LabelMatching
from mlf.auto.members.linear import Linear
from mlf.auto.members.neighbours import NearestNeighbours
from mlf.auto.members.tree import LabelTrees

MEMBERS: list[Member] = [
    LabelTrees(),
    Linear(),
    NearestNeighbours(),
    Voting(),
    RandomForest(),
    ConditionalRandomField(),
    LabelMatching(),
]
