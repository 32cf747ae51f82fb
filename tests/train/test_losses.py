import math

import pytest
import torch
from torch.nn import functional

from demur.card.links import LINKS
from demur.common.errors import InputError
from demur.train import losses
from demur.train._objectives import OBJECTIVES, accepts, best_guess, probabilities


def logistic(z):
    return math.log(1 + math.exp(-z))


def exponential(z):
    return math.exp(-z)


# Written out for scores (0.5, 1.5, -2), label 0, r = 0.25, cost 0.2 and beta 3.
BY_HAND = {
    "ce": math.log(math.exp(0.5) + math.exp(1.5) + math.exp(-2)) - 0.5,
    "ova-logistic": logistic(0.5) + logistic(-1.5) + logistic(2),
    "ova-exponential": exponential(0.5) + exponential(-1.5) + exponential(2),
    "ova-squared": 0.5**2 + 2.5**2 + 1,
    "ova-squared-hinge": 0.5**2 + 2.5**2,
    "ova-hinge": 0.5 + 2.5,
    "apc-logistic": logistic(-1.25) + logistic(2.25) + 0.2 * logistic(0.75),
    "apc-exponential": exponential(-1.25) + exponential(2.25) + 0.2 * exponential(0.75),
    "mpc-logistic": (logistic(-1) + logistic(2.5)) * logistic(-0.25) + 0.2 * logistic(0.75),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_every_named_loss_has_an_objective_with_its_link():
    assert {name: objective.link for name, objective in OBJECTIVES.items()} == LINKS


def test_the_public_names_are_fixed():
    assert set(losses.__all__) == {
        *("cross_entropy", "ova", "apc", "mpc"),
        *("apc_betas", "mpc_betas", "probabilities"),
    }


@pytest.mark.parametrize("loss", OBJECTIVES)
def test_a_loss_equals_its_formula(loss):
    objective = OBJECTIVES[loss]
    outputs = torch.tensor([[0.5, 1.5, -2, 0.25]])[:, : objective.n_outputs(3)]
    value = objective.per_row(outputs, torch.tensor([0]), 0.2, 3.0)
    assert value.tolist() == pytest.approx([BY_HAND[loss]], rel=1e-6)


def test_cross_entropy_agrees_with_torch():
    scores, labels = torch.randn(20, 5), torch.randint(5, (20,))
    expected = functional.cross_entropy(scores, labels, reduction="none")
    torch.testing.assert_close(losses.cross_entropy(scores, labels), expected)


@pytest.mark.parametrize("loss", OBJECTIVES)
@pytest.mark.parametrize("label_shape", [(6,), (1, 6), (3, 6)])
def test_members_may_have_their_own_labels_costs_and_betas(loss, label_shape):
    objective = OBJECTIVES[loss]
    outputs = torch.randn(3, objective.n_outputs(4), 6).mT
    labels = torch.randint(4, label_shape)
    costs, betas = torch.rand(3, 1), torch.rand(3, 1) + 1
    members = zip(outputs, labels.expand(3, 6), costs, betas, strict=True)
    apart = [objective.per_row(g.contiguous(), y, c.item(), b.item()) for g, y, c, b in members]
    torch.testing.assert_close(objective.per_row(outputs, labels, costs, betas), torch.stack(apart))


@pytest.mark.parametrize("loss", OBJECTIVES)
def test_gradients_match_finite_differences_on_both_sides_of_the_exponent_cap(loss):
    objective = OBJECTIVES[loss]
    outputs = torch.randn(8, objective.n_outputs(3), dtype=torch.float64)
    outputs[4:] *= 12
    labels = torch.randint(3, (8,))
    assert torch.autograd.gradcheck(
        lambda g: objective.per_row(g, labels, 0.2, 3.0), outputs.requires_grad_(), atol=1e-3
    )


@pytest.mark.parametrize("loss", OBJECTIVES)
@pytest.mark.parametrize("size", [5.0, 10.0, 100.0, 1e8])
def test_a_huge_mistake_has_a_finite_loss_and_a_gradient_that_corrects_it(loss, size):
    objective = OBJECTIVES[loss]
    outputs = torch.tensor([[-size, size, 0, size]])[:, : objective.n_outputs(3)].requires_grad_()
    value = objective.per_row(outputs, torch.tensor([0]), 0.2, 3.0)
    (gradient,) = torch.autograd.grad(value.sum(), outputs)
    assert value.isfinite().all()
    assert gradient.square().isfinite().all()
    assert gradient[0, 0] < -0.5
    assert gradient[0, 1] > 0.5


@pytest.mark.parametrize("link", ["softmax", "logistic", "exponential", "squared"])
def test_probabilities_stay_between_0_and_1(link):
    estimates = losses.probabilities(torch.tensor([[-1e30, -3, 0, 3, 1e30]]), link=link)
    assert estimates.min() == 0
    assert estimates.max() == 1


@pytest.mark.parametrize("link", sorted(set(LINKS.values())))
def test_a_tie_or_a_nan_is_rejected(link):
    rows = torch.tensor([[0, 0], [math.nan, 9], [-9, 9]])
    assert accepts(link, rows, 0.5).tolist() == [False, False, True]


def test_a_learned_rejector_decides_alone_and_is_never_the_best_guess():
    rows = torch.tensor([[0.1, 0.2, 5], [9, -9, -0.1]])
    assert accepts("rejector", rows, 0.2).tolist() == [True, False]
    assert best_guess("rejector", rows).tolist() == [1, 0]
    assert probabilities("rejector", rows) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g, y: losses.ova(g, y, phi="cubic"), "`phi` must be one of .* got 'cubic'"),
        (lambda g, y: losses.apc(g, g[:, 0], y, cost=0.1, beta=1, phi="hinge"), "got 'hinge'"),
        (lambda g, y: losses.ova(g, y[:, None]), r"labels must .* \(4,\), got \(4, 1\)"),
        (lambda g, y: losses.cross_entropy(g, y[:3]), r"labels must .* got \(3,\)"),
        (lambda g, y: losses.mpc(g, g[:, :1], y, cost=0.1, beta=1), r"rejector .* got \(4, 1\)"),
        (lambda g, y: losses.probabilities(g, link="hinge"), "`link` must be one of"),
        (lambda g, y: losses.apc_betas(3, 0), "cost above 0 and below 1, got 0"),
        (lambda g, y: losses.mpc_betas(1, 0.1), "at least 2, got 1"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(torch.zeros(4, 3), torch.zeros(4, dtype=torch.int64))
