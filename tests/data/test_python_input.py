"""Python's rows and labels are read as the commands read them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mlf
from mlf.data.load import load_data
from mlf.errors import InputError
from mlf.features.inputs import Inputs
from mlf.tagger.python_labels import python_labels
from mlf.tagger.python_rows import rows_like, training_rows

NAMES = ("a", "b", "c")
FLAGS = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]])
MAPS = [dict(zip(NAMES, row, strict=True)) for row in FLAGS]
MODEL = Path(__file__).parents[1] / "store/released/v1/text.mlf"


@pytest.mark.parametrize(
    "y",
    [
        [["a", "c"], [""], ["b "]],
        [{"c", "a"}, (), iter(["b"])],
        ["a|c", "", "b"],
        pd.Series([np.array(["a", "c"]), np.array([]), np.array(["b"])]),
        MAPS,
        [[{"name": "a"}, {"name": "c"}], [], [{"name": "b"}]],
        pd.DataFrame(MAPS),
        pd.DataFrame({"Label": ["a", "", "b"], "Label 2": ["c", None, None]}),
    ],
)
def test_each_way_to_give_names_reads_alike(y):
    data = python_labels(y)
    assert data.label_names == NAMES and np.array_equal(data.Y, FLAGS)


@pytest.mark.parametrize(
    "y", [FLAGS, FLAGS.tolist(), sparse.csr_matrix(FLAGS), pd.Series(list(FLAGS.astype("f")))]
)
def test_flags_have_the_names_of_a_model_or_else_their_places(y):
    assert python_labels(y).label_names == ("0", "1", "2")
    data = training_rows(["x", "y", "z"], y, known=["z", "b", "a"])
    assert data.label_names == ("z", "b", "a") and np.array_equal(data.Y, FLAGS)
    with pytest.raises(InputError, match="3 columns without names, but the model has 2"):
        python_labels(y, ["a", "b"])


def test_evaluate_takes_a_matrix():
    tagger, texts = mlf.load(MODEL), ["trout hook", "flour oven"]
    assert mlf.evaluate(tagger, texts, tagger.predict(texts))["micro_f1"] == 1


def test_dicts_and_vectors_are_read_as_from_a_file(tmp_path):
    frame = pd.DataFrame({"text": ["x", "y", "z"], "v": list(np.eye(3, 2)), "w": [1, 2, 7]})
    frame.to_parquet(tmp_path / "a.parquet")
    file = load_data(tmp_path / "a.parquet", labelled=False)
    for X in (frame, frame.to_dict("records")):
        for rows in (training_rows(X, FLAGS), rows_like(X, Inputs.of(file))):
            assert (rows.texts, rows.columns) == (file.texts, ("v[0]", "v[1]", "w"))
            assert (rows.values != file.values).nnz == 0
    assert training_rows(frame.v, FLAGS).values.shape == (3, 2)
    with pytest.raises(InputError, match="line 2: there is no column text"):
        rows_like([{"text": "x"}, {"w": 1}], Inputs.of(file))


def test_a_label_that_reading_cut_in_two_is_mended_with_a_warning(tmp_path, caplog):
    (tmp_path / "a.csv").write_text('text,labels\nx,"fees, refunds"\ny,delay\n')
    data = python_labels(mlf.read(tmp_path / "a.csv")[1], ["delay", "fees, refunds"])
    assert data.label_names == ("delay", "fees, refunds") and data.Y.tolist() == [[0, 1], [1, 0]]
    assert "fees, refunds was read as 2 labels" in caplog.text


def test_class_names_are_matched_to_a_model_of_numbers():
    labels = mlf.read(Path(__file__).parent / "inputs/saved-class-names.parquet")[1]
    assert python_labels(labels, ["0", "1"]).labels_as("012")[0].tolist() == [1, 0, 1]
