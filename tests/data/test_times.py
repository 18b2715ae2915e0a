import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlf.data.load import load_data
from mlf.errors import InputError
from mlf.splits.building import as_times

INPUTS = Path(__file__).parent / "inputs"
DAYS = pd.date_range("2019-07-03 13:05", periods=30, freq="23D", tz="UTC")
MONTHS = pd.date_range("2019-07-01", periods=20, freq="MS", tz="UTC")


def seconds(dates):
    return [date.timestamp() for date in dates]


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y, %H:%M",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S+00:00",
        "%d %b %Y %H:%M",
    ],
)
def test_dates_are_read_as_they_were_written(form):
    assert as_times(DAYS.strftime(form).to_numpy()).tolist() == seconds(DAYS)


@pytest.mark.parametrize("form", ["%m.%Y", "%Y.%m", "%m/%Y", "%Y-%m"])
def test_months_are_no_decimals_even_if_a_spreadsheet_took_them_so(mlf_cli, form):
    written = MONTHS.strftime(form).to_numpy()
    for cells in [written, written.astype(float)] if "." in form else [written]:
        assert as_times(cells).tolist() == seconds(MONTHS)
        rows = {"id": range(20), "month": cells, "text": "a", "labels": "b"}
        pd.DataFrame(rows).to_csv("a.csv", index=False)
        mlf_cli("split", "a.csv", "--time", "month", "--train", "b.csv", "--test", "c.csv")
        assert load_data("c.csv").ids == ["16", "17", "18", "19"]


def test_numbers_stay_numbers():
    for numbers in ([2024.25, 2024.5, 2025.0], [3, 1, 20240131], [0.5, 1.75]):
        assert as_times(np.array(numbers)).tolist() == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "the order of day, month and year"),
        (["24/01/28", "24/02/03"], "the order of day, month and year"),
        (["13/02/2024", "14/02/2024", "02/13/2024"], "02/13/2024', in row 3"),
        (["2024.1", "2024.9", "2024.11"], "January or October"),
        (["2024-01-02", "soon"], "'soon', in row 2"),
        (["07.2024", "08.2024", ""], "missing, in row 3"),
    ],
)
def test_doubtful_times_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        as_times(np.array(cells, object))


def test_the_latest_rows_of_local_dates(mlf_cli):
    files = ("--train", "a.csv", "--test", "b.csv", "--test-size", 0.25)
    mlf_cli("split", INPUTS / "field-local-dates.csv", "--time", "Date", *files)
    answer = json.loads((INPUTS / "answers.json").read_text())["local-dates"]
    assert sorted(load_data("b.csv").ids) == answer["latest"]
