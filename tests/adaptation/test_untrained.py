"""Examples for a `prompts` model that was fitted without photos."""

import numpy as np
import pytest

import fieldmark as fm
from fieldmark.adaptation.blend import Blend
from fieldmark.adaptation.examples import Examples
from fieldmark.adaptation.untrained import blend_into


def prompts(names):
    return fm.Prompts(fm.ClassSet(range(len(names)), vectors={"names": names}, aligned={"names": 0})).fit()


def test_examples_overrule_a_misleading_name_and_start_a_class():
    rng = np.random.default_rng(0)
    looks = 1 + rng.normal(size=(7, 64))
    X, y = np.repeat(looks, 30, axis=0) + 0.25 * rng.normal(size=(210, 64)), np.repeat(np.arange(7), 30)
    # The name of class 1 misleads, and class 6 has none.
    names = looks[[0, 0, 2, 3, 4, 5]] - 1 + 4 * rng.normal(size=(6, 64))
    model = prompts(names - names.mean(axis=1, keepdims=True))
    rows = np.isin(y, [1, 6]) & (np.arange(210) % 30 < 10)
    grown = model.add(X=X[rows], y=y[rows])
    before, after, shown = model.predict(X) == y, grown.predict(X) == y, np.isin(y, [1, 6])
    assert before[shown].mean() < 0.2 < 0.9 < after[shown].mean()
    assert after[before].all()


def test_the_blend_by_hand():
    examples = Examples(np.array([0]), np.ones(1), np.eye(1, 2), crowding=np.array([4]))
    table = np.tile([0.5, 100, 0.25, -1], (3, 1))
    logits, Z = np.array([[7.0, 5], [3, 5]]), np.array([[0.84, 0], [0.8, 0]])
    blend_into(logits, Z, 2, examples, Blend(table, table, table[:, 3], 1.0))
    # The first row keeps the names' choice by three times their margin. The second is 0.04 too unlike.
    np.testing.assert_allclose(logits, [[5 + 3 * 2 + 1 - 1, 5], [5 - 0.5 * 2 - 4 + 1 - 1, 5]], atol=1e-5)


def test_crowding_follows_the_names():
    model = prompts(np.eye(2, 3)).add(X=[[0.6, 0.64, 0.48]], y=[0])
    assert model.fitted_.adapter.examples.crowding == pytest.approx([4], abs=1e-3)
    closer = fm.ClassSet([2], vectors={"names": [[0.8, 0, 0.6]]}, aligned={"names": 0})
    assert model.add(closer).fitted_.adapter.examples.crowding == pytest.approx([12])


def test_the_check_for_strangers_outlasts_examples():
    named, shown, stranger = rows = np.eye(4, dtype=np.float32)[[0, 2, 3]]
    model = prompts(named[None]).with_backdrop(lambda _: np.array([shown, stranger]))
    assert model.fitted_.belonging(rows).round(3).tolist() == [1, 0, 0]
    assert model.add(X=[shown], y=[7]).fitted_.belonging(rows).round(3).tolist() == [1, 1, 0]
