"""Frozen embeddings against those of sentence-transformers. `make test-sentence-models` runs it.

It downloads three models, so it needs MLF_TEST_HUB to be set.
"""

import os

import numpy as np
import pytest

import mlf

pytestmark = pytest.mark.skipif(
    not os.environ.get("MLF_TEST_HUB"), reason="run by make test-sentence-models"
)

MODELS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
)
TEXTS = [
    "Where is my new CARD?",
    "  Überweisung nach 東京, naïve café 🙂 ",
    "trout flour then storm",
    "",
    # Longer than the one window that the library reads, with another subject in each stretch.
    " ".join(word for word in ("loan", "oven", "trout", "storm", "violin") for _ in range(130)),
]
PROMPTED = {"prompts": {"query": "oven then "}, "default_prompt_name": "query"}
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def least_cosine(name, texts=TEXTS):
    from sentence_transformers import SentenceTransformer

    untrained = mlf.EncoderClassifier(name, fine_tune=False, device="cpu", n_jobs=1)
    tagger = mlf.Tagger(untrained).fit(TEXTS[:2] * 5, [["a"], ["b"]] * 5)
    network = tagger.classifier_.model_.network
    ours = network.embed([network.windows(text)[0] for text in tagger.features(texts).tokens])
    theirs = SentenceTransformer(name, device="cpu")
    expected = theirs.encode(texts, batch_size=1, normalize_embeddings=True)
    print(name, least := np.einsum("nd,nd->n", ours, expected).min())
    return least


@pytest.mark.parametrize("name", MODELS)
def test_models_of_the_hub(name):
    assert least_cosine(name) > 0.999


@pytest.mark.parametrize("is_pooled", [True, False])
def test_every_kind_of_module(sentence_model, is_pooled):
    folder = sentence_model(
        {"pooling_mode": MODES, "include_prompt": is_pooled},
        *("GELU", "Normalize", "Tanh"),
        first={"max_seq_length": 9, "do_lower_case": True},
        general=PROMPTED | {"truncate_dim": 12},
        width=6 * 64,
    )
    # An empty text has no token to pool here, as the tiny tokenizer ends no text with one.
    assert least_cosine(str(folder), [text for text in TEXTS if text]) > 0.999
