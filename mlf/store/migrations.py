"""From the parts of an older model file to today's: one function for each version."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlf.store import format_3, format_4  # noqa: F401  (the first declares a stored class)
from mlf.store.parts import Part, map_parts


def migrate(model: Part, version: int) -> Part:
    for step in MIGRATIONS[version - 1 :]:
        model = map_parts(step, model)
    return model


def _from_1(part: Part) -> Part:
    """In version 1, a tagger's one featurizer held the settings and the fields of all blocks."""
    state = dict(part.state)
    if part.name == "Tagger":
        old = state.pop("featurizer").state
        given = state["settings"] or {}
        names = ("language", "weighting", "lead", "word_pairs", "min_count", "standardize")
        state |= {name: given.get(name) for name in names}
        state |= {"classifier": None, "classifier_": state["classifier"]}
        state |= {"stop_words": True, "characters": False}
        state["featurizer_"] = _blocks(old)
    if part.name == "GFMClassifier":
        state["support"] = "on"
    if part.name == "AutoClassifier":
        state["support"] = "on"
    if part.name == "BinaryRelevance":
        state["scheduler"] = None
    return Part(part.name, state)


def _blocks(old: dict[str, Any]) -> Part:
    inputs = {
        "layout": old["layout_"],
        "has_text": old["reads_text_"],
        "columns": old["columns_"],
        "indices": old.get("indices_"),
        "first_index": old["first_index_"],
        "n_numbered": old["n_inputs_"],
    }
    blocks, n_terms, scaled = [], len(old["terms_"]), old["scaled_"]
    numbers, others = np.flatnonzero(scaled), np.flatnonzero(~scaled)
    if old["reads_text_"]:
        words = {
            "language": old["language"],
            "stop_words": old["stop_words_"],
            "lead": old["lead"] or 0.0,
            "terms": old["terms_"],
            "idf": {"tfidf": old["idf_"], "counts": None}[old["weighting"]],
        }
        blocks.append(Part("Words", words))
    if len(numbers):
        scaling = {"mean": old["mean_"], "scale": old["scale_"], "standardize": old["standardize"]}
        blocks.append(Part("Numbers", {"columns": numbers, **scaling}))
    if len(others):
        blocks.append(Part("Categories", {"columns": others}))
    state = {
        "inputs": Part("Inputs", inputs),
        "blocks": blocks,
        "places": np.r_[np.arange(n_terms), n_terms + numbers, n_terms + others],
        "dense": not old["reads_text_"] and bool(old["dense_"] or scaled.all()),
    }
    return Part("Featurizer", state)


def _from_2(part: Part) -> Part:
    """Up to version 2, a CBM always scaled its penalties, and its mode could always be empty.

    No model held a precision curve or an encoder.
    """
    added: dict[str, dict[str, Any]] = {
        "BernoulliMixture": {"scale_penalty": True},
        "Mixture": {"never_empty": False},
        "MicroFClassifier": {"curve_": None} if "coef_" in part.state else {},
        "AutoClassifier": dict.fromkeys(("encoder", "fine_tune", "epochs", "max_length", "device")),
    }
    return Part(part.name, part.state | added.get(part.name, {}))


def _from_3(part: Part) -> Part:
    """Up to version 3, `auto` and the tree each had their own second stage and evidence."""
    state = dict(part.state)
    if part.name in ("Stack", "Tree"):
        first = dict(state.pop("first").state) if part.name == "Stack" else state
        context, second = first.pop("context").state, {"window": first.pop("window")}
        second |= {"rescorer": state.pop("rescorer"), "pooled": state.pop("pooled", 0.0)}
        voters = context["voters"].state
        shares = (context["counts"] + 0.5) / voters["labels"].shape[0]
        together = Part("Cooccurrence", {"shares": shares, "together": context["together"]})
        own = Part("Ensemble" if part.name == "Stack" else "TreeStage", first)
        evidence = [together, Part("Votes", voters)]
        return Part("TwoStageModel", {"first": own, "evidence": evidence, **second})
    if part.name == "Tagger":
        state |= {"duplicates": None, "partial": None, "taxonomy": None, "taxonomy_": None}
    return Part(part.name, state)


def _from_4(part: Part) -> Part:
    for step in format_4.STEPS:
        part = step(part)
    return part


MIGRATIONS: tuple[Callable[[Part], Part], ...] = (_from_1, _from_2, _from_3, _from_4)
