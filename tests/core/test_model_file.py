import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support import make_world

import fieldmark as fm
from fieldmark import model_file
from fieldmark.methods.generative.backbones import BACKBONES, make_backbone
from fieldmark.methods.generative.heads import HEADS, make_head
from fieldmark.storable import pack, unpack

WORLD = make_world()


@pytest.fixture(scope="module")
def model():
    return fm.Recognizer(fm.Gaussian(WORLD.classes).fit(WORLD.X, WORLD.y))


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "birds.fieldmark")
    return tmp_path / "birds.fieldmark"


def test_a_new_process_predicts_without_the_heavy_libraries(model, saved, tmp_path):
    np.save(tmp_path / "X.npy", WORLD.X_test[::50])
    script = (
        "import sys, json, numpy, fieldmark;"
        "answers = fieldmark.load(sys.argv[1]).predict(numpy.load(sys.argv[2]));"
        "heavy = sorted({'torch', 'transformers'} & set(sys.modules));"
        "print(json.dumps([[answer.label for answer in answers], heavy]))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, saved, tmp_path / "X.npy"])
    assert json.loads(output) == [model.method.predict(WORLD.X_test[::50]).tolist(), []]


def test_transposed_arrays_and_odd_values_survive(tmp_path):
    value = {
        "turned": np.arange(6.0).reshape(2, 3).T,
        "one": np.array(3),
        "text": np.array(["é", "007"]),
        "a/b": (1, None),
    }
    model_file.write_model(tmp_path / "file", {"method": "none"}, value)
    np.testing.assert_equal(model_file.read_model(tmp_path / "file")[0], value)


def test_arrays_whose_paths_collide_stay_apart():
    arrays = {}
    value = {"a/b": np.zeros(1), "a": {"b": np.ones(1)}}
    np.testing.assert_equal(unpack(pack(value, arrays), arrays), value)


def test_any_changed_byte_or_cut_is_refused_by_name(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    for position in rng.integers(len(whole), size=150):
        changed = bytearray(whole)
        changed[position] ^= 0x11
        for damaged in (changed, whole[:position]):
            saved.write_bytes(damaged)
            with pytest.raises(fm.InputError, match=r"birds\.fieldmark"):
                fm.load(saved)


@pytest.mark.parametrize(
    "content", [b"<html>", pickle.dumps({"a": 1}), safetensors.numpy.save({"w": np.ones(2)})]
)
def test_a_foreign_file_is_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(fm.InputError, match="Cannot open the model"):
        fm.load(saved)


def test_a_newer_format_asks_for_an_upgrade(model, saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        model.save(saved)
    with pytest.raises(fm.InputError, match=r"format 2 .* Upgrade"):
        fm.load(saved)


def test_only_registered_kinds_are_built():
    with pytest.raises(fm.InputError, match=r"needs 'pathlib\.Path'"):
        unpack({"kind": "pathlib.Path", "fields": {}}, {})


def test_a_failed_save_leaves_the_old_model_and_nothing_else(model, saved, monkeypatch):
    before = saved.read_bytes()

    def full_disk(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_the_file_has_ordinary_permissions(saved):
    (saved.parent / "plain").touch()
    assert saved.stat().st_mode == (saved.parent / "plain").stat().st_mode


def test_a_private_file_stays_private(model, saved):
    saved.chmod(0o600)
    before = saved.stat().st_mode
    model.save(saved)
    assert saved.stat().st_mode == before


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_device_is_never_replaced(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(fm.InputError, match="device or a pipe"):
        model.save(tmp_path / "pipe")


def test_options_may_be_numpy_scalars_and_paths(saved):
    method = fm.ESZSL(WORLD.classes, feature_penalty=np.float32(1), folds=np.int64(2), calibrate=np.True_)
    model = fm.Recognizer(method.fit(WORLD.X, WORLD.y))
    model.save(saved)
    assert fm.model_info(saved)["options"]["folds"] == 2
    assert fm.load(saved).checksum() == model.checksum()
    assert pack(Path("checkpoints"), {}) == "checkpoints"


def test_a_file_whose_pieces_do_not_fit_together_is_refused_by_name(cli, model, saved):
    whole, fitted = model._contents(), model.method.fitted_
    for contents in (
        {},
        whole | {"method": None},
        whole | {"fitted": replace(fitted, weights={})},
        whole | {"fitted": replace(fitted, width=31)},
        whole | {"fitted": replace(fitted, classes=fitted.classes.take(np.arange(29)))},
    ):
        model_file.write_model(saved, {"method": "gaussian"}, contents)
        with pytest.raises(fm.InputError, match=r"birds\.fieldmark"):
            fm.load(saved)
    assert "birds.fieldmark" in cli("info", saved).err


def test_a_new_process_finds_every_backbone_and_head(saved):
    parts = {"heads": [*map(make_head, HEADS)], "backbones": [*map(make_backbone, BACKBONES)]}
    model_file.write_model(saved, {}, parts)
    script = "import sys, fieldmark.model_file as m; print(*map(len, m.read_model(sys.argv[1])[0].values()))"
    output = subprocess.check_output([sys.executable, "-c", script, saved], text=True)
    assert output.split() == [str(len(HEADS)), str(len(BACKBONES))]


def test_arrays_of_any_layout_come_back(tmp_path):
    arrays = {"big-endian": np.arange(3, dtype=">f4"), "transposed": np.arange(6).reshape(2, 3).T}
    model_file.write_model(tmp_path / "model", {}, arrays)
    np.testing.assert_equal(model_file.read_model(tmp_path / "model")[0], arrays)
