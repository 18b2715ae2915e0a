"""Each method's revision. Raise one when its results change: `mlf run` then redoes its cells."""

FACTS = "facts"  # stands for a model in the cells that only describe a data set

REVISIONS = {
    FACTS: 1,
    "br": 1,
    "pcc": 1,
    "crf": 1,
    "cbm": 1,
    "lsf": 1,
    "microf": 1,
    "auto": 1,
    "liblinear": 1,
    "pd-sparse": 1,
    "lift": 1,
    "clems": 1,
    "cft": 1,
    "spen": 1,
}
