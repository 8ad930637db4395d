import numpy as np
import pytest
from support import make_world

import fieldmark as fm
from fieldmark.description_scaling import fit_description_scaler
from fieldmark.errors import InputError
from fieldmark.scaling import class_means, fit_scaler, unit_rows


def rows(width, count=120, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 6
    return (rng.normal(size=(6, width))[y] + rng.normal(size=(count, width))).astype(np.float32), y


def described(traits, recipe):
    classes = fm.ClassSet(range(len(traits)), traits)
    return fit_description_scaler(recipe, classes)(classes)


def test_class_means_by_hand():
    means = class_means(np.array([[1.0, 2], [3, 6], [5, 5]]), np.array([0, 0, 2]), 3)
    assert means.tolist() == [[2, 4], [0, 0], [5, 5]]


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("center", [[-4, -6], [4, 6]]),
        ("standard", [[-1, -1], [1, 1]]),
        ("length:2", np.array([[-8, -12], [8, 12]]) / 52**0.5),
        ("minmax", [[0, 0], [1, 1]]),
        ("span", [[0, 0.2], [8 / 15, 1]]),
        ("root,unit", [[5**-0.5, 2 * 5**-0.5], [0.6, 0.8]]),
    ],
)
def test_steps_by_hand(recipe, expected):
    scaled = fit_scaler(recipe, np.array([[1, 4], [9, 16]], np.float32), np.arange(2))[1]
    np.testing.assert_allclose(scaled, expected, atol=1e-6)


def test_an_unknown_step_is_named():
    with pytest.raises(InputError, match="'sqrt' is not a scaling step"):
        fit_scaler("sqrt", *rows(3))


@pytest.mark.parametrize("step", ["whiten:wide", "whiten:2:1:1", "whiten:-1", "whiten:nan", "unit:2"])
def test_bad_arguments_are_refused(step):
    with pytest.raises(InputError, match=f"Cannot read the scaling step '{step}'"):
        fit_scaler(step, *rows(3))


def test_auto_keeps_only_the_direction_of_an_embedding():
    X, y = rows(96)
    np.testing.assert_allclose(fit_scaler("auto", X, y)[1], unit_rows(X), atol=1e-6)


def test_auto_takes_roots_of_a_rectified_layer_with_rare_channels():
    X, y = rows(512)
    X = np.maximum(X, 0) * np.r_[np.full(8, 1e-4), np.ones(504)].astype(np.float32)
    np.testing.assert_allclose(fit_scaler("auto", X, y)[1], unit_rows(np.sqrt(X)), atol=1e-6)


@pytest.mark.parametrize("width", [1, 8, 200])
def test_auto_does_not_depend_on_the_units_of_a_table(width):
    X, y = rows(width)
    units = (10 ** np.random.default_rng(1).uniform(-3, 3, (2, width))).astype(np.float32)
    first, second = (fit_scaler("auto", (X + 5) * unit, y)[1] for unit in units)
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert (first**2).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)


def test_auto_keeps_the_length_when_it_tells_classes_apart():
    X, y = rows(96)
    lengths = np.linalg.norm(fit_scaler("auto", X * (1 + y[:, None]).astype(np.float32), y)[1], axis=1)
    assert lengths[y == 5].min() > 2 * lengths[y == 0].max()


def test_auto_treats_each_block_in_its_own_way_and_weighs_them_equally():
    (photos, y), (readings, _) = rows(96), rows(4, seed=1)
    scaled = fit_scaler("auto", np.hstack([photos, 1000 * readings]), y, (96, 4))[1]
    np.testing.assert_allclose(scaled[:, :96], unit_rows(photos) / 2**0.5, atol=1e-6)
    assert (scaled[:, 96:] ** 2).sum(axis=1).mean() == pytest.approx(0.5, abs=1e-4)


def test_a_column_that_never_varied_is_ignored():
    X, y = rows(3)
    X[:, 0] = 0.1
    assert fit_scaler("auto", X, y)[0](np.array([[1e6, 0, 0]], np.float32))[0, 0] == 0


@pytest.mark.parametrize("recipe", ["root,center,unit", "none,center", "auto,whiten:3,unit"])
def test_many_rows_are_scaled_like_few_and_the_input_is_untouched(recipe):
    X, y = rows(5, count=20_000)
    before = X.copy()
    scaler, scaled = fit_scaler(recipe, X, y)
    np.testing.assert_array_equal(X, before)
    np.testing.assert_allclose(scaled[-10:], scaler(X[-10:]), atol=1e-5)
    np.testing.assert_allclose(scaled, scaler(X), atol=1e-5)


def test_balance_puts_grams_and_metres_on_one_scale():
    balanced = described([[1000, 0.1, 7], [3000, 0.5, 7], [2000, 0.2, 7]], "balance")
    np.testing.assert_allclose(balanced, [[0, 0, 0], [1, 1, 0], [0.5, 0.25, 0]], atol=1e-6)


def test_balance_keeps_a_shared_scale_and_brings_strangers_onto_it():
    widths = np.r_[np.full(40, 100), 50, 5, 1e5, 0.01]
    traits = np.c_[np.array([[0], [0.3], [1]]) * widths, [0, 1, 1]]
    np.testing.assert_allclose(described(traits, "balance")[2, -6:], [1, 0.5, 0.25, 1, 1, 1], atol=1e-6)


def test_a_lifted_row_has_length_1_and_still_tells_how_long_it_was():
    # The rows' root mean squared length is 4.
    scaler = fit_scaler("sphere", np.float32([[4], [-4]]), np.arange(2), narrow=True)[0]
    np.testing.assert_allclose(scaler(np.float32([[3], [0], [-3]])), [[0.6, 0.8], [0, 1], [-0.6, 0.8]])


@pytest.mark.parametrize(("width", "n_traits", "extra"), [(64, 17, 0), (63, 17, 1), (64, 16, 1)])
def test_lengths_are_kept_on_both_sides_if_either_is_narrow(width, n_traits, extra):
    world = make_world(width=width, n_traits=n_traits)
    fitted = fm.ESZSL(world.classes, folds=0).fit(world.X, world.y).fitted_
    assert fitted.weights["matrix"].shape == (width + extra, n_traits + extra)


@pytest.mark.parametrize("method", [fm.ESZSL, fm.ALE, fm.DEM])
@pytest.mark.parametrize(("width", "noise"), [(3, 0.05), (128, 0.5)])
def test_two_traits_are_enough_for_the_classic_methods(method, width, noise):
    world = make_world(width=width, n_traits=2, noise=noise, n_unseen=12)
    kept, lost = (
        world.metrics(method(world.classes, folds=1, **options).fit(world.X, world.y)).ausuc
        for options in ({}, {"scaling": "auto,whiten,unit"})
    )
    assert kept > 1.5 * lost


def test_a_single_trait_survives_unit_length():
    descriptions = described([[1], [2], [3], [4]], "balance,center,unit")
    np.testing.assert_allclose(np.linalg.norm(descriptions, axis=1), 1, atol=1e-6)
    assert (np.diff(descriptions[:, 0]) > 0.1).all()


def test_an_unknown_cell_counts_as_the_usual_value():
    assert described([[0], [np.nan], [4]], "none").ravel().tolist() == [0, 2, 4]


def test_in_a_wide_table_unknown_cells_follow_the_known_ones_in_any_unit():
    rng = np.random.default_rng(0)
    units = 10 ** rng.uniform(-3, 3, 40)
    traits, unknown = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 40)), rng.random((60, 40)) < 0.3
    unknown[0] = True
    filled = described(np.where(unknown, np.nan, traits * units), "none") / units
    np.testing.assert_allclose(filled[~unknown], traits[~unknown], rtol=1e-5)
    np.testing.assert_allclose(filled[0], np.ma.masked_array(traits, unknown).mean(axis=0), atol=1e-5)
    assert np.mean((filled - traits)[1:][unknown[1:]] ** 2) < 0.1 * traits.var()
