"""`check` and `template`, in Python and as commands."""

import json
import shutil

import numpy as np
import pytest

import fieldmark as fm

TABLE = "class,stripes,wings\nhorse,no,no\ntiger,yes,no\ngiant_panda,no,no\nzebra,yes,no\nbat,no,yes\n"


def five_each(*names):
    return [f"{name}/{number}.png" for name in names for number in range(5)]


def test_good_input(photos, write):
    report = fm.check(
        photos(*five_each("horse", "Giant Panda")), write("class,a\nhorse,1\ngiant_panda,2\nzebra,3\n")
    )
    assert (report.errors, report.cautions) == ([], [])
    assert "'Giant Panda = giant_panda'" in str(report)
    assert "1 unseen: 'zebra'" in str(report)
    assert report.columns == [("class", "the class names"), ("a", "numbers")]


def test_every_problem_at_once(cli, photos, write):
    root = photos(*five_each("horse", "tigre", "zebra"), "Giant Panda/a.png")
    (root / "horse" / "empty.jpg").write_bytes(b"")
    (root / "horse" / "half.png").write_bytes((root / "horse" / "0.png").read_bytes()[:45])
    shutil.copy(root / "horse" / "0.png", root / "zebra" / "copy.png")
    result = cli("check", root, "--classes", write(TABLE), "--json")
    report = json.loads(result.out)
    assert result.code == 2
    assert ["'tigre' (did you mean 'tiger'?)" in error for error in report["errors"]] == [True]
    cautions = "\n".join(report["cautions"])
    for part in (
        "empty.jpg",
        "half.png",
        "copy.png",
        "Giant Panda (1)",
        "horse = giant_panda",
        "learnt: 'wings'",
    ):
        assert part in cautions


def test_a_bad_table_does_not_hide_bad_photos(photos, write):
    root = photos(*five_each("a", "b"))
    (root / "a" / "0.png").write_text("text")
    report = fm.check(root, write("class,a\n"))
    assert "no rows" in report.errors[0]
    assert "0.png" in report.cautions[0]


def test_fit_refuses_a_misspelt_folder_before_encoding(photos, write):
    with pytest.raises(fm.InputError, match="did you mean 'tiger'"), pytest.warns(fm.FieldmarkWarning):
        fm.fit(photos(*five_each("horse", "tigre")), write(TABLE), encoder="no such encoder")


def test_zeros_that_a_spreadsheet_dropped_are_suggested(photos, write):
    report = fm.check(photos(*five_each("007", "x")), write("class,a\n7,1\nx,2\n"))
    assert "'007' (did you mean '7'?)" in report.errors[0]


def test_bad_features_stop_a_fit_only_in_training_rows():
    X = np.arange(24.0).reshape(12, 2)
    X[11] = np.nan
    rows = {"X": X, "y": np.array(["a", "b"] * 6)}
    assert fm.check(fm.Dataset(**rows, split=np.array(["train"] * 10 + ["test"] * 2))).ok
    with pytest.raises(fm.InputError, match="first at index 11"):
        fm.check(fm.Dataset(**rows)).enforce()


def test_a_group_on_both_sides_and_a_copied_row_are_named():
    rows = {"X": np.eye(12)[[*range(11), 0]], "y": np.array(["a", "b"] * 5 + ["a", "a"])}
    data = fm.Dataset(**rows, split=np.array(["train"] * 10 + ["test"] * 2), group=np.arange(12) % 10)
    groups, copies = fm.check(data).cautions
    assert "flatters the test: '0', '1'" in groups
    assert "both train and test" in copies
    assert "row 0 = row 11" in copies


def test_template_is_safe_in_a_spreadsheet_and_reads_back(cli, photos, tmp_path):
    names = ["=cmd()", "+1", "-a", "@b", "'=c", "007", "NA", "a, b", "\u00e9mu"]
    root, out = photos(*[f"{name}/a.png" for name in names]), tmp_path / "classes.csv"
    assert cli("template", root, "--out", out).code == 0
    assert not [line for line in out.read_text("utf-8").splitlines() if line.lstrip('"')[0] in "=+-@"]
    assert sorted(fm.read_classes(out).names) == sorted(names)
    assert fm.check(root, out).ok
    with pytest.raises(fm.InputError, match="exists already"):
        fm.template(root, out)


def test_ranges_that_became_dates_are_unknown_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("class,clutch\na,2026-03-05\nb,2\nc,04-Jun\nd,2026-04-06\ne,4\n")
    with pytest.warns(fm.FieldmarkWarning, match="turns a range such as 3-5 into a date"):
        traits = fm.read_classes(tmp_path / "t.csv").traits
    np.testing.assert_array_equal(traits[:, 0], [np.nan, 2, np.nan, np.nan, 4])


def test_a_misspelt_category_and_dropped_zeros_are_named(tmp_path):
    (tmp_path / "t.csv").write_text("class,coat\n7,grey\n8,grey\n9,gray\n10,green\n11,red\n")
    report = fm.check(fm.Dataset(X=np.eye(2), y=np.array(["007", "008"])), tmp_path / "t.csv")
    assert "A spreadsheet drops leading zeros" in report.errors[0]
    assert any("has 'gray' beside 'grey'. If" in caution for caution in report.cautions)
