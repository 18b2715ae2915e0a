"""The models, by the names that commands and configs use."""

from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance
from mlf.models.cbm import BernoulliMixture
from mlf.models.crf import PairwiseCRF
from mlf.models.lsf import LabelSquare
from mlf.models.pcc import ClassifierChain

MODELS: dict[str, type[ProbabilisticModel]] = {
    "br": BinaryRelevance,
    "pcc": ClassifierChain,
    "crf": PairwiseCRF,
    "cbm": BernoulliMixture,
    "lsf": LabelSquare,
}
