"""From format 4 to 5: one structure for `auto`'s models, named inputs, and privacy.

Each function takes a part whose own parts have been migrated already.
"""

from typing import Any

import numpy as np

from mlf.second_stage.pairs import N_STANDING
from mlf.store.parts import Part, map_parts


def with_one_ensemble(part: Part) -> Part:
    """A lone tree had a first stage of its own, and format 1 had a pool without a second stage."""
    state = part.state
    if part.name == "TreeStage":
        tree = Part("TreeMember", {"nodes": state["nodes"], "beam_width": state["beam_width"]})
        member = Part("Viewed", {"view": state["view"], "model": tree})
        return Part("Ensemble", {"members": [member], "view": state["view"], "is_sparse": True})
    if part.name == "Pool":
        n_models, n_labels = len(state["members"]) + 1, state["support"].state["sets"].shape[1]
        window = {"n_labels": n_labels, "n_candidates": 1, "largest": 1, "allows_empty": False}
        idle = {
            "weights": np.zeros(n_models + N_STANDING, np.float32),
            "intercept": 0.0,
            "by_label": np.zeros((n_labels, n_models + 2), np.float32),
        }
        second = {"window": Part("Window", window), "rescorer": Part("Rescorer", idle)}
        first = Part("Ensemble", state)
        return Part("TwoStageModel", {"first": first, "evidence": [], **second, "pooled": 1.0})
    return part


def with_every_word(part: Part) -> Part:
    """No identifier was masked, and no word was hashed."""
    added: dict[str, dict[str, Any]] = {
        "Featurizer": {"masks": False, "min_count": 1},
        "Words": {"n_buckets": 0},
    }
    return Part(part.name, part.state | added.get(part.name, {}))


def with_records(part: Part) -> Part:
    """Single rows voted, and so more of them; no model had a held-out record or a profile."""
    if part.name == "Votes":
        return Part(part.name, part.state | {"n_few": 10, "n_many": 50, "effort": 60_000})
    if part.name == "MicroFClassifier" and "coef_" in part.state:
        return Part(part.name, part.state | {"record_": None})
    if part.name == "Tagger" and "classifier_" in part.state:
        return Part(part.name, part.state | {"profile_": None})
    return part


def with_labels_that_had_rows(part: Part) -> Part:
    """A tagger did not say which they were. Where its classifier does not either, none counts."""
    if part.name != "Tagger":
        return part
    state = part.state | {"empty": None}
    if "classifier_" in state:
        found: list[Part] = []
        map_parts(found.append, state["classifier_"])
        rowless = [each.state["rowless"] for each in found if each.name == "LabelText"]
        state["had_rows_"] = ~rowless[0] if rowless and state["taxonomy_"] else None
    return Part(part.name, state)


def with_named_inputs(part: Part) -> Part:
    """Tokens were columns among the features, and embeddings followed the last column."""
    state = dict(part.state)
    if part.name == "EncoderClassifier" and "model_" in state:
        state["n_features_in_"] = 0
    elif part.name == "GFMClassifier" and "estimator_" in state:
        state["n_features_in_"] = state["estimator_"].state["n_features_in_"]
    elif part.name == "AutoClassifier" and getattr(state.get("model_"), "name", "") == "Encoded":
        state["n_features_in_"] -= len(state["model_"].state["tokens"])
        state["model_"] = _encoded(state["model_"].state, state["n_features_in_"])
    elif part.name == "Tagger" and "featurizer_" in state:
        state["featurizer_"], columns = _without_token_columns(state["featurizer_"].state)
        if state["kept_"] is not None:
            state["kept_"] = np.delete(state["kept_"], columns)
    return Part(part.name, state)


def _without_token_columns(old: dict[str, Any]) -> tuple[Part, Any]:
    """Return the featurizer, and the columns that were tokens."""
    blocks, places = old["blocks"], old["places"]
    names = [block.name for block in blocks]
    if "Tokens" not in names:
        return Part("Featurizer", old), []
    at = names.index("Tokens")
    # Only blocks of the data's own columns followed.
    end = len(places) - sum(len(block.state["columns"]) for block in blocks[at + 1 :])
    own = np.arange(end - blocks[at].state["length"], end)
    others = np.argsort(np.argsort(np.delete(places, own))).astype(np.int32)
    new = {"blocks": blocks[:at] + blocks[at + 1 :], "places": others, "tokenizer": blocks[at]}
    return Part("Featurizer", old | new), places[own]


def _encoded(old: dict[str, Any], n_features: int) -> Part:
    stack, encoder = old["stack"], old["encoder"]
    if encoder is None:
        return stack
    first = stack.state["first"].state
    first["members"] = [_on_its_input(member.state, n_features) for member in first["members"]]
    first["view"] = _narrowed(first["view"], n_features)
    network = encoder.state["network"] if encoder.name == "Tuned" else encoder
    if blend := old.get("blend"):
        parts = {"stack": stack, "decoder": old["decoder"], "tuned": encoder}
        stack = Part("Blend", blend.state | parts | {"support": first["support"]})
    encoded = Part("Encoded", {"network": network, "model": stack})
    if not (joined := old.get("joined")):
        return encoded
    both = Part("Stacked", {"model": encoded}), Part("FineTuned", {"tuned": encoder})
    members = [Part("Viewed", {"view": None, "model": model, "input": "all"}) for model in both]
    joined.state["first"].state.update(members=members, view=None)
    return joined


def _on_its_input(member: dict[str, Any], n_features: int) -> Part:
    view, model = member["view"], member["model"]
    if view.name == "Standardised" and view.state["columns"].min() >= n_features:
        return Part("Viewed", {"view": None, "model": model, "input": "embeddings"})
    if view.name == "Rescaled" and len(view.state["weights"]) > n_features:
        linear = model.state["linear"].state  # the blank model of a tagger without rows
        linear["coef"] = linear["coef"][:, :n_features]
    return Part("Viewed", {"view": _narrowed(view, n_features), "model": model})


def _narrowed(view: Part, n_features: int) -> Part:
    if view.name != "Rescaled":
        return view
    kept = {key: view.state[key][:n_features] for key in ("weights", "groups")}
    return Part(view.name, view.state | kept)


STEPS = (
    with_one_ensemble,
    with_every_word,
    with_records,
    with_labels_that_had_rows,
    with_named_inputs,
)
