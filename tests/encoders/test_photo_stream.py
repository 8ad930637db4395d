import itertools
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image, ImageOps
from tiny_encoders import colour_photo, tiny_dinov2

import fieldmark as fm
from fieldmark.encoders import Encoder, embed, encode_photos, stream
from fieldmark.encoders.cache import Cache, cache_key


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / f"{n}.jpg" for n in range(40)]
    for n, path in enumerate(paths):
        colour_photo((6 * n, 100, 250 - 6 * n), n).save(path)
    return paths


def features(encoder, photos, **options):
    return np.vstack([batch.X for batch in encode_photos([encoder], photos, **options)])


def test_damaged_photos_get_error_rows_in_place(models, paths):
    encoder = Encoder(models["siglip"], cache=False)
    clean = features(encoder, paths)
    bad = {0: paths[0].read_bytes()[:-99], 16: b"", 39: b"words"}
    for row, content in bad.items():
        paths[row].write_bytes(content)
        clean[row] = 0
    batches = list(encode_photos([encoder], paths))
    errors = [error for batch in batches for error in batch.errors]
    assert [row for row, error in enumerate(errors) if error] == list(bad)
    np.testing.assert_allclose(np.vstack([batch.X for batch in batches]), clean, atol=0.02)


def test_nothing_readable_and_nothing_at_all(models):
    encoders = [Encoder(models["siglip"]), Encoder(models["dinov2"])]
    (batch,) = encode_photos(encoders, [b"", None])
    assert (batch.X.shape, batch.blocks, all(batch.errors)) == ((2, 56), (32, 24), True)
    assert list(encode_photos(encoders, [])) == []


def test_every_kind_of_input_agrees(models, paths):
    with Image.open(paths[0]) as image:
        inputs = [paths[0], str(paths[0]), paths[0].read_bytes(), image, np.asarray(image)]
        X = features(Encoder(models["dinov2"], precision="float32"), inputs)
    np.testing.assert_allclose(X, X[[0] * 5], atol=1e-5)


def test_a_reused_frame_buffer(models):
    def frames():
        frame = np.zeros((32, 32, 3), np.uint8)
        for level in range(0, 250, 10):
            frame[..., 0] = level
            yield frame

    encoder = Encoder(models["dinov2"], cache=False)
    assert (features(encoder, frames()) == features(encoder, [frame.copy() for frame in frames()])).all()


def test_encoders_are_joined_in_order(models, paths):
    encoders = [Encoder(models[kind], cache=False) for kind in ("dinov2", "siglip")]
    (batch,) = encode_photos(encoders, paths[:5])
    assert (np.hstack([features(encoder, paths[:5]) for encoder in encoders]) == batch.X).all()


def test_an_endless_input_is_read_only_a_little_ahead(models, paths):
    encoder, taken = Encoder(models["dinov2"]), itertools.count()
    next(encode_photos([encoder], (paths[n % 40] for n in taken)))
    assert next(taken) == 2 * encoder.batch_size


def test_the_bar_shows_the_wait_for_slow_files(models, paths, monkeypatch):
    shown = {}
    monkeypatch.setattr(stream, "track", lambda *_, **__: nullcontext(lambda n, **new: shown.update(new)))
    monkeypatch.setattr(stream, "read_photo", lambda path: time.sleep(1) or path.read_bytes())
    features(Encoder(models["siglip"]), paths[:1])
    assert shown["seconds_waiting_for_files"] >= 1


def test_a_second_run_loads_no_network(models, paths):
    first, second = Encoder(models["siglip"]), Encoder(models["siglip"])
    X, vectors = features(first, paths), first.encode_texts(["zebra"])
    assert (features(second, [path.rename(path.with_suffix(".jpeg")) for path in paths]) == X).all()
    assert (second.encode_texts(["zebra"]) == vectors).all()
    towers = {"_photo_tower", "_text_tower"}
    assert towers <= vars(first).keys() and not towers & vars(second).keys()


def test_an_interrupted_run_keeps_its_batches(models, paths, encoded):
    next(encode_photos([Encoder(models["siglip"], device="cpu")], paths))
    features(Encoder(models["siglip"], device="cpu"), paths)
    assert encoded == [16, 16, 8]


def test_whatever_changes_a_vector_misses_the_cache(paths, tmp_path, encoded):
    name = tiny_dinov2(tmp_path / "model")

    def is_encoded(precision="float32", cache=True, view=0):
        encoded.clear()
        features(Encoder(name, precision=precision, cache=cache), paths[:1], view=view)
        return bool(encoded)

    assert is_encoded() and not is_encoded()
    assert is_encoded(precision="bfloat16") and is_encoded(view=3) and is_encoded(cache=False)
    paths[1].replace(paths[0])
    assert is_encoded()
    tiny_dinov2(name, seed=1)
    assert is_encoded()
    settings = tmp_path / "model" / "preprocessor_config.json"
    settings.write_text(settings.read_text().replace("36", "40"))
    assert is_encoded() and not is_encoded()


@pytest.mark.parametrize("obstacle", ["cache", "cache/features.sqlite"])
def test_a_useless_cache_warns_once_and_the_work_goes_on(models, paths, tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("something else entirely")
    with pytest.warns(fm.FieldmarkWarning, match="FIELDMARK_CACHE") as caught:
        X = features(Encoder(models["siglip"]), paths)
    assert len(caught) == 1
    assert (features(Encoder(models["siglip"], cache=False), paths) == X).all()


@pytest.mark.filterwarnings("error")
def test_writers_share_a_cache():
    def write(start):
        cache = Cache()
        for n in range(start, start + 20):
            cache.put({cache_key(n): np.full(4, n)})
            assert cache.get([cache_key(n)])[cache_key(n)].tolist() == [n] * 4

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, [0, 10, 20]))
    assert sqlite3.connect(Cache().path).execute("SELECT count(*) FROM vectors").fetchone() == (40,)


def test_only_auto_precision_reduces_a_large_jpeg(models, tmp_path):
    colour_photo((200, 60, 90), size=(16, 12)).resize((800, 600)).save(tmp_path / "large.jpg")
    with Image.open(tmp_path / "large.jpg") as image:
        exact = features(Encoder(models["dinov2"], precision="float32"), [tmp_path / "large.jpg", image])
    np.testing.assert_allclose(exact[0], exact[1], atol=1e-5)
    assert Encoder(models["dinov2"]).min_side == 96
    np.testing.assert_allclose(
        features(Encoder(models["dinov2"]), [tmp_path / "large.jpg"]), exact[:1], atol=0.05
    )


def test_embed_with_views(models, paths):
    paths[1].write_bytes(b"")
    data = fm.Dataset(
        paths=np.array(paths[:4], str),
        y=np.array(list("abcd")),
        split=np.array(["train"] * 2 + ["test", "train"]),
    )
    encoder = Encoder(models["siglip"], precision="float32")
    rows, failures = embed(data, [encoder], views=10)
    assert failures == {str(paths[1]): "The file is empty."}
    assert "".join(rows.y) == "a" * 10 + "c" + "d" * 10
    assert rows.view.tolist() == [*range(10), 0, *range(10)]
    assert (rows.ids == rows.paths).all() and (rows.encoders, rows.blocks) == ((encoder.id,), (32,))
    assert len(np.unique(rows.X, axis=0)) == 21
    with Image.open(paths[3]) as image:
        np.testing.assert_allclose(
            rows.X[[11, 16]], features(encoder, [image, ImageOps.mirror(image)]), atol=1e-4
        )
    single, _ = embed(data, [encoder])
    assert single.view is None and (rows.X[rows.view == 0] == single.X).all()
    with pytest.raises(fm.InputError, match="from 1 to 10"):
        embed(data, [encoder], views=11)
