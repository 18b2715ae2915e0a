"""Explaining, auditing, refitting and thresholds, from Python."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

import mlf
from mlf.errors import InputError
from mlf.splits.texts import word_spans

TOPICS = {
    "billing": ["Invoices", "charged", "REFUNDING"],
    "delivery": ["parcels", "Couriers", "tracking"],
    "account": ["passwords", "logins", "Locked"],
}
FILLER = [a + b for a in ("ta", "ko", "mu", "ve", "zi") for b in ("dop", "wun", "fax", "bym")]
PENALTY = {"strength": 1e-3, "l1_ratio": 0.3}
CLASSIFIERS = {
    "auto": mlf.AutoClassifier(),
    "br": mlf.GFMClassifier(mlf.BinaryRelevance(strength=[1e-2, 1e-3], l1_ratio=0.3), support="on"),
    "free": mlf.GFMClassifier(mlf.BinaryRelevance(**PENALTY), support="off"),
    "pcc": mlf.GFMClassifier(mlf.ClassifierChain(**PENALTY), support="off"),
    "crf": mlf.GFMClassifier(mlf.PairwiseCRF(**PENALTY)),
    "cbm": mlf.GFMClassifier(mlf.BernoulliMixture(n_components=2, n_iter=2, blend=0, **PENALTY)),
    "lsf": mlf.GFMClassifier(mlf.LabelSquare(form="factored", **PENALTY)),
    "tree": mlf.LabelTree(),
    "thresholds": mlf.MicroFClassifier(**PENALTY),
    "expected-f": mlf.MicroFClassifier(learner="expected-f", cost=[10, 100], max_loops=2),
}


def tickets(n_rows, seed, topics=TOPICS, noise=0.0):
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(n_rows):
        own = [topic for topic in topics if rng.random() < 0.4]
        words = [*(rng.choice(topics[topic]) for topic in own), *rng.choice(FILLER, 4)]
        texts.append(", ".join(rng.permutation(words)) + "!")
        labels.append([topic for topic in topics if (topic in own) != (rng.random() < noise)])
    return texts, labels


@pytest.fixture(scope="module", params=CLASSIFIERS)
def tagger(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.mlf"
    mlf.save(mlf.Tagger(CLASSIFIERS[request.param]).fit(*tickets(200, 0, noise=0.02)), path)
    return mlf.load(path)


def scores_of(tagger, texts):
    scores = tagger.decide(texts, scores=True).scores
    return scores.toarray() if sparse.issparse(scores) else scores


def test_the_named_word_is_as_typed_and_its_removal_costs_more_than_that_of_the_others(tagger):
    texts, truth = tickets(15, 1)
    explained, n_checked = tagger.explain(texts), 0
    assert [list(row) for row in explained] == tagger.tag(texts)
    for text, row, true in zip(texts, explained, truth, strict=True):
        for label in set(row) & set(true):
            words, weights = zip(*row[label], strict=True)
            assert words[0] in TOPICS[label] and list(weights) == sorted(weights, reverse=True)
            others = [text.replace(word, "") for word in FILLER if word in text]
            scores = scores_of(tagger, [text.replace(words[0], ""), *others])
            own = scores[:, tagger.label_names_.index(label)]
            assert own[0] < own[1:].min()
            n_checked += 1
    assert n_checked >= 10


def test_the_strongest_features_are_words_and_no_pieces(tagger):
    features = [feature for feature, _ in tagger.strongest("delivery", 50)]
    assert set(features[:3]) == {"parcels", "couriers", "tracking"} and "~" not in "".join(features)


def test_a_precision_takes_the_labels_above_its_threshold(tagger):
    texts, truth = tickets(600, 2, noise=0.02)
    point, tags = tagger.threshold_for(0.75), tagger.tag(texts, precision=0.75)
    above = scores_of(tagger, texts) > point.threshold
    assert tags == [[*np.array(tagger.label_names_)[row]] for row in above]
    hits = sum(len(set(a) & set(b)) for a, b in zip(tags, truth, strict=True))
    assert hits / above.sum() > 0.6
    assert hits / sum(map(len, truth)) == pytest.approx(point.recall, abs=0.06)


def test_a_refit_learns_a_new_label_without_a_search(tagger, monkeypatch):
    def follow(search, path, *more):
        paths.append(path)
        return original(search, path, *more)

    paths, original = [], mlf.tuning.search.Search._follow
    monkeypatch.setattr("mlf.tuning.search.Search._follow", follow)
    new = tagger.refit(*tickets(200, 3, TOPICS | {"bug": ["crashes"]}))
    assert len(paths) <= 1 and all(len(path) == 1 for path in paths)
    assert new.tag(["crashes tadop kowun mufax"]) == [["bug"]] and "bug" not in tagger.label_names_
    assert new.threshold_for(0.9).recall > 0.8
    old, chosen = tagger.classifier_.chosen(), new.classifier_.chosen()
    assert all(chosen[key] == old[key] for key in old.keys() & {"strength", "support"})
    assert list(chosen.get("models", ())) == list(old.get("models", ()))
    costs = dict(zip(new.label_names_, chosen.get("cost", ()), strict=False))
    assert [costs[name] for name in tagger.label_names_ if costs] == old.get("cost", [])


def test_a_refit_sends_nothing_to_a_recorded_scheduler():
    tagger = mlf.Tagger(CLASSIFIERS["free"]).fit(*tickets(40, 0))
    tagger.classifier_.estimator.scheduler = "recorded"
    assert tagger.classifier_.settled()[0].estimator.scheduler is None


def test_a_long_text_is_narrowed_down_to_its_word():
    tagger = mlf.Tagger(CLASSIFIERS["free"], characters=False).fit(*tickets(200, 0))
    words = [f"w{number}" for number in range(1500)]
    [row] = tagger.explain([" ".join([*words[:777], "Couriers", *words[777:]])])
    assert row["delivery"][0][0] == "Couriers"


def test_a_very_long_text_costs_a_few_passes_and_keeps_true_weights(monkeypatch):
    tagger = mlf.Tagger(CLASSIFIERS["free"], characters=False).fit(*tickets(200, 0))
    words = [f"w{number % 5000}" for number in range(20_000)]
    text, read = " ".join([*words[:13_777], "Couriers", *words[13_777:]]), []
    features = tagger.features
    monkeypatch.setattr(tagger, "features", lambda rows: read.extend(rows.texts) or features(rows))
    [row] = tagger.explain([text])
    assert sum(map(len, read)) < 35 * len(text)
    label = [tagger.label_names_.index("delivery")]
    both = tagger.classifier_.evidence(features([text, text.replace("Couriers", "")]), label)
    assert row["delivery"][0] == ("Couriers", pytest.approx(both[0, 0] - both[1, 0], abs=1e-3))


@pytest.mark.parametrize("standardize", [True, False])
def test_a_column_weighs_what_its_missing_would_cost(standardize):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(5, 1, 200), "noise": rng.normal(3, 1, 200)})
    table["plan"], table["text"] = rng.choice(["pro", "free"], 200), tickets(200, 0)[0]
    labels = [["big"] * (s > 5) + ["paid"] * (p == "pro") for s, _, p, _ in table.to_numpy()]
    model = mlf.GFMClassifier(mlf.BinaryRelevance(strength=0.03, l1_ratio=0.5), support="off")
    tagger = mlf.Tagger(model.set_params(calibration="none"), standardize=standardize)
    row = table[:1].assign(size=6.0, plan="pro")
    [explained] = tagger.fit(table, labels).explain(row, top=1)
    both = tagger.predict_proba(pd.concat([row, row.assign(size=np.nan, plan="")]))
    falls = logit(both[0]) - logit(both[1])
    assert explained["big"] == [("size", pytest.approx(falls[0], abs=0.02))]
    assert explained["paid"] == [("plan=pro", pytest.approx(falls[1], abs=0.02))]


def test_words_are_whole_in_any_script():
    text = "Don't—'café' नमस्ते ❤️ 退款 a_b"
    words = [text[start:end] for start, end in word_spans(text)]
    assert words == ["Don't", "café", "नमस्ते", "❤️", "退", "款", "a", "b"]


def test_the_audit_finds_what_was_spoilt_and_names_it():
    texts, labels = tickets(200, 4)
    dropped = next(row for row, own in enumerate(labels) if "billing" in own)
    added = next(row for row, own in enumerate(labels) if own == ["delivery"])
    texts.append(texts[added].upper() + "  ")
    labels.append(["delivery"])
    labels[dropped].remove("billing")
    labels[added].append("account")
    entries = mlf.audit(texts, labels)
    assert sorted(entry["row"] for entry in entries) == list(range(1, 202))
    assert {e["row"] - 1: (e["missing"], e["surplus"]) for e in entries[:2]} == {
        dropped: (["billing"], []),
        added: ([], ["account"]),
    }
    twins = {entry["row"]: entry["duplicates"] for entry in entries if "duplicates" in entry}
    assert twins == {added + 1: [201], 201: [added + 1]}


def test_the_audit_takes_probabilities_by_name():
    given = pd.DataFrame({"b": [0.1, 0.95, 0.9], "a": [0.9, 0.9, 0.1]})
    arguments = ["x", "y", "z"], [["a"], ["a"], ["b"]]
    first = mlf.audit(*arguments, probabilities=given)[0]
    assert (first["row"], first["missing"], first["surplus"]) == (2, ["b"], [])
    with pytest.raises(InputError, match="from 0 to 1"):
        mlf.audit(*arguments, probabilities=given * 2)


def test_many_labels_get_out_of_fold_predictions_in_their_rows_order(monkeypatch):
    monkeypatch.setattr("mlf.auto.facts.MANY_LABELS", 2)
    (texts, labels), found = tickets(100, 5), []
    tagger = mlf.Tagger().fit(texts, labels, out_of_fold=found.append)
    truth = np.array([[name in own for name in tagger.label_names_] for own in labels])
    assert (found[0].labels.toarray() == truth).mean() > 0.95
    assert tagger.strongest("billing", 1)[0][0] in ("invoices", "charged", "refunding")


def test_evaluate_counts_as_by_hand(tmp_path):
    tagger = mlf.Tagger(CLASSIFIERS["free"]).fit(*tickets(100, 0))
    texts, truth = ["charged tadop", "parcels kowun"], [["billing"], ["lost"]]
    facts = mlf.evaluate(tagger, texts, truth, report=tmp_path / "page.html")
    assert (facts["micro_f1"], facts["unpredicted_labels"], len(facts["per_label"])) == (0.5, 1, 3)
    assert "parcels kowun" in (tmp_path / "page.html").read_text("utf-8")
