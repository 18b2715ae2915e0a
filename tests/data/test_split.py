import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from mlf.data.load import load_data, load_like
from mlf.splits.split import Split

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text())


def rows(data):
    for row in range(len(data)):
        values = data.values[[row]]
        labels = sorted(np.array(data.label_names, dtype=str)[data.Y[row]].tolist())
        yield repr((labels, values.indices.tolist(), values.data, data.texts and data.texts[row]))


@pytest.mark.parametrize("name", [c["file"] for c in CASES if "rows" in c and not c["options"]])
def test_the_two_files_hold_each_row_once(mlf_cli, name):
    whole, suffix = load_data(INPUTS / name), Path(name).suffix
    train, test = f"a{suffix}", f"b{suffix}.gz"
    mlf_cli("split", INPUTS / name, "--train", train, "--test", test, "--test-size", 0.4)
    parts = [load_like(path, whole) for path in (train, test)]
    assert {part.layout.format for part in parts} == {whole.layout.format}
    assert len(parts[1]) == round(0.4 * len(whole))
    assert sorted([*rows(parts[0]), *rows(parts[1])]) == sorted(rows(whole))


@pytest.mark.parametrize("seed", range(5))
def test_rare_labels_reach_both_sides(seed):
    rng = np.random.default_rng(seed)
    totals = np.array([1] * 5 + [2] * 20 + [3] * 10 + [150, 200])
    Y = np.column_stack([rng.permutation(400) < total for total in totals])
    test = Split(sparse.csr_array(Y)).test_rows(0.2, seed)
    assert test.sum() == 80
    assert Y[~test].any(axis=0).all() and Y[test].any(axis=0)[5:].all()
    assert np.allclose(Y[test].sum(axis=0)[-2:] / totals[-2:], 0.2, atol=0.04)


def test_outputs_may_not_clash_or_change_format(mlf_cli, tagged_csv):
    for test, cause in (
        ("a.csv", "uses the file"),
        (tagged_csv, "uses the file"),
        ("b.jsonl", "stay csv"),
    ):
        assert (
            cause in mlf_cli("split", tagged_csv, "--train", "a.csv", "--test", test, status=2).err
        )
    assert list(Path().iterdir()) == [Path(tagged_csv.name)]


def test_a_pipe_is_refused(mlf_cli):
    os.mkfifo("pipe.csv")
    arguments = ("split", "pipe.csv", "--train", "a.csv", "--test", "b.csv")
    assert "is a pipe" in mlf_cli(*arguments, status=2).err


def test_a_spreadsheets_byte_order_mark_is_kept(mlf_cli, tagged_csv):
    tagged_csv.write_text(tagged_csv.read_text(), "utf-8-sig")
    mlf_cli("split", tagged_csv, "--train", "a.csv", "--test", "b.csv")
    for name in ("a.csv", "b.csv"):
        assert tagged_csv.with_name(name).read_text("utf-8").startswith("\ufeffid,text")
