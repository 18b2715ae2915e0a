"""Columns that follow the order of the rows are left out, and measurements stay."""

import numpy as np
import pandas as pd
import pytest

from mlf.data import lines
from mlf.data.load import load_data, load_several
from mlf.data.options import ReadOptions
from mlf.tagger.python_rows import training_rows

N = 300
CLASSES = np.arange(N) * 6 // N


def columns(seed):
    """Return the keys and the measurements of a file that is sorted by label."""
    rng = np.random.default_rng(seed)
    keys = {
        "gaps": np.cumsum(rng.integers(1, 60, N)),
        "bursts": np.cumsum(1 + rng.exponential(500, N).astype(int)),
        "falling": -np.cumsum(rng.integers(1, 60, N)) + 10**5,
        "blocks": np.cumsum(rng.integers(1, 60, N)) + 10**5 * rng.permutation(6)[CLASSES],
        "repeating": np.cumsum(rng.random(N) < 0.2) * 7,
        "threads": [f"T-{n}" for n in np.cumsum(rng.random(N) < 0.2)],
        "seconds": 1.7e9 + rng.random(N) * 1e7,
        "millis": np.sort(rng.integers(16e11, 17e11, N)),
        "elapsed": np.cumsum(rng.random(N)),
        "signed": rng.integers(-(2**31), 2**31, N),
        "unsigned": rng.integers(2**32, size=N),
    }
    measurements = {
        "fraction": CLASSES + rng.normal(0, 0.1, N),
        "whole": 1000 * CLASSES + rng.integers(900, size=N),
        "grade": CLASSES,
        "within": np.sort(rng.integers(10**4, size=(6, N // 6))).ravel(),
        "revenue": rng.lognormal(19, 1, N).astype(int),
        "year": rng.integers(1990, 2025, N),
    }
    return keys, measurements


@pytest.mark.parametrize("seed", range(3))
def test_a_file_or_frame_that_is_sorted_by_label(tmp_path, monkeypatch, seed):
    keys, measurements = columns(seed)
    frame, labels = pd.DataFrame(keys | measurements), [f"l{n}" for n in CLASSES]
    frame.assign(labels=labels).to_csv(tmp_path / "a.csv", index=False)
    for data in (load_data(tmp_path / "a.csv"), training_rows(frame, labels)):
        assert data.columns == data.layout.features == tuple(measurements) and not data.texts
        assert np.allclose(data.values.toarray(), frame[list(measurements)])
    assert load_data(tmp_path / "a.csv", ReadOptions(features=("gaps",))).columns == ("gaps",)
    monkeypatch.setattr(lines, "BATCH_ROWS", 40)  # whose rows all have one label
    assert "bursts" not in load_data(tmp_path / "a.csv").columns


@pytest.mark.parametrize("seed", range(3))
def test_a_measurement_by_which_the_rows_are_sorted_stays(seed):
    rng = np.random.default_rng(seed)
    income = np.sort(rng.normal(50_000, 12_000, N))
    noisy = [["rich"] if x > 50_000 else ["other"] for x in income + rng.normal(0, 20_000, N)]
    exact = [["rich"] if x > 50_000 else ["other"] for x in income]
    for values, labels in ((income.astype(int), noisy), (income, exact)):
        assert training_rows(pd.DataFrame({"income": values}), labels).columns == ("income",)


def test_a_key_of_one_file_is_left_out_of_all(tmp_path):
    frame = pd.DataFrame({"ticket": columns(0)[0]["gaps"], "size": 1.5, "labels": CLASSES})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame[:3].to_csv(tmp_path / "b.csv", index=False)
    assert load_several([tmp_path / "b.csv", tmp_path / "a.csv"]).columns == ("size",)


@pytest.mark.parametrize(("name", "n_features"), [("emotions", 72), ("scene", 294), ("yeast", 103)])
def test_the_benchmark_tables_keep_every_feature(datasets, name, n_features):
    data = load_data(f"{name}:train")
    assert data.values.shape[1] - data.first_index == n_features
    order = np.lexsort(data.Y.T)
    frame = pd.DataFrame(data.values[order].toarray()).add_prefix("f")
    assert training_rows(frame, data.Y[order]).values.shape == frame.shape
