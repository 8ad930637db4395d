"""Data as field workers have it: placeholder names, bursts and very few photos."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from support import SHARED, make_world, needs_shared

import fieldmark as fm
from fieldmark.decision.bursts import burst_keys
from fieldmark.methods.gaussian.gaps import kinds_of
from fieldmark.names import find
from fieldmark.scaling import class_means, unit_rows
from fieldmark.validation import make_task

WORLD = make_world(n_seen=30, n_unseen=10, width=96, rows=8, noise=1.0)
SEEN = np.isin(WORLD.classes.names, WORLD.y)


def named(unknown):
    """Names that point at their classes' means, except the `unknown` ones, which point away from all."""
    rows = np.argmax(WORLD.y_test[:, None] == WORLD.classes.names, axis=1)
    means = class_means(WORLD.X_test, rows, len(SEEN))
    names = unit_rows(means)
    names[unknown] = np.linalg.svd(means)[2][-1]
    return replace(WORLD.classes, vectors={"names": names}, aligned={"names": 0})


def harmonic(model):
    return fm.measure(model, WORLD.X_test, WORLD.y_test).harmonic


def test_known_names_are_kept():
    model = fm.Gaussian(named([]), rounds=1).fit(WORLD.X, WORLD.y)
    assert not np.isnan(model.fitted_.classes.vectors["names"]).any()
    why = fm.Recognizer(model).explain(WORLD.X_test[-1])
    assert why.words["names"] > 0


@pytest.mark.parametrize("every", [1, 2])
def test_placeholder_names_cost_nothing_against_traits_alone(every):
    unknown = np.flatnonzero(~SEEN)[::every]
    classes, traits_alone = (
        named(unknown),
        harmonic(fm.Gaussian(WORLD.classes, rounds=1).fit(WORLD.X, WORLD.y)),
    )
    with pytest.warns(fm.FieldmarkWarning, match="seems not to know the names"):
        model = fm.Gaussian(classes, rounds=1).fit(WORLD.X, WORLD.y)
    kept = model.fitted_.classes
    assert set(kept.names[np.isnan(kept.vectors["names"][:, 0])]) == set(classes.names[unknown])
    assert harmonic(model) > traits_alone - 4

    first = fm.Recognizer(fm.Gaussian(classes.take(np.flatnonzero(SEEN)), rounds=1).fit(WORLD.X, WORLD.y))
    with pytest.warns(fm.FieldmarkWarning, match="seems not to know the names"):
        assert harmonic(first.add(classes.take(np.flatnonzero(~SEEN))).method) > traits_alone - 6


def test_a_name_that_is_all_a_class_has_is_kept():
    classes = replace(named(~SEEN), traits=WORLD.classes.traits[:, :0], trait_names=())
    model = fm.Gaussian(classes, folds=0).fit(WORLD.X, WORLD.y)
    assert not np.isnan(model.fitted_.classes.vectors["names"]).any()


def in_bursts(photos, copies):
    """The first photos of each class, each with near copies, and which photo each row is."""
    photo = np.repeat(np.flatnonzero(np.arange(len(WORLD.y)) % 8 < photos), copies)
    noise = np.random.default_rng(0).normal(size=(len(photo), 96)).astype(np.float32)
    return WORLD.X[photo] + 0.1 * noise, WORLD.y[photo], photo


def test_bursts_are_found_and_single_photos_are_left_alone(caplog):
    def keys(X, y):
        return burst_keys(make_task(WORLD.classes, X, y, None, (), None, "unit", 0))

    X, y, photo = in_bursts(3, 4)
    with caplog.at_level(logging.INFO, "fieldmark"):
        (key,) = keys(X, y)
    assert ((key[:, None] == key) == (photo[:, None] == photo)).all()
    assert "360 training rows form 90 sets" in caplog.text
    assert keys(WORLD.X, WORLD.y) == []


@pytest.mark.parametrize("copies", [1, 4])
def test_two_photos_of_each_class_favour_neither_side(copies):
    X, y, _ = in_bursts(2, copies)
    found = fm.measure(fm.Gaussian(WORLD.classes, rounds=1).fit(X, y), WORLD.X_test, WORLD.y_test)
    assert min(found.seen, found.unseen) > 60


def test_bursts_are_found_in_the_features_of_two_encoders():
    X, y, photo = in_bursts(3, 4)
    (key,) = burst_keys(make_task(WORLD.classes, np.c_[X, 1000 * X], y, None, (96, 96), None, "unit", 0))
    assert len(np.unique(key)) == len(np.unique(photo))


def test_hidden_classes_lack_what_the_unseen_ones_lack():
    classes = named([]).without("traits", np.flatnonzero(~SEEN)[:5])
    task = make_task(classes, WORLD.X, WORLD.y, None, (), None, "unit", 0)
    fold = task.narrowed(np.flatnonzero(task.y < 20))[0].like_unseen(30)
    assert fold.classes.lacks("traits").reshape(4, 10).sum(axis=1).tolist() == [0, 0, 5, 5]
    assert not fold.classes.lacks("names").any()


def test_each_gap_has_weights_of_its_own():
    unseen = np.flatnonzero(~SEEN)
    classes = named([]).without("traits", unseen[:3]).without("names", unseen[3:4])
    model = fm.Gaussian(classes, rounds=1).fit(WORLD.X, WORLD.y)
    gaps, blend = model.settings_["gaps"], model.settings_["blend"]
    assert gaps == (("traits",), ("names",))
    assert np.bincount(kinds_of(model.fitted_.catalog, gaps)).tolist() == [30, 6, 3, 1]
    assert len(set(blend["main"][1:])) == 3


@needs_shared
def test_classes_that_are_added_by_name_alone_are_found():
    data, classes = fm.read_data(SHARED / "cub/dinov2s.npz"), fm.read_classes(SHARED / "cub/classes.csv")
    rows, columns = data.part("train"), find(data.part("train").y, classes.names)
    means = class_means(unit_rows(rows.X.astype(np.float32)), columns, len(classes))
    blur = 0.12 * np.random.default_rng(0).normal(size=means.shape)
    classes = replace(classes, vectors={"names": unit_rows(unit_rows(means) + blur)}, aligned={"names": 0})
    seen, later = np.unique(columns)[:60], np.unique(columns)[60::18]
    fitted, asked = (rows.take(np.isin(columns, own)) for own in (seen, later))
    model = fm.Gaussian(classes.take(seen)).fit(fitted.X, fitted.y)
    assert model.add(classes.take(later).without("traits", slice(None))).score(asked.X, asked.y) > 0.5


def test_a_pool_leaves_the_reasons_as_they_were():
    plain, pooled = (
        fm.Recognizer(fm.Gaussian(WORLD.classes, rounds=1).fit(WORLD.X, WORLD.y, unlabeled=pool))
        for pool in (None, WORLD.X_test)
    )
    assert pooled.method.fitted_.adapter.pool is not None
    before, after = (model.explain(WORLD.X_test[-1]).supporting for model in (plain, pooled))
    assert before
    assert [reason.effect for reason in after] == pytest.approx(
        [reason.effect for reason in before], abs=0.01
    )
