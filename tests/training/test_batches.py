import numpy as np
import pytest

from fieldmark.training import Rows, Run, batches

Y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [2, 6, 40]))
X = np.c_[np.arange(len(Y)), Y].astype(np.float32)


@pytest.mark.parametrize("window", [8, 2048])
def test_an_episode_has_distinct_classes_and_repeats_a_row_only_when_it_must(monkeypatch, window):
    monkeypatch.setattr(batches, "_WINDOW", window)
    rows, met = Rows(Run(), X, Y), set()
    for _ in range(100):
        classes, drawn = rows.episode(10, 5)
        assert sorted(classes.tolist()) == [0, 1, 2]
        for label, members in zip(classes.tolist(), drawn, strict=True):
            assert (members[:, 1] == label).all()
            assert len(members[:, 0].unique()) == (5 if label else 2)
        met |= set(drawn[..., 0].flatten().tolist())
    assert len(met) == len(Y)


def test_an_episode_draws_distinct_photos_and_any_view_of_each():
    photos, views = np.tile(np.arange(8), 10), np.repeat(np.arange(10), 8)
    rows = Rows(Run(), np.c_[photos, views].astype(np.float32), photos // 4, photos)
    drawn = np.concatenate([rows.episode(2, 4).X.flatten(0, 1).numpy()[None] for _ in range(500)])
    assert (np.sort(drawn[..., 0]) == np.arange(8)).all()
    np.testing.assert_allclose(np.bincount(drawn[..., 1].ravel().astype(int)), 400, rtol=0.2)


def test_batches_follow_the_rows_or_weigh_classes_equally():
    rows = Rows(Run(), X, Y)
    for (drawn, labels), shares in [
        (rows.batch(6000), np.array([2, 6, 40]) / 48),
        (rows.balanced_batch(6000), 1 / 3),
    ]:
        assert (drawn[:, 1] == labels).all()
        np.testing.assert_allclose(labels.bincount() / len(labels), shares, atol=0.02)
