"""Each form in which people keep a taxonomy gives the same tree."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mlf
from mlf.data.limits import MAX_DEPTH
from mlf.data.taxonomy import Taxonomy
from mlf.errors import InputError

INPUTS = Path(__file__).parent / "inputs"
ANSWERS = json.loads((INPUTS / "answers.json").read_text())
FILES = ["annif-vocab.csv", "annif-vocab.tsv", "skos.ttl", "id-parent-table.tsv"]
FILES += ["nested-tree.json", "path-list.txt", "parent-column.csv"]
TREE = {"Home": "", "Heating": "Home", "Gas": "Heating", "Money": "", "Rent": "Money"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, "utf-8")
        return Taxonomy.of(tmp_path / name)

    return read


def tree(taxonomy):
    return dict(zip(taxonomy.labels, taxonomy.parents, strict=True))


@pytest.mark.parametrize("name", FILES)
def test_sample_files_give_their_labels_parents_and_names(name):
    if name.endswith(".ttl"):
        pytest.importorskip("rdflib")
    path, answer = INPUTS / f"field-{name}", ANSWERS[name.partition(".")[0]]
    assert tree(Taxonomy.of(path)) == dict.fromkeys(answer["labels"], "") | answer["parents"]
    tagged = mlf.Tagger(taxonomy=path).fit([], []).tag(list(answer["probes"]))
    assert all(label in own for label, own in zip(answer["probes"].values(), tagged, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "Home\n  Heating\n    Gas\n\nMoney\n  Rent\n"),
        ("t.md", "# Topics\n- Home\n\t- Heating\n\t\t- Gas\n- Money\n\t- Rent\n"),
        ("t.csv", 'label\nHome\n  Heating\n"    Gas"\nMoney\n  Rent\n'),
        ("t.tsv", "label\nHome\n\tHeating\n\t\tGas\nMoney\n\tRent\n"),
        ("t.csv", "Home,,\n,Heating,\n,,Gas\nMoney,,\n,Rent,\n"),
        ("t.csv", "id,label\n1,Home\n2,  Heating\n3,    Gas\n4,Money\n5,  Rent\n"),
        ("t.csv", "Level 1,Level 2,Level 3\nHome,Heating,Gas\nMoney,Rent,\n"),
        ("t.csv", "Tier 1;Tier 2;Tier 3\nHome;;\n;Heating;\n;;Gas\nMoney;Rent;\n"),
        ("t.csv", "Name,Broader\nHome,NA\nHeating,Home\nGas,Heating\nMoney\nRent,Money\n"),
        ("t.csv", "id,label,parentId\n1,Home,0\n2,Heating,1\n3,Gas,2.0\n4,Money,\n5,Rent,4\n"),
        ("t.json", {"Home": {"Heating": ["Gas"]}, "Money": {"Rent": None}}),
        (
            "t.json",
            {
                "categories": [
                    {"label": "Home", "children": [{"label": "Heating", "children": ["Gas"]}]},
                    {"label": "Money", "subtopics": [{"label": "Rent", "children": []}]},
                ]
            },
        ),
    ],
)
def test_forms_of_one_tree_read_alike(read, name, content):
    assert tree(read(content, name)) == TREE


@pytest.mark.parametrize("mark", ["##", " > ", "/", "::", "\\"])
@pytest.mark.parametrize("header", ["", "label\n"])
def test_paths_have_their_parents_whether_or_not_these_are_listed(read, mark, header):
    found = read(f"{header}a{mark}b\na{mark}c\nd{mark}e\n")
    assert tree(found) == {f"a{mark}b": "a", f"a{mark}c": "a", f"d{mark}e": "d", "a": "", "d": ""}
    assert found.names[:3] == ["b", "c", "e"]


def test_numbered_paths_are_labels_by_number(read):
    assert tree(read("1 - Pets\n7 - Pets > Cats\n", "t.txt")) == {"1": "", "7": "1"}


@pytest.mark.parametrize(
    "content",
    [
        "label\nI/O\nTCP/IP\nemail\n",
        "label\nhttp://x.org/a\nhttp://x.org/b\n",
        "label\nheating\n rent\n",
        "label,parent\na/b,\na/c,\n",
    ],
)
def test_flat_lists_stay_flat(read, content):
    assert not any(read(content).parents)


def test_a_name_in_two_places_is_two_labels_and_an_id_is_one(read):
    found = read({"Home": ["Other"], "Money": ["Other"]}, "t.json")
    assert tree(found) == {"Home": "", "Home/Other": "Home", "Money": "", "Money/Other": "Money"}
    nodes = [{"id": n, "name": f"n{n}", "children": [{"id": 9, "name": "both"}]} for n in (1, 2)]
    assert tree(read(nodes, "t.json")) == {"1": "", "9": "1\n2", "2": ""}


@pytest.mark.parametrize("no", ["no", "FALSE", "NA", "-", "0", "None"])
@pytest.mark.parametrize("yes", ["1", "yes", "mood"])
def test_saying_no_to_exclusive_makes_no_rivals(read, yes, no):
    found = read(f"label,exclusive\na,{yes}\nb,{yes}\nc,{no}\nd,{no}\n")
    assert found.exclusive == [yes, yes, "", ""]


def test_false_in_a_data_frame_makes_no_rivals():
    frame = pd.DataFrame({"label": [*"abc"], "exclusive": [False, False, True]})
    assert Taxonomy.of(frame).exclusive == ["", "", "true"]


def test_a_fence_of_markdown_is_no_label(read):
    assert read("```csv\nlabel,parent\na,\nb,a\n```\n").labels == ["a", "b"]


def test_no_column_is_dropped_unsaid(read, caplog):
    found = read("label,descr,Synonyms,owner\na,The first,one; eins,Kim\n")
    assert (found.descriptions, found.names) == (["The first"], ["one\neins"])
    assert "left out owner" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "label,Oberbegriff\na,\nb,a\nc,a\n", "Oberbegriff holds labels"),
        ("t.csv", "label,exclusive\na,0\nb,1\nc,2\n", "0 under exclusive"),
        ("t.csv", "a,first\nb,second\n", "no column label"),
        ("t.tsv", "<x:a>\tone\nb\ttwo\n", "line 2: expected a URI"),
        ("t.json", '[{"name": "a", "children": [', "not valid JSON"),
        ("t.json", '[{"name": null, "children": ["a"]}]', "children, but no name"),
        ("t.yaml", "a: [b]", "not read"),
        ("t.txt", "\n", "no labels"),
    ],
)
def test_doubtful_taxonomies_are_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("form", ["table", "indents", "paths", "nested"])
def test_a_depth_past_the_limit_is_refused(read, form):
    def chain(depth):
        names = [f"n{level}" for level in range(depth)]
        if form == "nested":
            return read("".join(f'{{"{n}": ' for n in names) + "null" + "}" * depth, "t.json")
        lines = {
            "table": ["label,parent", *map("{},{}".format, names, ["", *names])],
            "indents": ["  " * level + name for level, name in enumerate(names)],
            "paths": [">".join(names[: level + 1]) for level in range(depth)],
        }
        return read("\n".join(lines[form]))

    assert len(chain(MAX_DEPTH).labels) == MAX_DEPTH
    with pytest.raises(InputError, match=f"limit of {MAX_DEPTH} levels"):
        chain(MAX_DEPTH + 1)


def test_skos_in_xml_with_languages_narrower_and_a_deprecated_concept(read, tmp_path):
    pytest.importorskip("rdflib")
    (tmp_path / "other.txt").write_text("outside")
    content = f"""<?xml version="1.0"?>
    <!DOCTYPE r [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>
    <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
      xmlns="http://www.w3.org/2004/02/skos/core#" xmlns:o="http://www.w3.org/2002/07/owl#">
    <Concept r:about="x:a"><narrower r:resource="x:b"/><broader r:resource="y:far"/>
      <prefLabel xml:lang="de">Haus</prefLabel><prefLabel xml:lang="en">home</prefLabel>
      <altLabel>flat</altLabel><definition>Where one lives&other;</definition></Concept>
    <Concept r:about="x:b"/>
    <Concept r:about="x:c"><o:deprecated
      r:datatype="http://www.w3.org/2001/XMLSchema#boolean">true</o:deprecated></Concept>
    </r:RDF>"""
    found = read(content, "t.rdf")
    assert tree(found) == {"x:a": "", "x:b": "x:a"}
    assert (found.names[0], found.descriptions[0]) == ("home\nHaus\nflat", "Where one lives")
    with pytest.raises(InputError, match="not valid RDF"):
        read("@prefix a <", "t.ttl")
