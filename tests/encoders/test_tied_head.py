"""A head that is tied to the labels. Even a random encoder finds a word like itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

import mlf
from mlf.core.rules import RULES
from mlf.encoders.tied import ranks_poorly

NAMES = {"1": "flour", "2": "trout", "3": "storm", "4": "hook", "5": "oven", "6": "cloud"}
TAXONOMY = pd.DataFrame({"label": [*NAMES], "name": [*NAMES.values()]})


def rows(n_rows, seed=0, labels=tuple(NAMES)):
    rng = np.random.default_rng(seed)
    sets = [[*map(str, rng.choice(labels, rng.integers(1, 3), False))] for _ in range(n_rows)]
    fillers = [[f"filler{n}" for n in rng.integers(20, size=3)] for _ in sets]
    words = ([*map(NAMES.get, own), *more] for own, more in zip(sets, fillers, strict=True))
    return [" ".join(rng.permutation(own)) for own in words], sets


def tagger(model, encoder, taxonomy=TAXONOMY, **settings):
    if model == "auto":
        return mlf.Tagger(
            mlf.AutoClassifier(encoder=encoder, n_jobs=1, **settings), taxonomy=taxonomy
        )
    classifier = mlf.GFMClassifier(mlf.EncoderClassifier(encoder, n_jobs=1, **settings))
    return mlf.Tagger(classifier, taxonomy=taxonomy)


def record(trained):
    chosen = trained.classifier_.chosen()
    return chosen["models"].get("fine-tuned encoder", {}) if "models" in chosen else chosen


@pytest.mark.parametrize("command", ["auto", "train --model encoder"])
def test_few_rows_teach_a_label_without_any_and_are_cross_validated(mlf_cli, wordy, command):
    TAXONOMY.assign(parent=["", "", "", "", "1", ""]).to_csv("t.csv", index=False)
    texts, sets = rows(20, labels=[*"1235"])
    pd.DataFrame({"text": texts, "labels": ["|".join(own) for own in sets]}).to_csv(
        "d.csv", index=False
    )
    options = "d.csv", "--taxonomy", "t.csv", "--encoder", wordy, "--jobs", 1, "-o", "m.mlf"
    assert ("estimated" in mlf_cli(*command.split(), *options).out) == (command == "auto")
    Path("new.csv").write_text("text\nhook\nfiller3 oven\ncloud filler4 trout\n")
    for _ in ("trained", "refitted"):
        assert mlf.load("m.mlf").classifier_.record().rows.totals[-1] == 20
        found = mlf.load("m.mlf").tag(mlf.read("new.csv")[0])
        assert [sorted(own) for own in found] == [["4"], ["1", "5"], ["2", "6"]]
        mlf_cli("refit", "m.mlf", "d.csv", "--jobs", 1, "-o", "m.mlf")
    for rule in RULES:
        assert (
            '"4"' in mlf_cli("predict", "m.mlf", "new.csv", "--decode", rule).out
            or "support" in rule
        )
    assert (
        "support a precision of 0."
        in mlf_cli("predict", "m.mlf", "new.csv", "--precision", 0.9, status=2).err
    )


@pytest.mark.parametrize("model", ["auto", "encoder"])
@pytest.mark.parametrize("fine_tune", [None, False])
def test_a_taxonomy_alone_makes_a_tagger(tmp_path, wordy, model, fine_tune):
    trained = tagger(model, wordy, fine_tune=fine_tune).fit([], [])
    assert record(trained)["tied"] and bool(record(trained).get("epochs")) == (fine_tune is None)
    mlf.save(trained, tmp_path / "m.mlf")
    loaded, new = mlf.load(tmp_path / "m.mlf"), rows(50, seed=1)
    np.testing.assert_array_equal(loaded.predict_proba(new[0]), trained.predict_proba(new[0]))
    assert loaded.score(*new) > 0.95


def test_the_stack_has_a_fixed_share_in_labels_that_have_rows(wordy):
    trained = tagger("auto", wordy).fit(*rows(30, labels=[*"12345"]))
    X, model = trained.features(rows(5, seed=1)[0]), trained.classifier_.model_
    both = np.hstack([member.given(X).logits for member in model.first.members])
    share = np.where(np.array(trained.label_names_) == "6", 0, 0.25)
    expected = share * both[:, :6].clip(-16, 16) + (1 - share) * both[:, 6:].clip(-16, 16)
    found = trained.predict_proba(rows(5, seed=1)[0])
    np.testing.assert_allclose(
        logit(found.clip(0.01, 0.99)), expected.clip(logit(0.01), logit(0.99)), atol=0.05
    )


@pytest.mark.parametrize("model", ["auto", "encoder"])
def test_more_rows_are_held_out_and_a_label_without_text_starts_from_its_rows(
    wordy, model, monkeypatch
):
    monkeypatch.setattr("mlf.encoders.tied.FEW_ROWS", 50)
    trained = tagger(model, wordy, TAXONOMY[1:]).fit(*rows(100, labels=[*"12345"]))
    chosen, new = trained.classifier_.chosen(), rows(50, seed=1)
    assert record(trained)["tied"] and (chosen.get("estimate") or chosen["held_out_instance_f"])
    assert trained.score(*new) > 0.9


def test_misleading_names_leave_the_network_as_it_is_without_a_taxonomy(wordy):
    shuffled, new = TAXONOMY.assign(name=np.roll(TAXONOMY.name, 1)), rows(20, seed=1)[0]
    found = [tagger("encoder", wordy, own, epochs=2).fit(*rows(100)) for own in (shuffled, None)]
    assert "tied" not in record(found[0])
    logits = [each.classifier_.estimator_.predict_proba(each.features(new)) for each in found]
    np.testing.assert_allclose(*logits, atol=1e-4)


def test_unknown_cells_and_weights_train_a_tied_head(wordy):
    texts, sets = rows(40)
    flags = [
        {k: None if (n + int(k)) % 3 == 0 else int(k in own) for k in NAMES}
        for n, own in enumerate(sets)
    ]
    untrained = tagger("encoder", wordy).set_params(partial=True)
    trained = untrained.fit(texts, flags, sample_weight=np.arange(40) % 3 + 1)
    assert record(trained)["tied"] and trained.score(*rows(50, seed=1)) > 0.95


def test_text_misleads_only_where_enough_rows_say_so():
    rng = np.random.default_rng(0)
    Y, noise = sparse.csr_array(rng.random((300, 10)) < 0.2), rng.normal(size=(300, 10))
    assert ranks_poorly(noise, Y) and not ranks_poorly(noise + Y.toarray(), Y)
    assert not ranks_poorly(noise[:4], Y[:4]) and not ranks_poorly(noise[:1], Y[:1])
