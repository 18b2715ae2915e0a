"""Encoders that a release stored must predict the same in every later version.

Never rewrite a file in `released/`. Each was made by the command in `expected.json`, from the
fixtures `notes_csv` and `tiny`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import mlf

CASES = {
    file.parent / f"{name}.mlf": case
    for file in sorted(Path(__file__).parent.glob("released/*/expected.json"))
    for name, case in json.loads(file.read_text()).items()
}


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_predicts_what_it_did_when_it_was_written(path):
    tagger, case = mlf.load(path), CASES[path]
    assert tagger.tag(case["texts"]) == case["tags"]
    # Some processors multiply in bfloat16, and others in float32.
    np.testing.assert_allclose(tagger.predict_proba(case["texts"]), case["scores"], atol=0.02)


@pytest.mark.parametrize("name", ["v3/frozen", "v4/auto"])
def test_an_earlier_file_that_holds_the_pretrained_weights_refits_from_them(name, notes):
    old = mlf.load(Path(__file__).parent / f"released/{name}.mlf")
    new = old.refit(notes[0][:200], notes[1][:200])
    assert new.score(notes[0][300:], notes[1][300:]) > 0.8
    assert len(new.features(["oven " * 100]).tokens[0]) > len(
        old.features(["oven " * 100]).tokens[0]
    )
