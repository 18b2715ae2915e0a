"""`mlf monitor`, on made-up rows. scripts/bench_monitor.py measures it on real ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import mlf
from mlf.errors import InputError
from mlf.measures.moments import Moments, z_scores

RELEASED = Path(__file__).parents[1] / "store" / "released"
WORDS = ["".join(letters) for letters in np.random.default_rng(0).choice([*"bdfgko"], (3000, 7))]
ZIPF = 1 / np.arange(1, len(WORDS) + 1)
ZIPF /= ZIPF.sum()


def texts(n_rows, seed):
    rng = np.random.default_rng(seed)
    drawn = [row[: rng.integers(7, 14)] for row in rng.choice(WORDS, (n_rows, 13), p=ZIPF)]
    labels = [[f"l{k}" for k in (1, 2, 3) if WORDS[k] in row] for row in drawn]
    return [" ".join(row) for row in drawn], labels


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"price": rng.lognormal(0, 2, n_rows), "tilt": rng.normal(size=n_rows)})
    rows["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    return rows, [["up"] if tilt > 0 else ["down"] for tilt in rows["tilt"]]


def untrained():
    model = mlf.GFMClassifier(mlf.BinaryRelevance(strength=1e-3, l1_ratio=0.5))
    return mlf.Tagger(model, empty="none")


@pytest.fixture(scope="module")
def of_texts():
    return untrained().set_params(characters=False).fit(*texts(400, 0))


@pytest.fixture(scope="module")
def of_table():
    return untrained().fit(*table(400, 0))


def signs(found):
    assert found["changed"] == bool(found["signs"])
    return {(sign["kind"], sign["name"]): (sign["before"], sign["now"]) for sign in found["signs"]}


def test_for_zeros_and_ones_it_is_the_g_test_and_else_near_students():
    rng = np.random.default_rng(0)
    old, new = rng.random(500) < 0.02, rng.random(200) < 0.1
    counts = [[each.sum(), (~each).sum()] for each in (old, new)]
    g = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic
    assert z_scores(Moments.of(old), Moments.of(new)) == pytest.approx(np.sqrt(g))
    old, new = rng.normal(0.5, 0.02, 2000), rng.normal(0.503, 0.02, 2000)
    t = stats.ttest_ind(new, old).statistic
    assert z_scores(Moments.of(old), Moments.of(new)) == pytest.approx(t, rel=0.03)


def test_batches_add_up_sparse_or_dense():
    values = np.random.default_rng(0).random((50, 3)).round()
    whole = Moments.of(values[:20]) + Moments.of(sparse.csr_array(values[20:]))
    assert whole.means == pytest.approx(values.mean(axis=0))
    assert whole.variances == pytest.approx(values.var(axis=0))


@pytest.mark.parametrize("rows", [texts, table])
def test_unchanged_rows_raise_few_alarms_however_many(rows, of_texts, of_table):
    tagger = of_texts if rows is texts else of_table
    sizes = [1, 5, *[100] * 16, 1000, 10_000]
    found = [tagger.monitor(rows(size, 1 + seed)[0]) for seed, size in enumerate(sizes)]
    assert [each["rows"] for each in found] == sizes
    assert sum(each["changed"] for each in found) <= 1 and not found[-1]["changed"]
    assert not tagger.monitor(rows(400, 0)[0])["changed"]


def test_unknown_words_are_counted_as_for_an_unseen_row(of_texts):
    new = texts(5000, 1)[0]
    known = set(of_texts.featurizer_.words.as_written())
    share = np.mean([word not in known for text in new for word in text.split()])
    assert of_texts.profile_.moments["unknown words"].means == pytest.approx(share, abs=0.015)


def test_a_footer_is_named_by_its_readable_words_alone(of_texts):
    found = of_texts.monitor([f"{text} {WORDS[20]} zebra" for text in texts(100, 1)[0]])
    before = np.mean([WORDS[20] in text for text in texts(400, 0)[0]])
    assert found["signs"][0] == {"kind": "word", "name": WORDS[20], "before": before, "now": 1}
    assert ("length", "length") in signs(found) and "zebra" not in json.dumps(found)


def test_slips_show_as_unknown_words_and_a_surge_as_its_label(of_texts):
    new, labels = texts(600, 1)
    slipped = [f"x{text[1:8]}x{text[9:]}" for text in new[:200]]
    before, now = signs(of_texts.monitor(slipped))["unknown words", "unknown words"]
    assert now > before + 0.08
    surge = [text for text, own in zip(new, labels, strict=True) if "l3" in own]
    before, now = signs(of_texts.monitor(surge))["label", "l3"]
    assert before == pytest.approx(np.mean(["l3" in own for own in texts(400, 0)[1]]), abs=0.03)
    assert now == pytest.approx(of_texts.predict_proba(surge)[:, 2].mean(), abs=0.01)


def test_columns_in_other_units_gaps_and_new_categories_are_named(of_table):
    old, new = table(400, 0)[0], table(200, 1)[0]
    for factor in (100, 0.01):
        found = signs(of_table.monitor(new.assign(price=new["price"] * factor)))
        expected = old["price"].mean(), new["price"].mean() * factor
        assert found["mean", "price"] == pytest.approx(expected, rel=1e-4)
    found = signs(of_table.monitor(new.assign(tilt=new["tilt"] * 2.54)))
    assert found["spread", "tilt"][1] == pytest.approx(2.54 * new["tilt"].std(ddof=0), rel=1e-4)
    found = signs(of_table.monitor(new.assign(price=new["price"].where(new.index < 100))))
    assert found == {("missing", "price"): (0, 0.5)}
    found = signs(of_table.monitor(new.replace("red", "crimson")))
    assert [*found] == [("category", "colour=red")]


def test_with_times_the_later_rows_are_the_standard():
    old, labels = texts(400, 0)
    old[200:] = [f"{text} regards" for text in old[200:]]
    tagger = untrained().set_params(characters=False).fit(old, labels, times=np.arange(400))
    assert signs(tagger.monitor(texts(100, 1)[0]))["word", "regards"] == (1, 0)


def test_the_command_streams_and_says_it_in_words(of_texts, mlf_cli):
    mlf.save(of_texts, "m.mlf")
    new = [f"{text} {WORDS[20]}" for text in texts(2500, 1)[0]]
    Path("new.txt").write_text("\n".join(new))
    found = json.loads(mlf_cli("monitor", "m.mlf", "new.txt", "--json").out)
    assert found["rows"] == 2500 and signs(found).keys() == signs(of_texts.monitor(new)).keys()
    lines = mlf_cli("monitor", "m.mlf", "new.txt").out.splitlines()
    assert f"'{WORDS[20]}' is in 100% of rows, and was in" in lines[1] and "evaluate" in lines[-1]
    Path("same.txt").write_text("\n".join(texts(100, 1)[0]))
    assert mlf_cli("monitor", "m.mlf", "same.txt").out.startswith("no sign of change in 100 rows")


def test_an_older_model_is_told_to_refit_and_no_rows_are_refused(of_texts, mlf_cli):
    Path("new.txt").write_text("hello\n")
    old = min(RELEASED.rglob("text.mlf"))
    assert "refit" in mlf_cli("monitor", old, "new.txt", status=2).err
    with pytest.raises(InputError, match="no rows"):
        of_texts.monitor([])
