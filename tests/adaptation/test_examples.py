"""Adding labelled examples to a fitted model."""

from dataclasses import replace

import numpy as np
import pytest
from support import make_world

import fieldmark as fm
from fieldmark.adaptation.blend import Blend, even_threshold
from fieldmark.adaptation.examples import Anchors, Examples
from fieldmark.metrics import calibration_error
from fieldmark.names import find

# The descriptions tell only part of the truth, so that examples have something to add.
TRUE = make_world(n_seen=48, n_unseen=16, n_traits=12, rows=40, noise=1.3)
WORLD = replace(TRUE, classes=fm.ClassSet(TRUE.classes.names, TRUE.classes.traits[:, :8]))
UNSEEN = np.setdiff1d(WORLD.y_test, WORLD.y)
SPARE = np.arange(len(WORLD.y_test)) % 40 < 10
X_REST, Y_REST = WORLD.X_test[~SPARE], WORLD.y_test[~SPARE]


@pytest.fixture(scope="module")
def model():
    return fm.Gaussian(WORLD.classes).fit(WORLD.X, WORLD.y)


def examples(k, names=UNSEEN):
    rows = np.isin(WORLD.y_test, names) & (np.arange(len(SPARE)) % 40 < k)
    return {"X": WORLD.X_test[rows], "y": WORLD.y_test[rows]}


def metrics(model):
    seen = np.isin(model.classes_, WORLD.y)
    return fm.Metrics.of(model.decision_function(X_REST), find(Y_REST, model.classes_), seen)


def undescribed(model):
    return fm.ClassSet(UNSEEN, np.full((len(UNSEEN), 8), np.nan), model.classes.trait_names)


@pytest.mark.parametrize("k", [1, 3, 10])
def test_description_and_examples_together_beat_either(model, k):
    both = model.add(**examples(k))
    for alone in (model, model.add(undescribed(model), **examples(k))):
        assert metrics(both).zsl > metrics(alone).zsl - 1
        assert metrics(both).harmonic > metrics(alone).harmonic - 1
    assert metrics(both).harmonic > metrics(model).harmonic + {1: 1, 3: 4, 10: 8}[k]
    assert both.seen_.all()
    probabilities = both.predict_proba(X_REST)
    assert calibration_error(probabilities.max(axis=1), both.predict(X_REST) == Y_REST) < 0.1


@pytest.mark.parametrize("described", [True, False])
def test_one_photo_neither_hides_its_class_nor_swallows_others(model, described):
    base = model if described else fm.Gaussian(WORLD.classes.take(np.arange(48))).fit(WORLD.X, WORLD.y)
    rows = np.isin(Y_REST, base.classes_)
    recalls, takings = [], []
    for name in UNSEEN:
        chosen = base.add(**examples(1, [name])).predict(X_REST) == name
        recalls.append(chosen[name == Y_REST].mean())
        takings.append(chosen[rows & (name != Y_REST)].sum() / 30)
    assert np.mean(recalls) > (metrics(model).unseen / 100 if described else 0.35)
    assert np.mean(takings) < 1.5  # in units of one class's rows


def test_examples_change_their_own_columns_only(model):
    before = model.decision_function(X_REST)
    changed = (model.add(**examples(3, UNSEEN[:2])).decision_function(X_REST) != before).any(axis=0)
    assert model.classes_[changed].tolist() == UNSEEN[:2].tolist()
    np.testing.assert_array_equal(model.decision_function(X_REST), before)
    assert model.seen_.sum() == 48


def test_two_calls_equal_one(model):
    X, y = examples(4, [*UNSEEN[:3], WORLD.y[0]]).values()
    y = np.where(y == UNSEEN[0], "newcomer", y)
    extra = replace(WORLD.classes.take([50]), names=np.array(["latecomer"]))
    once, twice = model.add(extra, X, y), model.add(X=X[::2], y=y[::2]).add(extra).add(X=X[1::2], y=y[1::2])
    np.testing.assert_allclose(twice.decision_function(X_REST), once.decision_function(X_REST), atol=1e-3)


def test_a_growing_folder_may_be_added_again(model, tmp_path, caplog):
    once = model.add(**examples(3)).decision_function(X_REST)
    fm.Recognizer(model.add(**examples(2))).save(tmp_path / "model")
    X, y = examples(3).values()
    with caplog.at_level("INFO", "fieldmark"):
        # Another precision moves every feature a little.
        again = fm.load(tmp_path / "model").method.add(X=X + 1e-3, y=y)
    assert "Skipped 32 of 48" in caplog.text
    np.testing.assert_allclose(again.decision_function(X_REST), once, atol=0.05)
    assert fm.Recognizer(again.add(X=X, y=y)).checksum() == fm.Recognizer(again).checksum()


def test_copies_count_once_in_each_class_wherever_it_moves(model):
    X, y = WORLD.X_test[[-1, -1, -1]], ["zoo", "zoo", "park"]
    extra = replace(WORLD.classes.take([50]), names=np.array(["latecomer"]))
    grown = model.add(X=X, y=y).add(extra).add(X=X, y=["zoo", "park", "latecomer"])
    assert grown.fitted_.adapter.examples.counts.tolist() == [1, 1, 1]


def test_a_description_may_follow_the_examples(model):
    early = model.add(undescribed(model), **examples(2)).add(WORLD.classes)
    late = model.add(**examples(2))
    np.testing.assert_allclose(early.decision_function(X_REST), late.decision_function(X_REST), atol=1e-3)


def test_more_examples_help_a_class_that_was_trained_on_few():
    few = np.arange(len(WORLD.y)) % 40 < 3
    model = fm.Gaussian(WORLD.classes).fit(WORLD.X[few], WORLD.y[few])
    assert metrics(model.add(X=WORLD.X[~few], y=WORLD.y[~few])).seen > metrics(model).seen + 3


def test_a_model_without_folds_takes_examples():
    model = fm.Gaussian(WORLD.classes, folds=0).fit(WORLD.X, WORLD.y)
    assert metrics(model.add(**examples(10))).harmonic > metrics(model).harmonic + 5


def test_examples_make_their_class_familiar(model):
    far = WORLD.X[:6] + 2.5
    grown = model.add(X=far[:5], y=["far"] * 5)
    assert model.fitted_.familiarity(far[5:]) < 0.1 < 0.9 < grown.fitted_.familiarity(far[5:])
    assert grown.predict(far[5:]) == ["far"]


def test_the_unseen_share_treats_a_class_with_examples_as_seen(model):
    grown = model.add(**examples(1, UNSEEN[:1]))
    change = grown.with_unseen_share(0.2).decision_function(X_REST) - grown.decision_function(X_REST)
    np.testing.assert_allclose(change, np.broadcast_to(np.log(4) * grown.seen_, change.shape), atol=1e-4)


def test_labels_match_loosely_and_a_near_miss_is_pointed_out(model):
    X = WORLD.X[:2]
    assert len(model.add(X=X, y=[UNSEEN[0].upper(), UNSEEN[0].replace(" ", "_")]).classes_) == 64
    assert len(model.add(X=X, y=["Sea Hare", "sea_hare"]).classes_) == 65
    with pytest.raises(fm.InputError, match="did you mean"):
        model.add(X=X[:1], y=[UNSEEN[0] + "s"])


def test_whole_number_labels_stay_numbers():
    classes = replace(WORLD.classes, names=np.arange(64))
    model = fm.Gaussian(classes, folds=0).fit(WORLD.X, find(WORLD.y, WORLD.classes.names))
    assert model.add(X=-WORLD.X[:2], y=[700, 700]).classes_.tolist() == [*range(64), 700]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": WORLD.X[:2]}, "both"),
        ({"X": WORLD.X[:2], "y": ["a"]}, "each of the 2 rows"),
        ({"X": WORLD.X[:1, 1:], "y": ["a"]}, "31 wide"),
        ({"X": WORLD.X[:1], "y": [" "]}, "blank"),
        ({"X": WORLD.X[:1], "y": [None]}, "blank"),
        ({"X": WORLD.X[:1], "y": [np.nan]}, "blank"),
        ({"classes": WORLD.X}, "by keyword"),
        ({"classes": fm.ClassSet(["nobody"])}, "neither examples nor a description"),
    ],
)
def test_bad_additions_are_refused(model, arguments, message):
    with pytest.raises(fm.InputError, match=message):
        model.add(**arguments)


def test_the_blend_by_hand():
    anchors = Anchors(np.eye(2, 3, dtype=np.float32), np.array([3, 3]))
    table = np.tile([0.5, 10, -2, 1], (3, 1))
    shown = Examples.none().including(np.array([[0.6, 0, 0.8]], np.float32), np.array([2]), anchors)
    logits = np.array([[3, 1, 4]], np.float32)
    shown.blend_into(
        logits, np.array([[0, 0.6, 0.8]], np.float32), 3, anchors, Blend(table, table, np.zeros(3), 2.0)
    )
    # The seen logits average 2 and the cosines to the anchors 0.3. So does the example's.
    np.testing.assert_allclose(
        logits, [[3, 1, 2 + 0.5 * (4 - 2) + 10 * (0.64 - 0.3) - 2 * 0.3 + 1]], rtol=1e-6
    )


def test_a_description_cannot_cost_much_more_than_having_none():
    anchors = Anchors(np.eye(2, 3, dtype=np.float32), np.array([3, 3]))
    table = np.tile([0.5, 10, 0, 0], (3, 1))
    shown = Examples.none().including(np.array([[0.6, 0, 0.8]], np.float32), np.array([2]), anchors)
    logits, blend = (
        np.array([[3, 1, -99]], np.float32),
        Blend(table, table * [0, 1, 1, 1], np.zeros(3), 2, 0.1),
    )
    shown.blend_into(logits, np.array([[0, 0.6, 0.8]], np.float32), 3, anchors, blend)
    assert logits[0, 2] == pytest.approx(2 + 10 * (0.64 - 0.3) + np.log(0.1))


@pytest.mark.parametrize("n_described", [2, 3])
def test_examples_never_push_their_own_class_down(n_described):
    # On logits this large, a blend that halves the description's lead loses more than any cosine brings.
    anchors, table = (
        Anchors(np.eye(2, 3, dtype=np.float32), np.array([3, 3])),
        np.tile([0.5, 10, 0, 0], (3, 1)),
    )
    Z, logits = np.array([[0.6, 0, 0.8]], np.float32), np.array([[400, 0, 410]], np.float32)
    shown = Examples.none().including(Z, np.array([2]), anchors)
    shown.blend_into(logits, Z, n_described, anchors, Blend(table, table * [0, 1, 1, 1], np.zeros(3), 2.0))
    assert logits[0, 2] == pytest.approx(410 if n_described == 3 else 401, abs=0.01)


def test_the_even_threshold_parts_clean_groups_midway():
    gaps, due = np.array([-1.0, -1, 9, 9]), np.array([False, False, True, True])
    assert even_threshold(gaps, due, np.ones(4)) == pytest.approx(4, abs=0.02)


def test_a_misspelt_label_starts_no_class_but_the_next_of_a_series_does():
    world = make_world()
    model = fm.ESZSL(world.classes, folds=0).fit(world.X, world.y)
    with pytest.raises(fm.InputError, match=r"'kindd 001' \(did you mean 'kind 001'"):
        model.add(X=world.X[:1], y=["kindd 001"])
    assert "kind 101" in model.add(X=world.X[:1], y=["kind 101"]).classes_
