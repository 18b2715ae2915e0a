"""The training config, and the tagger that it describes."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from mlf.data.options import FORMATS, ReadOptions
from mlf.measures.sets import METRICS
from mlf.rules import RULES

# Checking a config imports neither scikit-learn nor numba, so a finished `mlf run` ends at once.
if TYPE_CHECKING:
    from mlf.estimator import Classifier
    from mlf.tagger.tagger import Tagger

T = TypeVar("T")

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]
OneOrMore = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]

_PENALTY = ("strength", "l1_ratio", "cv")
_DECODING = ("decode", "beta", "calibration", "no_calibration", "n_samples")
# The keys that each model takes, beside those for reading and features, which all take.
MODEL_KEYS = {
    "br": (*_PENALTY, *_DECODING),
    "pcc": (*_PENALTY, *_DECODING, "order", "beam_width"),
    "crf": (*_PENALTY, *_DECODING, "pairs"),
    "cbm": (*_PENALTY, *_DECODING, "n_components", "n_iter", "blend"),
    "lsf": (*_PENALTY, *_DECODING, "form"),
    "microf": (
        *_PENALTY,
        *("beta", "learner", "objective", "cost", "shrinkage", "max_loops", "min_gain"),
        *("order", "holdout", "warm_start"),
    ),
    "auto": ("metric", "beta", "budget"),
}
FEATURE_KEYS = ("language", "weighting", "lead", "word_pairs", "min_count", "standardize")


class TrainingConfig(BaseModel):
    """The training commands' options. None leaves a setting to its default, or to tuning."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Literal[*MODEL_KEYS] = "br"  # type: ignore[valid-type]
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    jobs: int | None = None
    cv: Annotated[int, Field(ge=2)] | None = None
    valid: str | None = None

    format: Literal[*FORMATS] | None = None  # type: ignore[valid-type]
    labels: OneOrMore[str] | None = None
    text: OneOrMore[str] | None = None
    features: OneOrMore[str] | None = None
    label_separator: Annotated[str, Field(min_length=1)] | None = None

    language: str | None = None
    weighting: Literal["tfidf", "counts"] | None = None
    lead: Annotated[float, Field(ge=0, le=1000)] | None = None
    word_pairs: bool | None = None
    min_count: Count | None = None
    keep_words: Count | None = None
    standardize: bool | None = None

    strength: OneOrMore[Positive] | None = None
    l1_ratio: OneOrMore[Share] | None = None
    beta: Positive | None = None
    decode: Literal[*RULES] | None = None  # type: ignore[valid-type]
    calibration: Literal["auto", "none", "pooled", "per-size"] | None = None
    no_calibration: bool | None = None
    n_samples: Count | None = None

    order: Literal["given", "frequency", "random"] | None = None
    beam_width: Count | None = None
    pairs: bool | None = None
    n_components: OneOrMore[Count] | None = None
    n_iter: OneOrMore[Count] | None = None
    blend: OneOrMore[Share] | None = None
    form: Literal["direct", "factored"] | None = None

    learner: Literal["svmperf", "expected-f", "thresholds"] | None = None
    objective: Literal["micro-f", "macro-f", "error-rate"] | None = None
    cost: OneOrMore[Positive] | None = None
    shrinkage: OneOrMore[Annotated[float, Field(ge=0)]] | None = None
    max_loops: Count | None = None
    min_gain: Share | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    warm_start: bool | None = None

    metric: Literal[*METRICS] | None = None  # type: ignore[valid-type]
    budget: Positive | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any, info: ValidationInfo) -> Any:
        as_typed = info.field_name in ("valid", "labels", "text", "features", "label_separator")
        return value.lower() if isinstance(value, str) and not as_typed else value

    @field_validator("*")
    @classmethod
    def _check(cls, value: Any, info: ValidationInfo) -> Any:
        key, model = info.field_name, info.data.get("model")
        takers = [name for name, keys in MODEL_KEYS.items() if key in keys]
        if value is not None and model and takers and model not in takers:
            raise ValueError(f"applies to {', '.join(takers)}, not to the model {model}")
        if key == "keep_words" and value is not None and model == "auto":
            raise ValueError("does not apply to auto, whose models choose their own words")
        if key == "language" and value is not None:
            from mlf.features.words import check_language

            check_language(value)
        if key == "jobs" and value == 0:
            raise ValueError("must be positive, or -1 for every core")
        return value

    def read_options(self) -> ReadOptions:
        """Return how the training data are to be read."""
        columns = (tuple(names or ()) for names in (self.labels, self.text, self.features))
        labels, text, features = columns
        return ReadOptions(self.format, labels, text, features, self.label_separator)

    def given(self, *keys: str) -> dict[str, Any]:
        """Return those of `keys` that are set. A list of one value is that value."""
        values = {key: value for key in keys if (value := getattr(self, key)) is not None}
        return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in values.items()}


def build_tagger(config: TrainingConfig) -> "Tagger":
    """Return the unfitted tagger that `config` describes."""
    from mlf.features.featurizer import Featurizer
    from mlf.tagger.tagger import Tagger

    # The number of threads changes no result, so it is no part of how the model was made.
    settings = config.given(*(key for key in TrainingConfig.model_fields if key != "jobs"))
    features = config.given(*FEATURE_KEYS)
    if config.model == "auto":
        features = {"word_pairs": True, "min_pair_count": 3, **features}
    featurizer = Featurizer(**features)
    return Tagger(_classifier(config), featurizer, keep_words=config.keep_words, settings=settings)


def _classifier(config: TrainingConfig) -> "Classifier":
    # Each model is imported on use, with the compiled kernels that it needs.
    common: dict[str, Any] = {"n_jobs": config.jobs, "random_state": config.seed}
    given = config.given(*MODEL_KEYS[config.model])
    if config.model == "microf":
        from mlf.microf.classifier import MicroFClassifier

        return MicroFClassifier(**given, **common)
    if config.model == "auto":
        from mlf.auto.classifier import AutoClassifier

        return AutoClassifier(**given, **common)
    from mlf.models.registry import MODELS
    from mlf.tagger.gfm import GFMClassifier

    decoding = {key: given.pop(key) for key in _DECODING if key in given}
    if decoding.pop("no_calibration", False):
        decoding["calibration"] = "none"
    model = MODELS[config.model](**given, **common)
    return GFMClassifier(model, **decoding, **config.given("cv"), **common)
