"""Numbers as spreadsheets write them: with a decimal point or comma, and grouped digits."""

import re
from collections.abc import Sequence

from mlf.core.arrays import Floats
from mlf.data.tables.cells import MISSING, shown, to_numbers
from mlf.errors import InputError

_NUMERIC = re.compile(
    r"[-+−(']?[$€£]?\s?[-−]?[.,]?[0-9][0-9.,'’\s]*+(?:e[-+]?[0-9]++)?\s?[%$€£)-]?|[-+]?(?:nan|inf)",
    re.IGNORECASE,
)
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234: a thousand, or about one
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[{other}'’\s][0-9]{{3}})+(?:[{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell is meant as a number, whether or not we can read it."""
    return bool(_NUMERIC.fullmatch(cell))


class Numerals:
    """Reads a file's numbers by one decimal mark, which the first batch settles."""

    def __init__(self, sample: Sequence[Sequence[str]], source: str, *, semicolons: bool) -> None:
        self.source = source
        self.mark: str | None = "."
        if not any("," in "".join(column) for column in sample):
            return
        cells = (cell.strip() for column in sample for cell in column)
        marks = (_decimal_mark(cell) for cell in cells if looks_numeric(cell))
        self.mark = next(filter(None, marks), "," if semicolons else None)

    def parse(self, cells: Sequence[str], name: str, lines: Sequence[int]) -> Floats:
        """Return one column's numbers, NaN where missing."""

        def refuse(row: int, fault: str) -> InputError:
            if self.mark is None and _EITHER.fullmatch(cells[row].strip()):
                fault = "is ambiguous; write it with a decimal point and no thousands separator"
            elif _decimal_mark(cells[row]) not in (None, self.mark) and looks_numeric(cells[row]):
                fault = "has another decimal mark than the numbers before it"
            cause = f"value {shown(cells[row])} in column {shown(name)} {fault}"
            return InputError(cause, self.source, lines[row])

        if self.mark == "." and re.fullmatch(r"[-+0-9.eE]*", "".join(cells)):
            return to_numbers(cells, refuse, MISSING)
        return to_numbers([self._plain(cell) for cell in cells], refuse, MISSING)

    def _plain(self, cell: str) -> str:
        """Return a cell as `float` reads it, or as `float` refuses it."""
        cell = cell.strip().replace("−", "-").replace("_", "_ ")
        if self.mark is None:
            return cell
        if _GROUPED[self.mark].fullmatch(cell):
            cell = re.sub(rf"[^-+0-9{self.mark}]", "", cell)
        return cell.translate({44: ".", 46: ","}) if self.mark == "," else cell


def _decimal_mark(cell: str) -> str | None:
    """Return the decimal mark that a number proves, if it proves one."""
    marks = re.findall("[.,]", cell)
    if not marks or _EITHER.fullmatch(cell):
        return None
    if marks.count(marks[-1]) > 1:
        return "," if marks[-1] == "." else "."
    return marks[-1]
