from dataclasses import replace

import numpy as np
import pytest
from support import make_world

import fieldmark as fm


def test_candidates_limit_the_answers(cli, files, tmp_path):
    three = files.world.classes.names[:3].tolist()
    answers = files.model.predict(files.world.X_test, only=three, top=5)
    assert all(sorted(guess.label for guess in answer.top) == sorted(three) for answer in answers)
    assert sum(guess.confidence for guess in answers[0].top) == pytest.approx(1, abs=1e-4)
    (tmp_path / "site.txt").write_text("\n".join(three).upper())
    by_file, by_name = (
        cli("predict", files.saved, files.features, "--only", only)
        for only in (tmp_path / "site.txt", ",".join(three))
    )
    assert by_file.out == by_name.out
    assert by_file.out.count("\n") == 1080


def test_groups_sum_their_classes(files):
    classes = fm.ClassSet(
        ["a", "b", "c"],
        columns={"family": ["X", "X", "Y"]},
        vectors={"names": np.eye(3, 4)},
        aligned={"names": 0},
    )
    logits = np.log([0.3, 0.3, 0.4]) / 100
    row = np.r_[logits, np.sqrt(1 - logits @ logits)]
    (answer,) = fm.Recognizer(fm.Prompts(classes).fit()).predict(row, group_by="family")
    assert [(guess.label, round(guess.confidence, 3)) for guess in answer.top] == [("X", 0.6), ("Y", 0.4)]


def test_a_stranger_is_reviewed_even_with_one_candidate(files):
    world, model = files.world, files.model
    own = world.X_test[world.y_test == world.y[0]]
    assert np.mean([answer.review for answer in model.predict(own, only=[world.y[0]])]) < 0.2
    for strangers in (100 * own, np.zeros_like(own)):
        answers = model.predict(strangers, only=[world.y[0]])
        assert all(answer.review and answer.confidence < 0.5 for answer in answers)
    others = model.predict(world.X_test[world.y_test != world.y[0]], only=[world.y[0]])
    assert np.mean([answer.review for answer in others]) > 0.8


def test_coverage_accepts_about_that_share(files):
    accepted = [not answer.review for answer in files.model.predict(files.world.X_test, coverage=0.8)]
    assert np.mean(accepted) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("share", [0.03, 0.97])
def test_coverage_follows_the_unseen_share(share):
    world = make_world(n_seen=60, n_unseen=20, noise=1)
    model = fm.Recognizer(fm.Gaussian(world.classes).fit(world.X, world.y))
    answers = model.predict(world.X_test, coverage=0.7, unseen_share=share)
    accepted, seen = ~np.array([answer.review for answer in answers]), np.isin(world.y_test, world.y)
    assert (1 - share) * accepted[seen].mean() + share * accepted[~seen].mean() == pytest.approx(0.7, abs=0.1)


def test_readings_of_any_size_give_the_same_answers(files):
    world = files.world
    small, large = (
        fm.Recognizer(fm.Gaussian(world.classes).fit(size * world.X, world.y)).predict(size * world.X_test)
        for size in (1.0, 2.0**83)
    )
    assert [(each.label, each.review) for each in large] == [(each.label, each.review) for each in small]


def test_the_outlook_is_marked_once_the_model_has_moved_on(cli, files, tmp_path):
    world = files.world
    assert not files.model.info()["expected"]["outdated"]
    assert "Before" not in cli("info", files.saved).out
    more = fm.ClassSet(["new"], world.classes.traits[:1] + 1, world.classes.trait_names)
    for grown in (files.model.add(more), files.model.add(examples=fm.Dataset(X=world.X[:3], y=world.y[:3]))):
        grown.save(tmp_path / "grown.fieldmark")
        assert "Before its pool, examples or later classes" in cli("info", tmp_path / "grown.fieldmark").out


def test_a_smaller_unseen_share_favours_seen_classes(files):
    results = [files.model.evaluate(files.features, unseen_share=share) for share in (0.02, 0.5, 0.98)]
    assert results[0].seen > results[1].seen > results[2].seen
    assert results[0].unseen < results[1].unseen < results[2].unseen
    assert results[0].zsl == results[2].zsl
    assert results[1].as_dict() == files.model.evaluate(files.features).as_dict()


def test_predict_says_when_the_share_is_far_off(cli, files, tmp_path):
    world = files.world
    np.savez(tmp_path / "seen.npz", X=world.X_test[np.isin(world.y_test, world.y)])
    assert "--unseen-share 0.0" in cli("predict", files.saved, tmp_path / "seen.npz").err
    assert (
        "--unseen-share"
        not in cli("predict", files.saved, tmp_path / "seen.npz", "--unseen-share", "0.05").err
    )


@pytest.mark.parametrize("method", ["gaussian", "eszsl", "sae"])
def test_editing_a_named_trait_moves_the_score_as_said(files, method):
    model = fm.fit(files.features, files.table, method=method, ignore=["family"])
    row = files.world.X_test[-1]
    why = model.explain(row, only=model.info()["unseen"])
    assert why.label == files.world.y_test[-1]
    assert why.supporting and why.deciding
    assert {name for name, _ in why.borrows} <= set(files.world.y)
    column = model.method.classes_.tolist().index(why.label)
    for reason in (*why.supporting, *why.opposing, *why.deciding):
        edited = model.classes.take([model.classes.names.tolist().index(why.label)])
        edited.traits[0, edited.trait_names.index(reason.trait)] = reason.instead
        before, after = (
            each.method.decision_function([row])[0, column] for each in (model, model.add(edited))
        )
        assert before - after == pytest.approx(reason.effect, abs=1e-3)
    assert min(reason.effect for reason in why.supporting) > 0 >= max([0, *(r.effect for r in why.opposing)])


def test_the_explain_command_names_the_leading_trait(cli, files):
    leading = files.model.explain(files.features, row=7).supporting[0].trait
    assert leading in cli("explain", files.saved, files.features, "--row", 7).out


def test_the_advice_names_classes_with_like_descriptions():
    world = make_world()
    traits = world.classes.traits.copy()
    traits[-1] = traits[-2] + 0.01
    model = fm.Recognizer(fm.Gaussian(replace(world.classes, traits=traits)).fit(world.X, world.y))
    assert set(model.info()["worth_photographing"][0].values()) == set(world.classes.names[-2:])


def test_a_model_at_chance_says_so():
    world = make_world()
    with pytest.warns(fm.FieldmarkWarning, match="chance"):
        fm.Gaussian(replace(world.classes, names=np.roll(world.classes.names, 1))).fit(world.X, world.y)


def test_names_stay_text_in_a_spreadsheet(cli, tmp_path):
    world = make_world()
    classes = replace(world.classes, names=np.char.add("=", world.classes.names))
    fm.Recognizer(fm.Gaussian(classes).fit(world.X, np.char.add("=", world.y))).save(tmp_path / "m")
    np.savez(tmp_path / "row.npz", X=world.X[:1], ids=["@home"])
    cli("predict", tmp_path / "m", tmp_path / "row.npz", "--out", tmp_path / "answers.csv")
    assert (tmp_path / "answers.csv").read_text().splitlines()[1].startswith(f"'@home,'={world.y[0]},")


def test_integer_labels_stay_integers(tmp_path):
    world = make_world()
    number = {name: int(name[-3:]) for name in world.classes.names}
    y = np.array([number[name] for name in world.y])
    fm.Recognizer(fm.Gaussian(fm.ClassSet(number.values(), world.classes.traits)).fit(world.X, y)).save(
        tmp_path / "m"
    )
    model = fm.load(tmp_path / "m")
    assert model.method.classes_.tolist() == list(range(30))
    assert np.mean(model.method.predict(world.X) == y) > 0.9
    assert model.explain(world.X[0]).label == y[0]


def test_an_explanation_names_its_row(files):
    assert files.model.explain(files.world.X_test, row=7).id == "7"


def test_a_class_known_from_examples_alone_has_no_reasons(files):
    rows = files.world.X_test[:5]
    model = fm.Recognizer(files.model.method.add(X=rows, y=["novel"] * 5))
    why = model.explain(rows[0], only=["novel"])
    assert (why.label, why.supporting, why.opposing, why.borrows) == ("novel", (), (), ())


def test_a_report_of_groups_among_which_some_are_classes(files, tmp_path):
    world = files.world
    classes = replace(world.classes, columns={"family": ["common"] * 29 + [""]})
    model = fm.Recognizer(fm.ESZSL(classes).fit(world.X, world.y))
    answers = model.predict(world.X_test[-20:], group_by="family")
    report = fm.prediction_report(model, answers, tmp_path / "sheet.html", inputs=world.X_test[-20:])
    assert world.y_test[-1] in report.read_text("utf-8")


def test_a_lone_class_without_a_stranger_check_is_always_reviewed():
    classes = fm.ClassSet(["tern"], vectors={"names": np.eye(1, 4)}, aligned={"names": 0})
    assert fm.Recognizer(fm.Prompts(classes).fit()).predict(np.eye(4)[3])[0].review


def test_an_id_that_is_not_valid_unicode_is_printed(cli, files, tmp_path):
    np.savez(tmp_path / "row.npz", X=files.world.X[:1], ids=["caf\udce9.jpg"])
    assert cli("predict", files.saved, tmp_path / "row.npz").out.startswith("caf\\udce9.jpg")
