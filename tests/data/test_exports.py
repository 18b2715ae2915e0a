"""What labelling tools, data lakes and other programs export."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.data.load import load_data, load_like
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.tagger.python_rows import training_rows

INPUTS = Path(__file__).parent / "inputs"
MODEL = Path(__file__).parents[1] / "store/released/v1/text.mlf"
VECTORS = np.random.default_rng(0).normal(size=(6, 5)).round(4)


@pytest.mark.parametrize(
    "write",
    [
        lambda vector: str(vector.tolist()),
        str,
        repr,
        lambda vector: str(list(vector)),
        lambda vector: "{" + ",".join(map(str, vector)) + "}",
        lambda vector: " ".join(map(str, vector)),
    ],
)
def test_a_vector_in_a_cell_is_numbers_in_training_and_after(tmp_path, write):
    frame = pd.DataFrame({"v": [*map(write, VECTORS), None], "labels": "a"})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.json", orient="records")
    first = load_data(tmp_path / "a.csv", ReadOptions(features=("v",)))
    found = [load_data(tmp_path / "a.json"), training_rows(frame[["v"]], frame.labels)]
    for data in [first, *found, *(load_like(path, first) for path in tmp_path.iterdir())]:
        expected = np.r_[VECTORS, np.full((1, 5), np.nan)]
        assert np.array_equal(data.values.toarray(), expected, equal_nan=True) and not data.texts


def test_a_vector_may_be_ignored_or_be_text_and_a_short_one_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("v,x,labels\n[1 2 3],1,a\n[4 5 6],5,a\n[7 8],2,b\n")
    assert load_data(path, ReadOptions(ignore=("v",))).columns == ("x",)
    assert load_data(path, ReadOptions(text=("v",))).texts[2] == "[7 8]"
    with pytest.raises(InputError, match=r"line 4: .* does not list 3 numbers"):
        load_data(path)


def test_two_choices_tags_are_merged_only_on_request(mlf_cli):
    path = INPUTS / "field-two-choices.json"
    assert "several tags: topic, quality" in mlf_cli("inspect", path, status=2).err
    assert mlf_cli("predict", MODEL, path).out.count("\n") == 6
    assert mlf.read(path, labels="quality")[1][0] == ["clear"]
    for both in ("topic,quality", ["topic", "quality"]):
        assert mlf.read(path, labels=both)[1][0] == ["Heating", "clear"]


def test_annotators_vote_and_what_argilla_adds_is_no_feature(tmp_path, caplog):
    answers = [[["a", "b"], ["a"], ["a"]], [["b"], None], [["a"], ["b"]]]
    rows = {"text": [*"xyz"], "q.responses": answers, "q.suggestion.score": [0.1, 0.7, 0.4]}
    pd.DataFrame(rows).to_json(tmp_path / "a.json", orient="records")
    expected = (["x", "y", "z"], [["a"], ["b"], ["a", "b"]])
    assert mlf.read(tmp_path / "a.json", labels="q.responses") == expected
    assert "annotations disagree" in caplog.text


def test_a_name_under_two_parents_is_two_labels_in_few_test_rows_too(tmp_path):
    data = load_data(INPUTS / "field-level-columns.csv", ReadOptions(labels=("Cat1,Cat2",)))
    counts = dict(zip(data.label_names, data.Y.sum(axis=0), strict=True))
    assert (counts["Home/Other"], counts["Money/Other"]) == (2, 2) and "Other" not in counts
    (tmp_path / "a.csv").write_text("text,Cat1,Cat2\nx,Money,Other\n")
    assert load_like(tmp_path / "a.csv", data).label_names == ("Money", "Money/Other")


def test_columns_that_are_no_levels_keep_their_names(tmp_path):
    rows = "".join(f"x,{colour},{size}\n" for colour in ("red", "blue") for size in ("big", "wee"))
    (tmp_path / "a.csv").write_text("text,colour,size\n" + rows)
    assert mlf.read(tmp_path / "a.csv", labels="colour,size")[1].names == (
        "big",
        "blue",
        "red",
        "wee",
    )


def test_a_document_without_labels_is_unknown_but_can_be_predicted(mlf_cli):
    shutil.copytree(INPUTS / "field-document-folder.d", "docs")
    Path("docs/4100.tsv").unlink()
    assert mlf.read("docs")[1][0] == ["Heating"]
    Path("docs/4100.key").unlink()
    with pytest.raises(InputError, match=r"4100\.txt has no 4100\.tsv"):
        load_data("docs")
    assert load_data("docs", ReadOptions(partial=True)).unknown.tolist() == [1] + [0] * 7
    rows = [json.loads(line) for line in mlf_cli("predict", MODEL, "docs").out.splitlines()]
    assert [row["id"] for row in rows] == sorted(path.stem for path in Path("docs").glob("*.txt"))


def test_files_that_are_not_read_are_refused_for_what_they_are(mlf_cli):
    pytest.importorskip("openpyxl")
    np.save("a.npy", VECTORS)
    np.savez("a.npz", VECTORS)
    with (
        zipfile.ZipFile(INPUTS / "field-float-labels.xlsx") as usual,
        zipfile.ZipFile("a.xlsx", "w") as strict,
    ):
        names = (
            b"schemas.openxmlformats.org/spreadsheetml/2006",
            b"purl.oclc.org/ooxml/spreadsheetml",
        )
        for name in usual.namelist():
            strict.writestr(name, usual.read(name).replace(*names))
    kinds = {"a.npy": "NumPy", "a.npz": "NumPy", "a.xlsx": "Strict Open XML"}
    for path, kind in (kinds | {INPUTS / "field-delta.d": "Delta Lake"}).items():
        assert kind in mlf_cli("inspect", path, status=2).err


def test_split_copies_string_views(mlf_cli):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    texts = [f"text{n}" for n in range(10)]
    columns = {"text": pa.array(texts, pa.string_view())}
    columns["labels"] = pa.array([["a"]] * 10, pa.list_(pa.string_view()))
    try:
        pq.write_table(pa.table(columns), "a.parquet")
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow writes no string_view")
    mlf_cli("split", "a.parquet", "--train", "b.parquet", "--test", "c.parquet")
    assert sorted(load_data("b.parquet").texts + load_data("c.parquet").texts) == texts


def test_decode_matches_rows_by_id(mlf_cli):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"]).rename_axis("id")
    flags = (scores > rng.random((60, 2))).astype(int)
    scores.to_csv("p.csv")
    command = ("decode", "p.csv", "--valid", "p.csv", "t.csv", "--labels", "a,b", "--scores")
    flags.to_csv("t.csv")
    expected = mlf_cli(*command).out
    flags.sample(frac=1, random_state=0).to_csv("t.csv")
    assert mlf_cli(*command).out == expected
    flags[1:].to_csv("t.csv")
    assert "the id is '0', which t.csv lacks" in mlf_cli(*command, status=2).err
