"""Train multi-label classifiers to the highest F-measure.

Only the names in `__all__` are public. They load on first use, so that `mlf --help` imports no
numerical library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "AutoClassifier": "mlf.auto.classifier",
    "BernoulliMixture": "mlf.models.cbm",
    "BinaryRelevance": "mlf.models.br",
    "ClassifierChain": "mlf.models.pcc",
    "EncoderClassifier": "mlf.auto.encoder_classifier",
    "GFMClassifier": "mlf.models.gfm",
    "LabelSquare": "mlf.models.lsf",
    "LabelTree": "mlf.auto.label_tree",
    "MicroFClassifier": "mlf.microf.classifier",
    "PairwiseCRF": "mlf.models.crf",
    "Tagger": "mlf.tagger.tagger",
    "audit": "mlf.tagger.audit",
    "compare": "mlf.reports.of_tagger",
    "evaluate": "mlf.reports.of_tagger",
    "load": "mlf.store.model_file",
    "pick": "mlf.tagger.picking",
    "read": "mlf.tagger.reading",
    "save": "mlf.store.model_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlf' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
