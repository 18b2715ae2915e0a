"""Score models with a pretrained encoder on test rows.

    python scripts/bench_encoders.py [CASE...] [--rows N]

MLF_MIRROR must hold taxonomies/, cooking/ and tib-sid/. Each finished training is kept in
results/encoders/CASE.json, and is not redone. figures_encoders.py makes tables of those files.
"""

import argparse
import logging
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bench_common import Kept

import mlf
from mlf.core.plain import plain

MIRROR = Path(os.environ.get("MLF_MIRROR", "."))
BANKING_TAXONOMY = MIRROR / "taxonomies/nlupp-banking.csv"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
N_DRAWS = 3  # of few rows
N_FOREIGN = 300  # test rows of cooking
N_BEFORE = 300  # tokens of hoc


def measured(classifier, taxonomy, train, test):
    started = time.process_time()
    tagger = mlf.Tagger(classifier, taxonomy=taxonomy).fit(*train)
    seconds = time.process_time() - started
    found = {"rows": len(train[0]), "test_rows": len(test[0]), "cpu_seconds": round(seconds)}
    found["labels"] = len(tagger.label_names_)
    found["chosen"] = plain(tagger.classifier_.chosen())
    scores = mlf.evaluate(tagger, *test)
    return found | {key: scores[key] for key in ("instance_f1", "micro_f1", "macro_f1")}


def auto(**settings):
    return mlf.AutoClassifier(n_jobs=1, **settings)


def banking():
    return mlf.read("nlupp-banking:train"), mlf.read("nlupp-banking:test")


def part(rows, places):
    return tuple([column[place] for place in places] for column in rows)


def all_rows(kept, n_rows):
    kept.get("auto", measured, auto(encoder=ENGLISH), None, *banking())


def few_rows(kept, n_rows):
    """Each draw takes the next rows of the training file."""
    n_rows = n_rows or 100
    train, test = banking()
    for draw in range(N_DRAWS):
        own = part(train, range(draw * n_rows, (draw + 1) * n_rows))
        key = f"{n_rows} rows, draw {draw}"
        kept.get(key, measured, auto(encoder=ENGLISH), BANKING_TAXONOMY, own, test)


def no_rows(kept, n_rows):
    kept.get("auto", taxonomy_alone)


def taxonomy_alone():
    """Score banking's test rows, and then those with rows of cooking, to which no label applies."""
    texts, labels = banking()[1]
    foreign = mlf.read(MIRROR / "cooking/cooking.stackexchange.txt")[0][-3000:][:N_FOREIGN]
    tagger = mlf.Tagger(auto(encoder=ENGLISH), taxonomy=BANKING_TAXONOMY).fit([], [])
    return {
        "instance_f1": tagger.score(texts, labels),
        "with_foreign_rows": tagger.score([*texts, *foreign], [*labels, *[[]] * N_FOREIGN]),
        "foreign_rows_left_empty": sum(not own for own in tagger.tag(foreign)),
    }


def after_hoc(rows, name):
    """Put before each row the first tokens of an abstract of its own."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(ENGLISH)
    abstracts, texts = mlf.read(name)[0], []
    for place, text in enumerate(rows[0]):
        long = " ".join(abstracts[(place + more) % len(abstracts)] for more in range(5))
        limits = {"truncation": True, "max_length": N_BEFORE, "add_special_tokens": False}
        end = tokenizer(long, return_offsets_mapping=True, **limits)["offset_mapping"][-1][1]
        texts.append(f"{long[:end]} {text}")
    return texts, rows[1]


def long_texts(kept, n_rows):
    """The encoder alone, on the first training rows and every third test row."""
    n_rows = n_rows or 200
    train, test = banking()
    short = part(train, range(n_rows)), part(test, range(0, len(test[0]), 3))
    long = after_hoc(short[0], "hoc:train"), after_hoc(short[1], "hoc:test")
    for name, rows in {"plain": short, "long": long}.items():
        classifier = mlf.GFMClassifier(mlf.EncoderClassifier(ENGLISH, n_jobs=1))
        kept.get(f"{n_rows} rows, {name}", measured, classifier, None, *rows)


def tib_sid(name, n_rows):
    file = MIRROR / f"tib-sid/{name}.jsonl.xz"
    rows = mlf.read(file, text=["title", "abstract"], labels="subjects")
    return part(rows, np.random.default_rng(0).permutation(len(rows[0]))[:n_rows])


def many_labels(kept, n_rows):
    """Random rows of TIB-SID, and the names of their labels. A text is read for one window."""
    n_rows = n_rows or 3000
    train, test = tib_sid("train", n_rows), tib_sid("dev", n_rows // 3)
    taxonomy = pd.read_csv(MIRROR / "taxonomies/tib-sid.csv")
    taxonomy = taxonomy[taxonomy.label.isin({label for own in train[1] for label in own})]
    ways = {"without": auto(), "frozen": auto(encoder=MULTILINGUAL, max_length=128)}
    for way, classifier in ways.items():
        kept.get(f"{n_rows} rows, {way}", measured, classifier, taxonomy, train, test)


CASES = {
    "all-rows": all_rows,
    "few-rows": few_rows,
    "no-rows": no_rows,
    "long-texts": long_texts,
    "many-labels": many_labels,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES], help=", ".join(CASES))
    parser.add_argument("--rows", type=int, help="for few-rows, long-texts and many-labels")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("mlf").setLevel(logging.INFO)
    for case in given.cases:
        kept = Kept(f"encoders/{case}")
        CASES[case](kept, given.rows)
        print(case, kept.read())


if __name__ == "__main__":
    main()
