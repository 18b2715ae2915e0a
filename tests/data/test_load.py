import bz2
import gzip
import json
import lzma
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from mlf.data import lines
from mlf.data.load import load_data, load_like
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.features.featurizer import Featurizer
from mlf.features.summary import describe_data

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text())
GOOD = [case for case in CASES if "error" not in case]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["file"])


def options(case):
    given = dict(case["options"])
    format = given.pop("format", None)
    return ReadOptions(
        format, **{k: (v,) if isinstance(v, str) else tuple(v) for k, v in given.items()}
    )


def copy(case, folder, content, suffix=""):
    """Write other content under a case's name, with its list of labels beside it."""
    for xml in INPUTS.glob(Path(case["file"]).stem + ".xml"):
        (folder / xml.name).write_bytes(xml.read_bytes())
    path = folder / (case["file"] + suffix)
    path.write_bytes(content)
    return path


@each(GOOD)
def test_sample_files_read_right(case):
    facts = describe_data(INPUTS / case["file"], options(case))
    keys = [key for key in ("rows", "labels", "positives", "features") if key in case]
    assert {key: facts[key] for key in keys} == {key: case[key] for key in keys}


@each([case for case in CASES if "error" in case])
def test_bad_sample_files_are_refused_with_line_and_cause(case):
    with pytest.raises(InputError) as refusal:
        load_data(INPUTS / case["file"], options(case))
    assert {"line": refusal.value.line, "cause": refusal.value.cause} == case["error"]


@each(GOOD)
def test_windows_files_and_compression_change_nothing(case, tmp_path):
    clean = load_data(INPUTS / case["file"], options(case))
    windows = b"\xef\xbb\xbf" + (INPUTS / case["file"]).read_bytes().replace(b"\n", b"\r\n")
    for suffix, pack in (
        ("", bytes),
        (".gz", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
    ):
        path = copy(case, tmp_path, pack(windows), suffix)
        assert load_data(path, options(case)).digest == clean.digest


@each(GOOD)
def test_batches_change_nothing(case, monkeypatch):
    whole = load_data(INPUTS / case["file"], options(case))
    monkeypatch.setattr(lines, "BATCH_ROWS", 3)
    parts = load_data(INPUTS / case["file"], options(case))
    assert (parts.digest, parts.ids, parts.first_index) == (
        whole.digest,
        whole.ids,
        whole.first_index,
    )


@each(GOOD)
def test_damaged_files_are_read_or_refused_in_one_line(case, tmp_path):
    rng = random.Random(case["file"])
    pieces = [*"\n\t ,;:|{}[]'\"\\%#?@-.0\0²é", "nan", "1e999", "9" * 30, "\\ud800", "null", ""]
    for _ in range(25):
        text = (INPUTS / case["file"]).read_text("utf-8")
        for _ in range(rng.choice([1, 1, 3])):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 1, 5, 60]) :]
        try:
            data = load_data(copy(case, tmp_path, text.encode()), options(case))
            X = Featurizer.fit(data)[1]
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert X.shape[0] == len(data.Y) and np.isfinite(X.sum())


def test_dense_arff_agrees_with_scipy():
    path = INPUTS / "arff-meka-labels-last.arff"
    table = np.array(arff.loadarff(path)[0].tolist(), dtype=float)
    data = load_data(path)
    assert np.array_equal(np.hstack([data.values.toarray(), data.Y]), table)


def test_arff_escapes_nominals_and_missing_values():
    notes = load_data(INPUTS / "arff-string-date-escapes.arff")
    assert notes.label_names[2] == "won't close"
    assert notes.texts[4:6] == [
        "door sticks\nand will not close",
        "{shelf 2} checked, bin A\\B, all sound",
    ]
    parcels = load_data(INPUTS / "arff-nominal-and-missing-features.arff")
    row = dict(zip(parcels.columns, parcels.values.toarray()[2], strict=True))
    assert np.isnan(row.pop("grams"))
    assert [name for name, value in row.items() if value] == ["wrapping=tube", "sealed=YES"]


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_reads_what_scikit_learn_writes(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    X, Y = rng.random((30, 8)) * (rng.random((30, 8)) < 0.4), rng.random((30, 4)) < 0.3
    X[5], Y[5] = 0, False
    dump_svmlight_file(X, Y * 1, str(tmp_path / "a.svm"), zero_based=zero_based, multilabel=True)
    data = load_data(tmp_path / "a.svm")
    assert np.allclose(data.values.toarray()[:, data.first_index :], X)
    assert np.array_equal(data.Y, Y)


ARFF = "@relation 'r: -C 1'\n@attribute y {0,1}\n@attribute x numeric\n@data\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", "text,labels\n", "has no rows"),
        ("a.csv", "text,labels\ncafé,a\n".encode("cp1252"), "not UTF-8"),
        ("a.svm.gz", gzip.compress(b"1 1:1\n" * 99, mtime=0)[:-9], "damaged or cut off"),
        ("a.svm", "1 1:1\n1 2:nan\n", "line 2: value nan of feature 2 is not a finite"),
        ("a.svm", "1 1:1e300\n", "past the limit"),
        ("a.svm", "1 1000000000000:1\n", "line 1: feature index 1000000000000 is past the limit"),
        ("a.svm", "1 1:1 2\n", "expected index:value, not 2"),
        ("a.svm", "? 1:1\n", "line 1: the labels are unknown"),
        ("a.txt", "1000000000 2 2\n0 0:1\n", "1,000,000,000 rows, past the limit"),
        ("a.txt", "3 2 2\n0 0:1\n", "declares 3 rows but the file has 1"),
        ("a.txt", "1 2 2\n0 2:1\n", "line 2: feature 2 is out of range"),
        ("a.txt", "Title\t\t\n" + "1\ta\tb\n" * 3, "line 1: .* this format has no title"),
        ("a.jsonl", '{"v": [' + "1," * 10**6 + "1]}", "line 1: past the limit of 1,000,000"),
        (
            "a.jsonl",
            "".join(f'{{"v": {{"{i}": 1, "a{i}": 1, "b{i}": 1}}}}\n' for i in range(2048)),
            "too many",
        ),
        ("a.txt", "Title\n" + "1\ta\tb\n" * 3, "line 1: the line has no tab"),
        ("a.csv", "text,labels,\nword,a,0\n", "line 2: .* so name or clear it"),
        ("a.txt", '"1"\t"a b"\t"some words"\n', "the labels are quoted"),
        ("a.txt", "some words\n", "cannot tell the format"),
        ("a.arff", ARFF + "1,2\n?,3\n", "line 6: label y is unknown"),
        ("a.arff", ARFF + "1,NaN\n", "line 5: value NaN of attribute x is not a finite"),
        ("a.arff", ARFF + "{1 2,1 3}\n", "index 1 occurs twice"),
        ("a.arff", ARFF.replace(": -C 1", "") + "1,2\n", "no attribute is marked as a label"),
        ("a.jsonl", "[" * 100_000, "nested too deep"),
        ("a.jsonl", '{"text": "a", "labels": []}\n{"text": "b"}', "line 2: the labels are unknown"),
        ("a.jsonl", '{"text": "a", "labels": []}\n{"Text": "b"}', "line 2: key Text is spelt text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / name)


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "a.svm.gz").write_bytes(gzip.compress(b"1" * (lines.MAX_LINE + 1), 1))
    with pytest.raises(InputError, match="line 1: the line is past the limit"):
        load_data(tmp_path / "a.svm.gz")


def test_json_lists_of_numbers_are_columns(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 7, "v": [1, 2.5], "w": 3, "labels": [4]}\n')
    data = load_data(tmp_path / "a.jsonl", ReadOptions(features=("v",)))
    assert (data.values.toarray().tolist(), data.ids, data.label_names) == ([[1, 2.5]], [7], ("4",))


def test_known_sets_have_their_published_shapes(datasets):
    ours, other = load_data("bibtex:test"), load_data(datasets / "bibtex-xc/bibtex_test.txt.gz")
    assert ours.values.shape == (2515, 1836)
    assert (ours.values != other.values).nnz == 0 and np.array_equal(ours.Y, other.Y)
    test = load_data("ohsumed:test")
    assert test.Y.shape == (2786, 23) and test.ids[:3] == ["0000015", "0000017", "0000020"]
    assert load_like("reuters:test", test).Y.shape == (3019, 90)
    assert load_data("ohsumed-f:train").Y.shape == (6965, 23)
