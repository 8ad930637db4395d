"""Fitting with a pool of unlabelled rows."""

from dataclasses import replace

import numpy as np
import pytest
from support import make_world

import fieldmark as fm
from fieldmark.adaptation.clusters import _cosines_to_the_others, _probabilities
from fieldmark.adaptation.pool import PoolMeans
from fieldmark.adaptation.trust import Clusters, Quality, relative_tightness
from fieldmark.metrics import calibration_error
from fieldmark.scaling import unit_rows

TRUE = make_world(n_seen=48, n_unseen=16, n_traits=16, width=48, rows=30, noise=0.9)
WORLD = replace(TRUE, classes=fm.ClassSet(TRUE.classes.names, TRUE.classes.traits[:, :8]))
UNSEEN = np.setdiff1d(WORLD.y_test, WORLD.y)
POOL, POOL_Y = WORLD.X_test[::2], WORLD.y_test[::2]
FRESH = replace(WORLD, X_test=WORLD.X_test[1::2], y_test=WORLD.y_test[1::2])
OTHER_SUBJECT = make_world(n_traits=14, width=48, noise=0.9, seed=1).X


def fit(pool=None, shares=None, **options):
    return fm.ESZSL(WORLD.classes, **options).fit(WORLD.X, WORLD.y, unlabeled=pool, shares=shares)


@pytest.fixture(scope="module")
def plain():
    return FRESH.metrics(fit())


@pytest.fixture(scope="module")
def adapted():
    return fit(POOL)


def test_a_pool_helps_on_rows_that_were_not_in_it(plain, adapted):
    found = FRESH.metrics(adapted)
    assert found.zsl > plain.zsl + 5
    assert found.harmonic > plain.harmonic + 10
    assert abs(found.seen - found.unseen) < 15
    right = adapted.predict(FRESH.X_test) == FRESH.y_test
    assert calibration_error(adapted.predict_proba(FRESH.X_test).max(axis=1), right) < 0.05
    assert adapted.seen_.sum() == 48


def test_neither_the_order_of_the_pool_nor_copies_count(adapted):
    other = fit(np.random.default_rng(0).permutation(np.vstack([POOL, POOL[:99]])))
    np.testing.assert_array_equal(other.decision_function(POOL), adapted.decision_function(POOL))


@pytest.mark.filterwarnings("ignore:The unlabelled pool is not used")
@pytest.mark.parametrize(
    "pool",
    [
        pytest.param(POOL[::200], id="tiny"),
        pytest.param(POOL[(UNSEEN[0] == POOL_Y) | (np.arange(len(POOL)) % 60 == 0)], id="lopsided"),
        pytest.param(POOL[np.isin(POOL_Y, np.unique(POOL_Y)[::6])], id="few classes"),
        pytest.param(POOL[~np.isin(POOL_Y, UNSEEN)], id="seen only"),
        pytest.param(WORLD.X, id="the training rows"),
        pytest.param(OTHER_SUBJECT, id="strangers"),
        pytest.param(np.vstack([OTHER_SUBJECT, POOL[::9]]), id="mostly strangers"),
    ],
)
def test_a_poor_pool_does_no_harm(plain, pool):
    assert FRESH.metrics(fit(pool)).harmonic > plain.harmonic - 1


@pytest.mark.parametrize("n_listed", [2, 4, 8])
def test_look_alikes_in_place_of_the_unseen_classes_do_no_harm(n_listed):
    listed = WORLD.classes.take(np.arange(48 + n_listed))
    rows = np.isin(FRESH.y_test, listed.names)
    fresh = replace(FRESH, X_test=FRESH.X_test[rows], y_test=FRESH.y_test[rows])
    plain, adapted = (
        fresh.metrics(fm.ESZSL(listed).fit(WORLD.X, WORLD.y, unlabeled=pool))
        for pool in (None, POOL[~np.isin(POOL_Y, listed.names[48:])])
    )
    assert adapted.harmonic > plain.harmonic - 1


@pytest.mark.filterwarnings("ignore:Unseen classes may do no better")
def test_descriptions_that_say_nothing_cannot_name_clusters():
    classes = replace(WORLD.classes, traits=np.random.default_rng(0).permutation(WORLD.classes.traits))
    with pytest.warns(fm.FieldmarkWarning, match="not searched"):
        adapted = fm.ESZSL(classes).fit(WORLD.X, WORLD.y, unlabeled=POOL)
    assert FRESH.metrics(adapted) == FRESH.metrics(fm.ESZSL(classes).fit(WORLD.X, WORLD.y))


@pytest.mark.parametrize("pool", [POOL[:0], POOL[:1], 1000 * POOL])
def test_a_pool_with_nothing_to_use_is_reported(plain, pool):
    with pytest.warns(fm.FieldmarkWarning, match="not used"):
        assert FRESH.metrics(fit(pool)) == plain


def test_known_shares_say_which_classes_are_there(adapted):
    assert FRESH.metrics(fit(POOL, "equal")).zsl >= FRESH.metrics(adapted).zsl
    model = fit(POOL[np.isin(POOL_Y, UNSEEN[:8])], dict.fromkeys(UNSEEN[:8], 15))
    trust = dict(zip(model.fitted_.classes.names, model.fitted_.adapter.pool.trust, strict=True))
    assert (
        max(trust[name] for name in UNSEEN[8:]) < 1e-6 < 0.5 < np.mean([trust[name] for name in UNSEEN[:8]])
    )


@pytest.mark.parametrize(
    ("pool", "shares", "message"),
    [
        (None, "equal", "Give the pool too"),
        (POOL, "even", "'equal' or as a mapping"),
        (POOL, {"nobody": 1}, "not in the table"),
        (POOL, {UNSEEN[0]: -1}, "not negative"),
        (POOL, {UNSEEN[0]: "half"}, "must be a number"),
        (POOL, {WORLD.y[0]: 1}, "No unseen class"),
        (POOL, {}, "No unseen class"),
        (POOL[:, 1:], None, "unlabelled rows are 47 wide"),
    ],
)
def test_bad_pools_are_refused(pool, shares, message):
    with pytest.raises(fm.InputError, match=message):
        fit(pool, shares)


def test_a_class_keeps_its_cluster_until_its_description_changes(adapted):
    before = adapted.decision_function(POOL)
    np.testing.assert_allclose(adapted.add(WORLD.classes).decision_function(POOL), before, atol=1e-4)
    fitted = adapted.fitted_
    surest = fitted.n_seen + fitted.adapter.pool.trust[fitted.n_seen :].argmax()
    row = fitted.classes.take([surest])
    trusts = [
        adapted.add(replace(row, traits=traits)).fitted_.adapter.pool.trust[surest]
        for traits in (row.traits + 0.01, 1 - row.traits)
    ]
    assert trusts[0] > 0.9 * fitted.adapter.pool.trust[surest] > 0.5 and trusts[1] < 0.01


def test_a_class_that_is_added_later_keeps_its_rows():
    late, listed = WORLD.classes.names[-1], WORLD.classes.take(np.arange(63))
    models = [fm.ESZSL(listed).fit(WORLD.X, WORLD.y, unlabeled=pool) for pool in (None, POOL[late != POOL_Y])]
    without, with_pool = (model.add(WORLD.classes).predict(POOL[late == POOL_Y]) == late for model in models)
    assert models[1].fitted_.adapter.pool.overall > 0.3
    assert with_pool.mean() >= without.mean() - 0.1 > 0.2


def test_moving_probability_by_hand():
    pool = PoolMeans(np.eye(3, dtype=np.float32), np.array([0.5, 0.75, 0.25]), overall=0.5, n_seen=1)
    logits, Z = np.log([[0.4, 0.2, 0.4]] * 2), np.array([[0, 1, 0], [0, 0.2, 0]])
    # The second class claims 3/4 of the first row. The third yields only half of that. The second row is far.
    np.testing.assert_allclose(np.exp(pool(logits, Z)), [[0.1, 0.65, 0.25], [0.4, 0.2, 0.4]], atol=1e-6)


def test_examples_correct_what_the_pool_taught(adapted):
    rows = np.isin(POOL_Y, UNSEEN)
    grown = adapted.add(X=POOL[rows], y=POOL_Y[rows])
    assert grown.score(FRESH.X_test, FRESH.y_test) > adapted.score(FRESH.X_test, FRESH.y_test)


def test_names_alone_gain_from_a_pool():
    rng = np.random.default_rng(0)
    looks, y = rng.normal(size=(20, 64)), np.repeat(np.arange(20), 40)
    X = 2 + looks[y] + 0.8 * rng.normal(size=(800, 64))
    names = 0.15 * looks + 0.4 * rng.normal(size=(20, 64))
    classes = fm.ClassSet(
        range(20), vectors={"names": names - names.mean(axis=1)[:, None]}, aligned={"names": 0}
    )
    plain, adapted = (
        fm.Prompts(classes).fit(unlabeled=pool).score(X[1::2], y[1::2]) for pool in (None, X[::2])
    )
    assert adapted > plain + 0.05


def test_no_row_vouches_for_itself():
    rng = np.random.default_rng(0)
    Z, members = unit_rows(rng.normal(size=(6, 4))), rng.random((6, 2))
    known = np.array([[1.0, 2, 0, 0], [0, 0, 0, 0]])
    expected = [Z[i] @ unit_rows(known + np.delete(members, i, 0).T @ np.delete(Z, i, 0)).T for i in range(6)]
    np.testing.assert_allclose(_cosines_to_the_others(Z, members, known), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "cost"),
    [({}, 0), ({"fit": 3}, 0), ({"fit": 1.5}, 3.5), ({"tightness": 1.1}, 5), ({"tightness": -0.3}, 1)],
)
def test_trust_by_hand(change, cost):
    signs = {"sizes": 9, "odds": 0, "fit": 2, "tightness": 0} | change
    clusters = Clusters(None, *(np.full(40, value) for value in signs.values()))
    assert clusters.trust(Quality(soundness=0, fit=2)) == pytest.approx(0.9 / (1 + np.exp(cost - 4)))


def test_tightness_does_not_depend_on_the_number_of_rows():
    # Rows with a cosine of 1/2 to each other, except in the last class, where it is 1/4.
    counts, cosines = np.array([2, 1, 10, 4]), np.array([0.5, 0.5, 0.5, 0.25])
    means = np.sqrt(cosines + (1 - cosines) / counts)[:, None]
    np.testing.assert_allclose(relative_tightness(means, counts, n_seen=2), [0, np.log(0.5)], atol=1e-9)


def test_probabilities_meet_the_shares():
    logits, shares = np.random.default_rng(0).normal(size=(200, 4)), np.array([0.7, 0.3, 0])
    sizes = _probabilities(logits, 1, shares).sum(axis=0)[1:]
    np.testing.assert_allclose(sizes / sizes.sum(), shares, atol=1e-3)


def test_strangers_do_no_harm_where_classes_overlap():
    world = make_world(n_seen=32, n_unseen=8, rows=60, noise=3)
    strangers = np.random.default_rng(0).permutation(make_world(n_seen=8, rows=150, noise=2.5, seed=1).X)
    plain, adapted = (
        world.metrics(fm.ESZSL(world.classes).fit(world.X, world.y, unlabeled=pool))
        for pool in (None, strangers)
    )
    assert adapted.harmonic > plain.harmonic - 1
