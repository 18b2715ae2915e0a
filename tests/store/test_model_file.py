import io
import json
import random
import zipfile
from typing import Any, TypeVar

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from typing_extensions import TypeAliasType

import mlf
from mlf.errors import InputError
from mlf.store import model_file, parts
from mlf.store.encoding import Encoder, decode

X = np.random.default_rng(0).normal(size=(60, 5))
Y = X[:, :3] > 0.3


@pytest.fixture(scope="module")
def model():
    return mlf.GFMClassifier(mlf.BinaryRelevance(strength=0.01, l1_ratio=0.5)).fit(X, Y)


@pytest.fixture
def path(model, tmp_path):
    mlf.save(model, tmp_path / "m.mlf")
    return tmp_path / "m.mlf"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, change(name, data))


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_loaded_model_predicts_and_saves_the_same(model, path, tmp_path):
    loaded = mlf.load(path)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    mlf.save(loaded, tmp_path / "again.mlf")
    assert (tmp_path / "again.mlf").read_bytes() == path.read_bytes()


def test_every_kind_of_value_survives():
    words = [f"é{n}" for n in range(2000)]
    plain = {"$": (1, None), 2: [float("inf"), {"a": True}], (3, 4): words}
    encoder = Encoder()
    text = json.dumps(encoder.encode([plain, sparse.eye_array(10**5)]), allow_nan=False)
    values, matrix = decode(json.loads(text), encoder.arrays.__getitem__)
    assert values == plain and matrix.nnz == matrix.trace() == 10**5


def test_scikit_learns_and_unfitted_estimators_are_refused(tmp_path):
    for classifier in (LogisticRegression(), mlf.GFMClassifier(LogisticRegression()).fit(X, Y)):
        with pytest.raises(InputError, match=r"LogisticRegression from sklearn: .* holds no code"):
            mlf.save(classifier, tmp_path / "m.mlf")
    with pytest.raises(InputError, match="not a fitted estimator"):
        mlf.save(mlf.BinaryRelevance(), tmp_path / "m.mlf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"format_version": ', b'"format_version": 9', "newer version"),
        (b'"GFMClassifier"', b'"os.system"', "no class 'os.system'"),
        (b'"decode"', b'"predict"', "argument 'predict'"),
        (b"(3,), }" + b" " * 12, b"(3000000000000,), }", "not of the size that it declares"),
    ],
)
def test_altered_files_are_refused(path, old, new, cause):
    rewrite(path, lambda name, data: data.replace(old, new))
    with pytest.raises(InputError, match=cause):
        mlf.load(path)


def test_a_field_is_checked_through_a_type_alias():
    scalar = TypeVar("scalar")
    array = TypeAliasType("array", np.ndarray[Any, np.dtype[scalar]], type_params=(scalar,))
    for floats in (array[np.floating], TypeAliasType("floats", array[np.floating]) | None):
        assert parts._is_of(np.ones(2), floats)
        assert not any(parts._is_of(v, floats) for v in (np.arange(2), np.array([np.nan]), [1.0]))


def faulty(*_):
    raise TypeError("a slip of ours")


def test_a_fault_in_building_is_not_laid_on_the_file(path, monkeypatch):
    monkeypatch.setattr(parts, "_is_of", faulty)
    with pytest.raises(TypeError, match="a slip of ours"):
        mlf.load(path)


def test_a_fault_in_checking_is_named_and_not_called_damage(path, monkeypatch):
    monkeypatch.setattr(mlf.GFMClassifier, "check", faulty)
    with pytest.raises(InputError, match=r"fault in mlf.* of ours \(test_model_file.py") as caught:
        mlf.load(path)
    assert "is damaged" not in str(caught.value)
    assert isinstance(caught.value.__cause__, TypeError)


def test_pickles_are_never_opened(path):
    rewrite(path, lambda name, data: npy(np.array([print])) if ".npy" in name else data)
    with pytest.raises(InputError, match="does not hold numbers"):
        mlf.load(path)


@pytest.mark.parametrize(
    ("part", "values"), [(1, [0, 2]), (1, [-1, 0]), (2, [0, 3, 2]), (2, [0, 9, 0])]
)
def test_sparse_indices_are_checked(part, values):
    encoder = Encoder()
    node = encoder.encode(sparse.eye_array(2))
    encoder.arrays[part] = np.array(values)
    with pytest.raises(ValueError):
        decode(node, encoder.arrays.__getitem__)


def test_a_file_that_unpacks_too_far_is_refused(path, monkeypatch):
    monkeypatch.setattr(model_file, "FREE_SIZE", 2**20)
    rewrite(path, lambda name, data: npy(np.zeros(2**20)) if name == "arrays/0.npy" else data)
    with pytest.raises(InputError, match="would unpack to"):
        mlf.load(path)


def test_damage_is_refused_or_harmless(model, path):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]]))
        try:
            loaded = mlf.load(path)
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
        else:
            assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert refused > 100
