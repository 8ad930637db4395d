import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from support import make_world, write_world

import fieldmark as fm
from fieldmark.comparison.code_digest import code_digest
from fieldmark.comparison.plan import plan_runs
from fieldmark.comparison.run import Run
from fieldmark.comparison.scoreboard import Scoreboard
from fieldmark.methods import METHODS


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
    figures |= {"described_by": "traits", "overlap": "net_1 may have."}
    board = Scoreboard(
        [{"data": "a|b", "method": "x_1&y", "zsl": zsl, "seconds": 2.0, **figures} for zsl in (60, 62, 64)]
    )
    assert (
        board.markdown().splitlines()[2]
        == r"| a\|b | traits | x\_1&y | 3 | 62.0 ± 2.0 | - | - | - | - | 2.0 |"
    )
    assert r"x\_1\&y & 3 & 62.0 $\pm$ 2.0" in board.latex()
    assert board.markdown().splitlines()[-1] == r"a\|b: net\_1 may have."
    assert board.latex().splitlines()[-1] == r"a|b: net\_1 may have."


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


def test_an_edit_to_a_module_that_a_part_imports_is_noticed(files, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_sign.py").write_text("def sign():\n    return 1\n")
    (tmp_path / "own_head.py").write_text(
        "from fieldmark.methods.generative.heads import Head\n"
        "from own_sign import sign\nclass Own(Head): pass\n"
    )
    estimator = fm.Z2FSL(files.world.classes, head=__import__("own_head").Own())
    before = code_digest(estimator)
    assert code_digest(estimator) == before
    (tmp_path / "own_sign.py").write_text("def sign():\n    return -1\n")
    assert code_digest(estimator) != before
    del sys.modules["own_head"], sys.modules["own_sign"]


def test_a_shuffled_control_is_flagged_and_joins_the_earlier_rows(cli, tmp_path):
    features, _ = write_world(tmp_path, make_world(n_unseen=20, seed=1))
    command = ("benchmark", features, "--methods", "eszsl[folds=0,calibrate=false]", "--out", tmp_path)
    assert cli(*command, "--seeds", 2).code == cli(*command).code == 0
    with pytest.warns(fm.FieldmarkWarning, match=r"eszsl.*seed 0: Its ZSL of .* is at about chance"):
        (row,) = fm.benchmark(
            features, None, "eszsl[folds=0 calibrate=false]", out=tmp_path, shuffle_descriptions=True
        ).runs
    assert "--shuffle-descriptions --methods" in row["command"]
    true, control = json.loads((tmp_path / "results.json").read_text())["summary"]
    assert (true["described_by"], true["seeds"], control["described_by"]) == (
        "traits",
        1,
        "traits (shuffled)",
    )
    assert true["zsl"] > 70


def test_all_leaves_out_what_the_descriptions_cannot_serve(files):
    names = {run.method for run in plan_runs(files.features, None, "all", [0], {})}
    assert set(METHODS) - names == {"prompts", "associations"}


@pytest.mark.parametrize(
    ("methods", "message"),
    [([OwnEstimator()], "Give each estimator a name"), ("sae[random_state=3]", "--seed")],
)
def test_methods_that_would_be_misread_are_refused(files, methods, message):
    with pytest.raises(fm.InputError, match=message):
        fm.benchmark(files.features, methods=methods)


def test_other_blocks_are_another_run_and_labels_may_be_objects(files, tmp_path):
    data = fm.read_data(files.features)
    for blocks in ((), (16, 16)):
        rows = replace(data, y=data.y.astype(object), blocks=blocks)
        assert fm.benchmark(rows, files.table, "eszsl", out=tmp_path).runs[0]["error"] is None
    assert len(list(tmp_path.glob("*eszsl*.json"))) == 2
