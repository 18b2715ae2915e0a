"""Plant secrets in the training rows, and look for them as the recipient of a model file would."""

import io
import json
import zipfile
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize, scale

import mlf
from mlf.auto.members.feature_votes import FeatureVotes
from mlf.auto.members.forest import Forest
from mlf.config.registry import METHODS
from mlf.solvers.nearest import index_rows
from mlf.splits.split import Split

N_ROWS = 150
OLD = Path(__file__).with_name("released")
TOPICS = {
    "billing": "invoice charge refund payment price fee",
    "illness": "cancer fever doctor clinic cough nurse",
    "shipping": "parcel courier delay depot crate van",
}
FILLERS = [first + second for first in "bdfghjklmnprst" for second in ("ana", "ilo", "uve", "ost")]
FIXED = ("--strength", 0.01, "--l1-ratio", 0.5)
COMMANDS = {name: ("train", "--model", name, *FIXED) for name in ("br", "pcc", "crf", "lsf")} | {
    "cbm": ("train", "--model", "cbm", "--n-components", 2, "--n-iter", 2, *FIXED),
    "tree": ("train", "--model", "tree"),
    "microf": ("optimize-microf", *FIXED),
    "auto": ("auto",),
}


def made_up_words(n_words, seed):
    letters = np.random.default_rng(seed).choice([*"bcdfghjklmnpqrtvwxz"], (n_words, 9))
    return ["".join(word) for word in letters]


def tickets():
    """Return rows, and the secrets in them."""
    rng = np.random.default_rng(0)
    surnames, rows = made_up_words(120, 1), []
    accounts = [str(number) for number in rng.integers(10**9, 10**10, 120)]
    for number, (surname, account) in enumerate(zip(surnames, accounts, strict=True)):
        tags = [tag for tag in TOPICS if rng.random() < 0.4] or ["billing"]
        words = [word for tag in tags for word in rng.choice(TOPICS[tag].split(), 2)]
        text = " ".join([*words, *rng.choice(FILLERS, 5), "from", surname, "account", account])
        row = {"text": text, "labels": "|".join(tags), "customer": f"c{number}"}
        rows.append(row | {"desk": rng.choice(["north", "south"])})
    for row in rows[:30]:  # however often they occur
        row["text"] += (
            " 4929 8817 3306 5521 boss.quigley@example.com http://example.com/u/xanthippe"
        )
    for row in rows[30:32]:
        row["text"] += " twofold"
    for row in rows[32:38]:  # one customer's rows
        row |= {"text": row["text"] + " pemberton", "customer": "c32", "desk": "penthouse"}
    for row in rows[38:48]:
        row["desk"] = "desk.quigley@example.com"
    for row in rows[48:51]:
        row["text"] += " thrice"
    rows[51]["text"] += " refunded"  # a rare spelling of a common stem
    rows[52] |= {"text": rows[52]["text"] + " zygomorph", "desk": "vault"}
    for number, start in enumerate(["", "Re: ", "Fwd: ", "FW: "]):  # repeats, by other customers
        rows.append(rows[52] | {"text": start + rows[52]["text"], "customer": f"other{number}"})
    planted = "4929 8817 quigley xanthippe twofold pemberton penthouse refunded zygomorph vault"
    return pd.DataFrame(rows), [*surnames, *accounts, *planted.split()]


def strings_in(path):
    """Return all strings of model.json, and every other member's bytes as text."""
    found = []

    def visit(node):
        if isinstance(node, dict):
            node = [*node, *node.values()]
        if isinstance(node, list):
            for each in node:
                visit(each)
        elif isinstance(node, str):
            found.append(node)

    with zipfile.ZipFile(path) as archive:
        visit(json.loads(archive.read("model.json")))
        for name in set(archive.namelist()) - {"model.json"}:
            found.append(np.load(io.BytesIO(archive.read(name))).tobytes().decode("latin-1"))
    return "\0".join(found)


def leaked(path, secrets):
    """Return the secrets that the file holds whole or, as n-grams would, in pieces."""
    content = strings_in(path)

    def is_there(secret):
        pieces = [secret[at : at + 5] for at in range(len(secret) - 4)]
        if not pieces:  # so short a one may be part of a digest
            return secret in content.split("\0")
        return all(piece in content for piece in pieces)

    return [secret for secret in secrets if is_there(secret)]


@pytest.fixture
def train(mlf_cli, tmp_path):
    """Train on the tickets in a folder with a secret name, and return all secrets."""

    def train(*command):
        folder = tmp_path / "oncology"
        folder.mkdir(exist_ok=True)
        frame, secrets = tickets()
        frame.to_csv(folder / "tickets.csv", index=False)
        roles = ("--text", "text", "--features", "desk", "--groups", "customer")
        mlf_cli(*command, folder / "tickets.csv", *roles, "-o", "m.mlf", "--jobs", 1)
        return [*secrets, "oncology"]

    return train


def facts(mlf_cli, *arguments):
    return json.loads(mlf_cli("inspect", *arguments, "--json").out)


def test_every_stored_model_is_searched():
    stored = {name for name, method in METHODS.items() if method.stored}
    assert stored == {*COMMANDS, "encoder"}  # which tests/encoders searches


@pytest.mark.parametrize("name", COMMANDS)
def test_no_secret_is_in_the_file(train, name):
    secrets = train(*COMMANDS[name])
    assert leaked("m.mlf", secrets) == []
    common = ["cancer", "thrice", "desk=north", "desk=emailaddress", "tickets.csv"]
    assert leaked("m.mlf", common) == common


def test_repeats_are_one_source_even_where_they_are_held_out_apart(train):
    secrets = train(*COMMANDS["br"], "--duplicates", "apart")
    assert leaked("m.mlf", secrets) == []


def test_min_count_1_keeps_every_word_but_no_identifier(train, mlf_cli):
    secrets = train(*COMMANDS["auto"], "--min-count", 1)
    found = set(leaked("m.mlf", secrets))
    assert {secrets[0], "twofold", "pemberton", "penthouse", "zygomorph"} <= found
    assert not found & {secrets[120], "4929", "quigley", "xanthippe", "oncology"}
    assert facts(mlf_cli, "m.mlf")["reveals"].startswith("rare words")


def test_no_folder_is_stored_and_refit_needs_none(train, mlf_cli, tmp_path):
    (folder := tmp_path / "confidential").mkdir()
    (folder / "labels.csv").write_text("label,description\nbilling,money owed\nillness,\nshipping,")
    tickets()[0][:20].to_csv(folder / "valid.csv", index=False)
    files = ("--taxonomy", folder / "labels.csv", "--valid", folder / "valid.csv")
    secrets = [*train(*COMMANDS["auto"], *files), "confidential"]
    assert leaked("m.mlf", secrets) == []
    folder.rename(tmp_path / "moved")
    mlf_cli("refit", "m.mlf", tmp_path / "oncology/tickets.csv", "-o", "new.mlf", "--jobs", 1)
    assert leaked("new.mlf", secrets) == []
    assert "money owed" in mlf.load("new.mlf").taxonomy_.descriptions


@pytest.fixture(scope="module")
def tagger():
    frame = tickets()[0]
    frame.loc[0, "text"] += " shipping"
    model = mlf.GFMClassifier(mlf.BinaryRelevance(strength=0.001, l1_ratio=0))
    return mlf.Tagger(model, characters=False).fit(frame.text, frame.labels.str.split("|"))


def test_answers_do_not_tell_which_numbers_and_names_were_trained_on(tagger, mlf_cli):
    secrets = tickets()[1]
    texts = [secrets[120], "1029384756", "fever 4929 8817 3306 5521", "fever 5105-1051-0510-5100"]
    texts += [secrets[0], made_up_words(1, 2)[0]]
    mlf.save(tagger, "m.mlf")
    pd.DataFrame({"text": texts}).to_json("new.jsonl", orient="records", lines=True)
    answers = mlf_cli("predict", "m.mlf", "new.jsonl", "--scores").out.splitlines()
    assert answers[0] == answers[1] and answers[2] == answers[3]
    assert all(json.loads(answer)["no_evidence"] for answer in answers[4:])


def test_many_guesses_look_like_a_rare_word(tagger):
    weights = tagger.classifier_.linear_weights()[0]
    has_weight = abs(tagger.features(made_up_words(2000, 3))) @ abs(weights).sum(axis=0) > 0
    assert 0.3 < has_weight.mean() < 0.5


def test_a_word_of_a_labels_name_stays_readable(tagger):
    assert "ship" in tagger.featurizer_.names()


def test_explanations_name_the_rows_words_and_inspect_only_readable_ones(tagger):
    frame, secrets = tickets()
    row = frame.labels.tolist().index("illness")
    texts = [secrets[row], "4929 8817 3306 5521 cancer"]
    by_name, by_number = tagger.explain(texts, top_k=3)
    assert [word for word, _ in by_name["illness"]] == [secrets[row]]
    named = {word for reasons in by_number.values() for word, _ in reasons}
    assert named == {"cancer", "4929 8817 3306 5521"}
    listed = {word for word, _ in tagger.strongest("illness", top=10_000)}
    assert "cancer" in listed and listed <= set(tagger.featurizer_.words.as_written())


def test_rows_of_a_few_categories_are_equal_by_chance_and_keep_them():
    frame = pd.DataFrame({"colour": ["red", "blue"] * 20})
    model = mlf.Tagger(mlf.BinaryRelevance(strength=0.01, l1_ratio=0))
    model.fit(frame, [["warm"], ["cold"]] * 20)
    assert model.tag(frame[:2]) == [["warm"], ["cold"]]


def test_an_earlier_file_says_what_it_holds_until_it_is_refitted(mlf_cli, tagged_csv):
    mlf.save(mlf.load(min(OLD.glob("**/*text*.mlf"))), "old.mlf")
    assert "refit mends" in facts(mlf_cli, "old.mlf")["reveals"]
    mlf_cli("refit", "old.mlf", tagged_csv, "--text", "text", "--labels", "labels", "-o", "new.mlf")
    assert facts(mlf_cli, "new.mlf")["reveals"].endswith("no identifiers and no rows")


def test_an_earlier_bare_estimator_says_that_it_holds_rows_even_if_saved_again(mlf_cli):
    mlf.save(mlf.load(min(OLD.glob("**/bare-auto.mlf"))), "old.mlf")
    assert facts(mlf_cli, "old.mlf")["reveals"].startswith("may hold rows")


def rows_of(kind):
    """Return rows that are far from each other, and whose labels no linear model can learn."""
    rng = np.random.default_rng(0)
    if kind == "table":
        values = rng.normal(size=(N_ROWS, 40))
        frame = pd.DataFrame(values).add_prefix("x")
        flags = np.abs(values[:, :3]) > 0.7
    else:
        words = np.array(["".join(each) for each in rng.choice([*"bcdfghjklmnpqrt"], (200, 6))])
        chosen = np.array([rng.choice(200, 14, replace=False) for _ in range(N_ROWS)])
        frame = pd.DataFrame({"text": [" ".join(each) for each in words[chosen]]})
        flags = np.stack([(chosen // 10 == label).any(axis=1) for label in range(3)], axis=1)
    labels = ["|".join(np.array([*"abc"])[own]) or "d" for own in flags]
    return frame, labels


def arrays_in(part):
    if isinstance(part, np.ndarray) or sparse.issparse(part):
        yield part.toarray() if sparse.issparse(part) else part
    elif isinstance(part, list | tuple):
        for each in part:
            yield from arrays_in(each)
    elif is_dataclass(part) or type(part).__module__.startswith("mlf."):
        yield from arrays_in([*vars(part).values()])


def found_rows(model, X):
    """Return how many rows point as a stored vector does, with their columns scaled or not."""
    forms = [X, X != 0] if (X == 0).mean() > 0.5 else [X, scale(X)]
    nearest = np.zeros(len(X))
    for array in arrays_in(model):
        for vectors in (array, array.T) if array.ndim == 2 else ():
            if vectors.shape[1] == X.shape[1]:
                for form in forms:
                    cosines = normalize(1.0 * form) @ normalize(1.0 * vectors).T
                    nearest = np.maximum(nearest, cosines.max(axis=1, initial=0))
    return (nearest > 0.95).sum()


@pytest.mark.parametrize("kind", ["text", "table"])
@pytest.mark.parametrize("name", COMMANDS)
def test_no_array_holds_a_row(mlf_cli, name, kind):
    frame, labels = rows_of(kind)
    frame.assign(labels=labels).to_csv("rows.csv", index=False)
    mlf_cli(*COMMANDS[name], "rows.csv", "-o", "m.mlf", "--jobs", 1)
    tagger = mlf.load("m.mlf")
    X = sparse.csr_array(tagger.features(frame), dtype=float).toarray()
    assert found_rows(tagger, X) == 0
    assert found_rows([tagger, index_rows(X)], X) == N_ROWS  # as the search would find them
    if (name, kind) == ("auto", "table"):
        assert {"br on kernel", "forest on table"} & set(tagger.classifier_.members_)


def test_no_leaf_of_a_forest_holds_one_source():
    X = np.random.default_rng(0).normal(size=(60, 5)).astype("f")
    split = Split(sparse.eye_array(60, dtype=bool, format="csr"), groups=np.arange(60) // 2)
    votes = Forest.fit(X, split, seed=0, n_jobs=1).votes
    in_leaves = [leaf for leaf in np.split(votes.indices, votes.indptr[1:-1]) if len(leaf)]
    assert len(in_leaves) > 1000 and min(len({*(leaf // 2)}) for leaf in in_leaves) == 2


def test_a_label_of_one_source_gets_no_votes_from_its_words():
    X = sparse.csr_array(np.array([[1, 1, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]], "f"))
    Y = sparse.csr_array(np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]], bool))
    counts = FeatureVotes.fit(X, Split(Y, groups=np.array([0, 0, 1, 2, 3]))).counts
    assert counts.toarray().tolist() == [[0, 0], [0, 0], [0, 2]]
