"""The names of the decision rules. Nothing is imported here, so that `--help` can list them."""

RULES = ("mode", "support-mode", "gfm-samples", "gfm-support", "gfm", "threshold")
