"""Every model, learner and baseline, by the name that commands and configs use."""

import math
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mlf.config.option import Option
from mlf.config.options import (
    BETA,
    COST,
    CV,
    DECODING,
    ENCODING,
    FEATURES,
    METRIC,
    ORDER,
    PENALTY,
    PROBABILISTIC,
    READING,
    ROWS,
    SCHEDULER,
    STRENGTH,
    SUPPORT,
    TAXONOMY,
    TRAINING,
)
from mlf.errors import InputError

FACTS = "facts"  # stands for a model in the cells that only describe a data set


@dataclass(frozen=True)
class Method:
    """A classifier, which is imported only when it is used.

    Attributes
    ----------
    path
        "module:Class". The class takes its `options`, `n_jobs` and `random_state` as keywords.
    stored
        Its name in model files, which never changes. Without one it serves experiments only.
    revision
        Raise it when the results change: `mlf run` then redoes the method's cells.
    revised_rules
        Where only one decision rule's results change, add the rule here instead, once each time.
    revised_open
        The same where validation decides the support and the strength, unlike in the papers.
    command
        The command that has its options as flags.
    effort
        Rough time for each byte of data, against BR's. It only orders an experiment's work.
    extra
        The extra that it needs, and a module that this installs.
    """

    path: str
    about: str
    options: tuple[Option, ...]
    _: KW_ONLY
    stored: str | None = None
    revision: int = 1
    revised_rules: tuple[str, ...] = ()
    revised_open: int = 0
    command: str = "train"
    effort: float = 5
    extra: tuple[str, str] | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(option.name for option in self.options)

    @property
    def is_decoded(self) -> bool:
        """Whether it is a probabilistic model, to be joined to a decision rule."""
        return DECODING[0] in self.options

    def load(self) -> Any:
        """Return the class."""
        if self.extra and find_spec(self.extra[1]) is None:
            extra = self.extra[0]
            raise InputError(f"{self.about} needs the {extra} extra: pip install 'mlf[{extra}]'")
        module, _, name = self.path.partition(":")
        return getattr(import_module(module), name)


_BEAM_WIDTH = Option("beam_width", int, "Partial answers that the search keeps.", above=0)
_BRANCHING = Option("branching", int, "The most children of a node. Default: 200.", least=2)
_PAIRS = Option("pairs", bool, "Weights for pairs of labels.")
_FORM = Option("form", ("direct", "factored"), "How sizes are modelled.", tuned=True)
_MIXTURE = (
    Option("n_components", int, "Of the mixture. Default: tuned.", above=0, tuned=True),
    Option("n_iter", int, "EM iterations. Default: tuned.", above=0, tuned=True),
    Option("blend", float, "Pull toward BR. Default: tuned.", least=0, most=1, tuned=True),
    Option("scale_penalty", bool, "By the root of each component's share; default on."),
)
_MICRO_F = (
    Option("learner", ("svmperf", "expected-f", "thresholds"), "Default: thresholds."),
    Option(
        "objective",
        ("micro-f", "macro-f", "error-rate"),
        "Default: micro-f. The others stop after the first pass; error-rate needs svmperf.",
    ),
    Option("max_loops", int, "Stop after so many loops; the first pass is loop 1.", above=0),
    Option("min_gain", float, "Stop after a loop that adds less to micro-F.", least=0, most=1),
    Option(
        "shrinkage",
        float,
        "Pull toward one shared threshold, from 0 to inf. Default: tuned.",
        least=0,
        most=math.inf,
        tuned=True,
    ),
    Option("holdout", float, "Tune on this share of rows; train on the rest.", above=0, below=1),
    Option("warm_start", bool, "Between loops; default on."),
)
_BUDGET = Option("budget", float, "Leave out what would take longer.", above=0, metavar="SECONDS")
_LIBLINEAR = (
    Option("loss", ("svm", "logistic"), "The loss.", implied="svm"),
    Option("penalty", ("l1", "l2"), "The penalty.", implied="l2"),
    Option("tune_threshold", bool, "Tune one threshold with C.", implied=False),
)

METHODS = {
    "br": Method(
        "mlf.models.br:BinaryRelevance",
        "binary relevance",
        (*PROBABILISTIC, SCHEDULER),
        stored="BinaryRelevance",
        revised_open=1,
        effort=1,
    ),
    "pcc": Method(
        "mlf.models.pcc:ClassifierChain",
        "a classifier chain",
        (*PROBABILISTIC, ORDER, _BEAM_WIDTH),
        stored="ClassifierChain",
        effort=2,
    ),
    "crf": Method(
        "mlf.models.crf:PairwiseCRF",
        "a pairwise conditional random field",
        (*PROBABILISTIC, _PAIRS),
        stored="PairwiseCRF",
    ),
    "cbm": Method(
        "mlf.models.cbm:BernoulliMixture",
        "a conditional Bernoulli mixture",
        (*PROBABILISTIC, *_MIXTURE),
        stored="BernoulliMixture",
        revised_rules=("mode",),
        effort=20,
    ),
    "lsf": Method(
        "mlf.models.lsf:LabelSquare",
        "the label-square model",
        (*PROBABILISTIC, _FORM),
        stored="LabelSquare",
    ),
    "tree": Method(
        "mlf.auto.label_tree:LabelTree",
        "a label tree, for very many labels",
        (METRIC, BETA, _BRANCHING, _BEAM_WIDTH, SCHEDULER),
        stored="LabelTree",
        revision=3,
        effort=2,
    ),
    "encoder": Method(
        "mlf.auto.encoder_classifier:EncoderClassifier",
        "a pretrained text encoder",
        (*DECODING, *ENCODING),
        stored="EncoderClassifier",
        revision=3,
        effort=100,
        extra=("encoders", "transformers"),
    ),
    "microf": Method(
        "mlf.microf.classifier:MicroFClassifier",
        "the micro-F loop",
        (*_MICRO_F, BETA, ORDER, COST, *PENALTY),
        stored="MicroFClassifier",
        command="optimize-microf",
        effort=1,
    ),
    "auto": Method(
        "mlf.auto.classifier:AutoClassifier",
        "the search over models",
        (METRIC, BETA, SUPPORT, _BUDGET, *ENCODING),
        stored="AutoClassifier",
        revision=5,
        command="auto",
        effort=8,
    ),
    "liblinear": Method(
        "mlf.baselines.liblinear:Liblinear",
        "liblinear",
        (CV, COST, *_LIBLINEAR),
        effort=1,
        extra=("baselines", "liblinear"),
    ),
    "pd-sparse": Method("mlf.baselines.pd_sparse:PDSparse", "PD-Sparse", (CV, STRENGTH)),
    "lift": Method(
        "mlf.baselines.lift:Lift",
        "LIFT",
        (CV, COST, Option("ratio", float, "Clusters for each row.", above=0, most=1)),
    ),
    "clems": Method(
        "mlf.baselines.clems:Clems",
        "CLEMS",
        (CV, STRENGTH, Option("dimensions", int, "Of the embedding.", above=0)),
    ),
    "cft": Method(
        "mlf.baselines.cft:FilterTree",
        "CFT",
        (CV, STRENGTH, Option("rounds", int, "Of training.", above=0)),
    ),
    "spen": Method(
        "mlf.baselines.spen:Spen",
        "spen",
        (CV, STRENGTH, Option("hidden", int, "Units of the hidden layer.", above=0)),
        extra=("spen", "autograd"),
    ),
}


def all_options() -> dict[str, Option]:
    """Return every option by its name."""
    own = (option for method in METHODS.values() for option in method.options)
    return {
        option.name: option for option in (*TRAINING, *READING, *ROWS, TAXONOMY, *FEATURES, *own)
    }


def revision(settings: dict[str, Any]) -> int:
    """Return the revision of the code that computes a cell with these settings."""
    if (method := METHODS.get(settings["model"])) is None:
        return 1
    rule = settings.get("decode", "gfm")
    is_open = settings.get("support", "auto") == "auto" and "strength" not in settings
    is_open &= rule in ("gfm", "threshold")
    # The search for a threshold serves every model that has a decision rule.
    revised = (*method.revised_rules, *["threshold"] * method.is_decoded)
    return method.revision + revised.count(rule) + method.revised_open * is_open
