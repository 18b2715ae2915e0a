"""Sizes past which input is refused. docs/data.md lists them."""

MAX_LINE = 2**24  # characters
MAX_ROWS = 10**8
MAX_INDEX = 10**9
MAX_COLUMNS = 10**6  # named columns or attributes, and labels
MAX_BATCH_CELLS = 10**7  # of JSON Lines: keys times rows, most of which may be absent
MAX_LABEL_CELLS = 10**9  # rows times labels, in a matrix of probabilities
MAX_VALUE = 1e30  # the solvers work in single precision
