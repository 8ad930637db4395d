"""A model file that is whole but odd is refused by name, before it costs memory or time."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from support import make_world

import fieldmark as fm
from fieldmark import model_file, shapes
from fieldmark.methods import METHODS, method_class
from fieldmark.methods.generative.backbones import Backbone
from fieldmark.presets import build_method

pytestmark = pytest.mark.filterwarnings("ignore::fieldmark.FieldmarkWarning")

WORLD = make_world(n_seen=6, n_unseen=3, n_traits=32, width=5, rows=4)
CLASSES = replace(WORLD.classes, vectors={"words": WORLD.classes.traits[:, :4]}, trait_vectors=np.eye(32))
TWIN = replace(CLASSES.take([0]), names=["twin"])
FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


def rewritten(name, path, change):
    """A fixture, or the model at a path, after `change(fields by kind, arrays)` and with a new checksum."""
    header, arrays = model_file._read(name if isinstance(name, Path) else FORMAT_1 / f"{name}.fieldmark")
    records = {}
    header = json.loads(
        json.dumps(header),
        object_hook=lambda node: records.setdefault(node.get("kind"), []).append(node) or node,
    )
    change({kind: nodes[-1].get("fields") for kind, nodes in records.items()}, arrays)
    header["checksum"] = model_file._checksum(header, arrays)
    path.write_bytes(safetensors.numpy.save(arrays, {"fieldmark": json.dumps(header)}))
    return path


@pytest.mark.parametrize(
    ("name", "kind", "field", "value", "message"),
    [
        ("z2fsl", "z2fsl", "unseen_shots", 10**9, "unseen_shots` is past the limit"),
        ("z2fsl", "z2fsl", "unseen_shots", "many", "takes a whole number"),
        ("z2fsl", "backbone:sizes", "width", 10**12, "width` is past the limit"),
        ("z2fsl", "head:prototypical", "hidden_layers", 10**6, "hidden_layers` is past the limit"),
        ("f-clswgan", "head:softmax", "epochs", 10**12, "epochs` is past the limit"),
        ("eszsl", "fitted", "width", 10**12, "width` is past the limit"),
        ("eszsl", "fitted", "describe", 3, "of the wrong kind"),
        ("eszsl", "fitted", "look_alikes", {"array": "/fitted/classes/traits"}, "used twice"),
        ("eszsl", "classes", "names", {"strings": ["a" * 20_000, *"b" * 20_000]}, "padded to the longest"),
        ("eszsl", "classes", "names", ["a", "b"], "not an array"),
        ("eszsl", "feature-space", "encoders", [{"kind": "encoder", "fields": {"name": 7}}], "must be text"),
    ],
)
def test_an_odd_value_is_refused(tmp_path, name, kind, field, value, message):
    path = rewritten(name, tmp_path / "odd", lambda records, _: records[kind].update({field: value}))
    with pytest.raises(fm.InputError, match=f"odd: .*{message}"):
        fm.load(path)


def test_a_piece_that_prediction_does_not_need_is_refused_when_it_is_used(tmp_path):
    path = rewritten("eszsl", tmp_path / "odd", lambda records, _: records["adaptation"].update(blend=None))
    model = fm.load(path)
    row = fm.read_data(FORMAT_1 / "features.npz").X[:1]
    with pytest.raises(fm.InputError, match="odd: its pieces may not fit together"):
        model.add(replace(model.classes.take([0]), names=["twin"]), fm.Dataset(X=row, y=np.array(["twin"])))


def test_an_empty_array_cannot_be_endless(tmp_path):
    endless = {"/fitted/classes/traits": np.empty((10**12, 0), np.float32)}
    with pytest.raises(fm.InputError, match="past the limit"):
        fm.load(rewritten("eszsl", tmp_path / "odd", lambda _, arrays: arrays.update(endless)))


def test_what_could_not_be_loaded_is_not_fitted():
    world = make_world()
    with pytest.raises(fm.InputError, match="unseen_shots` is past the limit"):
        fm.Z2FSL(world.classes, unseen_shots=10**6).fit(world.X, world.y)


def test_a_file_never_chooses_a_folder_to_write_in(tmp_path):
    path = rewritten(
        "z2fsl", tmp_path / "odd", lambda records, _: records["z2fsl"].update(checkpoint="there")
    )
    model = fm.load(path)
    assert model.method.checkpoint is None
    model.method.checkpoint = "private-folder"
    model.save(path)
    assert b"private-folder" not in path.read_bytes()


def small(name, path, unlabeled=None, **options):
    """The path of a small model of that method, fitted here."""
    quick = {"iterations": 1, "pretrain_episodes": 0, "hidden": 8, "backbone__hidden": 8, "unseen_shots": 2}
    known = method_class(name)(CLASSES).get_params()
    quick = {key: value for key, value in (quick | {"backbone__vae_iterations": 0}).items() if key in known}
    method = build_method(name, CLASSES, options={"folds": 0} | quick | options)
    fm.Recognizer(method.fit(WORLD.X, WORLD.y, unlabeled=unlabeled)).save(path)
    return path


def with_options(path, changes):
    def change(records, _):
        for kind, fields in changes.items():
            assert fields.keys() <= records[kind].keys()
            records[kind].update(fields)

    return rewritten(path, path.with_name("odd"), change)


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("gaussian", "prompts")])
def test_no_array_of_a_method_can_broadcast(tmp_path, name):
    path = small(name, tmp_path / "model")
    parts = ("/fitted/weights", *(("/fitted/scaler", "/fitted/describe") if name == "eszsl" else ()))
    stored = {key: array for key, array in model_file._read(path)[1].items() if key.startswith(parts)}
    assert stored
    for key, array in stored.items():
        odd = {key: np.ones((3, 1, *[1] * array.ndim), array.dtype)}
        with pytest.raises(fm.InputError, match=r"odd: .*does not fit"):
            fm.load(rewritten(path, tmp_path / "odd", lambda _, arrays, odd=odd: arrays.update(odd)))


def test_weights_that_enrolling_would_multiply_must_fit_those_that_it_made(tmp_path):
    # Each of many classes would get a classifier this long.
    tall = {"/fitted/weights/matrix": np.ones((5000, 37), np.float32)}
    path = rewritten(
        small("eszsl", tmp_path / "model"), tmp_path / "odd", lambda _, arrays: arrays.update(tall)
    )
    with pytest.raises(fm.InputError, match=r"`matrix` has the shape \(5000, 37\)"):
        fm.load(path)


def test_blocks_that_overlap_cannot_multiply_a_row(tmp_path):
    path = small("eszsl", tmp_path / "model", scaling="unit")
    with pytest.raises(fm.InputError, match="do not make up 5 columns"):
        fm.load(with_options(path, {"scale:unit": {"blocks": [5, -5] * 100 + [5]}}))


@pytest.mark.parametrize(
    "changes",
    [
        {"backbone:f-vaegan": {"hidden": [2**16] * 256}},
        {"backbone:sizes": {"width": 2**22}, "backbone:f-vaegan": {"hidden": 2**16}},
        {"trained-head": {"width": 2**22}, "head:prototypical": {"hidden_layers": 32}},
    ],
)
def test_networks_are_no_larger_than_their_stored_arrays(tmp_path, monkeypatch, changes):
    path = with_options(small("z2fsl", tmp_path / "model", backbone__hidden=None), changes)
    empty = torch.empty

    def empty_on_paper(*sizes, **options):
        assert len(sizes) < 2 or options["device"].type == "meta"
        return empty(*sizes, **options)

    monkeypatch.setattr(torch, "empty", empty_on_paper)
    with pytest.raises(fm.InputError, match="does not fit its arrays"):
        fm.load(path)


@pytest.mark.parametrize(
    ("name", "changes", "n_classes", "what"),
    [
        (
            "wgan",
            {"wgan": {"unseen_shots": 20_000}, "head:softmax": {"epochs": 10_000}},
            1,
            "multiplications",
        ),
        ("wgan", {"head:softmax": {"epochs": 10_000, "batch_size": 1}}, 200, "multiplications"),
        ("wgan", {"head:softmax": {"batch_size": 2**16}}, 2000, "numbers in memory"),
        ("gazsl", {"gazsl": {"unseen_shots": 20_000}}, 2000, "numbers in memory"),
        ("z2fsl", {"z2fsl": {"unseen_shots": 20_000}}, 50_000, "multiplications"),
    ],
)
def test_options_that_are_each_within_their_limit_cannot_multiply_past_it(
    tmp_path, monkeypatch, name, changes, n_classes, what
):
    model = fm.load(with_options(small(name, tmp_path / "model"), changes)).method
    more = fm.ClassSet([f"new {n}" for n in range(n_classes)], np.ones((n_classes, 32)))
    monkeypatch.delattr(Backbone, "support")
    with pytest.raises(fm.InputError, match=f"{what}, past the limit"):
        model.add(more)


def test_lisgans_pool_counts_towards_the_limit(tmp_path):
    pool = {"/fitted/weights/pool": np.ones((100_000, 6), np.float32)}
    path = small("lisgan", tmp_path / "model", unlabeled=WORLD.X_test)
    model = fm.load(rewritten(path, tmp_path / "odd", lambda _, arrays: arrays.update(pool))).method
    with pytest.raises(fm.InputError, match="numbers in memory, past the limit"):
        model.add(fm.ClassSet([f"new {n}" for n in range(1000)], np.ones((1000, 32))))


def test_a_fit_that_would_end_past_the_limit_is_refused_before_it_trains(monkeypatch):
    monkeypatch.delattr(Backbone, "generator_step")
    with pytest.raises(fm.InputError, match="multiplications, past the limit"):
        fm.WGAN(CLASSES, unseen_shots=20_000).set_params(head__epochs=10_000).fit(WORLD.X, WORLD.y)


def test_a_wide_generator_makes_few_rows_at_a_time(tmp_path, monkeypatch):
    model = fm.load(small("z2fsl", tmp_path / "model", backbone__hidden=2**15, unseen_shots=1100)).method
    shots, generate = [], Backbone.generate
    monkeypatch.setattr(Backbone, "generate", lambda *given: shots.append(given[-1]) or generate(*given))
    assert model.sample(WORLD.y[0], 600).shape == (600, 6)
    model.add(TWIN)
    assert shots == [512, 88] + [512, 512, 76] * 4


@pytest.mark.parametrize("name", ["dap", "latem", "sync", "deep-embedding", "tf-vaegan"])
def test_batches_of_any_size_give_the_same_scores(tmp_path, monkeypatch, name):
    model = fm.load(small(name, tmp_path / "model")).method
    expected, sizes, scores = model.add(TWIN).logits(WORLD.X), [], type(model).scores
    monkeypatch.setattr(shapes, "_MOST_NUMBERS", 2 * model.fitted_.widest)
    monkeypatch.setattr(type(model), "scores", lambda *given: sizes.append(len(given[-1])) or scores(*given))
    np.testing.assert_allclose(model.add(TWIN).logits(WORLD.X), expected, rtol=1e-3, atol=1e-3)
    assert 0 < max(sizes) <= 2


@pytest.mark.parametrize("name", ["gaussian", "gaussian-adapted", "prompts", "of a table"])
def test_no_array_of_the_shared_records_can_broadcast(tmp_path, name):
    path = small("gaussian", tmp_path / "model") if name == "of a table" else FORMAT_1 / f"{name}.fieldmark"
    opened = []
    for key, array in model_file._read(path)[1].items():
        odd = {key: np.ones((3, 1, *[1] * array.ndim), array.dtype)}
        try:
            fm.load(rewritten(path, tmp_path / "odd", lambda _, arrays, odd=odd: arrays.update(odd)))
        except fm.InputError as error:
            if "shape" in str(error) and "broadcast" not in str(error):
                continue
        opened.append(key)
    assert not opened


@pytest.mark.parametrize(
    ("kind", "field", "value", "message"),
    [
        ("calibration", "offset", [[[0.0]]] * 3, "is not a number"),
        ("gaussian:model", "slopes", {"dict": {"names": [[[1.0]]] * 3}}, "does not fit"),
        ("gaussian:classifier", "parts", ["direction"] * 3, "names a part twice"),
    ],
)
def test_no_list_stands_in_for_a_number(tmp_path, kind, field, value, message):
    path = rewritten("gaussian", tmp_path / "odd", lambda records, _: records[kind].update({field: value}))
    with pytest.raises(fm.InputError, match=message):
        fm.load(path)


@pytest.mark.parametrize("name", ["gaussian", "sync", "iap", "wgan"])
def test_a_model_of_many_seen_classes_opens(tmp_path, name):
    world = make_world(n_seen=300, rows=2)
    method = build_method(
        name, world.classes, options={"folds": 0} | ({"iterations": 1} if name == "wgan" else {})
    )
    fm.Recognizer(method.fit(world.X, world.y)).save(tmp_path / "model")
    assert (fm.load(tmp_path / "model").method.predict(world.X) == method.predict(world.X)).all()
