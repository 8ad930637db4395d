"""The estimators keep scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator, check_parameters_default_constructible
from support import make_world

import fieldmark as fm
from fieldmark.methods import METHODS, method_class

WORLD = make_world(n_seen=12, n_unseen=4, width=6, rows=8)
FRAME, TEST_FRAME = (pd.DataFrame(X, columns=list("abcdef")) for X in (WORLD.X, WORLD.X_test))
QUICK = {"folds": 0, "iterations": 1, "pretrain_episodes": 1, "unseen_shots": 2}
pytestmark = pytest.mark.filterwarnings("ignore::fieldmark.FieldmarkWarning")

CHECKS_THAT_DO_NOT_APPLY = {
    **dict.fromkeys(
        ("check_classifiers_classes", "check_classifiers_train", "check_decision_proba_consistency"),
        "The classes are those of the table, not those of y.",
    ),
    **dict.fromkeys(
        (
            "check_classifiers_regression_target",
            "check_complex_data",
            "check_dtype_object",
            "check_estimators_empty_data_messages",
            "check_fit2d_1sample",
            "check_fit2d_predict1d",
            "check_n_features_in_after_fitting",
            "check_requires_y_none",
        ),
        "The input is refused, but with an InputError in other words.",
    ),
    "check_methods_subset_invariance": "It asks more than float32 gives; test_contract.py has its own.",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(("method", "options"), [(fm.ESZSL, {"folds": 0}), (fm.Z2FSL, QUICK)])
def test_scikit_learns_own_checks_pass(method, options):
    classes = fm.ClassSet(range(12), np.random.default_rng(0).random((12, 5)))
    check_estimator(method(classes, **options), expected_failed_checks=CHECKS_THAT_DO_NOT_APPLY)


@pytest.mark.parametrize("name", METHODS)
def test_no_default_is_an_object_that_models_would_share(name):
    check_parameters_default_constructible(name, method_class(name)(WORLD.classes))


def test_a_misspelt_part_can_be_put_right():
    model = fm.Z2FSL(WORLD.classes, backbone="vea")
    assert clone(model).set_params(backbone="vae", backbone__noise=3).backbone.noise == 3


def test_columns_are_joined_by_name(tmp_path):
    model = fm.ESZSL(WORLD.classes).fit(FRAME, WORLD.y)
    assert model.feature_names_in_.tolist() == list("abcdef")
    shuffled, expected = TEST_FRAME[list("fedcba")], model.predict(WORLD.X_test)
    np.testing.assert_array_equal(model.predict(shuffled.assign(note="text")), expected)
    fm.Recognizer(model).save(tmp_path / "model")
    assert [answer.label for answer in fm.load(tmp_path / "model").predict(shuffled)] == expected.tolist()
    with pytest.raises(fm.InputError, match=r"lack columns .* 'f'"):
        model.predict(TEST_FRAME.rename(columns={"f": "g"}))
    assert not hasattr(model.fit(WORLD.X, WORLD.y), "feature_names_in_")


@pytest.mark.parametrize(
    "use",
    [
        lambda X: fm.ESZSL(WORLD.classes).fit(FRAME, WORLD.y, unlabeled=X).decision_function(FRAME),
        lambda X: fm.ESZSL(WORLD.classes).fit(FRAME, WORLD.y).add(X=X, y=WORLD.y_test).predict_proba(FRAME),
        lambda X: fm.Z2FSL(WORLD.classes, **QUICK).fit(FRAME, WORLD.y).transform_features(X),
        lambda X: (
            fm.Z2FSL(WORLD.classes, **QUICK).fit(FRAME, WORLD.y, pretrain=(X, WORLD.y_test)).logits(FRAME)
        ),
        lambda X: fm.FewShot(episodes=0).fit(FRAME, WORLD.y).classify(X, FRAME, WORLD.y),
    ],
    ids=["pool", "examples", "transform", "pretrain", "few-shot"],
)
def test_every_table_of_features_is_joined_by_name(use):
    np.testing.assert_array_equal(use(TEST_FRAME[list("fedcba")]), use(TEST_FRAME))


@pytest.mark.parametrize(
    ("X", "message"), [(scipy.sparse.csr_array(WORLD.X), "sparse"), (WORLD.X + 1j, "complex")]
)
def test_other_kinds_of_array_are_refused_by_name(X, message):
    with pytest.raises(fm.InputError, match=message):
        fm.ESZSL(WORLD.classes).fit(X, WORLD.y)


@pytest.mark.parametrize(("method", "options"), [(fm.ESZSL, {}), (fm.DAP, {}), (fm.Z2FSL, QUICK)])
def test_routed_groups_reach_the_folds_inside_a_pipeline(method, options):
    groups, model = np.arange(len(WORLD.y)) // 4, method(WORLD.classes, **options | {"folds": 1})
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), clone(model).set_fit_request(groups=True))
        search = GridSearchCV(pipeline, {}, cv=fm.ClassKFold(2), error_score="raise")
        routed = search.fit(WORLD.X, WORLD.y, groups=groups).best_estimator_[-1].fitted_.calibration.offset
    X = StandardScaler().fit_transform(WORLD.X)
    grouped, loose = (
        model.fit(X, WORLD.y, groups=each).fitted_.calibration.offset for each in (groups, None)
    )
    assert routed == grouped != loose


def test_a_model_that_has_predicted_can_be_sent_to_another_process():
    model = fm.TFVAEGAN(WORLD.classes, folds=0, iterations=2).fit(WORLD.X, WORLD.y)
    scores = model.decision_function(WORLD.X_test)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(WORLD.X_test), scores)


def test_a_score_weighs_rows_within_their_class_and_classes_equally():
    model = fm.ESZSL(WORLD.classes).fit(WORLD.X, WORLD.y)
    first, second = np.unique(predicted := model.predict(WORLD.X))[:2]
    X = WORLD.X[[*np.flatnonzero(predicted == first)[:2], np.flatnonzero(predicted == second)[0]]]
    assert model.score(X, [first, second, second], sample_weight=[9, 1, 3]) == (1 + 3 / 4) / 2


def test_only_methods_that_learn_require_labels():
    assert [get_tags(method(WORLD.classes)).target_tags.required for method in (fm.SAE, fm.Prompts)] == [1, 0]
