"""The two stages that read unlabelled rows: f-VAEGAN-D2's second critic and LisGAN's second classifier."""

from dataclasses import replace

import numpy as np
import pytest
from support import make_world

import fieldmark as fm
from fieldmark.methods.generative.backbones import BACKBONES, make_backbone
from fieldmark.training import Run
from fieldmark.validation import make_task

WORLD = make_world(n_seen=12, n_unseen=4, n_traits=4, width=16, noise=0.3)
UNSEEN = ~np.isin(WORLD.y_test, WORLD.y)
pytestmark = pytest.mark.filterwarnings("ignore::fieldmark.FieldmarkWarning")


def task_for(method, pool):
    task = make_task(WORLD.classes, WORLD.X, WORLD.y, None, (), pool, method.description_scaling, 0)
    return task.scaled(method.scaling)


def trained(method, pool):
    """The task and the weights, without the adaptation that `fit` gives every method."""
    task = task_for(method, pool)
    return task, next(method.train(task, [{}]))


def test_the_second_critic_moves_unseen_classes_to_where_the_pool_has_them():
    # A shift that nothing in the seen classes or the descriptions foretells. Linear scaling keeps it one.
    pool = WORLD.X_test[UNSEEN] + 0.7

    def error(weight):
        method = fm.FVAEGAN(WORLD.classes, iterations=300, scaling="auto,whiten,length:3")
        method.set_params(backbone__pool_weight=weight, backbone__critic_steps=1, backbone__hidden=64)
        task, weights = trained(method, pool)
        made = [rows.mean(axis=0) for rows in method.supports(weights, task)[task.n_seen :]]
        real = [
            task.scaler(pool[WORLD.y_test[UNSEEN] == name]).mean(axis=0) for name in task.classes.names[12:]
        ]
        return np.linalg.norm(np.subtract(made, real), axis=1).mean()

    assert error(1.0) < 0.75 * error(0.0)


def test_without_a_pool_the_second_critic_changes_nothing():
    plain = fm.FVAEGAN(WORLD.classes, folds=0, iterations=4).set_params(backbone__pool_weight=0.0)
    first = plain.fit(WORLD.X, WORLD.y).decision_function(WORLD.X_test)
    second = plain.set_params(backbone__pool_weight=1.0).fit(WORLD.X, WORLD.y).decision_function(WORLD.X_test)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", [name for name in BACKBONES if hasattr(make_backbone(name), "pool_weight")])
def test_every_backbone_learns_from_the_pool_inside_z2fsl(name):
    def support(pool):
        method = fm.Z2FSL(WORLD.classes, backbone=name, iterations=3, pretrain_episodes=0)
        short = {"backbone__vae_iterations": 1} if "backbone__vae_iterations" in method.get_params() else {}
        task, weights = trained(method.set_params(backbone__pool_weight=1.0, **short), pool)
        return method.supports(weights, task)[-1]

    assert not np.array_equal(support(WORLD.X_test), support(-WORLD.X_test))


def test_known_shares_decide_which_unseen_classes_are_drawn():
    method = fm.FVAEGAN(WORLD.classes).set_params(backbone__pool_weight=1.0)
    task = replace(task_for(method, WORLD.X_test), shares=np.array([0.75, 0.25, 0, 0]))
    backbone, nets, lesson, _ = method._begin(task, Run())
    next(step for step in backbone.steps(nets, lesson) if step.name == "pool critic").prepare()
    unseen = nets.pool_critic.shares[12:]
    assert (unseen / unseen.sum()).tolist() == pytest.approx([0.75, 0.25, 0, 0])


def test_lisgan_adds_the_surest_rows_of_a_pool_to_their_predicted_classes():
    method = fm.LisGAN(WORLD.classes, iterations=3, confident_share=0.5)
    task, alone = trained(method, None)
    # Rows of the first class, and as many from the middle of all classes.
    clear = WORLD.X[WORLD.y == task.classes.names[0]]
    vague = np.repeat(np.zeros((1, task.X.shape[1]), np.float32), len(clear), axis=0)
    assert "pool" not in alone
    before = method.supports(alone, task)
    after = method.supports(alone | {"pool": np.vstack([vague, task.scaler(clear)])}, task)
    added = [new[len(old) :] for old, new in zip(before, after, strict=True)]
    assert len(added[0]) > 15
    assert sum(map(len, added)) == len(clear)
    assert np.vstack(added).any(axis=1).all()


def test_a_lisgan_fitted_with_a_pool_is_an_ordinary_model(tmp_path):
    model = fm.LisGAN(WORLD.classes, folds=1, iterations=3).fit(WORLD.X, WORLD.y, unlabeled=WORLD.X_test)
    assert "pool" in model.fitted_.weights
    fm.Recognizer(model).save(tmp_path / "model")
    alone = fm.load(tmp_path / "model").method.decision_function(WORLD.X_test[:1])
    np.testing.assert_allclose(alone, model.decision_function(WORLD.X_test)[:1], atol=1e-3)


def test_more_than_the_whole_pool_is_refused():
    with pytest.raises(fm.InputError, match="confident_share"):
        fm.LisGAN(WORLD.classes, confident_share=1.5).fit(WORLD.X, WORLD.y)
