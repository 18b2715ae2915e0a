"""A column of times as people write them. The whole column settles how each is read."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlf.core.arrays import Floats
from mlf.errors import InputError

_YEAR_MONTH = re.compile(r"(?P<year>(?:19|20)[0-9]{2})[-./](?P<month>[0-9]{1,2})")
# A spreadsheet that takes 10.2020 for a number drops its last zero.
_MONTH_YEAR = re.compile(r"(?P<month>[0-9]{1,2})[-./](?P<year>(?:19|20)[0-9]{1,2})")
_LOCAL_DATE = re.compile(r"([0-9]{1,2})([-./]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?:[T, ]+(.*))?")
# Dates that have one reading: the year comes first, or the month has a name.
_PLAIN_DATE = re.compile(r"[0-9]{4}[-./].*|(?=.*[A-Za-z]{3})(?=.*\b[0-9]{4}\b).*")

Fault = Callable[[str, int], InputError]  # makes the error for a cause and a row


def read_times(values: Sequence[Any], fault: Fault) -> Floats:
    """Return numbers as they are and dates as seconds, with NaN for what is neither."""
    cells = [str(value).strip() for value in values]
    if months := _months(cells, fault):
        return _seconds(months)
    numbers = np.array([_number(cell) for cell in cells])
    if np.isfinite(numbers).sum() > len(cells) / 2:
        return numbers
    local = [_LOCAL_DATE.fullmatch(cell) for cell in cells]
    return _local_dates(cells, local, fault) if any(local) else _seconds(cells)


def may_be_months(cells: Sequence[str]) -> bool:
    """Tell cells such as 07.2024 and 2025.10, whose spelling must be kept."""
    return all(_month(cell.strip()) for cell in cells)


def _month(cell: str) -> re.Match[str] | None:
    return _YEAR_MONTH.fullmatch(cell) or _MONTH_YEAR.fullmatch(cell)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _months(cells: list[str], fault: Fault) -> list[str] | None:
    """Return months in ISO's spelling, or None if the cells are not, as 2024.25 is not."""
    if not may_be_months(cells):
        return None
    found = [match for match in map(_month, cells) if match]
    written = {match["month"] for match in found}
    # Beside 2025.09, 2025.1 is 2025.10 that was saved as a number.
    are_padded = any(month[0] == "0" for month in written)
    dates = []
    for row, match in enumerate(found):
        month = match["month"]
        if match.re is _YEAR_MONTH and "." in match[0] and "10" not in written:
            if are_padded:
                month = month.ljust(2, "0")
            elif month == "1" and written >= {"9", "11"}:
                raise fault(f"{match[0]} may be January or October; write it as 2025-01 is", row)
        if not 1 <= int(month) <= 12:
            return None
        dates.append(f"{match['year']:0<4}-{month:0>2}")
    return dates


def _local_dates(cells: list[str], local: list[re.Match[str] | None], fault: Fault) -> Floats:
    """Read dates in each order of day, month and year, and return the reading that fits most."""

    def reading(day: int, month: int, year: int) -> Floats:
        dates = list(cells)
        for row, match in enumerate(local):
            if match:
                century = "" if len(match[year]) == 4 else "19" if match[year] > "68" else "20"
                date = f"{century}{match[year]}-{match[month]:0>2}-{match[day]:0>2}"
                dates[row] = f"{date} {match[5] or ''}".strip() if int(match[month]) <= 12 else ""
        return _seconds(dates)

    readings = [reading(day=1, month=3, year=4), reading(day=3, month=1, year=4)]
    short = [match for match in local if match and len(match[4]) == 2]
    if len({match[1] for match in short}) < len({match[4] for match in short}):  # years vary less
        readings.append(reading(day=4, month=3, year=1))
    best, *others = sorted(readings, key=lambda times: np.isnan(times).sum())
    order = np.argsort(best)
    for other in others:
        if np.isfinite(other).all() and (np.diff(other[order]) < 0).any():
            row = int((best != other).argmax())
            cause = f"no date shows the order of day, month and year in {cells[row]}"
            raise fault(f"{cause}; write dates as 2025-03-31", row)
    return best


def _seconds(cells: list[str]) -> Floats:
    import pandas as pd  # slow to import

    def parsed(dates: Any, form: str) -> Floats:
        stamps = pd.to_datetime(dates, format=form, utc=True, errors="coerce")
        return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(copy=True)

    dates = pd.Series([cell if _PLAIN_DATE.fullmatch(cell) else "" for cell in cells])
    dates = dates.str.replace(r" (?:UTC|GMT)$", "", regex=True)
    seconds = parsed(dates, "ISO8601")
    is_left = np.isnan(seconds) & ~dates.str.fullmatch(r"[-./0-9]*").to_numpy(bool)
    if is_left.any():
        seconds[is_left] = parsed(dates[is_left], "mixed")
    return seconds
