"""Files that a release wrote must open in every later one. Add to these fixtures; never write them again."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import fieldmark as fm

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_bytes())


def test_a_features_file_opens_whole():
    data = fm.read_data(FORMAT_1 / "features.npz")
    assert data.X.shape == (13, 8)
    assert (data.ids[-1], data.split[-1], data.group[-1], data.view[-1]) == ("photo 12", "test", "g", 0)
    assert (data.encoders[0].name, data.encoders[0].revision) == ("made/up", "origin+network")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_gives_its_answers_and_still_grows(name):
    model = fm.load(FORMAT_1 / f"{name}.fieldmark")
    labels, confidences = zip(*EXPECTED[name], strict=True)
    answers = model.predict(FORMAT_1 / "features.npz")
    assert tuple(answer.label for answer in answers) == labels
    assert [answer.confidence for answer in answers] == pytest.approx(confidences, abs=1e-3)
    twin = replace(model.classes.take([0]), names=["twin"])
    grown = replace(model, method=model.method.add(twin))
    assert "twin" in grown.method.classes_
    assert grown.checksum() != model.checksum() == fm.model_info(model.file)["checksum"]
