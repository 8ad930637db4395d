import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from tiny_encoders import tiny_siglip

import fieldmark as fm
from fieldmark.methods import METHODS


def test_from_photo_folders_to_answers(cli, photos, tmp_path):
    fitted = cli(
        "fit", photos.train, "--classes", photos.table, "--encoder", photos.encoder, "--out", tmp_path / "m"
    )
    assert fitted.code == 0
    assert "23 seen and 4 unseen" in fitted.out
    assert "chance 25.0%; prompts alone" in fitted.out.splitlines()[-1]
    assert (tmp_path / "m").read_bytes() == photos.saved.read_bytes()

    figures = json.loads(cli("evaluate", tmp_path / "m", photos.test, "--json").out)
    assert figures == photos.model.evaluate(photos.test).as_dict()
    assert list(figures) == ["zsl", "unseen", "seen", "harmonic", "ausuc"]
    assert figures["zsl"] > 80

    answers = [
        json.loads(line) for line in cli("predict", tmp_path / "m", photos.test, "--json").out.splitlines()
    ]
    assert answers == [answer.as_dict() for answer in photos.model.predict(photos.test)]
    assert len(answers) == 54
    assert list(answers[0]) == ["id", "label", "confidence", "seen", "review", "top", "error"]


def test_every_kind_of_input_gives_the_same_answer(photos):
    path = photos.test / "Colour_3" / "8.png"
    image = Image.open(path)
    forms = [path, str(path), image, np.asarray(image), path.read_bytes()]
    answers = [answer for form in forms for answer in photos.model.predict(form)] + photos.model.predict(
        forms
    )
    assert len(answers) == 10
    assert {answer.label for answer in answers} == {answers[0].label}
    assert [answer.confidence for answer in answers] == pytest.approx([answers[0].confidence] * 10, abs=0.02)
    assert photos.model.predict([]) == []


def test_unreadable_photos_get_rows_in_every_format(cli, photos, tmp_path):
    folder = shutil.copytree(photos.test / "Colour_3", tmp_path / "card")
    (folder / "0 empty.jpg").touch()
    (folder / "half.png").write_bytes((folder / "8.png").read_bytes()[:900])
    (folder / "._8.png").write_text("not a photo")
    for suffix in ("csv", "jsonl", "parquet"):
        result = cli("predict", photos.saved, folder, "--out", tmp_path / f"answers.{suffix}")
        assert (result.code, result.out) == (0, "")
        assert "2 of 4 inputs could not be read" in result.err
    lines = [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]
    assert [(line["label"] is None, line["error"] is None) for line in lines] == [
        (1, 0),
        (0, 1),
        (0, 1),
        (1, 0),
    ]
    assert pq.read_table(tmp_path / "answers.parquet").to_pylist() == lines
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text().splitlines()))
    assert [row["label"] or None for row in rows] == [line["label"] for line in lines]
    assert [row["error"] or None for row in rows] == [line["error"] for line in lines]
    assert float(rows[1]["confidence_3"]) == lines[1]["top"][2]["confidence"]


def test_a_model_of_embedded_features_takes_photos_but_not_another_encoders_features(cli, photos, tmp_path):
    own, foreign = tmp_path / "own.npz", tmp_path / "foreign.npz"
    assert cli("embed", photos.train, "--encoder", photos.encoder, "--out", own).code == 0
    assert fm.fit(own, photos.table).predict(photos.test) == photos.model.predict(photos.test)
    fm.embed(photos.test, foreign, encoder=tiny_siglip(tmp_path / "other", seed=1))
    for command in ("predict", "evaluate"):
        refused = cli(command, photos.saved, foreign)
        assert refused.code == 2
        assert "foreign.npz" in refused.err and "other" in refused.err


def test_a_moved_encoder_is_accepted_and_a_different_one_is_not(photos, tmp_path):
    moved = shutil.copytree(photos.encoder, tmp_path / "moved")
    model = fm.load(photos.saved, encoder=moved)
    assert model.predict(photos.test) == photos.model.predict(photos.test)
    assert model.encoders[0].name == str(moved)
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == photos.saved.read_bytes()
    with pytest.raises(fm.InputError, match="not the one"):
        fm.load(photos.saved, encoder=tiny_siglip(tmp_path / "other", seed=1)).predict(photos.test)


def test_prompts_need_no_photos(cli, photos, tmp_path):
    assert (
        cli("fit", "--classes", photos.table, "--encoder", photos.encoder, "--out", tmp_path / "m").code == 0
    )
    model = fm.load(tmp_path / "m")
    assert model.info()["method"] == "prompts"
    assert not any(answer.seen for answer in model.predict(photos.test))
    assert model.evaluate(photos.test).seen is None


def test_use_chooses_the_sources(photos):
    assert list(photos.model.classes.sources) == ["traits", "names"]
    for use in ("traits", "names"):
        assert list(
            fm.fit(photos.train, photos.table, encoder=photos.encoder, use=[use]).classes.sources
        ) == [use]
    with pytest.raises(fm.InputError, match="Cannot use text"):
        fm.fit(photos.train, photos.table, encoder=photos.encoder, use=["traits", "text"])


def test_views_are_fitted_on_and_never_tested_on(photos, tmp_path):
    data = fm.embed(photos.train, tmp_path / "views.npz", encoder=photos.encoder, views=10)
    assert len(data) == 920
    assert len(fm.fit(tmp_path / "views.npz", photos.table).evaluate(tmp_path / "views.npz").truth) == 92


def test_classes_are_added_from_a_row_and_from_examples(cli, photos, tmp_path):
    lines = photos.table.read_text().splitlines()
    (tmp_path / "most.csv").write_text("\n".join(lines[:4] + lines[5:]))
    (tmp_path / "one.csv").write_text("\n".join([lines[0], lines[4]]))
    fm.fit(photos.train, tmp_path / "most.csv", encoder=photos.encoder).save(tmp_path / "most")
    assert (
        cli("add", tmp_path / "most", "--classes", tmp_path / "one.csv", "--out", tmp_path / "all").code == 0
    )
    described = fm.load(tmp_path / "all")
    unseen = described.info()["unseen"]
    assert {(a.label, a.seen) for a in described.predict(photos.test / "Colour_3", only=unseen)} == {
        ("Colour 3", False)
    }

    shutil.copytree(photos.test / "Colour_3", tmp_path / "found" / "Colour_3")
    assert (
        cli("add", tmp_path / "all", "--examples", tmp_path / "found", "--out", tmp_path / "more").code == 0
    )
    assert {(a.label, a.seen) for a in fm.load(tmp_path / "more").predict(tmp_path / "found")} == {
        ("Colour 3", True)
    }


@pytest.mark.parametrize(
    ("method", "options"), [("gaussian", {}), ("z2fsl", {"iterations": 5, "pretrain_episodes": 5})]
)
def test_test_rows_change_nothing_in_the_model(files, tmp_path, method, options):
    arrays = dict(np.load(files.features))
    arrays["X"] = np.abs(arrays["X"])
    for name in ("plain", "changed"):
        np.savez(tmp_path / f"{name}.npz", **arrays)
        fm.fit(tmp_path / f"{name}.npz", files.table, method=method, options=options).save(tmp_path / name)
        test = arrays["split"] == "test"
        arrays["X"][test] *= -1000
        arrays["y"][test] = arrays["y"][0]
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "changed").read_bytes()


def test_methods_and_info(cli, files):
    assert [method["name"] for method in json.loads(cli("methods", "--json").out)] == list(METHODS)
    assert "paper-cub-zsl" in cli("methods").out
    assert fm.list_methods()[1]["options"]["backbone__noise"] == 32
    info = json.loads(cli("info", files.saved, "--json").out)
    assert (info["method"], info["format_version"], len(info["unseen"])) == ("gaussian", 1, 6)
    assert info["unseen"][0] in " ".join(cli("info", files.saved).out.split())


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fieldmark", "--help"], capture_output=True, text=True
    )
    assert "predict" in imports.stdout
    assert not {"torch", "numpy", "pandas"} & set(imports.stderr.split())


def test_no_choice_is_passed_over(files):
    quick = {"iterations": 2, "folds": 0}
    model = fm.fit(files.features, files.table, method="dem", options=quick, precision="float32")
    assert model.method.precision == "float32"
    with pytest.raises(fm.InputError, match="random_state"):
        fm.fit(files.features, files.table, method=model.method, seed=3)
