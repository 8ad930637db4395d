import subprocess
import sys

import numpy as np
import pytest

import fieldmark as fm

CASES = {
    "fit missing.npz --classes {table} --out new": "missing.npz",
    "fit {features} --classes missing.csv --out new": "missing.csv",
    "fit {features} --out new": "--classes",
    "fit nan.npz --classes {table} --out new": "NaN",
    "fit {features} --classes short.csv --out new": "kind 0",
    "fit {features} --classes {table} --out nowhere/new": "does not exist",
    "fit {features} --classes {table} --out {table}": "also an input",
    "fit {features} --classes {table} --out new --method gausian": "did you mean 'gaussian'",
    "fit {features} --classes {table} --out new --method prompts": "text side",
    "fit {features} --classes {table} --out new --preset paper-cub": "paper-cub-zsl",
    "fit {features} --classes {table} --out new --set calibrat=false": "did you mean 'calibrate'",
    "fit {features} --classes {table} --out new --set calibrate=maybe": "true or false",
    "fit {features} --classes {table} --out new --set folds=-1": "from 0",
    "fit {features} --classes {table} --out new --set splits=0": "splits",
    "fit {features} --classes {table} --out new --set folds": "KEY=VALUE",
    "fit {features} --classes {table} --out new --set scaling=whiten:wide": "whiten:wide",
    "fit {features} --classes {table} --out new --method z2fsl --set backbone=none": "none",
    "fit {features} --classes {table} --out new --method z2fsl --set backbone__hiden=3": "backbone__hidden",
    "fit {features} --classes {table} --out new --use colours": "colours",
    "fit {features} --classes {table} --out new --unseen-share 5": "between 0 and 1",
    "predict {saved} narrow.npz --out new.csv": "31 wide",
    "predict {saved} nan.npz --out new.csv": "NaN",
    "predict {saved} {features} --out new.xls": ".parquet",
    "predict {saved} {features} --only kind_00": "did you mean",
    "predict {saved} {features} --group-by familly": "did you mean 'family'",
    "predict {saved} photo.jpg": "takes features, not photos",
    "predict {saved} {features} --report photo.jpg": "is a photo",
    "predict {saved} {features} --report short.csv": ".html",
    "predict {saved} {features} --out new.csv --report new.csv": ".html",
    "fit {features} --classes {table} --out photo.jpg": "is a photo",
    "predict {table} {features}": "Cannot open the model",
    "predict missing.fieldmark {features}": "no model file",
    "evaluate {saved} strange.npz": "'unicorn'",
    "evaluate {saved} unlabelled.npz": "which class",
    "add {saved} --out new": "nothing to add",
    "add {saved} --classes {table} --out {saved}": "also an input",
    "benchmark {features} --methods gaussian,nonesuch": "nonesuch",
}


@pytest.mark.parametrize(("command", "message"), CASES.items())
def test_one_message_and_nothing_left_behind(cli, files, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    X, y = files.world.X, files.world.y
    np.savez("nan.npz", X=np.where(X > 3, np.nan, X), y=y)
    np.savez("narrow.npz", X=X[:, 1:])
    np.savez("unlabelled.npz", X=X)
    np.savez("strange.npz", X=X, y=np.where(y == y[0], "unicorn", y))
    (tmp_path / "photo.jpg").touch()
    head, _, *rows = files.table.read_text().splitlines()
    (tmp_path / "short.csv").write_text("\n".join([head, *rows]))
    before = sorted(tmp_path.iterdir())

    result = cli(*(word.format(**vars(files)) for word in command.split()))
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert sorted(tmp_path.iterdir()) == before


def test_unknown_classes_can_be_left_out_aloud(cli, files, tmp_path):
    y = files.world.y_test
    np.savez(tmp_path / "strange.npz", X=files.world.X_test, y=np.where(y == y[0], "unicorn", y))
    result = cli("evaluate", files.saved, tmp_path / "strange.npz", "--skip-unknown")
    assert "on 580 rows" in result.out
    assert "'unicorn'" in result.err


def test_answers_never_replace_their_manifest(photos, tmp_path):
    text = f"path\n{next(photos.test.rglob('*.png'))}\n"
    (manifest := tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(fm.InputError, match="also an input"):
        fm.predict_to(photos.model, manifest, manifest)
    assert manifest.read_text() == text


def test_a_warning_is_shown_once(files, tmp_path):
    (tmp_path / "card").mkdir()
    for name in ("a.jpg", "b.cr2"):
        (tmp_path / "card" / name).touch()
    command = [sys.executable, "-m", "fieldmark", "predict", files.saved, tmp_path / "card"]
    assert subprocess.run(command, capture_output=True, text=True).stderr.count("Raw photos and videos") == 1
