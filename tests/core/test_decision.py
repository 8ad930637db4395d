import numpy as np
import pytest
from scipy.special import softmax

from fieldmark.decision import selection
from fieldmark.decision.calibration import affordable_offset, calibrate, estimate_unseen_share
from fieldmark.decision.folds import Trial, class_folds, inseparable, row_folds
from fieldmark.decision.outlook import foretell, look_alikes
from fieldmark.metrics import Metrics

Y = np.repeat(np.arange(12), 16)


def folds_of(groups, seed=0):
    return list(class_folds(Y, np.unique(groups, return_inverse=True)[1], 4, np.random.default_rng(seed)))


def trial_of(n_seen=6, n_unseen=6, lead=2.0, seed=0):
    """Unit normal scores in which the true class leads, so that `lead * scores` are exact log-odds."""
    rng, count = np.random.default_rng(seed), n_seen + n_unseen
    y = np.repeat(np.arange(count), 6000 // count)
    return Trial(
        (rng.normal(size=(len(y), count)) + lead * np.eye(count)[y]).astype(np.float32),
        y,
        n_seen,
        np.arange(count),
    )


def test_each_class_is_hidden_once_and_an_eighth_of_the_rest_is_held():
    hidden = []
    for fold in folds_of(np.arange(len(Y))):
        assert sorted(np.r_[fold.fit_rows, fold.held_rows]) == list(range(len(Y)))
        counts = np.bincount(Y[fold.held_rows])
        assert sorted(counts) == [2] * 9 + [16] * 3
        hidden += list(np.flatnonzero(counts == 16))
    assert sorted(hidden) == list(range(12))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("groups", [np.arange(len(Y)) // 4, np.arange(len(Y)) % 3, np.arange(len(Y)) // 7])
def test_a_group_is_never_split(groups, seed):
    folds = folds_of(groups, seed)
    assert len(folds) == 4
    for fold in folds:
        assert not set(groups[fold.fit_rows]) & set(groups[fold.held_rows])


def test_duplicates_and_groups_chain_together_but_blank_groups_do_not():
    X = np.array([[1, 2], [1, 2], [2, 1], [3, 3], [4, 4]], np.float32)
    assert inseparable(X, np.array(["", "a", "a", "", "b"])).tolist() == [0, 0, 0, 1, 2]


def test_the_offset_undoes_a_bias_towards_seen_classes():
    fair = trial_of(lead=8)
    biased = Trial(fair.scores + 15 * fair.seen, fair.y, fair.n_seen, fair.classes)
    assert Metrics.of(biased.scores, biased.y, biased.seen).unseen == 0
    calibration = calibrate([biased])
    assert calibration.offset == pytest.approx(15, abs=0.7)
    assert Metrics.of(calibration.logits(biased.scores, biased.seen), biased.y, biased.seen).harmonic > 99


def test_the_temperature_recovers_the_true_odds():
    assert calibrate([trial_of(lead=2)]).temperature == pytest.approx(1 / 2, rel=0.08)


def test_thinning_gives_the_accuracy_of_the_smaller_task():
    thinned = trial_of(n_unseen=54).thinned(5, np.random.default_rng(0))
    assert (np.isfinite(thinned.scores[:, 6:]).sum(axis=1) == 5).all()
    outlook, small = foretell([thinned], calibrate([thinned]), 6), trial_of(n_unseen=5)
    assert outlook.chance == 0.2
    assert 100 * outlook.zsl == pytest.approx(Metrics.of(small.scores, small.y, small.seen).zsl, abs=2.5)


def test_the_unseen_share_is_recovered():
    trial = trial_of()
    rows = (trial.y < 6) | (np.arange(len(trial.y)) % 9 == 0)
    evidence = softmax(2 * trial.scores[rows], axis=1)[:, 6:].sum(axis=1)
    assert estimate_unseen_share(evidence, np.ones(len(evidence))) == pytest.approx(0.1, abs=0.02)


def test_classes_whose_scores_move_together_are_look_alikes():
    scores = np.random.default_rng(0).normal(size=(300, 5))
    scores[:, 3] = scores[:, 1] + 7
    assert look_alikes(scores, np.arange(5) > 1)[0].tolist() == [3, 1]


@pytest.mark.parametrize("kept_bytes", [1, 2**26])
def test_the_best_candidate_over_all_folds_wins(monkeypatch, kept_bytes):
    monkeypatch.setattr(selection, "_KEPT_BYTES", kept_bytes)
    leads = {"first": {"a": 1.1, "b": 1}, "second": {"a": 0, "b": 3}}

    def rehearse(fold, candidates):
        return (trial_of(lead=leads[fold][each["name"]]) for each in candidates)

    best, trials = selection.choose([{"name": "a"}, {"name": "b"}], list(leads), rehearse, None)
    assert best == {"name": "b"}
    assert [trial.merit() for trial in trials] == [trial_of(lead=lead).merit() for lead in (1, 3)]


def test_patience_ends_a_run_that_has_stopped_gaining():
    def rehearse(fold, candidates):
        return (trial_of(lead=each["lead"]) for each in candidates)

    assert selection.choose(selection.combinations({"lead": [1, 2, 1.5, 1, 9]}), [0], rehearse, 2)[0] == {
        "lead": 2
    }


def test_row_folds_keep_every_class_and_split_no_group():
    y, groups = np.repeat([0, 1], 32), np.arange(64) // 2
    folds = list(row_folds(y, groups, 3, np.random.default_rng(0)))
    assert [np.bincount(y[fold.held_rows]).tolist() for fold in folds] == [[4, 4]] * 3
    assert len({row for fold in folds for row in fold.held_rows}) == 24
    assert not any(set(groups[fold.fit_rows]) & set(groups[fold.held_rows]) for fold in folds)
    assert not list(row_folds(y, y, 3, np.random.default_rng(0)))


@pytest.mark.parametrize(("leads", "offset"), [([10] * 21, 9), (range(21), 7)])
def test_the_offset_without_hidden_classes_takes_more_of_an_even_lead(leads, offset):
    scores = np.c_[leads, np.zeros(21)]
    assert affordable_offset([Trial(scores, np.zeros(21, int), 1, np.arange(2))]) == pytest.approx(offset)
