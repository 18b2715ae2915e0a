import pytest

from mlf.data import lines
from mlf.data.load import load_data
from mlf.data.options import ReadOptions
from mlf.errors import InputError

CLEAN = 'id,text,kilos,labels\na,"wet, cold",1.5,x|y\nb,dry day,1200.25,y\nc,fog at sea,-3,\n'
SEMICOLONS = "id;text;kilos;labels\na;wet, cold;1,5;x|y\nb;dry day;1200,25;y\nc;fog at sea;-3;\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", /, **options):
        (tmp_path / name).write_text(text, "utf-8")
        return load_data(tmp_path / name, ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace("1200,25", "1.200,25").replace("-3", "−3"),
        SEMICOLONS.replace("x|y", '"x;y"'),
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        "Weather, by week\n\n" + SEMICOLONS,
        "Weather notes,,,\nExported today,,,\n,,,\n" + CLEAN,
        CLEAN.replace("id,text,kilos,labels", "ID, Text ,KILOS,Labels"),
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\nb", "\n,,,\n\nb") + ",,,\n\n",
        CLEAN.replace("\nb", "\nid,text,kilos,labels\nb"),
        CLEAN.replace("x|y", "\"['x' 'y']\""),
    ],
)
def test_forms_of_one_table_read_alike(read, text):
    data = read(text)
    assert data.ids == ["a", "b", "c"] and data.texts == ["wet, cold", "dry day", "fog at sea"]
    assert data.values.toarray().ravel().tolist() == [1.5, 1200.25, -3]
    assert data.label_names == ("x", "y") and data.Y.tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,labels\n"1,200",a\n5,b\n', "line 2: value 1,200 in column x is ambiguous"),
        ("x;labels\n1,5;a\n2.5;b\n", "line 3: value 2.5 in column x has another decimal mark"),
        ("x,labels\n1,a\n2,b\n3x,a\n", "line 4: value 3x in column x is not a number"),
        ("x,labels\n$1,a\n$2,b\n", r"line 2: value \$1 in column x is not a number"),
        ("x,labels\n1 cm,a\n2.5 cm,b\n", "line 2: value 1 cm in column x is not a number"),
        ("x,labels\n1,a\nNaN,b\n", "line 3: value NaN in column x is not a finite"),
        ('text,labels\n"open,a\nnext,b\n', "line 2: a quote is not closed"),
        ("text,text,labels\na,b,c\n", "two columns are called text"),
        ("text,lables\nsome words,a\n", "no column labels; did you mean lables"),
        ("text,labels\nsome words,\"['a'\"\n", "line 2: .* is not a well-formed list"),
        ("0.5,1.5,a\n0.7,1.1,b\n", "the first row must name the columns"),
    ],
)
def test_doubtful_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_empty_flag_is_not_read_as_zero(read):
    with pytest.raises(InputError, match="line 3: value '' in label column b"):
        read("x,a,b\n1,1,0\n2,0,\n", labels=("a", "b"))


def test_label_names_stay_as_typed(read, caplog):
    data = read("text,labels\none,NA|007\ntwo,None|1.0|Café|café\n")
    assert set(data.label_names) == {"NA", "007", "None", "1.0", "Café", "café"}
    assert "count as two labels" in caplog.text


def test_one_separator_holds_for_the_whole_file(read, monkeypatch):
    monkeypatch.setattr(lines, "BATCH_ROWS", 1)
    data = read('text,labels\none,"hot, sour"\ntwo,"mild|hot, sour"\n')
    assert data.label_names == ("hot, sour", "mild")


def test_labels_joined_by_spaces_draw_a_warning(read, caplog):
    text = "text,labels\none,a\ntwo,b\nthree,a b\n"
    read(text)
    assert "a b is read as one label" in caplog.text
    assert read(text, label_separator=" ").label_names == ("a", "b")


def test_roles_are_inferred_or_given(read):
    rows = [f"Note {n} of many,{'ab'[n % 2]},{n},2024-01-0{n},x" for n in range(1, 7)]
    text = "\n".join(["title,site,size,day,labels", *rows])
    inferred = read(text).layout
    assert (inferred.text, inferred.features, inferred.categories) == (
        ("title",),
        ("site", "size"),
        ("site",),
    )
    assert read(text, text=("title",)).layout.features == ("size",)


def test_tsv_keeps_quotes_that_quote_nothing(read):
    data = read('text\tlabels\n"Hi" she said\ta\n"two\tparts"\tb\n', "a.tsv")
    assert data.texts == ['"Hi" she said', "two\tparts"]
