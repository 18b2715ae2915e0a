import numpy as np
import pytest
from scipy.special import expit

net = pytest.importorskip("mlf.baselines.spen_energy")
training = pytest.importorskip("mlf.baselines.spen_training")

rng = np.random.default_rng(0)
X = (rng.normal(size=(12, 6)) * (np.arange(6) != 2)).astype("f")
Y = rng.random((12, 4)) < 0.4
LOCAL, START = rng.normal(size=(2, 12, 4)).astype("f")


def network(size=1.0):
    made = training.Network(X, Y, 5, 0)
    for key in ("a", "h0", "c"):
        made.p[key] += size * np.random.default_rng(1).normal(size=made.p[key].shape)
    return made


@pytest.mark.parametrize("name", training.RATES)
def test_gradients_match_finite_differences(name):
    stage = training.Stage(name, network(), X, Y, 0, 0)
    slopes, present = stage.gradients(np.arange(12))
    p = {key: each.astype(float) for key, each in stage.p.items()}
    if name != "local":
        rival = expit(net.infer(stage.p, stage.starts, stage.starts, stage.Y))

    def loss(p):
        local = net.local_scores(p, X @ p["W"])
        if name == "local":
            return net.log_loss(local, stage.Y)
        return net.hinge_loss(p, local, stage.Y, rival)

    for key, slope in slopes.items():
        direction = np.random.default_rng(2).normal(size=p[key].shape)
        up, down = (loss({**p, key: p[key] + step * direction}) for step in (1e-6, -1e-6))
        along = np.vdot(slope, direction[present] if key == "W" else direction)
        assert along == pytest.approx((up - down) / 2e-6, rel=1e-3, abs=1e-5)
        assert abs(along) > 1e-4


@pytest.mark.parametrize("truth", [None, Y.astype("f")])
def test_inference_follows_the_gradient_and_never_climbs(truth):
    def objective(p, y):
        return net.energy(p, LOCAL, y) - (0 if truth is None else np.square(y - truth).sum(axis=1))

    p, y = network().p, expit(START.astype(float))
    slope = [(objective(p, y + h) - objective(p, y - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    moved = START - net.infer(p, LOCAL, START, truth, steps=1)
    np.testing.assert_allclose(moved, net.STEP_SIZE * np.transpose(slope), atol=1e-5)
    steep = network(100).p
    path = [objective(steep, expit(net.infer(steep, LOCAL, START, truth, n))) for n in range(20)]
    assert np.diff(path, axis=0).max() < 1e-2


def test_without_the_global_term_inference_reaches_the_signs_of_the_local_scores():
    np.testing.assert_array_equal(net.infer(network(0).p, LOCAL, START, steps=5000) > 0, LOCAL > 0)


def test_the_energy_learns_a_rule_between_labels():
    # Exactly one of two labels is on, and the features do not say which.
    rng = np.random.default_rng(3)
    features, first = 0.1 * rng.normal(size=(320, 3)).astype("f"), rng.random(320) < 0.5
    labels = np.c_[first, ~first]
    made = training.Network(features, labels, 5, 0)
    stage = training.Stage("energy", made, features, labels, 0, 0)
    for _ in range(100):
        stage.epoch()
    corners = np.array([[0, 1], [1, 0], [0, 0], [1, 1]], "f")
    energies = net.energy(made.p, np.zeros((4, 2)), corners)
    assert energies[:2].sum() < energies[2:].sum() - 0.1
