"""Each trouble is found in data built to have it, and not in data without it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import make_world

import fieldmark as fm
from fieldmark import troubles
from fieldmark.adaptation.hubness import attraction
from fieldmark.names import find
from fieldmark.troubles.scored import Unseen
from fieldmark.troubles.scores import occurrences, skewness
from fieldmark.troubles.traits import _held_out_errors

WORLD = make_world(n_seen=40, n_unseen=16, n_traits=10)


def worries(model, world):
    return [each.name for each in troubles.diagnose(model, world.X_test, world.y_test) if each.worry]


def fit(world, method=fm.ESZSL, pool=None, **options):
    return method(world.classes, **options).fit(world.X, world.y, unlabeled=pool)


def with_traits(world, traits):
    return replace(world, classes=fm.ClassSet(world.classes.names, traits))


def shifted_world(world=WORLD):
    """Every class lies away from where its traits point."""
    rng = np.random.default_rng(0)
    moves = 0.9 * rng.normal(size=(len(world.classes), 32)).astype(np.float32)
    X, X_test = (
        rows + moves[find(y, world.classes.names)]
        for rows, y in [(world.X, world.y), (world.X_test, world.y_test)]
    )
    return replace(world, X=X, X_test=X_test)


def test_a_sound_model_has_no_troubles():
    found = troubles.diagnose(fit(WORLD, fm.Gaussian), WORLD.X_test, WORLD.y_test)
    assert [each.name for each in found] == [
        "seen-class bias", "hubness", "domain shift", "semantic loss", "weak transfer"
    ]  # fmt: skip
    assert all(each.value is not None and not each.worry for each in found)


def test_without_unseen_rows_nothing_is_measured():
    found = troubles.diagnose(fit(WORLD), WORLD.X, WORLD.y)
    assert all(each.value is None and not each.worry and "needs" in each.finding for each in found)


def test_seen_class_bias_and_the_offset():
    world = shifted_world()
    raw, offset = (fit(world, calibrate=calibrate) for calibrate in (False, True))
    assert "seen-class bias" in worries(raw, world)
    before, after = (troubles.seen_bias(model, world.X_test, world.y_test) for model in (raw, offset))
    assert abs(after) < 20 < before


class Hubbed(fm.ESZSL):
    """Its last class is near to everything."""

    def scores(self, weights, X):
        scores = super().scores(weights, X)
        scores[:, -1] += 2 * scores.std(axis=1)
        return scores


@pytest.mark.parametrize("remedy", ["csls", "inverted-softmax"])
@pytest.mark.parametrize("pool", [None, WORLD.X_test], ids=["training rows", "pool"])
def test_hubness_and_stored_biases(remedy, pool):
    raw, cured = fit(WORLD, Hubbed), fit(WORLD, Hubbed, pool, hubness=remedy)
    assert "hubness" in worries(raw, WORLD)
    assert troubles.hubness(raw, WORLD.X_test, WORLD.y_test) > 2
    hub = raw.fitted_.classes.names[-1]
    before, after = ((model.predict(WORLD.X_test) == hub).mean() for model in (raw, cured))
    assert after < 0.9 * before
    assert WORLD.metrics(cured).zsl > WORLD.metrics(raw).zsl + 5


def test_hub_figures_by_hand():
    # Class 0 has three rows and takes those of class 1 as well.
    unseen = Unseen(None, np.array([0, 0, 0, 1, 2]), np.eye(3)[[0, 0, 0, 0, 2]], np.arange(3))
    np.testing.assert_allclose(occurrences(unseen, 1), [2, 0, 1])
    assert skewness(np.array([0, 0, 3])) == pytest.approx(2**-0.5)
    assert skewness(np.ones(3)) == 0
    scores = np.array([[0, 2], [np.log(3), -np.inf]])
    np.testing.assert_allclose(attraction("inverted-softmax", scores), [np.log(4), 2])
    np.testing.assert_allclose(attraction("csls", scores), [np.log(3) / 4, 1])


def test_domain_shift_and_the_pool():
    world = shifted_world(make_world(n_seen=48, n_unseen=40, n_traits=10))
    X_test = world.X_test
    assert "domain shift" in worries(fit(world), world)
    before, after = (
        troubles.domain_shift(fit(world, pool=pool), X_test, world.y_test) for pool in (None, X_test)
    )
    assert after < before - 5


def test_means_of_few_rows_that_do_worse_than_the_model_are_no_shift():
    world = make_world(noise=1.5, n_unseen=12)
    few = np.arange(len(world.y_test)) % 20 < 3
    shift = troubles.diagnose(fit(world), world.X_test[few], world.y_test[few])[2]
    assert shift.value == 0 and "would not help" in shift.finding


def test_semantic_loss_names_the_traits_that_seen_classes_share():
    rng = np.random.default_rng(0)
    traits = WORLD.classes.traits.copy()
    traits[:40, :5] = 0.5
    looks = (traits - 0.5) @ rng.normal(size=(10, 32))
    X, X_test = (
        looks[find(y, WORLD.classes.names)] + 0.5 * rng.normal(size=(len(y), 32))
        for y in (WORLD.y, WORLD.y_test)
    )
    world = replace(with_traits(WORLD, traits), X=X, X_test=X_test)
    model = fit(world)
    assert "semantic loss" in worries(model, world)
    assert troubles.semantic_loss(model, X_test, world.y_test) > 10
    assert troubles.semantic_loss(fit(WORLD), WORLD.X_test, WORLD.y_test) < 1
    np.testing.assert_allclose(list(troubles.untaught_traits(model).values()), [1] * 5 + [0] * 5, atol=0.05)


def test_weak_transfer_names_the_traits_that_do_not_show():
    unrelated = np.random.default_rng(1).random((56, 30))
    world = with_traits(WORLD, np.hstack([WORLD.classes.traits, unrelated]))
    model = fit(world)
    explained = list(troubles.trait_transfer(model, world.X_test, world.y_test).values())
    assert min(explained[:10]) > 0.4 and np.mean(explained[10:]) < 0
    assert "weak transfer" in worries(model, world)
    assert troubles.weak_transfer(fit(WORLD), WORLD.X_test, WORLD.y_test) == 0


def test_held_out_errors_are_those_of_refitting():
    rng = np.random.default_rng(0)
    means, targets = rng.normal(size=(9, 4)), rng.normal(size=(9, 2))
    # Targets that are pure noise get the strongest penalty.
    penalty = 10 * ((means[:8] - means[:8].mean(axis=0)) ** 2).sum() / 4
    expected = []
    for row in range(9):
        others = np.setdiff1d(np.arange(8), row)
        expected.append(
            targets[row] - Ridge(penalty).fit(means[others], targets[others]).predict(means[[row]])[0]
        )
    np.testing.assert_allclose(_held_out_errors(means, targets, 8), expected)
