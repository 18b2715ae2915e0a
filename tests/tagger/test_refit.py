import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.config.options import READING
from mlf.errors import InputError

BR = ["--strength", 0.001, "--l1-ratio", 0.5, "--cv", 2]


@pytest.fixture
def notes(tagged_csv):
    return pd.read_csv(tagged_csv, keep_default_na=False)


def test_a_few_rows_do_not_overwrite_a_model_of_many(mlf_cli, notes, tmp_path):
    mlf_cli("train-br", "notes.csv", "-o", "m.mlf", *BR)
    before = (tmp_path / "m.mlf").read_bytes()
    notes[:39].to_csv(tmp_path / "few.csv", index=False)
    assert "--fewer-rows" in mlf_cli("refit", "m.mlf", "few.csv", "-o", "m.mlf", status=2).err
    assert (tmp_path / "m.mlf").read_bytes() == before
    mlf_cli("refit", "m.mlf", "few.csv", "-o", "new.mlf", "--fewer-rows")
    tagger, labels = mlf.load(tmp_path / "m.mlf"), [["fish"], ["rain"]] * 5
    with pytest.raises(InputError, match="10 rows would replace the 80"):
        tagger.refit(list(notes.text[:10]), labels)
    assert tagger.refit(list(notes.text[:10]), labels, fewer_rows=True).origin_["rows"] == 10


@pytest.mark.parametrize(("ids", "n_replaced"), [("same", 6), ("none", 6), ("other", 0)])
def test_a_corrected_row_replaces_its_old_version(mlf_cli, notes, tmp_path, ids, n_replaced):
    notes.loc[:5, "labels"] = "typo"
    notes.to_csv(tmp_path / "notes.csv", index=False)
    mlf_cli("train-br", "notes.csv", "-o", "m.mlf", *BR)
    mended = notes[:6].assign(labels="fish", text=notes.text[:6] + " ")
    mended = mended.drop(columns="id") if ids == "none" else mended
    mended = mended.assign(id=mended.id + "x") if ids == "other" else mended
    mended.to_csv(tmp_path / "mended.csv", index=False)
    said = mlf_cli("refit", "m.mlf", "notes.csv", "mended.csv", "-o", "m.mlf").err
    new = mlf.load(tmp_path / "m.mlf")
    assert new.origin_["rows"] == 86 - n_replaced
    assert ("6 rows were replaced" in said) == ("typo" not in new.label_names_) == bool(n_replaced)


def test_a_label_that_lost_its_rows_goes_and_one_that_never_had_any_stays(notes):
    taxonomy = pd.DataFrame(
        {"label": ["food", "bread", "fish", "rain", "sun"], "parent": ["", "food", "food", "", ""]}
    )
    labels = [cell.split("|") if cell else [] for cell in notes.labels]
    tagger = mlf.Tagger(mlf.LabelTree(), taxonomy=taxonomy).fit(list(notes.text), labels)
    renamed = [[name.replace("rain", "weather") for name in row] for row in labels]
    new = tagger.refit(list(notes.text), renamed)
    assert set(new.label_names_) == {"food", "bread", "fish", "weather", "sun"}
    assert "rain" not in new.taxonomy_.labels


def as_written(option, notes):
    """Return a file's text and name, and the options without which it is read otherwise."""
    flags = notes.labels.str.get_dummies()[["bread", "fish", "rain"]]
    numbers = {"bread": "0", "fish": "1", "rain": "2", r"\|": ","}
    cases = {
        "format": (notes.to_csv(index=False, sep="\t"), ["tsv"]),
        "labels": (notes.rename(columns={"labels": "topic"}).assign(tags="x"), ["topic"]),
        "text": (notes.assign(note=notes.text + " more"), ["note"]),
        "features": (notes.assign(a=flags.fish + 0.5, b=flags.rain + 0.5), ["a", "--text", "text"]),
        "ignore": (
            notes[["text"]].join(flags).assign(urgent=np.arange(80) % 2),
            ["urgent", "--labels", "bread,fish,rain"],
        ),
        "label_separator": (notes.assign(labels=notes.labels.str.replace("|", "+")), ["+"]),
        "columns": (notes.to_csv(index=False, header=False), ["id,text,labels"]),
        "label_names": (
            notes.assign(labels=notes.labels.replace(numbers, regex=True)),
            ["names.txt"],
        ),
    }
    rows, values = cases[option]
    text = rows if isinstance(rows, str) else rows.to_csv(index=False)
    return text, [f"--{option.replace('_', '-')}", *values]


@pytest.mark.parametrize("option", [option.name for option in READING])
def test_every_reading_option_is_kept(mlf_cli, notes, tmp_path, option):
    text, options = as_written(option, notes)
    (tmp_path / "rows.csv").write_text(text)
    (tmp_path / "names.txt").write_text("bread\nfish\nrain\n")
    mlf_cli("train-br", "rows.csv", "-o", "m.mlf", *BR, *options)
    (tmp_path / "names.txt").unlink()
    old = mlf.load(tmp_path / "m.mlf")
    for _ in range(2):
        mlf_cli("refit", "m.mlf", "rows.csv", "-o", "m.mlf")
        new = mlf.load(tmp_path / "m.mlf")
        assert new.label_names_ == old.label_names_ == ["bread", "fish", "rain"]
        assert new.origin_["data_digest"] == old.origin_["data_digest"]


@pytest.mark.parametrize("name", ["more.csv", "more.jsonl"])
@pytest.mark.parametrize("option", ["columns", "label_names"])
def test_corrections_may_have_a_header_and_names(mlf_cli, notes, tmp_path, option, name):
    text, options = as_written(option, notes)
    (tmp_path / "rows.csv").write_text(text)
    (tmp_path / "names.txt").write_text("bread\nfish\nrain\n")
    mlf_cli("train-br", "rows.csv", "-o", "m.mlf", *BR, *options)
    more = pd.DataFrame({"text": ["sun beams", "flour oven"], "labels": ["sun", "bread"]})
    more.to_csv(tmp_path / "more.csv", index=False)
    more.to_json(tmp_path / "more.jsonl", orient="records", lines=True)
    mlf_cli("refit", "m.mlf", "rows.csv", name, "-o", "m.mlf")
    assert mlf.load(tmp_path / "m.mlf").label_names_ == ["bread", "fish", "rain", "sun"]
