"""A damaged file is read or refused. It never ends the process, or gets the memory that it asks for."""

import io
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fieldmark as fm
from fieldmark.readers import streams
from fieldmark.readers.matlab import read_mat

FRAME = pd.DataFrame({"class": ["cat", "emu"], "legs": [4, 2]})


def edit_members(path, old, new):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as before, zipfile.ZipFile(path, "w") as after:
        members = {name: before.read(name) for name in before.namelist()}
        assert any(old in content for content in members.values())
        for name, content in members.items():
            after.writestr(name, content.replace(old, new))


@pytest.mark.parametrize(
    ("value", "offset", "number", "message"),
    [
        (np.eye(2), 176, 200, "as a MATLAB file"),  # No such type of number.
        (np.eye(2), 144, 0x806, "as a MATLAB file"),  # Complex, without a second half.
        (np.array([["a"]], object), 160, 2**31 - 1, "cannot hold"),
    ],
)
def test_matlab_files(tmp_path, value, offset, number, message):
    savemat(path := tmp_path / "a.mat", {"att": value, "next": 1})
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, offset, number)
    path.write_bytes(content)
    with pytest.raises(fm.InputError, match=message):
        read_mat(path, ["att"])


def ods_rows(rows, cell):
    cell = f'<table:table-cell table:number-columns-repeated="40" {cell}/>'
    return f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'


@pytest.mark.parametrize(
    ("name", "end", "formatted", "filled"),
    [
        ("a.xlsx", "</sheetData>", '<row><c r="AN900000"/></row>', '<row><c r="AN900000"><v>1</v></c></row>'),
        (
            "a.ods",
            "</table:table>",
            ods_rows(900_000, ""),
            ods_rows(1, 'office:value-type="float" office:value="1"'),
        ),
    ],
)
def test_a_far_cell_counts_only_if_it_is_filled(tmp_path, monkeypatch, name, end, formatted, filled):
    FRAME.to_excel(str(path := tmp_path / name))
    edit_members(path, end.encode(), (formatted + end).encode())
    assert len(fm.read_classes(path)) == 2
    edit_members(path, end.encode(), (filled + end).encode())
    monkeypatch.delattr("python_calamine.CalamineWorkbook.from_filelike")
    with pytest.raises(fm.InputError, match="30,000,000 cells"):
        fm.read_classes(path)


@pytest.mark.parametrize("large_file", [0, 2**20])
@pytest.mark.parametrize(
    ("old", "new"), [(b"q\0\0\0", b"q\0\0\x7f"), (b"'shape': (3,", b"'shape': (9,"), (b"<U1", b"<U0")]
)
def test_feature_files(tmp_path, monkeypatch, old, new, large_file):
    np.savez(path := tmp_path / "a.npz", X=np.eye(3), ids=list("pqr"))
    edit_members(path, old, new)
    monkeypatch.setattr(streams, "_LARGE_FILE", large_file)
    with pytest.raises(fm.InputError, match="as a features file"):
        list(streams.stream_inputs([path]).pieces())


def test_a_few_cells_cannot_spread_into_a_huge_table(write):
    ragged = "class" + "".join(f",t{i}" for i in range(10_000)) + "\n" + "a,1\n" * 4000
    scattered = "{" + ",".join(f'"c{i}": {{"t{i}": 1}}' for i in range(6000)) + "}"
    for path in (write(ragged), write(scattered, "a.json")):
        with pytest.raises(fm.InputError, match="30,000,000 cells"):
            fm.read_classes(path)


def test_a_sheet_of_too_many_classes_is_not_made_into_a_table(tmp_path, monkeypatch):
    FRAME.to_excel(str(path := tmp_path / "a.ods"))
    edit_members(path, b"<table:table-row>", b'<table:table-row table:number-rows-repeated="70000">')
    monkeypatch.delattr("fieldmark.readers.layout.find_heading")
    with pytest.raises(fm.InputError, match="200,000 classes"):
        fm.read_classes(path)


def test_a_table_of_nothing_but_row_numbers(write):
    with pytest.raises(fm.InputError, match="no rows of data"):
        fm.read_classes(write("index,class\n0,\n1,\n"))


def test_json_lines_name_the_line(write):
    with pytest.raises(fm.InputError, match="line 3, column 10"):
        fm.read_classes(write('{"class": "a"}\n\n{"class":}\n', "a.jsonl"))
