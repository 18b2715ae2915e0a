import io
import json
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from mlf.cli.main import main
from mlf.data.formats import READERS, Format
from mlf.data.load import load_data
from mlf.data.options import ReadOptions
from mlf.errors import InputError

FRAME = pd.DataFrame(
    {
        "id": list("abcd"),
        "text": ["wet, cold", 'a "dry"\nday', "fog at sea", "hail in May"],
        "kilos": [1.5, 1200.25, -3, 7],
        "labels": ["x|y", "y", "", "x"],
    }
)
LISTED = FRAME.assign(labels=[["x", "y"], ["y"], [], ["x"]])
WRITERS = {
    "a.json": lambda path: LISTED.to_json(path, orient="records"),
    "b.json.gz": lambda path: LISTED.to_json(path, orient="records", indent=2),
    "c.json": lambda path: LISTED.to_json(path, orient="records", lines=True),
    "a.csv.zip": lambda path: FRAME.to_csv(path, index=False),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2),
    "a.parquet": lambda path: LISTED.set_axis([4, 9, 2, 1]).to_parquet(path),
}
MODEL = Path(__file__).parents[1] / "store/released/v1/text.mlf"


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_writes_reads_and_splits_as_csv_does(mlf_cli, name):
    FRAME.to_csv("plain.csv", index=False)
    WRITERS[name](name)
    assert load_data(name).digest == load_data("plain.csv").digest
    mlf_cli("split", name, "--train", f"1{name}", "--test", f"2{name}", "--test-size", 0.5)
    train, test = load_data(f"1{name}"), load_data(f"2{name}")
    assert len(test) == 2 and sorted(train.ids + test.ids) == list("abcd")
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    mlf_cli("inspect", name, status=2)


def test_a_zip_is_known_by_its_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("data/a.jsonl", '{"text": "a", "labels": ["x"]}')
        archive.writestr("__MACOSX/data/._a.jsonl", "")
    assert load_data(tmp_path / "archive.zip").label_names == ("x",)
    with zipfile.ZipFile(tmp_path / "archive.zip", "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(InputError, match="holds 2 files"):
        load_data(tmp_path / "archive.zip")


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_table_in_one_json_object_is_not_one_row(tmp_path, orient):
    FRAME.assign(labels=[0, 1, 1, 0]).to_json(tmp_path / "a.json", orient=orient)
    with pytest.raises(InputError, match="holds the whole table"):
        load_data(tmp_path / "a.json")


def test_a_fault_in_an_array_has_its_line(tmp_path):
    (tmp_path / "a.json").write_text('[\n{"text": "a",\n "labels": []},\n\n{"text": "b"}]')
    with pytest.raises(InputError, match="line 5: the labels are unknown"):
        load_data(tmp_path / "a.json")


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "a.csv"])
@pytest.mark.parametrize("columns", ["text,labels,id", "id,text,labels", "labels,text"])
def test_a_table_without_a_header_needs_columns(mlf_cli, name, columns):
    frame = FRAME.assign(text=[f"the trout took bait number {n}" for n in range(4)])
    frame = frame.assign(labels=["1,2", "2", "3", "1"])[columns.split(",")]
    frame.to_csv(name, sep="," if name == "a.csv" else "\t", header=False, index=False)
    for command in (["inspect"], ["predict", MODEL]):
        assert "without a header give --columns" in mlf_cli(*command, name, status=2).err
    data = load_data(name, ReadOptions(columns=(columns,)))
    assert (data.texts, data.label_names) == (list(frame.text), ("1", "2", "3"))
    assert mlf_cli("predict", MODEL, name, "--columns", columns).out.count("fish") == 4


def test_a_row_of_totals_or_a_title_without_a_header_draws_a_warning(tmp_path, caplog):
    path, rows = tmp_path / "a.csv", FRAME.to_csv(index=False, header=False)
    options = ReadOptions(columns=tuple(FRAME))
    path.write_text(rows)
    assert len(load_data(path, options)) == 4 and not caplog.text
    path.write_text(f"Catches,,,\n{rows}Total,,1205.75,\n")
    load_data(path, options)
    assert "line 1 looks like a title" in caplog.text and "line 7 holds the sums" in caplog.text


def test_columns_never_make_a_header_a_row(tmp_path):
    (tmp_path / "a.csv").write_text("Text,Labels\nwet day,x\n")
    assert len(load_data(tmp_path / "a.csv", ReadOptions(columns=("text,labels",)))) == 1
    with pytest.raises(InputError, match="this row is a header"):
        load_data(tmp_path / "a.csv", ReadOptions(columns=("labels,text",)))


def test_an_open_quote_in_a_tsv_joins_no_rows(tmp_path):
    (tmp_path / "a.tsv").write_text('"wet day\tx\ndry day"\ty\n')
    data = load_data(tmp_path / "a.tsv", ReadOptions(columns=("text,labels",)))
    assert data.texts == ['"wet day', 'dry day"']


@pytest.mark.parametrize(("inside", "end"), [("\r", "\n"), ("\r", "\r\n"), (" ", "\r")])
def test_a_return_inside_a_fasttext_line_is_a_space(mlf_cli, inside, end):
    Path("a.txt").write_bytes(f"__label__a one{inside}two{end}".encode() * 4)
    mlf_cli("split", "a.txt", "--train", "b.txt", "--test", "c.txt", "--test-size", 0.5)
    assert load_data("b.txt").texts == load_data("c.txt").texts == ["one two"] * 2


def test_a_dash_is_stdin_or_stdout(mlf_cli, tagged_csv, monkeypatch):
    def piped(content, *command):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        return mlf_cli(*command).out

    rows, expected = tagged_csv.read_bytes(), mlf_cli("predict", MODEL, tagged_csv).out
    assert piped(rows, "predict", MODEL, "-", "-o", "-") == expected
    assert piped(MODEL.read_bytes(), "predict", "-", tagged_csv) == expected
    assert json.loads(piped(expected.encode(), "evaluate", "-", tagged_csv, "--json"))["rows"] == 80
    assert piped(rows, "split", "-", "--train", "a.csv", "--test", "-").count("\n") == 17
    assert piped(MODEL.read_bytes(), "inspect", "-") == mlf_cli("inspect", MODEL).out
    assert piped(rows, "inspect", "-") == mlf_cli("inspect", tagged_csv).out
    assert not Path("-").exists()


def test_a_model_on_stdout_is_not_followed_by_text(tagged_csv, capsysbinary):
    assert main(["auto", str(tagged_csv), "-o", "-", "--budget", "0.01"]) == 0
    out, err = capsysbinary.readouterr()
    assert b"estimated instance-F1" in err and out[-22:-18] == b"PK\x05\x06"  # an archive's end


def test_a_new_format_is_one_file_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "toys").mkdir()
    (tmp_path / "toys/arrows.py").write_text(
        "from mlf.data.dataset import tagged_texts\n"
        "def read(lines, source, options):\n"
        "    numbers, texts, cells = zip(*((n, *line.split('->')) for n, line in lines))\n"
        "    yield tagged_texts(source, numbers, cells, list(texts))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(READERS, "arrows", Format("toys.arrows:read", (".arrows",)))
    (tmp_path / "a.arrows").write_text("wet day->x y\ndry day->y\n")
    assert load_data(tmp_path / "a.arrows").Y.tolist() == [[1, 1], [0, 1]]


def test_many_labels_are_read_and_split_sparsely(mlf_cli):
    n = 8000
    Path("a.svm").write_text("".join(f"{row},{(row + 1) % n} 1:1\n" for row in range(n)))
    tracemalloc.start()
    mlf_cli("split", "a.svm", "--train", "b.svm", "--test", "c.svm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 3
