import string
import tracemalloc
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import StandardScaler

from mlf.data.load import load_data, load_like
from mlf.errors import InputError
from mlf.features.block import FeatureSettings
from mlf.features.characters import Characters
from mlf.features.featurizer import Featurizer
from mlf.features.selection import divergences, information_gain
from mlf.features.words import Words
from mlf.tagger.python_rows import text_rows


def fit(rows, **settings):
    return Featurizer.fit(rows, FeatureSettings(**settings))


@pytest.fixture
def pair(tmp_path):
    def pair(suffix, train, test):
        for name, text in (("train", train), ("test", test)):
            (tmp_path / f"{name}.{suffix}").write_text(text, "utf-8")
        first = load_data(tmp_path / f"train.{suffix}")
        return first, load_like(tmp_path / f"test.{suffix}", first)

    return pair


def test_tfidf_agrees_with_scikit_learn(tagged_csv):
    data = load_data(tagged_csv)
    train, test = data.take(slice(10)), data.take(slice(10, None))
    ours = fit(train, language="none")[0](test)
    theirs = TfidfVectorizer(sublinear_tf=True).fit(train.texts).transform(test.texts)
    assert np.allclose(ours.toarray(), theirs.toarray(), atol=1e-6)


def test_counts_of_pairs_agree_with_scikit_learn(tagged_csv):
    data = load_data(tagged_csv)
    featurizer, ours = fit(data, language="none", weighting="counts", word_pairs=True, min_count=2)
    peer = CountVectorizer(ngram_range=(1, 2), min_df=2).fit(data.texts)
    assert sorted(featurizer.names()) == sorted(peer.vocabulary_)
    theirs = peer.transform(data.texts)[:, [peer.vocabulary_[n] for n in featurizer.names()]]
    assert np.array_equal(ours.toarray(), theirs.toarray())
    assert featurizer.columns()["pairs"].tolist() == [
        j for j, n in enumerate(featurizer.names()) if " " in n
    ]


def test_words_are_folded_stemmed_and_stopped(pair):
    train, test = pair(
        "csv", "text,labels\nThe FIRES' burning; 火事 हिन्दी,a\n", "text,labels\nthe,a\n"
    )
    featurizer = fit(train)[0]
    assert set(featurizer.names()) == {"fire", "burn", "火", "事", "हिन्दी"}
    assert featurizer(test).nnz == 0


def test_dense_columns_are_standardised_and_matched_by_name(pair):
    train, test = pair(
        "csv",
        "big,flat,flag,site,labels\n1e9,5,0,n,a\n3e9,5,1,s,a\n,5,1,n,a\n8e9,5,0,s,a\n",
        "Site,extra,FLAG,flat,big,labels\nS,1,1,5,2e9,a\nwest,2,0,5,,a\n",
    )
    featurizer = fit(train)[0]
    big = StandardScaler().fit([[1e9], [3e9], [8e9]]).transform([[2e9]]).item()
    assert np.allclose(featurizer(test), [[big, 0, 1, 0, 1], [0, 0, 0, 0, 0]])
    assert {k: v.tolist() for k, v in featurizer.columns().items()} == {
        "numbers": [0, 1],
        "categories": [2, 3, 4],
    }


@pytest.mark.parametrize(("in_train", "in_test"), [("0:9 ", ""), ("", "0:9 ")])
def test_an_index_is_one_feature_however_each_file_seems_to_count(pair, in_train, in_test):
    train, test = pair("svm", f"a {in_train}2:5\nb 9:1\n", f"a {in_test}2:5 70:1\n")
    featurizer, X = fit(train)
    column = featurizer.names().index("2")
    assert X[0, column] == 5
    assert dict(featurizer(test).todok().items()) == {(0, column): 5}


def test_huge_indices_make_no_huge_matrix(pair):
    train, test = pair("svm", "a 999999999:2\nb 5:1\nb 6:1\n", "a 7:1 999999999:3\n")
    assert fit(train)[0](test).toarray().tolist() == [[0, 0, 3]]


def test_a_missing_column_is_refused(pair):
    with pytest.raises(InputError, match="there is no column y"):
        pair("csv", "x,y,labels\n1,2,a\n", "x,labels\n1,a\n")


def test_information_gain_is_mutual_information():
    rng = np.random.default_rng(0)
    X, Y = rng.poisson(0.7, (50, 6)), rng.random((50, 3)) < [0.5, 0.2, 0]
    expected = [sum(mutual_info_score(x > 0, y) for y in Y.T) for x in X.T]
    assert np.allclose(information_gain(X, Y), expected)


def test_character_grams_agree_with_scikit_learn(tagged_csv):
    data = load_data(tagged_csv)
    texts = [" ".join(w for w in text.split() if w.isalnum() and len(w) > 2) for text in data.texts]
    featurizer, X = fit(data := replace(data, texts=texts), characters=True)
    peer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    theirs = peer.fit_transform(texts).toarray()
    for ours in (X, featurizer(data)):
        assert np.allclose(ours[:, featurizer.columns()["characters"]].toarray(), theirs, atol=1e-6)


def test_chinese_gets_single_characters_and_pairs_and_marks_stand_alone():
    featurizer, _ = fit(text_rows(["不高兴a?"]), characters=True, min_gram_count=1)
    grams = {"不", "高", "兴", "不高", "高兴", "?", " a", "a?", "? ", " a?", "a? ", " a? "}
    assert set(featurizer.blocks[1].grams) == grams


def test_grams_are_found_in_new_rows_as_training_found_them(monkeypatch):
    monkeypatch.setattr("mlf.features.characters.AT_ONCE", 50)
    letters = np.random.default_rng(0).choice([*"ab  é?\0不高😀\ud800"], (60, 12))
    rows = text_rows(["", *("".join(each) for each in letters), " "])
    block, X = Characters.fit(rows, FeatureSettings(characters=True))
    assert X.nnz > 500 and (block(rows) != X).nnz == 0
    assert block(text_rows([""])).nnz == 0


def test_a_long_text_without_spaces_takes_little_memory():
    block, _ = Characters.fit(text_rows(["some words"] * 2), FeatureSettings(characters=True))
    text = "".join(np.random.default_rng(0).choice([*string.ascii_lowercase], 200_000))
    block(text_rows(["warm"]))
    tracemalloc.start()
    block(text_rows([text]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * len(text)


def test_a_features_divergence_is_that_of_its_smoothed_rows():
    rng = np.random.default_rng(0)
    X = rng.random((60, 9)) * (rng.random((60, 9)) < np.linspace(0, 1, 9))
    Y = rng.random((60, 4)) < [0, 0.1, 0.5, 1]
    priors, expected = (Y.sum(axis=0) + 0.01) / 60.02, []
    for held in X.T != 0:
        shares = (Y[held].sum(axis=0) + 10 * priors) / (held.sum() + 10)
        expected.append(stats.entropy([shares, 1 - shares], [priors, 1 - priors]).sum())
    found = divergences(sparse.csr_array(X), sparse.csr_array(Y))
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("text", ["อาหารอร่อยมาก", "ອາຫານແຊບຫຼາຍ", "ម្ហូបឆ្ងាញ់ណាស់", "အစားအစာကောင်းတယ်"])
def test_a_phrase_without_spaces_is_not_one_word_unless_a_stored_model_says_so(text):
    block, X = Words.fit(text_rows([text, text, "other words"]), FeatureSettings())
    assert block.letters and X[[0]].nnz > 8 and "other word" not in block.terms
    assert block(text_rows([text[:-3]])).nnz > 4
    stored = Words("none", [], 0.0, [unicodedata.normalize("NFKC", text)], None)
    assert stored(text_rows([text])).nnz == 1
