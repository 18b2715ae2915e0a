"""Sizes past which input is refused. docs/data.md lists them."""

from mlf.errors import InputError
from mlf.system.files import PathLike

MAX_LINE = 2**24  # characters
MAX_ROWS = 10**8
MAX_INDEX = 10**9
MAX_COLUMNS = 10**6  # named columns or attributes, and labels
MAX_BATCH_CELLS = 10**7  # of JSON Lines: keys times rows, most of which may be absent
MAX_LABEL_CELLS = 10**9  # rows times labels, in a matrix of probabilities
MAX_DEPTH = 50  # levels of a taxonomy
MAX_VALUE = 1e30  # the solvers work in single precision
MAX_UNPACKED, MAX_EXPANSION = 2**28, 500  # bytes; past them, times the size of the file


def check_expansion(unpacked: int, packed: int, source: PathLike) -> None:
    """Refuse a small file that would fill the memory."""
    if unpacked > max(MAX_UNPACKED, MAX_EXPANSION * packed):
        limit = f"{MAX_UNPACKED >> 20} MiB and {MAX_EXPANSION} times its size"
        raise InputError(f"unpacked, the file is past the limit of {limit}", source)
