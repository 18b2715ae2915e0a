"""The models, by the names that commands and configs use."""

from mlf.models.base import ProbabilisticModel
from mlf.models.br import BinaryRelevance

MODELS: dict[str, type[ProbabilisticModel]] = {
    "br": BinaryRelevance,
}
