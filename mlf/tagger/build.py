"""From a training config to the tagger that it describes."""

from typing import Any

from mlf.config.options import CV, DECODING, DUPLICATES, EMPTY, FEATURES, PARTIAL, TAXONOMY
from mlf.config.registry import METHODS, all_options
from mlf.estimator import Classifier
from mlf.models.gfm import GFMClassifier
from mlf.tagger.tagger import Tagger


def build_tagger(config: Any) -> Tagger:
    """Return the unfitted tagger of a `TrainingConfig`."""
    # Where the work is done changes no result, so it is no part of how the model was made.
    given = config.given(o for o in all_options().values() if o.name not in ("jobs", "scheduler"))
    settings = {"model": config.model, "seed": 0, **given}
    return Tagger(
        build_classifier(config),
        **config.given((*FEATURES, DUPLICATES, PARTIAL, EMPTY, TAXONOMY)),
        settings=settings,
    )


def build_classifier(config: Any) -> Classifier:
    """Return the unfitted classifier of a `TrainingConfig`."""
    method = METHODS[config.model]
    common = {"n_jobs": config.jobs, "random_state": config.seed or 0}
    if method.stored is None:  # a baseline takes a list even for one value
        given = {key: value for key in method.keys if (value := getattr(config, key)) is not None}
        return method.load()(**given, **common)
    if not method.is_decoded:
        return method.load()(**config.given(method.options), **common)
    own = config.given(option for option in method.options if option not in DECODING)
    return with_rule(method.load()(**own, **common), config)


def with_rule(model: Any, config: Any) -> GFMClassifier:
    """Return a probabilistic model under the decision rule of a `TrainingConfig`."""
    decoding = config.given([*DECODING, CV])
    if decoding.pop("no_calibration", False):
        decoding["calibration"] = "none"
    return GFMClassifier(model, **decoding, n_jobs=config.jobs, random_state=config.seed or 0)
