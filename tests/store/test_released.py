"""Model files that a release wrote must open and predict the same in every later version.

Never rewrite a file in `released/`. For a new format version or class, add files beside them.
"""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.store.classes import CLASSES

FOLDER = Path(__file__).parent / "released"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_it_predicts_what_it_did_when_it_was_written(name):
    model, rows = mlf.load(FOLDER / name), pd.DataFrame(EXPECTED["rows"])
    scores = getattr(model, "predict_proba", None) or model.decision_function
    assert scores(rows) == pytest.approx(np.array(EXPECTED["models"][name]["scores"]), abs=2e-3)
    assert model.predict(rows).tolist() == EXPECTED["models"][name]["labels"]


def test_every_class_of_the_format_is_in_some_file():
    headers = [zipfile.ZipFile(FOLDER / name).read("model.json") for name in EXPECTED["models"]]
    assert set(re.findall(r'"class": ?"(\w+)"', b"".join(headers).decode())) == set(CLASSES)
