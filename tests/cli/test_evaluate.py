import json
from pathlib import Path

import numpy as np
import pytest

from mlf.measures import ranking, sets

NAMES = np.array(["a", "b", "c", "d"])
RNG = np.random.default_rng(0)
TRUTH = RNG.random((60, 4)) < [0.5, 0.3, 0.2, 0]
GOOD, POOR = (np.round(RNG.random((60, 4)) * 0.7 + lift * TRUTH, 2) for lift in (0.3, 0.05))


def write(path, labels, scores=None):
    rows = [{"text": "x", "labels": NAMES[row].tolist()} for row in labels]
    for row, values in zip(rows, () if scores is None else scores.tolist(), strict=False):
        row["scores"] = {name: v for name, v in zip(NAMES, values, strict=True) if v}
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def files(mlf_cli):
    write("true.jsonl", TRUTH)
    write("good.jsonl", GOOD > 0.7, GOOD * (GOOD > 0.2))
    write("poor.jsonl", POOR > 0.7, POOR)


def test_scores_add_the_ranking_measures_and_change_no_other(mlf_cli, files):
    train = TRUTH[:30] & [True, True, False, False]
    write("train.jsonl", train)
    command = ("evaluate", "good.jsonl", "true.jsonl", "--train", "train.jsonl")
    expected = {"rows": 60, "labels": 3, "beta": 1, "unseen_labels": 1, "unpredicted_labels": 0}
    expected |= sets.summary(TRUTH[:, :3], GOOD[:, :3] > 0.7)
    ranked = ranking.summary(TRUTH, GOOD * (GOOD > 0.2), train)

    def measures():
        facts = json.loads(mlf_cli(*command, "--json").out)
        others = ("repeated_rows", "without_repeats", "intervals")
        return {k: v for k, v in facts.items() if k not in others}

    assert measures() == pytest.approx(expected | ranked)
    assert f"{ranked['psp_at_3']:.4f}" in mlf_cli(*command).out
    write("good.jsonl", GOOD > 0.7)
    assert measures() == pytest.approx(expected)


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ",")])
def test_scores_in_a_spreadsheet_count_alike(mlf_cli, files, delimiter, mark):
    rows = [["labels", *(f"score:{name}" for name in NAMES)]]
    for row in GOOD:
        cells = [str(value).replace(".", mark) if value > 0.2 else "" for value in row]
        rows.append(["|".join(NAMES[row > 0.7]) or "[]", *cells])
    Path("good.csv").write_text("\n".join(map(delimiter.join, rows)))
    outputs = [mlf_cli("evaluate", f"good.{kind}", "true.jsonl").out for kind in ("csv", "jsonl")]
    assert outputs[0] == outputs[1] and "nDCG" in outputs[0]


@pytest.mark.parametrize("scores", ["null", "[0.1]", '{"a": NaN}', '{"a": "high"}'])
def test_faulty_scores_are_left_out_with_a_warning(mlf_cli, files, scores):
    lines = Path("good.jsonl").read_text().splitlines()
    lines[4] = f'{{"labels": [], "scores": {scores}}}'
    Path("good.jsonl").write_text("\n".join(lines))
    result = mlf_cli("evaluate", "good.jsonl", "true.jsonl")
    assert "nDCG" not in result.out and 'line 5: expected "scores"' in result.err


def test_compare_has_the_values_of_evaluate_and_finds_the_better_file(mlf_cli, files):
    write("poor.jsonl", POOR > 0.6, POOR)
    write("good.jsonl", GOOD > 0.6, GOOD)
    found = json.loads(mlf_cli("compare", "poor.jsonl", "good.jsonl", "true.jsonl", "--json").out)
    for side, file in (("a", "poor.jsonl"), ("b", "good.jsonl")):
        alone = json.loads(mlf_cli("evaluate", file, "true.jsonl", "--json").out)
        assert {k: v[side] for k, v in found.items()} == pytest.approx({k: alone[k] for k in found})
    for measure in ("instance_f1", "micro_f1", "macro_f1", "ndcg_at_3"):
        assert 0 < found[measure]["low"] < found[measure]["difference"] < found[measure]["high"]
        assert found[measure]["p"] < 0.01
    assert "hamming_loss" in mlf_cli("compare", "poor.jsonl", "good.jsonl", "true.jsonl").out
    write("good.jsonl", TRUTH[:9])
    assert "9 pred" in mlf_cli("compare", "poor.jsonl", "good.jsonl", "true.jsonl", status=2).err


def test_each_f_has_an_interval_and_compare_names_the_labels_that_got_worse(mlf_cli):
    truth = [["a", "b"] if row % 2 else ["c"] for row in range(60)]
    worse = [[label for label in own if label != "b" or row < 20] for row, own in enumerate(truth)]
    for name, rows in {"t": truth, "old": truth, "new": worse}.items():
        lines = (json.dumps({"text": f"t{at}", "labels": own}) for at, own in enumerate(rows))
        Path(f"{name}.jsonl").write_text("\n".join(lines))
    asked = "evaluate", "new.jsonl", "t.jsonl", "--per-label", "--beta", 2
    facts = json.loads(mlf_cli(*asked, "--json").out)
    assert len(facts["intervals"]) == 6
    assert all(low < facts[key] < high for key, (low, high) in facts["intervals"].items())
    assert mlf_cli(*asked).out.count(" to ") == 2 * (3 + 3)

    asked = "compare", "old.jsonl", "new.jsonl", "t.jsonl", "--per-label"
    first, *others = json.loads(mlf_cli(*asked, "--json").out)["per_label"]
    assert (first["label"], first["true"], first["a"], first["b"]) == ("b", 30, 1, 0.5)
    assert first["low"] < -0.5 < first["high"] < 0 and first["p"] < 0.01
    assert [(each["difference"], each["p"]) for each in others] == [(0, 1), (0, 1)]
    assert "F1 is lower in b for 1 of 3 labels" in mlf_cli(*asked).out


def test_models_in_place_of_predictions_are_told_to_predict_first(mlf_cli, tagged_csv):
    model = Path(__file__).parents[1] / "store/released/v3/text.mlf"
    assert "predict first" in mlf_cli("compare", model, model, tagged_csv, status=2).err
    assert "predict first" in mlf_cli("evaluate", model, tagged_csv, status=2).err
