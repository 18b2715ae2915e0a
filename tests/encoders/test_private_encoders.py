"""Plant secrets in the rows and in an encoder's path, and search the model file for them."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.encoders.pooling import unit
from mlf.encoders.source import pretrained

SECRETS = "4929881733065521", "quigley", "zygomorph", "oncology"
COMMANDS = {
    "tuned": "train --model encoder --epochs 2",
    "frozen": "train --model encoder --no-fine-tune",
    "tied": "train --model encoder --epochs 2 --taxonomy labels.csv",
    "auto": "auto --epochs 2",
    "auto of many": "auto --taxonomy labels.csv",
}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stored_vectors(path, width):
    """Return every row and column of that width, of every array, at length 1."""
    arrays = (np.load(io.BytesIO(own)) for name, own in members(path).items() if ".npy" in name)
    tables = [np.atleast_2d(array).astype(float) for array in arrays if array.ndim in (1, 2)]
    both = [each for table in tables for each in (table, table.T)]
    return unit(np.vstack([each[:, :width] for each in both if each.shape[1] - width in (0, 1)]))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_file_holds_no_secret_and_no_row_and_refits_alone(
    mlf_cli, tmp_path, notes, tiny, name, monkeypatch
):
    if name == "auto of many":
        monkeypatch.setattr("mlf.auto.facts.MANY_LABELS", 2)
        monkeypatch.setattr("mlf.second_stage.evidence.label_embeddings.MANY_LABELS", 2)
    folder = shutil.copytree(tiny, tmp_path / "oncology" / "mine")
    texts = [text.replace("filler3 ", "4929881733065521 ") for text in notes[0][:120]]
    texts = [text.replace("filler4 ", "quigley@example.com ") for text in texts]
    labels = ["|".join(own or ["other"]) for own in notes[1][:120]]
    texts[:2], labels[:2] = [f"{texts[0]} zygomorph"] * 2, ["x9"] * 2  # a label of one source
    pd.DataFrame({"text": texts, "labels": labels}).to_csv("rows.csv", index=False)
    Path("labels.csv").write_text("label,name\nbread,oven\nfish,trout\nrain,storm\n")
    mlf_cli(*COMMANDS[name].split(), "rows.csv", "--encoder", folder, "--jobs=1", "-om.mlf")
    shutil.rmtree(folder.parent)
    mlf_cli("refit", "m.mlf", "rows.csv", "--jobs=1", "-onew.mlf")

    for path in ("m.mlf", "new.mlf"):
        content = b"".join(members(path).values())
        assert [word for word in (*SECRETS, '"mine"') if word.encode() in content] == ['"mine"']
        assert (b'"LabelEmbeddings"' in content) == (name == "auto of many")
    tagger = mlf.load("m.mlf")
    embeddings = pretrained(tiny).on("cpu").embed(tagger.features(texts).tokens)
    vectors = stored_vectors("m.mlf", 64)
    for rows in (embeddings, unit(embeddings - embeddings.mean(axis=0))):
        assert (rows @ vectors.T).max() < 0.995
    # Unmasked, the first would have more tokens.
    first, second = tagger.scores(["trout 4929 8817 3306 5521", "trout 12345678"])
    assert first == second


def test_a_refit_starts_from_the_pretrained_weights_again(notes, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "oncology" / "mine")
    rows = notes[0][:60], notes[1][:60]
    trained = mlf.Tagger(mlf.EncoderClassifier(str(folder), epochs=2, n_jobs=1)).fit(*rows)
    mlf.save(trained, tmp_path / "m.mlf")
    mlf.save(trained.classifier_, tmp_path / "bare.mlf")
    assert b"oncology" not in members(tmp_path / "bare.mlf")["model.json"]
    assert trained.classifier_.encoder == str(folder)
    shutil.rmtree(folder)
    again = mlf.load(tmp_path / "m.mlf").refit(*rows).refit(*rows)
    np.testing.assert_array_equal(again.predict_proba(notes[0]), trained.predict_proba(notes[0]))
