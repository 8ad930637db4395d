"""Whole jobs with real encoders, which are downloaded once."""

import json

from support import SHARED, needs_shared

import fieldmark as fm

pytestmark = needs_shared


def test_the_main_job_on_bird_photos(cli, tmp_path):
    birds, model = SHARED / "birds", tmp_path / "birds.fieldmark"
    assert cli("fit", birds / "train", "--classes", birds / "classes.csv", "--out", model).code == 0
    figures = json.loads(cli("evaluate", model, birds / "test", "--json").out)
    assert figures["zsl"] >= 92.5 and figures["harmonic"] >= 80
    assert cli("predict", model, birds / "test", "--out", tmp_path / "answers.csv").code == 0
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 511


def test_the_demo_recognises_its_unseen_creatures(cli, tmp_path):
    result = cli("demo", tmp_path)
    assert "drawn" in result.out
    assert (tmp_path / "report.html").is_file()
    # Short of perfect, so that its report has confusions to show.
    assert 78 < fm.load(tmp_path / "creatures.fieldmark").evaluate(tmp_path / "test").harmonic < 97


def test_z2fsl_learns_cub():
    features = SHARED / "cub" / "dinov2s.npz"
    result = fm.fit(features, SHARED / "cub" / "classes.csv", method="z2fsl").evaluate(features)
    assert result.zsl > 81.5 and result.harmonic > 73
