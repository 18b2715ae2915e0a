"""The options that several methods share. A method's own stand with it in the registry."""

from typing import Any

from mlf.config.option import Option
from mlf.core.rules import RULES
from mlf.data.options import FORMATS, ReadOptions

METRICS = ("instance-f1", "micro-f1", "macro-f1")

TRAINING = (
    Option("valid", str, "Tune on these rows, not by cross-validation.", metavar="DATA"),
    Option("seed", int, "Default: 0.", least=0, below=2**32),
    Option("jobs", int, "Threads. Default: every allocated core."),
)
READING = (
    Option("format", FORMATS, "Default: told from name and content."),
    Option(
        "labels",
        str,
        "The column that lists a row's labels or, repeated, the 0/1 columns.",
        repeated=True,
        metavar="COLUMN",
    ),
    Option("text", str, "A column of text; repeatable.", repeated=True, metavar="COLUMN"),
    Option(
        "features",
        str,
        "A column of numbers or categories; repeatable. Default: all.",
        repeated=True,
        metavar="COLUMN",
    ),
    Option("ignore", str, "A column to leave out; repeatable.", repeated=True, metavar="COLUMN"),
    Option("label_separator", str, "What joins the labels in a cell.", metavar="MARK"),
    Option(
        "columns",
        str,
        "Names the columns of a table without a header, such as text,labels,id.",
        repeated=True,
        metavar="NAMES",
    ),
    Option("label_names", str, "A name a line, for labels that are numbered.", metavar="FILE"),
)
GROUPS = Option("groups", str, "Hold out together the rows with one value here.", metavar="COLUMN")
DUPLICATES = Option(
    "duplicates",
    ("together", "apart"),
    "Whether rows that are nearly the same are held out together. Default: together.",
)
TIME = Option("time", str, "Numbers or dates; held-out rows are later.", metavar="COLUMN")
WEIGHTS = Option("weights", str, "How much each row counts.", metavar="COLUMN")
PARTIAL = Option("partial", bool, "An unknown flag counts neither way.")
EMPTY = Option(
    "empty",
    ("none", "unlabelled"),
    "What a row without labels means: none applies, or nobody has looked, so it is left out.",
)
TAXONOMY = Option("taxonomy", str, "What the labels mean, and how they relate.", metavar="FILE")
ROWS = (GROUPS, DUPLICATES, TIME, WEIGHTS, PARTIAL, EMPTY)
LANGUAGE = Option("language", str, "For stemming, or none. Default: english.", metavar="NAME")
KEEP_WORDS = Option("keep_words", int, "Keep this many, by information gain.", above=0)
MIN_COUNT = Option(
    "min_count",
    int,
    "Distinct rows that must hold a word. Default: 3, with rarer words hashed.",
    above=0,
)
FEATURES = (
    LANGUAGE,
    KEEP_WORDS,
    Option("weighting", ("tfidf", "counts"), "Default: tfidf."),
    Option(
        "lead", float, "Extra count of a text's first words. Default: tuned.", least=0, most=1000
    ),
    Option("stop_words", bool, "Drop English stop words. Default: by the data."),
    Option("characters", bool, "Add character n-grams. Default: by the data."),
    Option("word_pairs", bool, "Add neighbouring words. Default: with characters."),
    MIN_COUNT,
    Option("standardize", bool, "Dense numbers; default on."),
)

CV = Option("cv", int, "Folds of the cross-validation. Default: 5.", least=2)
BETA = Option("beta", float, "Recall counts this many times as precision. Default: 1.", above=0)
METRIC = Option("metric", METRICS, "The measure to maximise. Default: instance-f1.")
ORDER = Option("order", ("given", "frequency", "random"), "Of the labels. Default: given.")
COST = Option("cost", float, "C, the weight of the loss. Default: tuned.", above=0, tuned=True)
STRENGTH = Option(
    "strength", float, "The penalty's strength λ. Default: tuned.", above=0, tuned=True
)
L1_RATIO = Option(
    "l1_ratio", float, "The share α of L1 in it. Default: tuned.", least=0, most=1, tuned=True
)
SUPPORT = Option(
    "support",
    ("auto", "on", "off"),
    "Keep to the label sets seen in training. Default: auto, which validation decides.",
)
SCHEDULER = Option("scheduler", str, "Train on the workers of dask there.", metavar="ADDRESS")
ENCODING = (
    Option("encoder", str, "A text encoder: its name on the Hub, or a folder.", metavar="NAME"),
    Option("fine_tune", bool, "Train the encoder's own weights; default on."),
    Option("epochs", float, "The most passes of fine-tuning. Default: by the data.", above=0),
    Option("max_length", int, "Tokens read of a text. Default: 32,768.", least=4, most=10**6),
    Option("device", str, "Where the encoder runs. Default: a GPU, if any.", metavar="NAME"),
)
PENALTY = (STRENGTH, L1_RATIO, CV)

# Those of `GFMClassifier`, which wraps a method that takes them.
DECODING = (
    Option("decode", RULES, "The rule to tune for. Default: gfm."),
    BETA,
    Option(
        "calibration",
        ("auto", "none", "pooled", "per-size"),
        "Default: auto, which validation decides.",
    ),
    SUPPORT,
    Option("no_calibration", bool, "As --calibration none."),
    Option("n_samples", int, "Draws a row for gfm-samples. Default: 1000.", above=0),
)
PROBABILISTIC = (*PENALTY, *DECODING)


def reading(values: dict[str, Any]) -> ReadOptions:
    """Return how the options among `values` want a file read."""
    options = (*READING, GROUPS, TIME, WEIGHTS, PARTIAL)
    given = {o: values[o.name] for o in options if values.get(o.name) is not None}
    keywords: dict[str, Any] = {o.name: tuple(v) if o.repeated else v for o, v in given.items()}
    return ReadOptions(**keywords)
