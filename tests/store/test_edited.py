"""A model file with any one field edited is refused in one line, or else predicts."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mlf
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.store.summary import describe_model
from mlf.tagger.streaming import stream_features

FOLDER = Path(__file__).parent / "released"
CASES = {
    file.parent / f"{name}.mlf": file.parent / case["data"]
    for file in sorted(FOLDER.glob("*/expected.json"))
    for name, case in json.loads(file.read_text()).items()
}
VALUES = [None, -1, 10**9, 0.5, "text", [], {}, {"$": "float", "value": "nan"}]
N_EDITS = 40


def with_first(array, value):
    array = array.copy()
    array.flat[:1] = value
    return array


ARRAY_EDITS = [
    lambda a: a[:-1],
    lambda a: np.concatenate([a, a]),
    lambda a: a[None],
    lambda a: a.astype("i8" if a.dtype.kind == "f" else "f4"),
    lambda a: a.astype("f2" if a.dtype.kind == "f" else "u1"),
    lambda a: with_first(a, np.array(10**9).astype(a.dtype)),
    lambda a: with_first(a, np.array(-3).astype(a.dtype)),
]


def read(path):
    with zipfile.ZipFile(path) as archive:
        arrays = {n: np.load(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")}
        return json.loads(archive.read("model.json")), arrays


def write(path, header, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(header))
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), array)
            archive.writestr(name, buffer.getvalue())
    return path


def places(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node[:3]):
        yield node, key
        if isinstance(item, dict | list):
            yield from places(item)


def use(path, data):
    model = mlf.load(path)
    describe_model(path)
    classifier = getattr(model, "classifier_", model)
    for _, X in stream_features(model, str(data), ReadOptions())[1]:
        for rule in classifier.rules():
            classifier.decide(X, rule, scores=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", CASES, ids=lambda path: path.stem)
def test_no_edit_gives_a_traceback(model, tmp_path):
    rng, n_refused = np.random.default_rng(0), 0
    mlf.save(mlf.load(model), tmp_path / "today.mlf")
    for number in range(N_EDITS):
        header, arrays = read(model if number % 4 < 2 else tmp_path / "today.mlf")
        if number % 2:
            name = rng.choice(list(arrays))
            arrays[name] = rng.choice(ARRAY_EDITS)(arrays[name])
        else:
            found = list(places(header["model"]))
            node, key = found[rng.integers(len(found))]
            node[key] = VALUES[rng.integers(len(VALUES))]
        try:
            use(write(tmp_path / "edited.mlf", header, arrays), CASES[model])
        except InputError as error:
            assert "\n" not in str(error)
            n_refused += 1
    assert n_refused > N_EDITS / 2


@pytest.mark.parametrize("model", list(CASES)[::6], ids=lambda path: path.stem)
def test_a_weight_that_is_no_number_is_refused(mlf_cli, model, tmp_path):
    header, arrays = read(model)
    name = max(arrays, key=lambda name: arrays[name].size * (arrays[name].dtype == "f4"))
    edited = write(tmp_path / "e.mlf", header, arrays | {name: with_first(arrays[name], np.nan)})
    assert "not finite" in mlf_cli("predict", edited, CASES[model], status=2).err
