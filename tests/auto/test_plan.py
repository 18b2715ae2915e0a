"""The plan is a pure function of a few facts, so these tests train nothing."""

from dataclasses import fields

import pytest

from mlf.auto.facts import EncoderFacts, Facts, Request
from mlf.auto.plan import Tuning, make_plan
from mlf.errors import InputError

TEXT = ("tf-idf", "unit length", "plain", "features", "supervised tf-idf")
TABLE = ("standardised", "plain", "features", "table", "kernel")
ENCODED = {"views": (*TEXT, "embeddings"), "has_tokens": True}
CHEAP, COSTLY = {"operations": 1e12}, {"operations": 1e15}


def plan(tuning=None, **given):
    asked = {f.name: given.pop(f.name) for f in fields(Request) if f.name in given}
    if tuning is not None:
        given = ENCODED | given | {"encoder": EncoderFacts(**tuning)}
        asked["encoder"] = "any"
    usual = {"n_rows": 2000, "n_labels": 20, "views": TEXT, "has_label_text": True}
    return make_plan(Facts(request=Request(**asked), **usual | given))


@pytest.mark.parametrize(
    ("facts", "members", "n_folds", "traits"),
    [
        ({}, "br crf neighbours votes", 5, "searches is_pooled"),
        ({"n_rows": 50_000}, "br crf neighbours votes", 2, "searches is_pooled"),
        (
            {"n_rows": 50_000, "out_of_fold": True},
            "br crf neighbours votes",
            5,
            "searches is_pooled",
        ),
        ({"views": TABLE}, "br crf forest", 5, "searches is_pooled"),
        ({"known_share": 0.1}, "br neighbours votes", 5, "searches"),
        ({"support": "off"}, "br neighbours votes", 5, "searches"),
        ({"is_weighted": True}, "br neighbours votes", 5, "searches is_pooled"),
        ({"is_partial": True}, "br votes", 5, "searches"),
        ({"n_labels": 700}, "neighbours tree votes", 5, "searches"),
        ({"n_labels": 700, "is_partial": True}, "tree votes", 5, "searches"),
        ({"n_labels": 1501, "n_rows": 90_000}, "tree votes", 1, "is_sparse"),
        ({"n_labels": 1501, "is_partial": True}, "tree votes", 3, "is_sparse"),
        ({"n_labels": 1501, "support": "on"}, "neighbours tree votes", 5, "searches is_pooled"),
        ({"tree": {"branching": 9}, "support": "off"}, "tree votes", 5, "is_sparse"),
        ({"recorded": {"crf on tf-idf": {}, "br on gone": {}}}, "crf", 2, "is_pooled"),
        ({"recorded": {"neighbours on tf-idf": {}}}, "br", 2, "is_pooled"),
        ({"n_rows": 4}, "br label text", 0, ""),
        ({"n_rows": 4, "has_label_text": False}, "br", 0, ""),
        ({"n_rows": 0}, "label text", 0, ""),
        ({"n_rows": 0, "n_labels": 30_000}, "label text", 0, "is_sparse"),
    ],
)
def test_members_and_folds(facts, members, n_folds, traits):
    found = plan(**facts)
    assert " ".join(sorted({trial.member.name for trial in found.trials})) == members
    assert found.n_folds == n_folds
    names = ("searches", "is_pooled", "is_sparse")
    assert " ".join(name for name in names if getattr(found, name)) == traits


@pytest.mark.parametrize(
    ("encoder", "facts", "tuning"),
    [
        (COSTLY, {}, Tuning(1, False)),
        (COSTLY | {"has_gpu": True}, {}, Tuning(5, False)),
        (COSTLY, {"out_of_fold": True}, Tuning(5, False)),
        (CHEAP, {}, Tuning(5, False)),
        (CHEAP, {"fine_tune": False}, None),
        (CHEAP, {"n_rows": 30}, None),
        (CHEAP, {"n_labels": 1501}, None),
        (CHEAP, {"recorded": {"br on embeddings": {}}}, None),
        (CHEAP | {"is_tied": True}, {"n_rows": 30}, Tuning(5, True)),
        (COSTLY | {"is_tied": True}, {"n_rows": 300}, Tuning(0, True)),
        (COSTLY | {"is_tied": True}, {"n_rows": 300, "has_other_columns": True}, Tuning(1, False)),
        (CHEAP | {"is_tied": True}, {"n_rows": 0}, Tuning(0, True)),
        ({"seconds": 30, "least_seconds": 5}, {"budget": 9, "seconds_left": 100}, (2, 60)),
        ({"seconds": 300, "least_seconds": 5}, {"budget": 9, "seconds_left": 100}, (1, 70)),
        ({"seconds": 300, "least_seconds": 90}, {"budget": 9, "seconds_left": 100}, None),
    ],
)
def test_fine_tuning(encoder, facts, tuning):
    expected = Tuning(tuning[0], False, tuning[1]) if isinstance(tuning, tuple) else tuning
    assert plan(encoder, **facts).tuning == expected


def test_many_labels_keep_the_encoders_embeddings():
    assert "embeddings" in {trial.view for trial in plan(CHEAP, n_labels=1501).trials}


def test_a_shorter_budget_never_plans_more():
    plans = [plan(n_rows=20_000, budget=s, seconds_left=s, fit_seconds=2) for s in (1, 30, 1e4)]
    assert [each.n_rows for each in plans] == [1500, 6375, 20_000]
    assert [each.is_cut_short for each in plans] == [True, True, False]


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"encoder": "any"}, "reads texts"),
        ({"n_rows": 0, "has_label_text": False}, "no rows"),
        ({"support": "on", "is_partial": True}, "no whole sets"),
        ({"support": "on", "n_rows": 0}, "no support"),
    ],
)
def test_only_the_impossible_is_refused(facts, cause):
    with pytest.raises(InputError, match=cause):
        plan(**facts)
