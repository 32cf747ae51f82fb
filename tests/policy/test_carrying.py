"""What outlives a change to a file or a new training: aims, the policy and the lineage."""

import numpy as np
import pytest
from support import claims

import demur
from demur.card.promises import Guarantee
from demur.card.schema import MAX_LINEAGE
from demur.export import rebuild
from demur.export.graph.saving import with_card
from demur.policy.carrying import carried_to
from demur.policy.changes import fingerprint
from demur.policy.policy import Policy
from demur.policy.promises import Aim, Promise, Promises
from demur.runtime.model import runner_of
from demur.train import fit

GUARANTEE = Guarantee(
    max_error=0.1,
    class_errors={"pay": 0.05},
    confidence=0.95,
    cost=0.2,
    rows=900,
    rows_hash="0",
    by="region",
    segments=["north"],
)
AIM = Aim(0.1, {"pay": 0.05}, "region", ["north"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


@pytest.fixture(scope="module")
def guaranteed(model_path, tmp_path_factory):
    path, trained = tmp_path_factory.mktemp("guaranteed") / "model.onnx", runner_of(model_path)
    policy = Policy.of(trained.card).steered(0.15, {"pay": 0.1}).certified(GUARANTEE)
    path.write_bytes(with_card(trained, policy.to_card()).content)
    return path


def test_every_bound_is_listed_once_whether_guaranteed_or_aimed_at():
    bounds = Promises(GUARANTEE, Aim(0.1, {"deny": 0.2})).error_bounds()
    assert bounds == [
        Promise(0.1, is_guaranteed=True),
        Promise(0.05, "pay", is_guaranteed=True),
        Promise(0.1, None, "region", "north", is_guaranteed=True),
        Promise(0.05, "pay", "region", "north", is_guaranteed=True),
        Promise(0.2, "deny"),
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"always_review": ["age < 21"]},
        {"prior": {"pay": 0.5}},
        {"cost": 0.4},
        {"review_price": 40, "stake_column": "amount", "unfamiliar": "accept"},
    ],
)
def test_a_void_guarantee_leaves_an_aim_that_survives_export(guaranteed, out, change):
    assert Promises.of(rebuild(guaranteed, out, **change).card) == Promises(aim=AIM)
    assert Promises.of(rebuild(out, out, accept_only=["pay"]).card) == Promises(aim=AIM)


def test_an_aim_changes_no_decision(model_path, guaranteed, out, tmp_path):
    rows, options = claims(300, seed=2), {"review_price": 40, "stake_column": "amount"}
    for more in {"reviewer_error": 0.1}, {"reviewer_error": 0.1, "cost": 0.3}:
        plain = rebuild(model_path, tmp_path / "plain.onnx", unfamiliar="accept", **options, **more)
        aimed = rebuild(guaranteed, out, unfamiliar="accept", **options, **more)
        for given in {}, {"reviewer_error": 0.2}, {"review_price": 5, "mistake_price": 8}:
            expected = plain.predict(rows, **given).cost
            assert aimed.predict(rows, **given).cost == pytest.approx(expected)


def test_a_model_that_is_trained_like_another_keeps_its_aims_and_ancestors(guaranteed, out):
    ruled = rebuild(guaranteed, out, always_review=["age < 21"])
    card = fit(claims(300, seed=3), like=out).card
    assert (Promises.of(card), card.cost) == (Promises(aim=AIM), 0.2)
    assert card.ancestors == [ruled.content_hash, demur.load(guaranteed).content_hash]


def test_a_policy_is_carried_by_name_to_other_classes(guaranteed, model_path, out):
    classes = ["deny", "inspect", "pay"]
    prices = [
        {"actual": a, "predicted": p, "price": 50 if a == "pay" else 20}
        for a in classes
        for p in classes
        if a != p
    ]
    options = {"cost_matrix": prices, "review_price": 4, "stake_column": "value"}
    options |= {"prior": {"pay": 0.6, "deny": 0.2}, "accept_only": ["pay", "inspect"]}
    earlier = rebuild(guaranteed, out, always_review=["desk == vip"], reject_label="ask", **options)
    policy = Policy.of(runner_of(earlier).card).steered(0.3, {"pay": 0.1, "inspect": 0.2})
    trained = demur.load(model_path).card.replace(
        classes=["pay", "new", "deny"], class_prior=[0.4, 0.2, 0.4]
    )
    card = carried_to(trained, policy).to_card()
    assert card.cost_matrix == [[0, 50, 50], [50, 0, 50], [20, 50, 0]]
    assert card.adjusted_prior == pytest.approx([0.6, 0.2, 0.2])
    assert (card.accept_only, card.class_costs, card.reject_label) == (["pay"], {"pay": 0.1}, "ask")
    assert (card.rule_columns, card.stake_column, card.cost) == (["desk"], "value", 0.3)
    assert Promises.of(card) == Promises(aim=AIM)


def test_files_that_decide_alike_have_one_fingerprint(model_path, out):
    card = rebuild(model_path, out, review_price=40, stake_column="value").card
    certified = Policy.of(card).certified(GUARANTEE).to_card()
    assert fingerprint(card) == fingerprint(certified)
    assert fingerprint(card) == fingerprint(rebuild(out, out, reject_label="ask").card)
    changes = [
        {"review_price": 41},
        {"cost": 0.2},
        {"accept_only": ["pay"]},
        {"reviewer_error": 0.1},
    ]
    changed = [rebuild(out, out.with_stem("new"), **change).card for change in changes]
    assert len({fingerprint(each) for each in [card, *changed]}) == 5


def test_a_lineage_is_bounded(model_path):
    card = demur.load(model_path).card
    for generation in range(MAX_LINEAGE + 5):
        card = card.as_child_of(card, str(generation))
    assert card.ancestors == [str(n) for n in np.arange(MAX_LINEAGE + 4, 4, -1)]


def test_a_change_to_a_card_is_validated(model_path):
    card = demur.load(model_path).card
    for change in {"cost": 2}, {"accept_only": ["nobody"]}, {"adjusted_prior": [1.0]}:
        with pytest.raises(ValueError, match="validation error"):
            card.replace(**change)
