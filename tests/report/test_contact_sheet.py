import re
import shutil

import numpy as np
import pytest
from browsing import PHONE, fits, visit
from paints import IMAGE, SCRIPT
from PIL import Image

import fieldmark as fm
from fieldmark.answers import Guess
from fieldmark.report import thumbnails


def written(model, predictions, folder, **more):
    return fm.prediction_report(model, predictions, folder / "sheet.html", **more).read_text("utf-8")


def answer(id_, label, confidence=0.9, seen=False):
    top = (Guess(label, confidence), Guess("rival " * 100, 0.1))
    return fm.Prediction(id_, label, confidence, seen, confidence < 0.5, top, None)


def test_unseen_classes_lead_and_the_surest_inputs_come_first(model, tmp_path):
    predictions = [
        *(answer(f"common-{n}", "common", seen=True) for n in range(3)),
        *(answer(f"doubted-{n}", "doubted", 0.2) for n in range(2)),
        answer("rare-b", "rare", 0.6),
        answer("rare-a", "rare", 0.8),
    ]
    page = written(model, predictions, tmp_path)
    assert re.findall('class="name">(.*?)<', page) == ["rare", "doubted", "common"]
    assert page.index("rare-a") < page.index("rare-b")
    assert "<em>2 inputs</em> may show 1 class " in page


def test_a_crowded_class_still_shows_some_to_review(model, tmp_path):
    page = written(model, [answer(str(n), "a", 0.9 if n < 500 else 0.1) for n in range(600)], tmp_path)
    assert (page.count('class="tile"'), page.count('class="tile review"')) == (80, 40)


def test_no_predictions(model, tmp_path):
    assert "No confident sighting" in written(model, [], tmp_path, inputs=[])


def test_ids_in_a_features_file_are_never_opened(paints, tmp_path):
    fm.write_features(
        fm.embed(paints.manifest, encoder=paints.encoder, precision="float32"), tmp_path / "f.npz"
    )
    predictions = paints.model.predict(tmp_path / "f.npz")
    assert predictions[0].id.endswith("00_0.png")
    for more in ({}, {"inputs": tmp_path / "f.npz"}):
        page = written(paints.model, predictions, tmp_path, **more)
        assert "00_0.png" in page and "data:image/webp" not in page
        assert ("For the first input" in page) == bool(more)


def test_other_inputs_than_those_predicted_are_refused(paints, tmp_path):
    predictions = paints.model.predict(paints.photo_of(SCRIPT))
    with pytest.raises(fm.InputError, match="not those that the predictions were made from"):
        written(paints.model, predictions, tmp_path, inputs=paints.photo_of(IMAGE))


def test_photos_in_memory_and_groups(paints, tmp_path):
    photos = [Image.open(paints.photo_of(SCRIPT))]
    page = written(paints.model, paints.model.predict(photos, group_by="red"), tmp_path, inputs=photos)
    assert page.count("data:image/webp") == 1 and 'class="name">middling<' in page


def test_a_hundred_thousand_inputs_stay_under_ten_megabytes(model, tmp_path, monkeypatch):
    # Pure noise is the worst case for a thumbnail; long names in many classes are the worst for text.
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    url = thumbnails._data_url(noise, 200)
    monkeypatch.setattr(thumbnails, "_data_url", lambda photo, side: url)
    ids = np.array([f"{'<' * 150}{n}" for n in range(100_000)])
    names = [f"{'&' * 300}{n}" for n in range(5000)]
    predictions = [answer(id_, names[n % 5000]) for n, id_ in enumerate(ids.tolist())]
    page = written(model, predictions, tmp_path, inputs=fm.Dataset(paths=ids))
    assert thumbnails.MOST_BYTES < len(page.encode()) < 10**7
    assert "4,500 more classes, with 90,000 photos" in page


def test_the_command_in_a_browser(cli, browser, paints, tmp_path):
    photos = shutil.copytree(paints.photos, tmp_path / "photos")
    (photos / "&lt;broken.jpg").write_text("not a photo")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    median = np.median([each.confidence for each in paints.model.predict(paints.photos)])
    options = "--precision=float32", f"--review-below={median}", f"--report={tmp_path / 'sheet.html'}"
    assert cli("predict", paints.model_file, photos, *options).code == 0
    assert before == {path: path.read_bytes() for path in photos.iterdir()}
    with visit(browser, (tmp_path / "sheet.html").as_uri()) as page:
        assert set(page.locator("#unseen .name").all_inner_texts()) == {SCRIPT, IMAGE, "paint 03"}
        assert page.locator("section[id]").first.get_attribute("id") == "unseen"
        assert page.locator(".tile img").count() == 126
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert "blue: yes" in page.locator(".group", has=page.locator(".name", has_text=SCRIPT)).inner_text()
        assert "&lt;broken.jpg" in page.inner_text("#failures")
        page.get_by_label("Only those to review").check()
        assert 0 < page.locator(".tile:visible").count() == page.locator(".tile.review").count() < 126
        page.get_by_label("Only those to review").uncheck()
        page.get_by_label("Find a class").fill("script")
        assert page.locator(".name:visible").all_inner_texts() == [SCRIPT]
        page.set_viewport_size(PHONE)
        assert fits(page)


def test_a_manifest_shows_its_ids_and_opens_its_paths(paints, tmp_path):
    manifest = tmp_path / "card.csv"
    manifest.write_text(f"id,path\nfirst,{paints.photo_of(SCRIPT)}\nsecond,{paints.photo_of('paint 00')}\n")
    page = written(paints.model, paints.model.predict(manifest), tmp_path, inputs=manifest)
    assert page.count("data:image/webp") == 2 and "<bdi>second</bdi>" in page
