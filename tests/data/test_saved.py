"""Files as spreadsheets, data frames and labelling tools save them."""

import datetime
import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mlf
from mlf.data import limits, lines
from mlf.data.load import load_data, load_several
from mlf.data.options import ReadOptions
from mlf.data.readers.number_formats import as_shown
from mlf.errors import InputError

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "saved.json").read_text("utf-8"))
CASES += json.loads((INPUTS / "field.json").read_text("utf-8"))
MODEL = Path(__file__).parents[1] / "store/released/v1/text.mlf"


def flags(case):
    return [f"--{key}={value}" for key, value in case["options"].items()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_saved_files_read_right(mlf_cli, case):
    command = ("inspect", INPUTS / case["file"], "--json", *flags(case))
    if error := case.get("error"):
        assert f"line {error['line']}: {error['cause']}" in mlf_cli(*command, status=2).err
        return
    facts = json.loads(mlf_cli(*command).out)
    facts["names"] = facts["label_names"]
    keys = [key for key in ("rows", "labels", "positives", "features", "names") if key in case]
    assert {key: facts[key] for key in keys} == {key: case[key] for key in keys}


@pytest.mark.parametrize("case", [c for c in CASES if "error" not in c], ids=lambda c: c["file"])
@pytest.mark.parametrize("zipped", [False, True])
def test_split_keeps_what_saved_files_say(mlf_cli, case, zipped):
    path = source = INPUTS / case["file"]
    suffix = path.suffix.replace("xlsm", "xlsx").replace(".d", ".jsonl")
    if zipped and path.is_file():
        source, suffix = "data.zip", ".zip"
        with zipfile.ZipFile(source, "w") as archive:
            archive.write(path, path.name)
    mlf_cli("split", source, "--train", f"a{suffix}", "--test", f"b{suffix}", *flags(case))
    options = ReadOptions(**{key: (value,) for key, value in case["options"].items()})
    whole, parts = load_data(path, options), load_several([f"a{suffix}", f"b{suffix}"], options)
    assert parts.label_names == whole.label_names
    assert sorted(parts.Y.tolist()) == sorted(whole.Y.tolist())
    assert sorted(parts.texts or ()) == sorted(whole.texts or ())


@pytest.mark.parametrize("name", ["saved-merged-cells.xlsx", "saved-class-names.parquet"])
def test_first_bytes_tell_a_binary_format(mlf_cli, monkeypatch, name):
    content, expected = (INPUTS / name).read_bytes(), mlf_cli("inspect", INPUTS / name).out
    Path("download").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert mlf_cli("inspect", "download").out == mlf_cli("inspect", "-").out == expected


def test_a_bad_byte_far_down_has_its_line(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"text,labels\n" + b"a b,x\n" * 9000 + b"caf\xe9,x\n")
    with pytest.raises(InputError, match="line 9002: not UTF-8 text; save it as UTF-8"):
        load_data(tmp_path / "a.csv")


def task(text, *annotations):
    def annotation(value, **more):
        return {"result": [{"value": value}], **more}

    return {
        "id": 1,
        "data": {"text": text},
        "annotations": [annotation(v, **m) for v, m in annotations],
    }


def test_label_studio_annotations_vote_and_a_skipped_task_is_unknown(tmp_path, caplog):
    a, ab = {"choices": ["a"]}, {"choices": ["a", "b"]}
    tasks = [
        task("x", (a, {}), (a, {}), (ab, {})),
        task("y", (a, {}), (a, {}), (ab, {"ground_truth": True})),
        task("z", ({"taxonomy": [["c", "d"]]}, {})),
    ]
    (path := tmp_path / "a.json").write_text(json.dumps(tasks))
    expected = (["x", "y", "z"], [["a"], ["a", "b"], ["c/d"]])
    assert mlf.read(path) == mlf.read(path, text="data.text", labels="topic") == expected
    assert "annotations disagree" in caplog.text
    path.write_text(json.dumps([*tasks, task("w", (a, {"was_cancelled": True}))]))
    with pytest.raises(InputError, match=r"unknown .* --partial"):
        load_data(path)
    assert load_data(path, ReadOptions(partial=True)).unknown.tolist() == [0, 0, 0, 1]


@pytest.fixture
def book(tmp_path):
    def write(rows, **forms):
        made = openpyxl.Workbook()
        for row in rows:
            made.active.append(row)
        for place, form in forms.items():
            made.active[place].number_format = form
        made.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write


def test_a_far_styled_cell_is_no_row_and_a_rounded_feature_keeps_its_value(book):
    rows = [("kilos", "labels"), (1.256, 7), (2.5, 1.1)]
    data = load_data(book(rows, XFD1048576="0", A2="0.0", B2='"C"000', B3="0.00"))
    assert data.values.toarray().tolist() == [[1.256], [2.5]]
    assert data.label_names == ("1.10", "C007")


@pytest.mark.parametrize(
    ("number", "form", "shown"),
    [(1234, "000", "1234"), (102, r"00\-00", "01-02"), (0.5, "#.00", ".50"), (1, "0%", None)],
)
def test_number_formats(number, form, shown):
    assert as_shown(number, form) == shown


def test_an_unsaved_formula_troubles_only_those_who_need_its_column(mlf_cli, book):
    path = book([("text", "size", "labels"), ("a trout", "=LEN(A2)", "fish")])
    assert "cell B2 holds a formula" in mlf_cli("inspect", path, status=2).err
    assert mlf.read(path, ignore="size") == (["a trout"], [["fish"]])
    assert mlf_cli("predict", MODEL, INPUTS / "saved-unsaved-formulas.xlsx").out.count("\n") == 5


def test_parquet_ids_nulls_maps_and_foreign_bytes(mlf_cli):
    columns = {"text": ["trout", "oven"], "labels": [["a"], []], "image": [b"\xff", None]}
    columns["counts"] = pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8()))
    for ids, written in (
        ([datetime.date(2024, 1, 2), None], ["2024-01-02", None]),
        ([1.5, float("nan")], [1.5, None]),
    ):
        pq.write_table(pa.table({"id": ids, **columns}), "a.parquet")
        out = mlf_cli("predict", MODEL, "a.parquet").out
        assert [json.loads(line)["id"] for line in out.splitlines()] == written
    assert "column image is not UTF-8" in mlf_cli("inspect", "a.parquet", status=2).err
    assert "counts.k" in mlf_cli("inspect", "a.parquet", "--ignore", "image").out
    vectors = [None, [float("nan"), 1.0], [None, None], [2.0, 3.0]]
    pq.write_table(pa.table({"v": vectors, "labels": ["a"] * 4}), "a.parquet")
    result = mlf_cli("inspect", "a.parquet", "--json")
    assert json.loads(result.out)["missing_values"] == 5 and not result.err


def test_folders_of_shards_are_columns_and_shards_come_in_order(tmp_path):
    for number in (10, 2, 1):
        (folder := tmp_path / f"size={number}").mkdir()
        pq.write_table(pa.table({"labels": [[f"n{number}"]]}), folder / "part")
    assert load_data(tmp_path).values.toarray().tolist() == [[1], [2], [10]]
    (folder / "b.parquet").write_text("cut off")
    with pytest.raises(InputError, match=r"b\.parquet: damaged"):
        load_data(tmp_path)


def test_labels_known_by_number_match_a_file_of_class_names(mlf_cli):
    path = INPUTS / "saved-class-names.parquet"
    numbers, names = pq.read_table(path)["labels"].to_pylist(), mlf.read(path)[1]
    for file, rows in (("old.jsonl", numbers), ("new.jsonl", names)):
        Path(file).write_text("".join(json.dumps({"labels": row}) + "\n" for row in rows))
    both = json.loads(mlf_cli("compare", "old.jsonl", "new.jsonl", path, "--json").out)
    assert both["micro_f1"]["a"] == both["micro_f1"]["b"] == 1
    assert load_several([path], known_labels=["0", "2"]).label_names == ("0", "1", "2", "3")


@pytest.mark.parametrize("name", ["a.json.gz", "a.parquet"])
def test_the_limits_hold_for_what_a_small_file_expands_to(tmp_path, monkeypatch, name):
    def write(texts):
        if name == "a.parquet":
            pq.write_table(pa.table({"text": texts}), tmp_path / name, compression="zstd")
        else:
            content = json.dumps([{"text": text} for text in texts]).encode()
            (tmp_path / name).write_bytes(gzip.compress(content))
        return tmp_path / name

    with pytest.raises(InputError, match="past the limit of 16,777,216 characters"):
        load_data(write(["a", "a" * (limits.MAX_LINE + 1)]), labelled=False)
    for module in (limits, lines):
        monkeypatch.setattr(module, "MAX_UNPACKED", 2**20)
    with pytest.raises(InputError, match="500 times its size"):
        load_data(write(["a" * 2**17] * 50), labelled=False)


def test_an_array_on_one_line_may_be_longer_than_a_line(tmp_path):
    rows = [{"text": f"{n} " + "x" * 2**20, "labels": ["a"]} for n in range(40)]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert load_data(tmp_path / "a.json").texts == [row["text"] for row in rows]
