import csv
import json
from pathlib import Path

import numpy as np
import pytest

import mlf
from mlf.data.load import load_data, load_several
from mlf.data.options import ReadOptions
from mlf.errors import InputError

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "forms.json").read_text("utf-8"))
TOLD = {
    "form-hash-joined.csv": "if '#' joins labels",
    "form-long-format.csv": "lines 2 and 3 have the same id and text but different labels",
    "form-rejected-answer.jsonl": "line 2: the answer is reject",
}
SETS = [["bread", "fish"], ["fish"], [], ["rain", "bread", "fish"], ["rain"]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_sample_forms_read_right_or_are_named(mlf_cli, case):
    flags = [f"--{k}={v}" for k, given in case["options"].items() for v in np.ravel(given)]
    result = mlf_cli("inspect", INPUTS / case["file"], "--json", *flags)
    if case["file"] in TOLD:
        assert case["or_message"] and TOLD[case["file"]] in result.err
    else:
        facts, keys = json.loads(result.out), ("rows", "labels", "positives")
        assert [facts[key] for key in keys] == [case[key] for key in keys]


@pytest.fixture
def cells(tmp_path):
    """Return the labels that are read from a table with these cells."""

    def read(cells, **options):
        with open(tmp_path / "a.csv", "w", encoding="utf-8", newline="") as file:
            rows = [(f"note {at} of some", cell) for at, cell in enumerate(cells)]
            csv.writer(file).writerows([("text", "labels"), *rows])
        return [set(row) for row in mlf.read(tmp_path / "a.csv", **options)[1]]

    return read


def flags(names):
    return [int(name in names) for name in ("bread", "fish", "rain")]


NAMED = [
    *(mark.join for mark in ("|", "; ", ",", "，", "、", "；", "\n")),
    lambda s: "、".join(s).replace("、", "，", 1),
    lambda s: "".join(f"<{name}>" for name in s),
    lambda s: " ".join(f"<{name}>" for name in s),
    lambda s: f"[{', '.join(s)}]",
    lambda s: f"({'; '.join(s)})",
    lambda s: "{" + ",".join(s).replace("rain", '"rain"') + "}",
    lambda s: "c(" + ", ".join(map(json.dumps, s)) + ")",
    *(lambda s, kind=kind: repr(kind(s)) for kind in (list, tuple, set, frozenset, np.array)),
    lambda s: str(np.array(s)),
    lambda s: repr(np.array(s, dtype=object)),
    lambda s: repr(list(np.array(s))),
    lambda s: repr([name.encode() for name in s]),
    lambda s: json.dumps([f" {name}" for name in s]),
    lambda s: repr({name: name in s for name in ("bread", "fish", "rain")}),
    lambda s: json.dumps(dict.fromkeys(s, 1.0)),
    lambda s: json.dumps([{"id": len(name), "name": name} for name in s]),
    lambda s: repr([{"label": name, "value": name in s} for name in ("bread", "fish", "rain")]),
    lambda s: s[0] if len(s) == 1 else json.dumps({"choices": s}),
    lambda s: json.dumps([{"id": "x1", "value": {"choices": s}}]),
    lambda s: json.dumps([{"text": "a span", "labels": [name]} for name in s]),
    lambda s: json.dumps([{"label": len(name), "name": name} for name in s]),
    lambda s: str([{"name": n, "answer": "accept" if n in s else "reject"} for n in SETS[3]]),
    lambda s: repr({name: np.bool_(name in s) for name in SETS[3]}),
    lambda s: "\u200b" + "|".join(s),
    *(
        lambda s, form=form, mark=mark: mark.join(form.format(n, int(n in s)) for n in SETS[3])
        for form in ("{}-{}", "{}_{}", "{}:{}", "{}={}.0")
        for mark in (";", ", ", " ")
    ),
    lambda s: "|".join(f"{n} ({'yes' if n in s else 'no'})" for n in SETS[3]),
    *(lambda s, f=f: ",".join(f.format(n, len(n) / 2) for n in s) for f in ("{}::{}", "{}:{}")),
    *(lambda s, bullet=b: "\n".join(f"{bullet} {n}" for n in s) for b in "-*•"),
    lambda s: " ".join(f"• {name}" for name in s),
]
FLAGGED = [
    str,
    lambda v: str(tuple(map(bool, v))),
    lambda v: json.dumps([*map(bool, v)]),
    *(lambda v, t=t, f=f: f(np.array(v, t)) for t in (int, "f", bool) for f in (str, repr)),
    *(lambda v, t=t: str(list(np.array(v, t))) for t in (int, bool)),
    *(lambda v, w=w: " ".join(w[f] for f in v) for w in ("NY", ("no", "yes"), ("0.0", "1.0"))),
    lambda v: "{" + ",".join("ft"[flag] for flag in v) + "}",
    *(lambda v, mark=mark: mark.join(map(str, v)) for mark in (",", " ", "|", "")),
]


@pytest.mark.parametrize("write", NAMED)
def test_each_way_to_write_names_reads_alike(cells, caplog, write):
    assert cells(map(write, SETS)) == list(map(set, SETS))
    assert not caplog.text


@pytest.mark.parametrize("write", FLAGGED)
def test_flags_are_named_by_place_or_by_a_list(cells, tmp_path, write):
    written = [write(flags(names)) for names in SETS]
    assert cells(written) == [{"0", "1"}, {"1"}, set(), {"0", "1", "2"}, {"2"}]
    (tmp_path / "names").write_text("\ufeffbread\r\nfish \r\nrain\r\n\r\n", "utf-8")
    assert cells(written, label_names=str(tmp_path / "names")) == list(map(set, SETS))


@pytest.mark.parametrize(
    "names",
    [
        ["C#", "C++", "C", "F#", ".NET"],
        ["(other)", "[draft]", "x (y)", "(2020)"],
        ["won't close", "kids'", "age <5", "a/b"],
        ["10", "11", "2"],
        ["level-0", "level-1", "type-1"],
        ["16:9", "4:3", "1:1"],
        ["1.0", "2.0", "-5"],
        ["food#price", "food#taste", "room#price", "room#size"],
    ],
)
def test_odd_names_stay_whole(cells, names):
    assert cells(names) == [{name} for name in names]


def test_a_placeholder_among_names_draws_a_warning(cells, caplog):
    assert cells(["a|b", "NONE", "a"])[1] == {"NONE"}
    assert "NONE is read as a label's name" in caplog.text


def test_lists_of_the_numbers_0_and_1_are_names(cells):
    assert cells(["[0, 1]", "[1]", "[]", "[0]"]) == [{"0", "1"}, {"1"}, set(), {"0"}]


def test_floats_are_flags_or_whole_numbers(cells):
    assert cells(["[0. 1.]", "[0. 1.]"]) == [{"1"}, {"1"}]
    assert cells(["[0. 3.]", "[1.]"]) == [{"0", "3"}, {"1"}]


def test_a_flag_beside_its_name_may_be_unknown(tmp_path):
    (tmp_path / "a.csv").write_text("text,labels\nx,a-1;b-?\ny,a-0;b-1\n")
    data = load_data(tmp_path / "a.csv", ReadOptions(partial=True))
    assert data.Y.tolist() == [[1, 0], [0, 1]]
    assert data.unknown_as("ab").toarray().tolist() == [[0, 1], [0, 0]]
    with pytest.raises(InputError, match="line 2: the labels are unknown"):
        load_data(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["[0, 1, 1]", "[0, 1]"], "line 3: .* has 2 flags, but the first row has 3"),
        (["[0, 1, 1]", "[0, -1, 1]"], "line 3: the labels are unknown"),
        (["[0.2, 0.9]", "[0.7, 0.1]"], "holds scores"),
        (['{"a": 0.4}'], "value 0.4 of label a is not 0 or 1"),
        (['{"a": 1}', '{"a": null}'], "line 3: the labels are unknown"),
        (['[["a", "b"], ["a", "c"]]'], "lists within a list"),
        (['[[0, 5, "place"], [5, 9, "time"]]'], "lists within a list"),
        (["[[0, 1, 1], [0, 1, 0]]"], "lists within a list"),
        (["a", "#REF!"], "line 3: the cell holds an error"),
        (["[1 0 0 ... 0 1]"], "not a well-formed list"),
        (['[{"start": 1, "end": 2}]'], "names none"),
        (["NONE", "NONE"], "unknown .* or withheld"),
    ],
)
def test_doubtful_cells_are_refused(cells, written, message):
    with pytest.raises(InputError, match=message):
        cells(written, labels="labels")


@pytest.mark.parametrize(
    ("written", "warning"),
    [
        (["List(a, b)", "List(a)"], "stray bracket"),
        (["'a', 'b'", "'a'"], "stray bracket, quote"),
        (["a-1|b-0", "c-1", "a-0"], "ends in a flag"),
        (["a+b", "a", "b"], "if '+' joins"),
        (["a and b", "a", "b"], "if ' and ' joins"),
        (["a::b", "b::c", "a::c"], "if '::' joins"),
        (["a_b", "b_c", "a", "b", "c"], "if '_' joins"),
        (['["a, b"]', '["a"]', '["b"]'], "if ',' joins"),
        (["AB", "BC", "A", "B", "C"], "made of other labels"),
        (["#a #b", "#a", "#b"], "if ' ' joins"),
        (["a;#b", "b;#a", "c"], "differ by a mark"),
        (["&lt;a&gt;", "&lt;b&gt;"], "stray bracket"),
        (["on,off,off", "off,on,on"], "repeat a label"),
        (["110", "10", "1", "101"], "string of flags"),
        ([f'{{"labels": ["a", "b"], "scores": [{p}, 0]}}' for p in (0, 1, 1)], "has all 2 labels"),
        ([f"name{at}" for at in range(9)], "a label of its own"),
    ],
)
def test_forms_that_nobody_listed_draw_a_warning(cells, caplog, written, warning):
    cells(written)
    assert warning in caplog.text and "--label" in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [("a\nb\n", "label 2 is not a number from 0 to 1"), ("a\n\nb\n", "line 2"), ("a\na", "twice")],
)
def test_a_list_of_names_must_fit(cells, tmp_path, names, message):
    (tmp_path / "names").write_text(names)
    with pytest.raises(InputError, match=message):
        cells(["0", "1,2"], label_names=str(tmp_path / "names"))


@pytest.mark.parametrize(
    ("name", "truth", "predicted"),
    [
        ("a.csv", "text,labels\nx,caf\xe9\ny,b\n", ["cafe\u0301", " b"]),
        ("a.csv", "text,labels\nx,a::2.0\ny,b::1.0\n", ["a::2.0", "b::1.0"]),
        ("a.txt", "__label__a, x\n__label__b y\n", ["a,", "b"]),
        ("a.txt", "1\t<a>\tsome words\n2\t<b>\tmore words\n", ["<a>", "<b>"]),
    ],
)
def test_the_names_of_an_older_model_still_count(mlf_cli, name, truth, predicted):
    Path(name).write_text(truth, "utf-8")
    Path("p.jsonl").write_text("".join(json.dumps({"labels": [n]}) + "\n" for n in predicted))
    assert json.loads(mlf_cli("evaluate", "p.jsonl", name, "--json").out)["micro_f1"] == 1


def test_withheld_rows_are_skipped_only_on_request(mlf_cli):
    Path("a.csv").write_text("text,a,b\nx,1,0\ny,NONE,NONE\nz,0,-1\nw,0,1\n")
    Path("p.jsonl").write_text("".join(f'{{"labels": ["{name}"]}}\n' for name in "aaab"))
    command = ("evaluate", "p.jsonl", "a.csv", "--labels", "a,b", "--json")
    assert "line 3: value NONE" in mlf_cli(*command, status=2).err
    result = mlf_cli(*command, "--skip-unknown")
    facts = json.loads(result.out)
    assert (facts["rows"], facts["skipped_rows"], facts["micro_f1"]) == (2, 2, 1)
    assert "skipped 2 of 4 rows" in result.err


@pytest.mark.parametrize(
    ("model", "name", "old", "new"),
    [
        ("text", "new-text.csv", ",fish", ",['"),
        ("sparse-arff", "new-sparse.arff", "{1 1,", "{1 maybe,"),
        ("numbered", "new-numbered.svm", "\n1 ", "\n1 2 "),
    ],
)
def test_predict_ignores_what_the_labels_hold(mlf_cli, model, name, old, new):
    folder = Path(__file__).parents[1] / "store/released/v1"
    Path(name).write_text((folder / name).read_text().replace(old, new))
    mlf_cli("inspect", name, status=2)
    damaged, clean = (mlf_cli("predict", folder / f"{model}.mlf", f) for f in (name, folder / name))
    assert damaged.out == clean.out


def test_several_files_are_one_data_set(tmp_path):
    (tmp_path / "a.csv").write_text("text,size,labels\nwet day,1,y\ndry day,2,z\n")
    (tmp_path / "b.jsonl").write_text('{"Size": 3, "text": "fog", "tags": ["x", "z"]}\n')
    (tmp_path / "c.txt").write_text("__label__x hail\n")
    data = load_several([tmp_path / "a.csv", tmp_path / "b.jsonl"])
    assert (data.texts[1:], data.values.toarray().tolist()) == (["dry day", "fog"], [[1], [2], [3]])
    assert data.label_names == ("x", "y", "z")
    assert data.Y.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 1]]
    with pytest.raises(InputError, match=r"c\.txt: it lacks the numeric column size"):
        load_several([tmp_path / "a.csv", tmp_path / "c.txt"])


def test_goemotions_reads_as_published(datasets):
    options = ReadOptions(columns=("text,labels,id",))
    own, known = load_data(datasets / "goemotions/dev.tsv", options), load_data("goemotions:dev")
    assert own.label_names == known.label_names and (own.labels != known.labels).nnz == 0
    assert own.texts == [text.lstrip(" ") for text in known.texts]
