import json
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from paints import IMAGE, SCRIPT

import fieldmark as fm
from fieldmark.dataset import EncoderId
from fieldmark.feature_space import FeatureSpace
from fieldmark.serve import schemas, service
from fieldmark.serve.class_form import form_of, with_new_class


def same(answers, predictions):
    """Equal but for ids, and for rounding that depends on the batch."""
    assert len(answers) == len(predictions)
    for got, expected in zip(answers, predictions, strict=True):
        assert got.keys() == expected.keys() == schemas.Prediction.model_fields.keys()
        assert all(got[key] == expected[key] for key in ("label", "seen", "review", "error"))
        confidences = [[guess["confidence"] for guess in each["top"]] for each in (got, expected)]
        assert confidences[0] == pytest.approx(confidences[1], abs=1e-3)


def dicts(predictions):
    return [prediction.as_dict() for prediction in predictions]


def test_photos_get_the_answers_of_the_command(cli, client, paints):
    paths = [paints.photo_of(name) for name in ("paint 00", SCRIPT, IMAGE)]
    lines = cli("predict", paints.model_file, *paths, "--json", "--precision", "float32").out.splitlines()
    files = [(field, (path.name, path.read_bytes())) for field, path in zip("aab", paths, strict=True)]
    answers = client.post("/predict", files=files).json()
    same(answers, list(map(json.loads, lines)))
    assert [answer["id"] for answer in answers] == [path.name for path in paths]


@pytest.mark.parametrize("kind", ["image/png", "application/x-www-form-urlencoded", ""])
def test_a_photo_as_the_body(client, paints, kind):
    photo = paints.photo_of(SCRIPT).read_bytes()
    assert client.post("/predict", content=photo, headers={"Content-Type": kind}).json()[0]["label"] == SCRIPT


def test_one_bad_photo_among_good_ones_gets_an_error_row(client, paints):
    files = [("f", ("a.jpg", b"text")), ("f", ("b.png", paints.photo_of(SCRIPT).read_bytes()))]
    bad, good = client.post("/predict", files=files).json()
    assert (bad["label"], bad["review"], good["label"]) == (None, True, SCRIPT)
    assert "not a photo" in bad["error"]


def test_features_in_each_form(model, world):
    client, X = TestClient(fm.create_app(model)), world.X_test[::40]
    expected, rows = dicts(model.predict(X)), X.tolist()
    for body in ({"features": rows}, {"X": rows}, rows):
        assert client.post("/predict", json=body).json() == expected
    same(client.post("/predict", json={"features": rows[0]}).json(), expected[:1])
    text = json.dumps({"features": rows[:1], "ids": ["caf\udce9"]})
    assert client.post("/predict", content=text).json()[0]["id"] == "caf\udce9"
    assert "takes features, not photos" in client.post("/predict", content=b"photo").json()["detail"]


def test_named_features_are_joined_by_name(model, world):
    names = [f"f{column}" for column in range(32)]
    client = TestClient(fm.create_app(replace(model, space=FeatureSpace(feature_names=tuple(names)))))
    rows = pd.DataFrame(world.X_test[:2].astype(float), columns=names)[names[::-1]].to_dict("records")
    same(client.post("/predict", json=rows).json(), dicts(model.predict(world.X_test[:2])))


def test_features_are_served_when_the_encoder_is_gone(model, world, tmp_path):
    with pytest.warns(fm.FieldmarkWarning, match="Only features"):
        app = fm.create_app(replace(model, space=FeatureSpace((EncoderId(str(tmp_path / "gone")),))))
    assert TestClient(app).post("/predict", json=world.X[0].tolist()).status_code == 200
    assert TestClient(app).get("/model").json()["takes_photos"] is False


@pytest.mark.parametrize(
    "options",
    [{"top": 5}, {"only": ["paint 01,paint 02", "paint 04"]}, {"group_by": "red"}, {"unseen_share": 0.01}],
)
def test_options_in_the_query_or_the_form(client, paints, options):
    photo = paints.photo_of(SCRIPT).read_bytes()
    expected = dicts(paints.model.predict([photo], **options))
    same(client.post("/predict", content=photo, params=options).json(), expected)
    same(client.post("/predict", files={"f": photo}, data=options).json(), expected)


ROW = [0.5] * 32


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({}, "no photos and no features"),
        ({"content": b"words"}, "not a photo"),
        ({"files": {"f": ("a.jpg", b"")}}, "'a.jpg': The file is empty"),
        ({"content": b'{"features": [1,'}, "not valid JSON"),
        ({"content": b"[" * 100_000}, "not valid JSON"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
        ({"files": [("f", b"x")] * 257}, "Too many files"),
        ({"files": {"f": b"x"}, "data": {"features": "[1]"}}, "both photos and features"),
        ({"json": []}, "at least one row"),
        ({"json": 3}, "at least one row"),
        ({"json": [[1, 2]]}, "2 wide, but the model was fitted on 32"),
        ({"json": [ROW, [1]]}, "table of numbers"),
        ({"json": [["1"] * 32]}, "must all be numbers"),
        ({"json": [[None] * 32]}, "must all be numbers"),
        ({"json": [{"a": 1}, {"b": 1}]}, "same columns"),
        ({"json": [[10**400] * 32]}, "too large"),
        ({"content": json.dumps([float("nan")] * 32)}, "NaN"),
        ({"json": [[1]] * 4097}, "at most 4,096"),
        ({"json": {"features": [ROW], "ids": ["a", "b"]}}, "'ids'"),
        ({"json": ROW, "params": {"top": 0}}, "'top'"),
        ({"json": ROW, "params": {"tops": 1}}, "did you mean 'top'"),
        ({"json": ROW, "params": {"unseen_share": "nan"}}, "'unseen_share'"),
        ({"json": ROW, "params": {"only": "paint 0"}}, "no class: 'paint 0'"),
        ({"json": ROW, "params": {"group_by": "size"}}, "'size'"),
    ],
)
def test_bad_input_gets_a_4xx_that_names_the_cause(client, request_, cause):
    response = client.post("/predict", **request_)
    assert 400 <= response.status_code < 500
    assert cause in response.json()["detail"]


def test_a_path_is_never_opened(client, paints, tmp_path):
    photo, names = str(paints.photo_of(SCRIPT)), tmp_path / "names.txt"
    names.write_text("paint 01\n")
    for request in (
        {"json": {"path": photo}},
        {"json": {"url": "http://localhost/photo.png"}},
        {"json": [photo]},
        {"json": {"features": photo}},
        {"content": photo},
        {"files": {"photo": (None, photo)}},
        {"files": {"photo": (photo, b"")}},
        {"json": ROW, "params": {"only": str(names)}},
    ):
        assert client.post("/predict", **request).status_code == 422, request


def test_uploads_leave_nothing_in_the_cache(paints, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path))
    client = TestClient(fm.create_app(paints.model))
    assert client.post("/predict", content=paints.photo_of(SCRIPT).read_bytes()).status_code == 200
    assert not list(tmp_path.iterdir())


def test_what_it_says_of_itself(client):
    assert client.get("/health").json() == {"status": "ok"}
    classes = client.get("/classes").json()
    assert len(classes) == 18
    assert {each["name"] for each in classes if not each["seen"]} == {SCRIPT, IMAGE, "paint 03"}
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() == {"/predict", "/explain", "/classes", "/traits", "/model", "/health"}
    assert len(paths["/predict"]["post"]["requestBody"]["content"]) == 3


def test_explanations_are_those_of_the_library(client, paints):
    (answer,) = client.post("/explain", content=paints.photo_of(SCRIPT).read_bytes()).json()
    why, expected = schemas.Explained(**answer).why, paints.model.explain(paints.photo_of(SCRIPT))
    assert len(answer["top"]) == 3 and why.runner_up == expected.runner_up
    assert [r.effect for r in why.supporting] == pytest.approx(
        [r.effect for r in expected.supporting if r.effect >= 0.005], rel=1e-3
    )
    assert "blue: yes" in [reason.text for reason in why.supporting]


def test_answers_do_not_wait_for_reasons_past_the_time_limit(model, world, monkeypatch):
    started, released = [], threading.Event()

    def second_one_hangs(*_):
        started.append(True)
        assert len(started) == 1 or released.wait(30)
        return {"found": True}

    monkeypatch.setattr(service, "worded_reasons", second_one_hangs)
    monkeypatch.setattr(service, "SECONDS_TO_EXPLAIN", 1)
    answers = TestClient(fm.create_app(model)).post("/explain", json=world.X[:3].tolist()).json()
    released.set()
    assert [answer["why"] for answer in answers] == [{"found": True}, None, None]
    assert [answer["label"] for answer in answers] == world.y[:3].tolist()
    assert len(started) == 2


def test_it_says_which_model_file_it_serves(model, tmp_path):
    model.save(file := tmp_path / "model")
    about = TestClient(fm.create_app(fm.load(file))).get("/model").json()
    assert about["checksum"] == fm.model_info(file)["checksum"]


def test_a_form_field_may_be_as_large_as_a_body(client):
    field = json.dumps([[0.123456789] * 32] * 4000)
    assert len(field) > 2**20
    assert len(client.post("/predict", files={"features": (None, field)}).json()) == 4000


def test_the_form_shows_a_class_as_its_table_row(client):
    red, green, blue = client.get("/traits", params={"like": SCRIPT}).json()
    assert (red["value"], sorted(red["choices"])) == ("middling", ["bright", "dark", "middling"])
    assert (green["value"], green["low"], green["high"]) == (40, 40, 215)
    assert (blue["value"], blue["choices"]) == ("yes", ["yes", "no"])
    assert [field["value"] for field in client.get("/traits").json()] == [None] * 3


def test_a_new_class_is_the_one_that_add_makes_and_lasts_one_request(client, paints):
    photo, traits = paints.photo_of(SCRIPT).read_bytes(), {"red": "middling", "green (nm)": 45, "blue": True}
    before = client.post("/predict", content=photo).json()
    added = paints.model.add(pd.DataFrame([{"class": "new"} | traits]))
    asking = {"files": {"f": photo}, "data": {"new_class": json.dumps({"name": "new", "traits": traits})}}
    answers = client.post("/predict", **asking).json()
    same(answers, dicts(added.predict([photo])))
    assert client.post("/explain?top=1", **asking).json()[0]["tried"] in answers[0]["top"]
    assert client.post("/predict", content=photo).json() == before
    assert len(client.get("/classes").json()) == 18


def test_a_new_class_for_a_model_fitted_on_arrays(world):
    known = world.classes.take(np.arange(29))
    client = TestClient(fm.create_app(fm.Recognizer(fm.Gaussian(known).fit(world.X, world.y))))
    traits = dict(zip(known.trait_names, world.classes.traits[29].tolist(), strict=True))
    body = {"features": world.X_test[-6:].tolist(), "new_class": {"name": "new", "traits": traits}}
    assert [answer["label"] for answer in client.post("/predict", json=body).json()].count("new") >= 5


@pytest.mark.parametrize(
    ("new_class", "cause"),
    [
        ({"name": " "}, "'name'"),
        ({"name": "Paint_01", "traits": {"blue": "no"}}, "already has"),
        ({"name": "new"}, "'new'"),
        ({"name": "new", "traits": {"bleu": "no"}}, "did you mean 'blue'"),
        ({"name": "new", "traits": {"red": ["pink"]}}, "'red' cannot be"),
        ({"name": "new", "traits": {"blue": 7}}, "'blue' cannot be"),
        ({"name": "new", "traits": {"green (nm)": "lots"}}, "takes a number"),
        ({"name": "new", "description": "Blue."}, "without descriptions"),
        ([], "'new_class'"),
    ],
)
def test_a_bad_new_class(client, new_class, cause):
    response = client.post("/explain", json={"features": ROW, "new_class": new_class})
    assert response.status_code == 422 and cause in response.json()["detail"]


def test_a_new_class_keeps_units_log_scales_and_texts(paints):
    masses = 10 ** np.linspace(0, 4, 18)
    table = paints.table.assign(**{"mass (g)": masses.round(2), "description": "a red photo"})
    table["finish"] = ["matt", "gloss", "matt|rough"] * 6
    model = fm.fit(paints.manifest, table, encoder=paints.encoder, precision="float32")
    assert "log(mass (g))" in model.classes.trait_names
    form = {field.column: field.value for field in form_of(model.classes, "paint 17")}
    assert (form["mass (g)"], form["finish"]) == (10_000, ["matt", "rough"])
    added = with_new_class(
        model, schemas.NewClass(name="new", traits=form, description="a red photo")
    ).classes
    twin = added.names.tolist().index("paint 17")
    for source in ("traits", "text"):
        np.testing.assert_allclose(added.sources[source][-1], added.sources[source][twin], atol=1e-5)
    assert np.isfinite(added.vectors["names"][-1]).all()


def test_the_tried_class_is_found_beside_classes_without_descriptions(model, world):
    grown = fm.Recognizer(model.method.add(X=world.X[:3], y=["from examples"] * 3))
    traits = dict.fromkeys(world.classes.trait_names, 0.5)
    body = {"features": world.X[:1].tolist(), "new_class": {"name": "new", "traits": traits}}
    (answer,) = TestClient(fm.create_app(grown), "http://localhost").post("/explain", json=body).json()
    assert answer["tried"]["label"] == "new"
