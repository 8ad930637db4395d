"""What every method promises."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import make_world

import fieldmark as fm
from fieldmark.methods import METHODS, method_class
from fieldmark.names import find
from fieldmark.presets import build_method, preset_owners
from fieldmark.scaling import class_means

WORLD = make_world()
CHANCE = 100 / 6
pytestmark = pytest.mark.filterwarnings("ignore::fieldmark.FieldmarkWarning")


def classes_for(name):
    """Traits, and whatever else the method cannot do without."""
    classes = WORLD.classes
    if name == "prompts":
        means = class_means(WORLD.X_test, find(WORLD.y_test, classes.names), len(classes))
        return fm.ClassSet(classes.names, vectors={"names": means}, aligned={"names": 0})
    if method_class(name).needs_trait_vectors:
        return replace(
            classes, vectors={"words": classes.traits - 0.5}, trait_vectors=np.eye(8, dtype=np.float32)
        )
    return classes


def hurried(name, classes, **options):
    """The method with short training, for promises that are not about accuracy."""
    method = method_class(name)(classes, folds=1, **options)
    short = {"iterations": 12, "pretrain_episodes": 5}
    return method.set_params(**{key: value for key, value in short.items() if key in method.get_params()})


@pytest.fixture(scope="module", params=METHODS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return method_class(name)(classes_for(name)).fit(WORLD.X, WORLD.y)


def test_its_line_in_the_registry_is_all_that_a_method_needs(name):
    method = method_class(name)
    assert method.kind == name, "a new process finds a saved model's class by this name"
    assert getattr(fm, method.__name__) is method
    (listed,) = (entry for entry in fm.list_methods() if entry["name"] == name)
    assert listed["idea"]
    json.dumps(listed)


def test_unseen_classes_are_recognised_among_all(model):
    metrics = WORLD.metrics(model)
    assert metrics.zsl > 3 * CHANCE
    assert metrics.harmonic > 25


def test_shuffled_descriptions_fall_to_chance(name):
    classes = classes_for(name)
    shuffled = replace(classes, names=np.roll(classes.names, 1))
    # Six classes are few: chance alone gets two of them right quite often.
    assert WORLD.metrics(method_class(name)(shuffled).fit(WORLD.X, WORLD.y)).zsl < 2.5 * CHANCE


def test_labels_scores_and_probabilities_agree(model):
    assert model.classes_.tolist() == sorted(WORLD.classes.names)
    assert set(model.classes_[model.seen_]) == set(WORLD.y)
    probabilities = model.predict_proba(WORLD.X_test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(WORLD.X_test))


def test_a_score_does_not_depend_on_its_batch(model):
    whole = model.decision_function(WORLD.X_test)[::60]
    alone = np.vstack([model.decision_function(row[None]) for row in WORLD.X_test[::60]])
    np.testing.assert_allclose(alone, whole, atol=1e-4 * np.abs(whole).max())
    assert model.decision_function(WORLD.X_test[:0]).shape == (0, 30)


def test_a_saved_model_gives_the_same_scores_and_still_grows(model, tmp_path):
    fm.Recognizer(model).save(tmp_path / "model")
    loaded = fm.load(tmp_path / "model").method
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(
        loaded.decision_function(WORLD.X_test), model.decision_function(WORLD.X_test)
    )
    twin = replace(model.classes.take([0]), names=np.array(["a twin"]))
    np.testing.assert_array_equal(
        *(each.add(twin).decision_function(WORLD.X_test) for each in (loaded, model))
    )


def test_a_clone_with_reordered_classes_repeats_exactly_in_a_pipeline(name):
    classes, X = classes_for(name), WORLD.X.copy()
    first = hurried(name, classes).fit(X, WORLD.y)
    np.testing.assert_array_equal(X, WORLD.X)
    second = clone(first).set_params(classes=classes.take(np.arange(30)[::-1]))
    with pytest.raises(NotFittedError):
        second.predict(X)
    pipeline = make_pipeline(FunctionTransformer(), second).fit(X, WORLD.y)
    np.testing.assert_array_equal(
        pipeline.decision_function(WORLD.X_test), first.decision_function(WORLD.X_test)
    )


def test_classes_added_after_fitting_are_recognised(name):
    classes = classes_for(name)
    late = np.flatnonzero(~np.isin(classes.names, WORLD.y))[2:]
    early = method_class(name)(classes.take(np.setdiff1d(np.arange(30), late))).fit(WORLD.X, WORLD.y)
    before = copy.deepcopy(early).decision_function(WORLD.X_test)
    assert WORLD.metrics(early.add(classes.take(late))).zsl > 3 * CHANCE
    np.testing.assert_array_equal(early.decision_function(WORLD.X_test), before)


def test_bad_features_are_refused(model):
    with pytest.raises(fm.InputError, match="31 wide"):
        model.predict(WORLD.X[:, 1:])
    with pytest.raises(fm.InputError, match="NaN"):
        clone(model).fit(np.where(WORLD.X > 2, np.nan, WORLD.X), WORLD.y)


def test_every_preset_builds_its_method():
    owners = preset_owners()
    assert "paper-cub-zsl" in owners
    for preset, name in owners.items():
        assert build_method(None, WORLD.classes, preset=preset).kind == name
