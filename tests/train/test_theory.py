"""The results of Ni et al. (2019), checked on the functions that training uses."""

import math

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from demur.card.links import SWITCHABLE_LOSSES
from demur.train._objectives import OBJECTIVES, accepts, best_guess, probabilities

# The least value that the logistic loss takes on a mistake is ln 2, once for each factor.
REJECTOR_SCALES = {
    "apc-logistic": math.log(2),
    "apc-exponential": 1,
    "mpc-logistic": math.log(2) ** 2,
}
# Excess 0-1-c risk <= factor * sqrt(excess surrogate risk): 2C in Theorem 7, sqrt 2 in Theorem 8.
FACTORS = {
    "ce": math.sqrt(2),
    "ova-logistic": math.sqrt(2),
    "ova-exponential": math.sqrt(2),
    "ova-squared": 1,
    "ova-squared-hinge": 1,
}
INVERSE_LINKS = {
    "softmax": torch.log,
    "logistic": torch.logit,
    "exponential": lambda eta: eta.logit() / 2,
    "squared": lambda eta: 2 * eta - 1,
}


def random_eta(rng, n_rows, n_classes, floor=1e-4):
    eta = rng.dirichlet(np.full(n_classes, 0.4), n_rows) + floor
    return torch.tensor(eta / eta.sum(1, keepdims=True))


def pointwise_risk(loss, outputs, eta, cost=0.0, beta=0.0):
    labels = torch.arange(eta.shape[1])[:, None].expand(-1, len(eta))
    per_label = OBJECTIVES[loss].per_row(outputs.expand(len(labels), -1, -1), labels, cost, beta)
    return (eta.T * per_label).sum(0)


def minimiser(loss, eta, cost=0.0, beta=0.0):
    """The outputs with the least pointwise risk, found with no help from the closed forms."""
    shape = len(eta), OBJECTIVES[loss].n_outputs(eta.shape[1])

    def value_and_gradient(flat):
        outputs = torch.tensor(flat.reshape(shape), requires_grad=True)
        risk = pointwise_risk(loss, outputs, eta, cost, beta).sum()
        return risk.item(), torch.autograd.grad(risk, outputs)[0].numpy().ravel()

    start, options = np.zeros(math.prod(shape)), {"ftol": 1e-15, "gtol": 1e-9}
    best = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return torch.tensor(best.x.reshape(shape))


@pytest.mark.parametrize("loss", SWITCHABLE_LOSSES)
@pytest.mark.parametrize("n_classes", [2, 3, 8])
def test_the_minimiser_gives_back_eta_and_so_chows_rule(loss, n_classes):
    link = OBJECTIVES[loss].link
    eta = random_eta(np.random.default_rng(1), 30, n_classes, floor=0.003)
    scores = minimiser(loss, eta)
    torch.testing.assert_close(probabilities(link, scores), eta, atol=1e-5, rtol=0)
    assert best_guess(link, scores).equal(eta.argmax(1))
    for cost in (0.05, 0.2, 0.4):
        assert accepts(link, scores, cost).equal(eta.amax(1) > 1 - cost)


def test_the_hinge_minimiser_tells_only_whether_eta_exceeds_a_half():
    eta = torch.tensor([[0.6, 0.3, 0.1], [0.9, 0.05, 0.05], [0.4, 0.3, 0.3]]).double()
    grid = torch.cartesian_prod(*[torch.linspace(-2, 2, 17).double()] * 3)
    for row in eta:
        best = grid[pointwise_risk("ova-hinge", grid, row.expand(len(grid), -1)).argmin()]
        assert best.equal((row - 0.5).sign())


def count_violations(loss, n_classes, threshold_error=0.0):
    """How many random (eta, scores, cost) break the excess risk bound."""
    rng, n_rows = np.random.default_rng(2), 5000
    link = OBJECTIVES[loss].link
    eta = random_eta(rng, n_rows, n_classes)
    cost = torch.tensor(rng.uniform(0.01, 0.49, n_rows))
    best = INVERSE_LINKS[link](eta)
    # The bound is tight only near the best scores, so the noise spans many sizes.
    noise = 10 ** rng.uniform(-3, 1, (n_rows, 1)) * rng.normal(size=eta.shape)
    scores = best + torch.tensor(noise)

    error = 1 - eta[torch.arange(n_rows), best_guess(link, scores)]
    risk = error.where(accepts(link, scores, cost + threshold_error), cost)
    excess = risk - torch.minimum(cost, 1 - eta.amax(1))
    surrogate_excess = pointwise_risk(loss, scores, eta) - pointwise_risk(loss, best, eta)
    assert surrogate_excess.min() > -1e-12
    assert (excess > 0).sum() > 20
    return (excess > FACTORS[loss] * surrogate_excess.clamp(min=0).sqrt() + 1e-9).sum()


@pytest.mark.parametrize("loss", SWITCHABLE_LOSSES)
@pytest.mark.parametrize("n_classes", [2, 3, 8])
def test_the_bounds_of_theorems_7_and_8_hold(loss, n_classes):
    assert count_violations(loss, n_classes) == 0


@pytest.mark.parametrize("loss", SWITCHABLE_LOSSES)
@pytest.mark.parametrize("threshold_error", [-0.02, 0.02])
def test_a_slightly_wrong_threshold_breaks_the_bounds(loss, threshold_error):
    assert count_violations(loss, 3, threshold_error) > 0


def boundary(n_classes, cost):
    """The two extremes of max eta = 1 - cost: the rest spread evenly, and all on one class."""
    even = [1 - cost] + [cost / (n_classes - 1)] * (n_classes - 1)
    lumped = [1 - cost, cost] + [0] * (n_classes - 2)
    return torch.tensor([even, lumped], dtype=torch.float64)


@pytest.mark.parametrize("loss", REJECTOR_SCALES)
@pytest.mark.parametrize(("n_classes", "cost"), [(2, 0.2), (3, 0.05), (8, 0.2), (8, 0.4)])
def test_each_beta_puts_the_best_rejector_at_zero_on_its_own_extreme(loss, n_classes, cost):
    betas = OBJECTIVES[loss].betas(n_classes, cost)
    for name, eta in zip(["acc", "rej"], boundary(n_classes, cost), strict=True):
        near = betas[name] * torch.tensor([0.99, 1, 1.01], dtype=torch.float64)
        below, at, above = minimiser(loss, eta.expand(3, -1), cost, near)[:, -1]
        assert below < -1e-4 < -1e-5 < at < 1e-5 < 1e-4 < above


@pytest.mark.parametrize("loss", REJECTOR_SCALES)
@pytest.mark.parametrize("cost", [0.05, 0.2, 0.4])
def test_acc_equals_rej_only_for_two_classes(loss, cost):
    betas = OBJECTIVES[loss].betas
    assert betas(2, cost)["acc"] == betas(2, cost)["rej"]
    for n_classes in range(3, 30):
        acc, rej, mean = (betas(n_classes, cost)[name] for name in ("acc", "rej", "mean"))
        assert acc > rej + 0.5
        assert mean == pytest.approx((acc + rej) / 2)


@pytest.mark.parametrize("loss", REJECTOR_SCALES)
def test_acc_errs_only_by_accepting_and_rej_only_by_rejecting(loss):
    eta, cost = random_eta(np.random.default_rng(3), 200, 4, floor=0.003), 0.3
    chow = eta.amax(1) > 1 - cost
    betas = OBJECTIVES[loss].betas(4, cost)
    with_acc = accepts("rejector", minimiser(loss, eta, cost, betas["acc"]), cost)
    with_rej = accepts("rejector", minimiser(loss, eta, cost, betas["rej"]), cost)
    assert with_acc[chow].all()
    assert with_acc[~chow].any()
    assert not with_rej[~chow].any()
    assert not with_rej[chow].all()


@pytest.mark.parametrize(("loss", "scale"), REJECTOR_SCALES.items())
@pytest.mark.parametrize("n_classes", [2, 5])
def test_apc_and_mpc_bound_the_0_1_c_loss_from_above(loss, scale, n_classes):
    rng, n_rows = np.random.default_rng(4), 5000
    sizes = 10 ** rng.uniform(-3, 2, (n_rows, 1))
    outputs = torch.tensor(sizes * rng.normal(size=(n_rows, n_classes + 1)))
    labels = torch.tensor(rng.integers(n_classes, size=n_rows))
    cost = torch.tensor(rng.uniform(0.01, 0.49, n_rows))
    beta = torch.tensor(rng.uniform(0.1, 20, n_rows))

    wrong = (best_guess("rejector", outputs) != labels).double()
    actual = wrong.where(accepts("rejector", outputs, cost), cost)
    surrogate = OBJECTIVES[loss].per_row(outputs, labels, cost, beta)
    assert (surrogate / scale >= actual).all()
    if scale != 1:
        assert (surrogate < actual).any()
