import numpy as np
import pytest
from scipy import sparse

from mlf.data.load import load_data
from mlf.splits.repeats import count_repeated, equal_rows, joined, repeats

SIGNATURE = "\n\nKind regards, Accounts Payable, Northern Office, sent from my phone"
VARIANTS = {
    "case": str.upper,
    "spacing": lambda text: "  " + text.replace(" ", " \t "),
    "greeting": lambda text: "Hi, " + text,
    "ending": lambda text: text + " please",
    "signature": lambda text: text + SIGNATURE,
    "number": lambda text: text.replace("17", "4096"),
}


def sentences(n_texts, seed, lengths=(4, 25)):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice([*"abcdefgh"], 5)) for _ in range(800)]
    chances = 1 / np.arange(5, 805)
    sizes = rng.integers(*lengths, n_texts)
    return [" ".join([*rng.choice(words, n, p=chances / chances.sum()), "17"]) for n in sizes]


def of_texts(texts):
    return repeats(texts, sparse.csr_array((len(texts), 0)))


@pytest.mark.parametrize("kind", VARIANTS)
def test_each_kind_of_variant_is_found_and_nothing_else(kind):
    texts = sentences(400, 0)
    numbers = of_texts([*texts, *map(VARIANTS[kind], texts)])
    assert (numbers[400:] == np.arange(400)).mean() > 0.98
    assert count_repeated(numbers[:400]) == 0


def test_a_long_signature_in_every_text_makes_no_repeats():
    footer = " ".join(sentences(6, 2))
    assert count_repeated(of_texts([f"{text} {footer}" for text in sentences(600, 1)])) < 6


def test_texts_without_spaces_or_words():
    texts = [
        "今天的天气真的很好我们去公园",
        "你好，今天的天气真的很好我们去公园",
        "我的卡丢了",
        "",
        "?!",
    ]
    assert of_texts([*texts, "12 7 9", "3 15 2"]).tolist() == [0, 0, 2, 3, 4, 5, 6]


def test_a_chain_of_small_changes_makes_no_giant_group():
    words = " ".join(sentences(80, 3)).split()
    numbers = of_texts([" ".join(words[at : at + 40]) for at in range(600)])
    assert 10 < np.bincount(numbers).max() <= 45


@pytest.mark.parametrize("seed", range(5))
def test_equal_rows_are_those_that_numpy_finds(seed):
    X = np.random.default_rng(seed).choice([0, -0.0, 1, 2.5], size=(200, 4))
    _, firsts, which = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(equal_rows(X), np.where(X.any(axis=1), firsts[which], np.arange(200)))


@pytest.mark.parametrize("seed", range(5))
def test_joining_without_a_bound_gives_the_connected_components(seed):
    pairs = np.random.default_rng(seed).integers(60, size=(40, 2))
    graph = sparse.coo_array((np.ones(40), pairs.T), shape=(60, 60))
    theirs, ours = sparse.csgraph.connected_components(graph)[1], joined(np.arange(60), pairs, 60)
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


@pytest.mark.parametrize(("n_templates", "size"), [(12, 25), (12, 40), (40, 12)])
@pytest.mark.parametrize("n_names", [5, 30, 1000])
def test_the_rows_of_a_template_land_on_one_side(mlf_cli, n_templates, size, n_names):
    rng = np.random.default_rng(0)
    with open("a.csv", "w") as file:
        file.write("id,text,labels\n")
        for number, template in enumerate(sentences(n_templates, 4, (25, 35))):
            for name in rng.integers(n_names, size=size):
                file.write(f"{number},Dear name{name} {template},label{number % 3}\n")
    mlf_cli("split", "a.csv", "--train", "b.csv", "--test", "c.csv")
    train, test = (set(load_data(name).ids) for name in ("b.csv", "c.csv"))
    assert train.isdisjoint(test) and len(train | test) == n_templates
