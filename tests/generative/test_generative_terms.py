"""What sets each generative method apart is there, and does what its paper says."""

import functools

import numpy as np
import pytest
import torch
from support import make_world

import fieldmark as fm
from fieldmark.methods import METHODS, method_class
from fieldmark.methods.generative.backbones import Lesson, Sizes, make_backbone
from fieldmark.methods.generative.backbones.zsml import MetaGAN
from fieldmark.presets import build_method
from fieldmark.scaling import class_means
from fieldmark.training import Rows, Run
from fieldmark.validation import make_task

NAMES = [name for name, path in METHODS.items() if path.startswith("generative.recipes.")]
WORLD = make_world(n_seen=12, n_unseen=4, n_traits=4, width=16)
SEEN, LABELS = np.unique(WORLD.y, return_inverse=True)
pytestmark = pytest.mark.filterwarnings("ignore::fieldmark.FieldmarkWarning")


@functools.cache
def fitted(name, iterations=6, **options):
    method = method_class(name)(WORLD.classes, folds=0, iterations=iterations, learning_rate=1e-2)
    quick = {"hidden": 32, "vae_iterations": 3, "warm_up": 4}
    known = method.get_params()
    options = {key: value for key, value in quick.items() if f"backbone__{key}" in known} | options
    return method.set_params(**{f"backbone__{key}": value for key, value in options.items()}).fit(
        WORLD.X, WORLD.y
    )


def generated(model, shots=30):
    return model.sample(SEEN, shots).reshape(len(SEEN), shots, -1)


def real_means(model):
    return class_means(model.transform_features(WORLD.X), LABELS, len(SEEN))


def distance_of_means(model):
    return np.linalg.norm(generated(model).mean(axis=1) - real_means(model), axis=1).mean()


def untrained(name, **options):
    """A backbone, its networks, its lesson and a batch."""
    backbone, run = make_backbone(name).set_params(hidden=32, **options), Run()
    task = make_task(WORLD.classes, WORLD.X, WORLD.y, None, (), None, "center", 0)
    nets = backbone.build(run, Sizes(16, 4, 12))
    lesson = Lesson(run, task, Rows.of(run, task), run.tensor(task.descriptions), 1e-3, 12, 2)
    return backbone, nets, lesson, lesson.draw()


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("cvae", "fidelity"),
        ("wgan", "adversarial_weight"),
        ("wgan", "penalty"),
        ("f-clswgan", "class_weight"),
        ("lisgan", "row_weight"),
        ("lisgan", "mean_weight"),
        ("gazsl", "class_weight"),
        ("gazsl", "pivot_weight"),
        ("gazsl", "weight_penalty"),
        ("cizsl", "realism_weight"),
        ("cizsl", "creativity_weight"),
        ("f-vaegan", "adversarial_weight"),
        ("tf-vaegan", "decoder_weight"),
        ("tf-vaegan", "feedback"),
        ("gdan", "adversarial_weight"),
        ("gdan", "cycle_weight"),
        ("gdan", "regressor_weight"),
        ("gdan", "vae_iterations"),
        ("zsml", "inner_rate"),
        ("zsml", "class_weight"),
        ("ocd", "overlap"),
        ("ocd", "triplet_weight"),
        ("ocd", "centre_weight"),
        ("ocd", "description_weight"),
        ("cada-vae", "kl_weight"),
        ("cada-vae", "cross_weight"),
        ("cada-vae", "alignment_weight"),
    ],
)
def test_each_term_reaches_the_generator_by_default(name, option):
    # The two fits draw the same random numbers, so only the term can part them.
    assert not np.array_equal(generated(fitted(name)), generated(fitted(name, **{option: 0})))


VAE = {"generator: reconstruction", "generator: kl"}
GAN = {"critic: critic", "critic: penalty", "generator: adversarial"}
PIVOT = GAN | {"critic: critic's class", "generator: class", "generator: pivot", "generator: weights"}
PAIRS = ("true pairs", "false rows", "wrong classes", "false descriptions")
# What each paper minimises, by step.
OBJECTIVES = {
    "cvae": VAE,
    "wgan": GAN,
    "f-clswgan": GAN | {"generator: class"},
    "lisgan": GAN | {"generator: class", "generator: soul of rows", "generator: soul of means"},
    "gazsl": PIVOT,
    "cizsl": PIVOT | {"generator: realism", "generator: creativity"},
    "f-vaegan": VAE | GAN,
    "tf-vaegan": VAE | GAN | {"decoder: decoder", "generator: decoded"},
    "gdan": VAE
    | {"generator: adversarial", "generator: cycle", "generator: regressor"}
    | {f"discriminator: {pair}" for pair in PAIRS},
    "zsml": GAN | {"generator: class", "generator: critic", "generator: penalty"},
    "ocd": VAE
    | {"generator: description", "regressor: regression", "regressor: triplet", "regressor: centre"},
    "cada-vae": VAE | {"generator: cross", "generator: alignment"},
}


def objective(method, monkeypatch):
    """The terms that move their step's parameters when `method` trains."""
    terms = set()

    def probe(run, networks, steps, stops, **_):
        run.iteration = 1000  # Past every warm-up.
        for step in steps:
            step.prepare and step.prepare()
            found = step.loss()
            for name, term in ({step.name: found} if torch.is_tensor(found) else found).items():
                slopes = torch.autograd.grad(term, step.parameters, retain_graph=True, materialize_grads=True)
                if any(slope.any() for slope in slopes):
                    terms.add(f"{step.name}: {name}")
        return stops

    monkeypatch.setattr("fieldmark.methods.generative.method.train_in_stages", probe)
    method.set_params(folds=0).fit(WORLD.X, WORLD.y)
    return frozenset(terms)


def test_no_method_is_another_in_disguise(monkeypatch):
    found = {name: objective(method_class(name)(WORLD.classes), monkeypatch) for name in NAMES}
    assert {name: found[name] for name in OBJECTIVES} == OBJECTIVES
    assert len(set(found.values())) == len(NAMES)
    # Other networks and random numbers do not make another method.
    disguised = fm.FCLSWGAN(WORLD.classes).set_params(backbone__class_weight=0)
    assert objective(disguised, monkeypatch) == found["wgan"]


@pytest.mark.parametrize(
    ("name", "option", "others"),
    [
        ("lisgan", "row_weight", {"class_weight": 0, "mean_weight": 0}),
        ("lisgan", "mean_weight", {"class_weight": 0, "row_weight": 0}),
        ("gazsl", "pivot_weight", {"class_weight": 0, "weight_penalty": 0}),
    ],
)
def test_anchors_alone_bring_generated_means_to_real_ones(name, option, others):
    without, anchored = (
        distance_of_means(
            fitted(name, 80, adversarial_weight=0, critic_steps=1, **others, **{option: weight})
        )
        for weight in (0, 1)
    )
    assert anchored < 0.8 * without


def test_f_vaegan_learns_without_its_critic():
    start, end = (
        distance_of_means(fitted("f-vaegan", n, adversarial_weight=0, critic_steps=1)) for n in (0, 80)
    )
    assert end < 0.8 * start


def test_the_frozen_classifier_alone_makes_rows_look_like_their_class():
    model = fitted("f-clswgan", 80, adversarial_weight=0, critic_steps=1)
    named = (generated(model).mean(axis=1) @ real_means(model).T).argmax(axis=1)
    assert np.mean(named == np.arange(len(SEEN))) > 0.5


def test_gazsls_critic_ignores_descriptions_and_learns_classes():
    backbone, nets, lesson, real = untrained("gazsl")
    assert torch.equal(nets.critic(real.X, lesson.conditions[real.classes]), nets.critic(real.X))
    sum(backbone.critic_losses(nets, lesson, real, -real.X).values()).backward()
    assert nets.critic.classifier.weight.grad.any()


def test_cizsl_learns_both_orders_of_its_divergence():
    backbone, nets, lesson, real = untrained("cizsl")
    backbone.prepare(nets, lesson)
    assert any(each is nets.orders[0] for each in backbone.generator_step(nets, lesson, dict).parameters)
    backbone.losses(nets, lesson, real, real.X)["creativity"].backward()
    assert nets.orders[0].grad.all()


def test_tf_vaegans_head_reads_a_decoder_that_has_learnt():
    model = fitted("tf-vaegan", 80, critic_steps=1)
    features = model.fitted_.weights["backbone"].transform(model.transform_features(WORLD.X))
    descriptions = model.fitted_.catalog.descriptions[LABELS]
    assert features.shape[1] == 17 + 32 + descriptions.shape[1]
    assert (features[:, 17 + 32 :] * descriptions).sum(axis=1).mean() > 0.6


def test_gdans_discriminator_wants_one_true_pair_and_three_false():
    backbone, nets, lesson, real = untrained("gdan")
    verdict = nets.discriminator.rest.linears[0]
    verdict.weight.data.zero_(), verdict.bias.data.fill_(0.25)
    losses = [term.item() for term in backbone.discriminator_losses(nets, lesson, real).values()]
    assert losses == pytest.approx([9 / 16, 1 / 16, 1 / 16, 0.1 / 16])


def test_zsml_adapts_to_some_classes_and_is_judged_on_the_others(monkeypatch):
    backbone, nets, lesson, real = untrained("zsml", inner_steps=2)
    before, calls, game = nets.generator.rows.weight.clone(), [], MetaGAN._game

    def spy(self, nets, lesson, weights, episode):
        calls.append((set(episode.classes.tolist()), torch.equal(weights["generator.rows.weight"], before)))
        return game(self, nets, lesson, weights, episode)

    monkeypatch.setattr(MetaGAN, "_game", spy)
    losses = backbone.losses(nets, lesson, real, real.X)
    (support, again, query), at_start = zip(*calls, strict=True)
    assert support == again
    assert len(support) == len(query) == 6
    assert not support & query
    assert at_start == (True, False, False)
    assert torch.equal(nets.generator.rows.weight, before)
    # Neither player is moved by the other's loss.
    players = [nets.generator.rows.weight, nets.critic.rows.weight]
    for term, moved in (("adversarial", [True, False]), ("critic", [False, True])):
        gradients = torch.autograd.grad(losses[term], players, allow_unused=True, retain_graph=True)
        assert [each is not None for each in gradients] == moved


def test_ocds_hard_rows_borrow_from_another_class():
    def first_class(overlap, rival):
        backbone, nets, lesson, _ = untrained("ocd", overlap=overlap)
        return backbone.hard_rows(nets, Run(), lesson.conditions[[0, rival]], 3)[0]

    assert torch.equal(first_class(0, 1), first_class(0, 2))
    assert not torch.equal(first_class(0.5, 1), first_class(0.5, 2))


def test_cada_vae_needs_its_two_links_to_recognise_anything():
    apart = fitted("cada-vae", 150, cross_weight=0, alignment_weight=0)
    assert WORLD.metrics(fitted("cada-vae", 150)).zsl > WORLD.metrics(apart).zsl + 25


def test_cada_vaes_presets_draw_200_latents_for_a_seen_class_and_400_for_an_unseen_one():
    short = {"iterations": 2, "backbone__hidden": 16, "head__epochs": 1}
    model = build_method(None, WORLD.classes, preset="cada-vae-cub", options=short).fit(WORLD.X, WORLD.y)
    supports = model.supports(model.fitted_.weights, model.fitted_.catalog)
    # A seen class has only 20 rows, so its 200 differ only if they are drawn.
    assert [len(np.unique(rows, axis=0)) for rows in supports] == [200] * 12 + [400] * 4


@pytest.mark.parametrize(("n_traits", "spread"), [(2, 3), (40, 1)])
def test_narrow_descriptions_are_spread_out_for_the_generator(n_traits, spread):
    world = make_world(width=64, n_traits=n_traits)
    fitted = fm.CVAE(world.classes, folds=0, iterations=0).fit(world.X, world.y).fitted_
    conditions = fitted.weights["backbone"].conditions(fitted.catalog)[: fitted.n_seen]
    assert np.linalg.norm(conditions.std(axis=0)) == pytest.approx(spread, rel=0.02)


def test_presets_keep_the_published_choices_that_the_defaults_depart_from():
    gdan, cizsl = (build_method(None, WORLD.classes, preset=f"{name}-sun") for name in ("gdan", "cizsl"))
    assert (gdan.head, gdan.part("head").neighbors, cizsl.backbone.pivot_weight) == ("neighbors", 1, 1)


@pytest.mark.parametrize("name", ["cvae", "cada-vae"])
def test_reconstruction_errors_do_not_grow_with_the_features_units(name):
    def error(gain):
        backbone, nets, lesson, real = untrained(name)
        lesson.rows.X = lesson.rows.X * gain
        backbone.prepare(nets, lesson)
        nets.encoder.apply(lambda layer: [each.data.zero_() for each in layer.parameters(recurse=False)])
        return backbone.losses(nets, lesson, real._replace(X=real.X * gain), real.X)["reconstruction"].item()

    assert error(1000) == pytest.approx(error(100), rel=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_each_is_a_z2fsl_backbone(name):
    options = {"backbone": name, "folds": 0, "iterations": 80, "pretrain_episodes": 5, "backbone__hidden": 64}
    model = build_method("z2fsl", WORLD.classes, options=options).fit(WORLD.X, WORLD.y)
    assert WORLD.metrics(model).zsl > 50


@pytest.mark.parametrize("name", [name for name in NAMES if method_class(name).presets])
def test_published_settings_train(name):
    preset = next(iter(method_class(name).presets))
    known = build_method(name, WORLD.classes, preset=preset).get_params()
    assert (known["folds"], known["calibrate"]) == (0, False)
    small = {"iterations": 2, "backbone__vae_iterations": 2, "backbone__hidden": 16, "head__epochs": 1}
    options = {key: value for key, value in small.items() if key in known}
    model = build_method(name, WORLD.classes, preset=preset, options=options).fit(WORLD.X.clip(0), WORLD.y)
    assert np.isfinite(model.decision_function(WORLD.X_test)).all()


@pytest.mark.parametrize("name", NAMES)
def test_two_classes_of_one_row_each_are_enough_to_train(name):
    rows = [0, -1]
    model = fitted(name)
    model = type(model)(**model.get_params(deep=False)).set_params(precision="float32", iterations=3)
    assert np.isfinite(model.fit(WORLD.X[rows], WORLD.y[rows]).decision_function(WORLD.X_test)).all()


def test_a_part_given_as_an_object_is_never_changed():
    shared = make_backbone("wgan")
    model = fm.WGAN(WORLD.classes, backbone=shared, folds=0, iterations=1).fit(WORLD.X, WORLD.y)
    model.set_params(backbone__penalty=3.0)
    assert (shared.hidden, shared.penalty) == (None, 10)
