import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from support import make_world

import fieldmark as fm
from fieldmark.methods.generative.backbones import Sizes, make_backbone
from fieldmark.methods.generative.heads import make_head
from fieldmark.training import Run

WORLD = make_world()


def z2fsl(classes=WORLD.classes, **options):
    return fm.Z2FSL(classes).set_params(**{"folds": 0, "iterations": 3, "pretrain_episodes": 3} | options)


@pytest.mark.parametrize("head", ["prototypical", "matching", "linear"])
@pytest.mark.parametrize("backbone", ["vae", "wgan", "f-vaegan", "gaussian-correction"])
def test_any_backbone_learns_with_any_head_and_is_saved(backbone, head, tmp_path):
    model = z2fsl(backbone=backbone, head=head, iterations=150).fit(WORLD.X, WORLD.y)
    assert WORLD.metrics(model).zsl > 70
    fm.Recognizer(model).save(tmp_path / "model")
    loaded = fm.load(tmp_path / "model").method
    np.testing.assert_array_equal(loaded.decision_function(WORLD.X), model.decision_function(WORLD.X))
    np.testing.assert_array_equal(loaded.sample(WORLD.y[0], 2), model.sample(WORLD.y[0], 2))


def test_the_few_shot_loss_alone_trains_a_generator():
    assert WORLD.metrics(z2fsl(generative_loss=False, iterations=100).fit(WORLD.X, WORLD.y)).zsl > 70


def test_with_no_correction_every_row_is_the_predicted_mean():
    model = z2fsl(backbone="gaussian-correction", backbone__correction=0).fit(WORLD.X, WORLD.y)
    fitted = model.fitted_
    predicted = fitted.weights["backbone"].conditions(fitted.catalog)[-1, -33:]
    np.testing.assert_allclose(model.sample(fitted.classes.names[-1], 2), [predicted] * 2, atol=1e-5)


def test_samples_resemble_their_class_also_from_a_new_description():
    model = z2fsl(iterations=300).fit(WORLD.X, WORLD.y)
    unseen = model.classes_[~model.seen_]
    made = model.sample(unseen, 50).reshape(6, 50, -1).mean(axis=1)
    real = np.array(
        [model.transform_features(WORLD.X_test[WORLD.y_test == name]).mean(axis=0) for name in unseen]
    )
    assert np.linalg.norm(made[:, None] - real, axis=2).argmin(axis=1).tolist() == list(range(6))
    twin = replace(WORLD.classes.take([29]), names=np.array(["a twin"]))
    assert np.linalg.norm(model.sample(twin, 50).mean(axis=0) - real, axis=1).argmin() == list(unseen).index(
        WORLD.classes.names[29]
    )
    with pytest.raises(fm.InputError, match="does not know: 'dodo'"):
        model.sample("dodo", 1)


def test_one_seed_gives_one_model():
    first, again, other = (
        z2fsl(random_state=seed).fit(WORLD.X, WORLD.y).decision_function(WORLD.X) for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


def test_two_classes_with_one_row_each_are_enough():
    model = z2fsl(WORLD.classes.take([0, 1, 2]), finetune_episodes=2).fit(WORLD.X[[0, 20]], WORLD.y[[0, 20]])
    assert np.isfinite(model.decision_function(WORLD.X)).all()


def test_nested_options_reach_parts_given_by_name_and_never_a_shared_object():
    shared = make_backbone("vae")
    model = z2fsl(backbone=shared, backbone__noise=3, head="matching", head__sharpness=2)
    assert (clone(model).backbone.noise, model.head.sharpness, shared.noise) == (
        3,
        2,
        make_backbone("vae").noise,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "vea"}, "no backbone 'vea'"),
        ({"head": 3}, "no head"),
        ({"shots": 0}, "shots"),
        ({"iterations": 2.5}, "iterations"),
        ({"backbone__hidden": "wide"}, "hidden"),
        ({"seen_support": "fake"}, "real or resampled or generated"),
        ({"backbone__output": "sigmoid"}, "between 0 and 1"),
        ({"generative_loss": False, "head": "linear"}, "no loss"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fm.InputError, match=message):
        z2fsl(**options).fit(WORLD.X, WORLD.y)


def test_divergence_stops_with_its_cause():
    with pytest.raises(fm.DivergenceError, match=r"Joint training diverged .* loss became .* step"):
        z2fsl(learning_rate=1e6, iterations=50).fit(WORLD.X, WORLD.y)


@pytest.mark.parametrize("preset", fm.Z2FSL.presets)
def test_a_preset_fits_once_and_adds_no_offset(preset):
    small = {
        "backbone__hidden": (16, 32),
        "backbone__critic_hidden": 16,
        "iterations": 2,
        "pretrain_episodes": 2,
    }
    model = z2fsl(**fm.Z2FSL.presets[preset] | small).fit(WORLD.X, WORLD.y)
    assert model.folds == model.fitted_.calibration.offset == 0
    assert model.freeze_head == (preset == "paper-cub-gzsl")


def test_the_papers_networks_have_the_published_sizes():
    model, run = z2fsl(**fm.Z2FSL.presets["paper-cub-zsl"]), Run.blank()
    nets = {
        **model.backbone.build(run, Sizes(2048, 312, 150)),
        "head": make_head(model.head).build(run, 2048),
    }
    millions = {name: round(sum(p.numel() for p in net.parameters()) / 1e6, 1) for name, net in nets.items()}
    assert millions == {"generator": 52.9, "encoder": 55.5, "critic": 9.7, "head": 4.2}


FIT = """
import sys
from support import make_world
import fieldmark as fm
from fieldmark.training import checkpoints
checkpoints.SECONDS_BETWEEN = 0
world = make_world()
method = fm.Z2FSL(world.classes, folds=1, iterations=150, pretrain_episodes=3, checkpoint=sys.argv[1])
method.fit(world.X, world.y)
"""


def test_a_killed_fit_resumes_with_the_unbroken_result_and_cleans_up(tmp_path, caplog):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", FIT, tmp_path], env=environment) as process:
        while process.poll() is None and not any(tmp_path.rglob("2-150.safetensors")):
            time.sleep(0.01)
        process.kill()
    unbroken = z2fsl(folds=1, iterations=150)
    with caplog.at_level("INFO", "fieldmark"):
        clone(unbroken).set_params(checkpoint=tmp_path, head_weight=7).fit(WORLD.X, WORLD.y)
        assert "Resuming" not in caplog.text
        resumed = clone(unbroken).set_params(checkpoint=tmp_path).fit(WORLD.X, WORLD.y)
    assert "of 150" in caplog.text
    np.testing.assert_array_equal(
        resumed.decision_function(WORLD.X), unbroken.fit(WORLD.X, WORLD.y).decision_function(WORLD.X)
    )
    assert not any(tmp_path.iterdir())
