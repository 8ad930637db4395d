"""However a table is laid out and saved, it gives the clean file's result."""

import gzip
import io
import json
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED, needs_shared

import fieldmark as fm
from fieldmark.readers import delimited, read_names
from fieldmark.readers.spreadsheet import write_rows
from fieldmark.tables import limits

pytestmark = pytest.mark.filterwarnings("error::fieldmark.FieldmarkWarning")

CLEAN = "class,mass,legs\ncat,4.5,4\nemu,1200.25,2\nant,0.5,6\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))


def assert_clean(classes):
    assert classes.names.tolist() == ["cat", "emu", "ant"]
    assert classes.trait_names[1].lower() == "legs"
    np.testing.assert_allclose(
        classes.traits, [[np.log10(4.5), 4], [np.log10(1200.25), 2], [np.log10(0.5), 6]], 1e-6
    )


SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("class", '"class"'),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": "class;mass;legs\ncat;4,5;4\nemu;1.200,25;2\nant;0,5;6\n",
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Animals, by us, 2020\n# exported\nName,Ann\n,,\n" + CLEAN,
    "groups above": "Details,Values,\n" + CLEAN,
    "units row": CLEAN.replace("legs\n", "legs\n,kg,count\n"),
    "blank rows": CLEAN.replace("\nemu", "\n\n,,\n  \nemu") + ",,\n\n",
    "total and note": CLEAN + "Total,1205.25,12\nMean,401.75,4\n\nSource: a book\n",
    "statistics": CLEAN + "\nMin,0.5,2\nMax,1200.25,6\nMean,401.75,4\nSD,691.5,2\nn,3\n",
    "min and max": CLEAN + "Minimum,0.5,2\nMAX.,1200.25,6\n",
    "mean and spread": CLEAN + "Mean \u00b1 SD,402 \u00b1 692,4 \u00b1 2\n",
    "indexed statistics": ",class,mass,legs\n0,cat,4.5,4\n1,emu,1200.25,2\n2,ant,.5,6\n3,Median,4.5,4",
    "repeated header": CLEAN.replace("emu", "class,mass,legs\nemu"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "stray index": FRAME.set_axis([7, 3, 5]).to_csv(),
    "two stray indexes": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "r row names": '"class"\t"mass"\t"legs"\n"1"\t"cat"\t4.5\t4\n"2"\t"emu"\t1200.25\t2\n"3"\t"ant"\t.5\t6\n',
    "unnamed first column": CLEAN.replace("class", ""),
    "upper case": CLEAN.replace("class,mass,legs", "CLASS, MASS, LEGS"),
    "names last": FRAME[["mass", "legs", "class"]].to_csv(index=False),
    "markdown": "|class|mass|legs|\n|---|---|---|\n|cat|4.5|4|\n|emu|1200.25|2|\n|ant|0.5|6|\n",
    "transposed": FRAME.set_index("class").T.rename_axis("trait").to_csv(),
    "long": FRAME.melt("class", var_name="trait").to_csv(index=False),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_spellings(write, spelling):
    assert_clean(fm.read_classes(write(SPELLINGS[spelling])))


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".parquet", ".jsonl", ".csv.gz"])
def test_formats(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    writers = {
        ".parquet": lambda: FRAME.set_index("class").to_parquet(path),
        ".jsonl": lambda: FRAME.to_json(path, orient="records", lines=True),
        ".csv.gz": lambda: path.write_bytes(gzip.compress(CLEAN.encode())),
    }
    # Given a Path, pandas writes XLSX whatever the suffix.
    writers.get(suffix, lambda: FRAME.to_excel(str(path), startrow=2, startcol=1))()
    assert_clean(fm.read_classes(path))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_from_pandas(write, orient):
    assert_clean(fm.read_classes(write(FRAME.to_json(orient=orient), "table.json")))


def test_json_by_class(write):
    assert_clean(fm.read_classes(write(FRAME.set_index("class").to_json(orient="index"), "a.json")))
    classes = fm.read_classes(
        write(json.dumps({"cat": ["a small pet", "it purrs"], "emu": "a bird"}), "b.json")
    )
    assert classes.descriptions == (("a small pet", "it purrs"), ("a bird",))


@pytest.mark.parametrize(
    "content",
    [
        [["class", "wing span"], ["cat", 0], [], ["emu", 2]],
        {"classes": {"cat": {"wing": {"span": 0}}, "emu": {"wing": {"span": 2}}}, "version": 1},
        [{"name": "cat", "traits": {"wing span": 0}}, {"name": "emu", "traits": {"wing span": 2}}],
        {"class": ["cat", "emu"], "wing span": [0, 2]},
    ],
)
def test_other_shapes_of_json(write, content):
    classes = fm.read_classes(write("\ufeff" + json.dumps(content), "a.json"))
    assert (classes.names.tolist(), classes.trait_names) == (["cat", "emu"], ("wing span",))
    assert classes.traits.tolist() == [[0], [2]]


def test_json_of_names_alone(write):
    for text in ('["cat", "emu"]', '{"0": "cat", "1": "emu"}'):
        assert fm.read_classes(write(text, "a.json")).names.tolist() == ["cat", "emu"]
    with pytest.raises(fm.InputError, match="'cat' twice"):
        fm.read_classes(write('{"cat": "a pet", "cat": "a lion"}', "a.json"))


def test_frames():
    for frame in (FRAME, FRAME.set_index("class"), FRAME.astype(str), FRAME.convert_dtypes()):
        assert_clean(fm.ClassSet(frame))
        assert_clean(fm.read_classes(frame))
    assert fm.read_classes(FRAME, ignore=["mass"]).trait_names == ("legs",)
    assert fm.ClassSet(pd.DataFrame({"a": [0.5, 0.7]}, index=[3, 9])).names.tolist() == [3, 9]
    assert fm.ClassSet(FRAME["class"], FRAME[["legs"]]).trait_names == ("legs",)


def test_workbook_sheets_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in [["name", "meaning"], *[[f"word {i}", "text"] for i in range(9)]]:
        book.active.append(row)
    sheet = book.create_sheet("Traits")
    for row in [["code", "family", "size"], ["007", "a", 1.234], [12, None, "2,5"], ["x", "b", 3]]:
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    book.save(path := tmp_path / "book.xlsx")
    for classes in (fm.read_classes(path, known=["007"]), fm.read_classes(f"{path}#traits")):
        assert classes.names.tolist() == ["007", "12", "x"]
        np.testing.assert_allclose(classes.traits, [[1, 0, 1.234], [1, 0, 2.5], [0, 1, 3]])


@pytest.mark.parametrize(
    "header", ["class,wing,,tail,\n,min,max,min,max", ",wing,,tail,\nclass,min,max,min,max"]
)
def test_header_in_two_rows(write, header):
    classes = fm.read_classes(write(header + "\ncat,1,2,3,4\nemu,2,3,4,5\n"))
    assert classes.trait_names == ("wing min", "wing max", "tail min", "tail max")


def test_rows_that_only_look_special_are_classes(write):
    classes = fm.read_classes(write("class,a,b\nNA,?,\n007,1,2\nNone,2,3\n#1,4,4\nmean,9,9\n"))
    assert classes.names.tolist() == ["NA", "007", "None", "#1", "mean"]


def test_summary_rows_of_frames_and_feature_tables():
    frame = FRAME.set_index("class")
    assert_clean(fm.ClassSet(pd.concat([frame, frame.describe()])))
    rows = pd.DataFrame({"class": ["a", "max", "max", "max"], "f": [1, 5, 5, 5]})
    assert len(fm.read_data(rows)) == 4
    assert len(fm.read_data(rows.assign(**{"class": ["a", "a", "total", "total"]}))) == 4
    assert len(fm.read_data(pd.concat([rows, pd.DataFrame({"class": ["Mean"], "f": [4]})]))) == 4


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("Max,30,4\n", ["Max"]),
        ("Min,1,2\nMax,9,8\n", ["Min", "Max"]),
        ("Max,30,4\nMean,308.81,4\nSD,594.4,1.63\n", ["Max"]),
        ("Max,30,4\nTotal,1235.25,16\n", ["Max"]),
    ],
)
def test_a_class_named_like_a_statistic_stays(write, rows, kept):
    assert fm.read_classes(write(CLEAN + rows)).names.tolist() == ["cat", "emu", "ant", *kept]


def test_summary_rows_in_doubt(write):
    with pytest.warns(fm.FieldmarkWarning, match="numbers of 'Mean' do not"):
        assert_clean(fm.read_classes(write(CLEAN + "Mean,77,3\nMin,0.5,2\nMax,1200.25,6\n")))
    assert len(fm.read_classes(write(CLEAN + "total,7,3\n"), known=["Total"])) == 4
    assert len(fm.read_classes(write("class,a,b\nx,1,0\ny,1,0\nz,0,1\nmean,1,0\n"))) == 4


def test_a_stray_quote_beside_a_cell_of_two_lines(write):
    classes = fm.read_classes(write('class,description\r\ncat,"a\r\npet"\r\nemu,"tall" \r\n'))
    assert classes.descriptions == (("a\npet",), ("tall",))


def test_merged_cells_in_ods(tmp_path):
    frame = pd.DataFrame({"family": list("aab"), "class": list("xyz"), "size": [1, 5, 3]})
    with pd.ExcelWriter(path := tmp_path / "book.ods", engine="odf") as book:
        FRAME.to_excel(book, sheet_name="first")
        frame.set_index(["family", "class"]).to_excel(book, sheet_name="second", startrow=2, startcol=1)
    assert fm.read_classes(f"{path}#second").traits.tolist() == [[1, 0, 1], [1, 0, 5], [0, 1, 3]]


def test_a_missing_header_loses_no_row(write):
    with pytest.warns(fm.FieldmarkWarning, match="no header"):
        assert fm.read_classes(write("cat,1.5,2\nemu,2.5,0\n")).traits.tolist() == [[1.5, 2], [2.5, 0]]
    assert fm.read_classes(write("Crow, American\nemu\ncat\n", "names.txt")).names[0] == "Crow, American"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        ("class,a\n", "no rows of data"),
        ("<!DOCTYPE html><html>", "web page"),
        ("class,a\nG\u00e9o,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ('class,a\ncat,1\nemu,"2', "quotes .* from line 3"),
        ("class,a,b\ncat,1,5,2\nemu,2,3\n", "Row 2 .* has 4 cells"),
        ('class,a\n"cat,1\nemu,2\n', "quotes .* from line 2"),
        ("class,a\ncat,1\ncat,2\n", "another row for 'cat'"),
        ("class,a,a\ncat,1,2\nemu,2,3\n", "two different columns named 'a'"),
        ("class,a\ncat,1\n,2\n", "Row 3 .* no class name"),
        (b"PK\x03\x04 cut short", "Cannot read"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(fm.InputError, match=message):
        fm.read_classes(write(content))


def test_encoding_option(write):
    assert_clean(fm.read_classes(write(CLEAN.encode("utf-16")), encoding="utf-16"))


def test_limits(write, tmp_path, monkeypatch):
    with pytest.raises(fm.InputError, match="20,000 columns"):
        fm.read_classes(write("class" + ",a" * 20_000 + "\nx" + ",1" * 20_000))
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AZ900000"] = "class", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(fm.InputError, match="30,000,000 cells"):
        fm.read_classes(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "MOST_CLASSES", 2)
    with pytest.raises(fm.InputError, match="2 classes"):
        fm.read_classes(write(CLEAN))
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    with pytest.raises(fm.InputError, match="bytes unpacked"):
        fm.read_classes(tmp_path / "big.xlsx")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_path_for_large_files_agrees(write, monkeypatch, spelling):
    monkeypatch.setattr(delimited, "_LARGE_FILE", 0)
    assert_clean(fm.read_classes(write(SPELLINGS[spelling])))


NAMES = st.one_of(
    st.sampled_from(["007", "7", "NA", "None", "1e3", "=1+1", "-x", "@a", "'=b", "a,b", 'say "hi"', "a;b|c"]),
    st.text("abc\u00e9\u9ce5_-' ", min_size=1, max_size=8).map(lambda name: " ".join(f"x{name}x".split())),
)
VALUES = st.one_of(st.none(), st.integers(-(10**6), 10**6).map(lambda number: number / 100))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    rows=st.dictionaries(
        NAMES, st.tuples(VALUES, VALUES, st.sampled_from(["yes", "no"])), min_size=1, max_size=6
    ),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    grouped=st.booleans(),
    unknown=st.sampled_from(["", "?", "NA", "n/a"]),
    above=st.sampled_from(["", "\ufeff", "A title\n\n", "# one\n# two\n"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    order=st.permutations(range(4)),
    index=st.booleans(),
)
def test_any_dialect_gives_back_what_was_written(
    tmp_path_factory, rows, separator, decimal, grouped, unknown, above, line_end, order, index
):
    rows = rows | {"anchor": (-0.25, -0.75, "no")}

    def number(value):
        if value is None:
            return unknown
        text = f"{value:,.2f}" if grouped else f"{value:.2f}"
        return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text

    safe = io.StringIO()
    write_rows(safe, ([name] for name in rows))
    names = pd.read_csv(io.StringIO(safe.getvalue()), header=None, dtype=str, keep_default_na=False)[0]
    cells = [(name, number(a), number(b), c) for name, (a, b, c) in zip(names, rows.values(), strict=True)]
    frame = pd.DataFrame(cells, columns=["class", "a", "b", "c"]).iloc[:, order]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes((above + frame.to_csv(sep=separator, index=index, lineterminator=line_end)).encode())

    classes = fm.read_classes(path)
    assert classes.names.tolist() == list(rows)
    expected = np.array([(a, b, c == "yes") for a, b, c in rows.values()], dtype=np.float32)
    np.testing.assert_array_equal(classes.traits[:, np.argsort(classes.trait_names)], expected)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(
        st.sampled_from([*',,,\n\n\n;"#|- ', "class", "trait", "value", "1", "2.5", "a", "kg", "a.jpg", "?"])
    )
)
def test_any_text_is_read_or_refused_for_a_reason(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    for read in (fm.read_classes, fm.read_data):
        try:
            with warnings.catch_warnings(action="ignore", category=fm.FieldmarkWarning):
                assert len(read(path)) > 0
        except fm.InputError as error:
            assert not isinstance(error.__cause__, LookupError | TypeError | AttributeError)


@needs_shared
@pytest.mark.parametrize("name", ["cub", "animals", "flowers"])
def test_benchmark_tables_are_read_untouched(name, tmp_path):
    frame = pd.read_csv(SHARED / name / "classes.csv", index_col=0)
    frame.to_csv(tmp_path / "european.csv", sep=";", decimal=",")
    for path in (SHARED / name / "classes.csv", tmp_path / "european.csv"):
        classes = fm.read_classes(path)
        assert classes.trait_names == tuple(frame)
        np.testing.assert_allclose(classes.traits, frame, rtol=1e-6)


@pytest.mark.parametrize("name", ["label", "photo", "file", "split"])
def test_a_class_named_like_a_column_is_no_header(write, name):
    table = write(f"defect,shape,colour\nscratch,line,grey\n{name},box,blue\ncap,round,red\n")
    assert fm.read_classes(table).names.tolist() == ["scratch", name, "cap"]
    assert len(fm.read_classes(write(f"scratch\n{name}\ncap\n", "names.txt"))) == 3


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Tern, Arctic\nTern, Black\n", ["Tern, Arctic", "Tern, Black"]),
        ("\ufeffSpecies\r\n# Site 1\r\n\r\nbox\r\nlabel\r\n", ["box", "label"]),
        ("label\nbox", ["label", "box"]),
        ("box, label\n", ["box", "label"]),
        ("count\tspecies\n3\tbox\n", ["box"]),
    ],
)
def test_lists_of_names(write, text, names):
    known = ["Tern, Arctic", "Tern, Black", "box", "label"]
    assert read_names(write(text, "site.txt"), known=known) == names
