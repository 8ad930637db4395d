import json
import shlex

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import fieldmark as fm
from fieldmark.comparison.run import Run
from fieldmark.comparison.scoreboard import Scoreboard


class OwnEstimator(BaseEstimator):
    def __init__(self, classes=None, alpha=1.0):
        self.classes, self.alpha = classes, alpha

    def fit(self, X, y):
        self.classes_ = self.classes.names
        self.ridge_ = Ridge(self.alpha).fit(
            X, self.classes.traits[[self.classes_.tolist().index(name) for name in y]]
        )
        return self

    def decision_function(self, X):
        return -np.linalg.norm(self.ridge_.predict(X)[:, None] - self.classes.traits, axis=2)


def test_a_row_equals_fit_then_evaluate_and_its_command_repeats_it(cli, files):
    result = cli(
        "benchmark", files.features, "--methods", "gaussian,eszsl[calibrate=false]", "--seeds", 2, "--json"
    )
    board = json.loads(result.out)
    assert [(row["method"], row["seeds"]) for row in board["summary"]] == [
        ("gaussian", 2),
        ("eszsl[calibrate=false]", 2),
    ]
    row = board["runs"][3]
    direct = fm.fit(files.features, files.table, method="eszsl", options={"calibrate": False}, seed=1)
    figures = direct.evaluate(files.features).as_dict()
    assert {name: row[name] for name in figures} == pytest.approx(figures)
    (again,) = json.loads(cli(*shlex.split(row["command"])[1:], "--json").out)["runs"]
    untimed = {"seconds": 0, "cpu_seconds": 0}
    assert again | untimed == row | untimed


def test_own_estimators_take_part_and_a_failure_costs_only_its_row(files, tmp_path):
    methods = {"broken": OwnEstimator(alpha="high"), "own": OwnEstimator()}
    broken, own = fm.benchmark(files.features, files.table, methods, out=tmp_path, save_scores=True).runs
    assert "alpha" in broken["error"]
    assert own["zsl"] > 70
    (saved,) = map(np.load, tmp_path.glob("*.npz"))
    truth = [saved["classes"].tolist().index(name) for name in saved["y"]]
    assert fm.Metrics.of(saved["scores"], np.array(truth), saved["seen"]).zsl == own["zsl"]
    assert "failed" in (tmp_path / "results.md").read_text()


def test_a_broken_benchmark_resumes(files, monkeypatch):
    performed, perform = [], Run.perform

    def interrupted_once(run, scores_file):
        performed.append(run.seed)
        if performed == [0, 1]:
            raise KeyboardInterrupt
        return perform(run, scores_file)

    monkeypatch.setattr(Run, "perform", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fm.benchmark(files.features, files.table, seeds=3)
    assert len(fm.benchmark(files.features, files.table, seeds=3).runs) == 3
    assert performed == [0, 1, 1, 2]


def test_tables_give_mean_and_spread_and_keep_text_as_text():
    figures = dict.fromkeys(("unseen", "seen", "harmonic", "ausuc", "error"))
    board = Scoreboard(
        [{"data": "a|b", "method": "x_1&y", "zsl": zsl, "seconds": 2.0, **figures} for zsl in (60, 62, 64)]
    )
    assert board.markdown().splitlines()[2] == r"| a\|b | x\_1&y | 3 | 62.0 ± 2.0 | - | - | - | - | 2.0 |"
    assert r"x\_1\&y & 3 & 62.0 $\pm$ 2.0" in board.latex()


@pytest.mark.parametrize(("generalized", "scorer"), [(False, fm.zsl_scorer), (True, fm.harmonic_scorer)])
def test_class_folds_serve_grid_search(files, generalized, scorer):
    world, splitter = files.world, fm.ClassKFold(3, generalized=generalized)
    for train, test in splitter.split(world.X, world.y):
        assert len(set(world.y[test]) - set(world.y[train])) == 8
        assert bool(set(world.y[test]) & set(world.y[train])) == generalized
    grid = {"scaling": ["whiten:2", "center"]}
    search = GridSearchCV(fm.ESZSL(world.classes), grid, cv=splitter, scoring=scorer, error_score="raise")
    assert search.fit(world.X, world.y).best_params_ == {"scaling": "center"}


def test_a_changed_estimator_is_run_again_and_scores_of_nan_fail(files, tmp_path):
    class Blank(OwnEstimator):
        def decision_function(self, X):
            return np.nan * super().decision_function(X)

    first, second = (
        fm.benchmark(files.features, files.table, {"own": kind()}, out=tmp_path).runs[0]
        for kind in (OwnEstimator, Blank)
    )
    assert first["error"] is None
    assert "a number for each row" in second["error"]
