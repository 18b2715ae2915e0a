"""How every plot is drawn and saved."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import style
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333", "#56b4e9")
# The same file on every machine, whatever the user's matplotlibrc; names are never formulas.
_STYLE = {
    "svg.hashsalt": "mlf",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "0.9",
    "legend.frameon": False,
}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


@contextmanager
def drawing(form: str) -> Iterator[None]:
    """Make figures, and their images as "svg" or "pdf", within this."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        if form == "svg":  # its text is set by the viewer, which has fonts for other scripts
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def image_of(figure: Figure, form: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=form, metadata=_UNDATED[form])
    return image.getvalue()
