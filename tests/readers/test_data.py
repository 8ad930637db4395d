"""Photo folders, manifests, feature files and feature tables."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fieldmark as fm
from fieldmark.dataset import EncoderId
from fieldmark.readers import delimited, read_inputs, streams

pytestmark = pytest.mark.filterwarnings("error::fieldmark.FieldmarkWarning")


def test_camera_folders(photos):
    root = photos("cat/a.JPG", "cat/day 2/b.heic", "cat/._a.jpg", "__MACOSX/cat/a.jpg", "e\u0301mu/c.png")
    (root / "cat" / "notes.txt").write_text("")
    for name, target in {"loop": ".", "up": "../..", "sibling": "../e\u0301mu", "self": "self"}.items():
        (root / "cat" / name).symlink_to(target)
    data = fm.read_data(root)
    assert [Path(path).name for path in data.paths] == ["a.JPG", "b.heic", "c.png"]
    assert data.y.tolist() == ["cat", "cat", "\u00e9mu"]


def test_linked_class_folders(photos, tmp_path):
    root = photos("cat/a.jpg", "emu/b.jpg")
    (tmp_path / "links").mkdir()
    for name in ("cat", "emu"):
        (tmp_path / "links" / name).symlink_to(root / name)
    assert fm.read_data(tmp_path / "links").y.tolist() == ["cat", "emu"]


def test_the_working_folder(photos, monkeypatch):
    monkeypatch.chdir(photos("cat/a.jpg", "emu/b.jpg"))
    assert fm.read_data(".").y.tolist() == fm.read_data("../photos/").y.tolist() == ["cat", "emu"]


@pytest.mark.parametrize("held_out", ["test", "val"])
def test_split_folders(photos, held_out):
    data = fm.read_data(photos("Train/cat/a.jpg", f"{held_out}/emu/b.jpg"))
    assert (data.y.tolist(), data.split.tolist()) == (["cat", "emu"], ["train", "test"])


def test_nothing_is_left_out_silently(photos):
    root = photos("cat/a.jpg", "loose.jpg", "emu/b.CR2")
    with pytest.warns(fm.FieldmarkWarning) as caught:
        assert len(fm.read_data(root)) == 1
    messages = " ".join(str(each.message) for each in caught)
    assert all(part in messages for part in ("1 .cr2", "loose.jpg", "'emu'"))


def test_inputs(photos, tmp_path):
    root = photos("deep/er/a.jpg", "b.jpg")
    assert [Path(path).name for path in read_inputs([root, "gone.jpg"]).ids] == ["b.jpg", "a.jpg", "gone.jpg"]
    assert len(read_inputs([])) == 0
    (tmp_path / "empty").mkdir()
    for source, message in (("gone.jpg", "no file or folder"), (tmp_path / "empty", "no photos")):
        with pytest.raises(fm.InputError, match=message):
            read_inputs([source])


@pytest.mark.parametrize(
    "text",
    [
        "path,class,split,group\nphotos/a.jpg,007,train,B1\nphotos/b.jpg,NA,test,b1\n",
        "Survey\n\n;File Name;Species;Set;Burst;width\n0;photos\\a.jpg;007;Train "
        ";B1;8\n1;photos/b.jpg;NA;TEST;B1;8\n",
        "label\tgroup\tis_train\tshot\n007\tB1\t1\tphotos/a.jpg\nNA\tB1\t0\tphotos/b.jpg\n",
    ],
)
def test_manifests(photos, write, text):
    root = photos("a.jpg", "b.jpg")
    data = fm.read_data(write(text))
    assert data.paths.tolist() == [str(root / "a.jpg"), str(root / "b.jpg")]
    assert (data.y.tolist(), data.split.tolist(), data.group.tolist()) == (
        ["007", "NA"],
        ["train", "test"],
        ["B1"] * 2,
    )


@pytest.mark.parametrize(
    "text",
    [
        "folder,file,class\nphotos/2020,a.jpg,x\nphotos/2021/,a.jpg,y\n",
        "Directory;FileName;Species\nphotos\\2020;a.jpg;x\nphotos\\2021;a.jpg;y\n",
        "path,filename,class\nphotos/2020,a.jpg,x\nphotos/2021,a.jpg,y\n",
        "path,filename,class\nphotos/2020/a.jpg,a.jpg,x\nphotos/2021/a.jpg,a.jpg,y\n",
        "path,folder,class\nphotos/2020/a.jpg,2020,x\nphotos/2021/a.jpg,2021,y\n",
        "folder,path,class\nphotos,2020/a.jpg,x\nphotos,2021/a.jpg,y\n",
    ],
)
def test_a_folder_column_is_joined_if_the_photos_are_there(photos, write, monkeypatch, text):
    root = photos("2020/a.jpg", "2021/a.jpg")
    write("another photo", "a.jpg")
    monkeypatch.setattr(streams, "_LARGE_FILE", 0)
    for data in (fm.read_data(write(text)), *streams.stream_inputs([write(text)]).pieces()):
        assert [*map(Path, data.paths)] == [root / "2020" / "a.jpg", root / "2021" / "a.jpg"]
        assert len(set(data.ids)) == 2


def test_a_manifest_to_predict_needs_no_labels(write):
    assert read_inputs(write("id,path,class\nx,a.jpg,\ny,b.jpg,\n")).ids.tolist() == ["x", "y"]
    assert read_inputs(write("a.jpg\nb c.jpg\n", "list.txt")).ids.tolist() == ["a.jpg", "b c.jpg"]


@pytest.mark.parametrize("form", ["plain", "large", "european", "reversed", "parquet", "vectors"])
def test_feature_tables(tmp_path, monkeypatch, form):
    X = np.random.default_rng(0).normal(size=(12, 11)).astype(np.float32)
    labels = pd.DataFrame({"class": ["007", "NA", "x"] * 4, "split": ["train", "test"] * 6, "site_id": 1})
    frame = pd.concat([labels, pd.DataFrame(X).add_prefix("f")], axis=1)
    path = tmp_path / ("t.parquet" if form in ("parquet", "vectors") else "t.csv")
    monkeypatch.setattr(delimited, "_LARGE_FILE", 0 if form == "large" else 10**9)
    {
        "european": lambda: frame.to_csv(path, sep=";", decimal=","),
        "reversed": lambda: frame.iloc[:, ::-1].to_csv(path),
        "parquet": lambda: frame.to_parquet(path),
        "vectors": lambda: labels.assign(f=list(X)).to_parquet(path),
    }.get(form, lambda: frame.to_csv(path))()
    data = fm.read_data(path)
    np.testing.assert_array_equal(data.X, X)
    assert (data.y.tolist(), data.split.tolist()) == (labels["class"].tolist(), labels["split"].tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,a,b\nx,1,2\ny,,3\nz,2,2\n", "Column 'a' .* in row 3"),
        ("class,a\nx,1\ny,oops\nz,2\n", "'oops' in row 3"),
        ("class,a,split\nx,1,train\ny,2,tset\n", "did you mean 'test'.* row 3"),
        ("path,class\na.jpg,x\nb.jpg,\n", "no class, first row 3"),
        ("class,colour\nx,red\ny,red\n", "neither a column named path"),
    ],
)
def test_bad_tables(write, text, message):
    with pytest.raises(fm.InputError, match=message):
        fm.read_data(write(text))


def features(name, ids, width):
    ids = np.array(ids)
    X = np.repeat(ids.astype(np.float16)[:, None], width, axis=1)
    return fm.Dataset(X=X, ids=ids, y=np.char.add("c", ids), encoders=(EncoderId(name, "abc", "{}"),))


def test_feature_files_join_by_id_and_keep_their_encoders(tmp_path):
    a, b, both = (tmp_path / name for name in ("a.npz", "b.npz", "both.npz"))
    fm.write_features(features("models/a+b", ["1", "2"], 2), a)
    fm.write_features(features("other", ["2", "1"], 1), b)
    fm.write_features(fm.read_data([a, b]), both)
    data = fm.read_data(both)
    assert (data.X.tolist(), data.X.dtype, data.blocks) == ([[1, 1, 1], [2, 2, 2]], np.float16, (2, 1))
    assert [(each.name, each.revision) for each in data.encoders] == [("models/a+b", "abc"), ("other", "abc")]
    assert str(np.load(both)["encoder"]) == "models/a+b+other"

    fm.write_features(features("other", ["2", "3"], 1), b)
    with pytest.raises(fm.InputError, match="'1', '3' are in only one"):
        fm.read_data([a, b])
    fm.write_features(replace(features("other", ["1", "2"], 1), y=np.array(["c2", "c1"])), b)
    with pytest.raises(fm.InputError, match=r"is 'c1' in .* but 'c2'"):
        fm.read_data([a, b])
    fm.write_features(features("models/a+b", ["3"], 2), b)
    assert read_inputs([a, b]).ids.tolist() == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"Z": np.ones((2, 2))}, "no array named X"),
        ({"X": np.ones(2)}, "one row per example"),
        ({"X": np.ones((2, 2)), "y": ["a"]}, "2 rows in X"),
        ({"X": np.ones((2, 2)), "y": np.array(["a", "b"], object)}, "Python objects"),
        ({"X": np.ones((2, 2)), "fieldmark": '{"format": 2}'}, "newer fieldmark"),
    ],
)
def test_bad_feature_files(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(fm.InputError, match=message):
        fm.read_data(tmp_path / "a.npz")


def test_a_features_file_loads_nothing_heavy(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.ones((2, 2)), y=np.array([b"a", b"b"]))
    script = (
        "import sys, fieldmark as fm; print(*fm.read_data(sys.argv[1]).y,"
        "*{'pandas', 'h5py', 'torch', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npz"], text=True) == "a b\n"


def test_numbers_that_give_the_class_away_are_no_features():
    columns = {"class": ["a", "b", "a"], "label": [0, 1, 0], "burst": [1, 2, 1], "site": [4, 4, 7]}
    frame = pd.DataFrame(columns | {"view": [0.5, 1, 2], "size": [3, 1, 2]}, pd.Index([9, 4, 6], name="bird"))
    assert fm.read_data(frame).feature_names == ("view", "size")


def test_only_the_positions_of_a_vector_are_put_in_order(write):
    assert fm.read_data(write("class,f2,f0,f1\na,7,5,6\n")).X.tolist() == [[5, 6, 7]]
    assert fm.read_data(write("class,w900,w899,w898\na,7,5,6\n")).X.tolist() == [[7, 5, 6]]


def test_the_unit_of_a_feature_is_part_of_its_name(write):
    data = fm.read_data(write("class,length,mass (g)\na,12 cm,1 kg\n"))
    assert (data.feature_names, data.X.tolist()) == (("length (cm)", "mass (g)"), [[12, 1000]])


def test_a_group_of_nan_is_no_group(tmp_path):
    np.savez(tmp_path / "f.npz", X=np.eye(3), group=[1, np.nan, np.nan])
    assert fm.read_data(tmp_path / "f.npz").group.tolist() == ["1.0", "", ""]


def test_parts_are_not_mistaken_for_an_empty_folder(write):
    folder = write("{}", "parts/_job.json").parent
    for read in (fm.read_data, read_inputs):
        with pytest.raises(fm.InputError, match="only `predict` reads"):
            read(folder)


def test_feature_names_must_fit(tmp_path):
    np.savez(tmp_path / "f.npz", X=np.eye(3), feature_names=["a"])
    with pytest.raises(fm.InputError, match="1 feature_names for 3"):
        fm.read_data(tmp_path / "f.npz")


def test_an_empty_class_folder_is_named_in_a_split_too(photos):
    root = photos("train/cat/a.jpg", "test/emu/b.jpg")
    (root / "train" / "emu").mkdir()
    with pytest.warns(fm.FieldmarkWarning, match="train hold no photos of their own: 'emu'"):
        fm.read_data(root)
