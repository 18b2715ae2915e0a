"""What the rescorer is told of a (row, label) pair, beside the first stage's scores.

A new kind of evidence is a subclass of `Evidence` in a file here, and an entry in `EVIDENCE`.
"""

from mlf.second_stage.evidence.base import Evidence
from mlf.second_stage.evidence.cooccurrence import Cooccurrence
from mlf.second_stage.evidence.label_embeddings import LabelEmbeddings
from mlf.second_stage.evidence.label_text import LabelText
from mlf.second_stage.evidence.relatives import Relatives
from mlf.second_stage.evidence.votes import Votes

EVIDENCE: list[type[Evidence]] = [Cooccurrence, Votes, LabelText, Relatives, LabelEmbeddings]
