import json
import random
import uuid
from pathlib import Path

import pandas as pd
import pytest

import mlf
from mlf.data.load import load_data, load_like
from mlf.data.options import ReadOptions
from mlf.errors import InputError

RANDOM = random.Random(0)
N = 60


@pytest.fixture
def table(tmp_path):
    def write(columns, name="a.csv"):
        frame, path = pd.DataFrame(columns), tmp_path / name
        if name.endswith("csv"):
            frame.to_csv(path, index=False)
        else:
            frame.to_json(path, orient="records")
        return path

    return write


def beside(name, cells):
    return {name: cells, "kilos": [RANDOM.random() for _ in cells], "labels": "a"}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((n, RANDOM.sample(range(10**6), N)) for n in ("movieId", "user_id", "Ticket-ID", "PMID")),
        ("Order No.", RANDOM.sample(range(10**5, 10**6), N)),
        ("Case #", sorted(RANDOM.sample(range(10**4), N))),
        ("ticket", RANDOM.sample(range(500, 500 + N), N)),
        ("ticket", sorted(RANDOM.sample(range(2 * N), N))),
        ("ticket", [f"T-{n}" for n in range(N)]),
        ("thing", [str(uuid.UUID(int=RANDOM.getrandbits(128))) for _ in range(N)]),
    ],
)
def test_a_key_is_left_out_with_a_warning_unless_it_is_asked_for(table, caplog, name, cells):
    path = table(beside(name, cells))
    data = load_data(path)
    assert (data.columns, data.texts) == (("kilos",), None)
    assert f"left out {name}: a key" in caplog.text
    assert load_data(path, ReadOptions(features=(name,))).layout.features == (name,)
    caplog.clear()
    for options in (ReadOptions(ignore=(name,)), ReadOptions(groups=name)):
        assert load_data(path, options).columns == ("kilos",) and not caplog.text


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("minutes", RANDOM.sample(range(3 * N), N)),
        ("price", sorted(RANDOM.sample(range(10**5), N))),
        ("paid", RANDOM.sample(range(10**4), N)),
        ("Reynolds number", RANDOM.sample(range(10**4), N)),
        ("index", [RANDOM.random() for _ in range(N)]),
        ("store_id", [n % 4 for n in range(N)]),
    ],
)
def test_measurements_that_all_differ_stay(table, name, cells):
    assert load_data(table(beside(name, cells))).columns == (name, "kilos")


def test_an_arff_attribute_can_be_a_key_or_be_ignored(tmp_path):
    header = "@relation 'r: -C 1'\n@attribute y {0,1}\n"
    header += "".join(f"@attribute {name} numeric\n" for name in ("ID", "a", "b")) + "@data\n"
    (tmp_path / "a.arff").write_text(header + "1,1,5,2\n0,2,5,3\n0,3,7,2\n")
    assert load_data(tmp_path / "a.arff").columns == ("a", "b")
    assert load_data(tmp_path / "a.arff", ReadOptions(ignore=("b",))).columns == ("a",)


def test_ignore_is_checked_and_other_rows_need_not_have_the_column(table):
    path = table({"x": [1, 5], "y": [2, 4], "labels": "a"})
    with pytest.raises(InputError, match="there is no column z"):
        mlf.read(path, ignore="z")
    with pytest.raises(InputError, match="given to --ignore and --features"):
        mlf.read(path, ignore="x", features="x")
    training = load_data(path, ReadOptions(ignore=("X",)))
    assert load_like(table({"y": [3], "labels": "a"}, "b.csv"), training).columns == ("y",)


def test_a_stored_model_keeps_a_column_that_is_now_taken_for_a_key(table):
    path = table(beside("Ticket ID", range(N)))
    roles = ReadOptions(features=("Ticket ID", "kilos"), categories=())
    assert load_data(path, roles).columns == roles.features


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
@pytest.mark.parametrize(
    ("names", "given"),
    [
        (("Label", "Label 2", "Label 3"), ()),
        (("tag_1", "tag_2", "tag_3"), ()),
        (("Topic", "Topic.1", "Topic.2"), ("Topic",)),
        (("first", "second", "third"), ("first,second,third",)),
    ],
)
def test_each_label_may_have_a_column(table, name, names, given):
    cells = (["a", "fees, refunds", "b"], ["b", None, "a"], [None, None, "c"])
    path = table({"text": ["x", "y", "z"], **dict(zip(names, cells, strict=True))}, name)
    expected = [["a", "b"], ["fees, refunds"], ["a", "b", "c"]]
    assert mlf.read(path, labels=given) == (["x", "y", "z"], expected)


@pytest.mark.parametrize("cells", [["v", "v"], ["good", "bad"], ["0.2", "0.9"]])
def test_marks_and_ratings_are_no_names(table, cells):
    with pytest.raises(InputError, match="is not 0 or 1"):
        mlf.read(table({"text": ["p", "q"], "food": cells, "room": cells}), labels="food,room")


def test_evaluate_finds_the_numbered_label_columns(mlf_cli, table):
    path = table({"text": ["x", "y"], "Label": ["a", "b"], "Label 2": ["b", None]})
    Path("p.jsonl").write_text('{"labels": ["a", "b"]}\n{"labels": ["b"]}\n')
    assert json.loads(mlf_cli("evaluate", "p.jsonl", path, "--json").out)["micro_f1"] == 1


def test_an_estimator_from_python_is_given_every_column(mlf_cli, table):
    released = Path(__file__).parents[1] / "store/released/v1"
    frame = pd.read_csv(released / "new-matrix.csv").sample(N, replace=True, random_state=0)
    frame[frame.columns[-1]] = range(N)
    result = mlf_cli("predict", released / "bare-br.mlf", table(frame))
    assert result.out.count("\n") == N and "key" not in result.err
