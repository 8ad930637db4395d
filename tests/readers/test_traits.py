"""How cells become traits."""

import json

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared

import fieldmark as fm
from fieldmark.storable import pack, unpack

pytestmark = pytest.mark.filterwarnings("error::fieldmark.FieldmarkWarning")
nan = np.nan


def coded(cells, header="t"):
    classes = fm.ClassSet(pd.DataFrame({"class": [f"c{i}" for i in range(len(cells))], header: cells}))
    return dict(zip(classes.trait_names, classes.traits.T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("t", ["1", "", "?", "NA", "n/a", "-", "#DIV/0!", "0"], [1, nan, nan, nan, nan, nan, nan, 0]),
        (
            "t",
            ["12-15", "12 to 14", "-5--3", "1\u00bd", "<5", "3 \u00b1 1", "1e-3"],
            [13.5, 13, -4, 1.5, 5, 3, 0.001],
        ),
        ("t", ["\u22122", "\uff11\uff12", "1 200", "1,234,567", "2,5"], [-2, 12, 1200, 1234567, 2.5]),
        ("t", ["4 kg", "500g", "1-2 Kg", "900 g - 1.1 kg"], [4, 0.5, 1.5, 1]),
        ("mass (g)", ["4000", "1.2 kg", "1 lb"], [4000, 1200, 453.59237]),
        ("length_cm", ["5'3\"", "2 m", "30"], [160.02, 200, 30]),
        ("t", ["10 \u00b0C", "20 \u00b0C", "212 \u00b0F"], [10, 20, 100]),
        ("t", ["12%", "30 %", "4"], [12, 30, 4]),
        ("length min", ["20 cm", "1 m", "30 cm"], [20, 100, 30]),
        ("mass (M)", ["20 g", "0.1 kg", "30 g"], [20, 100, 30]),
        ("t", ["4 eggs", "1 egg"], [4, 1]),
        ("t", ["Yes", "", "no.", "TRUE", "0", "sometimes"], [1, nan, 0, 1, 0, 0.5]),
        ("t", ["x", "", "X"], [1, 0, 1]),
        ("t", ["+", "-", "?"], [1, 0, nan]),
    ],
)
def test_one_trait(header, cells, values):
    np.testing.assert_allclose(coded(cells, header)[header], values, rtol=1e-6)


def test_categories():
    np.testing.assert_equal(
        coded(["Red | black", "red, white", "N/A", "none"]),
        {
            "t=black": [1, 0, nan, 0],
            "t=none": [0, 0, nan, 1],
            "t=red": [1, 1, nan, 0],
            "t=white": [0, 1, nan, 0],
        },
    )
    assert list(coded(["M", "F"])) == ["t=f", "t=m"]
    assert list(coded(["1a", "1b", "2a", "2b"])) == ["t=1a", "t=1b", "t=2a", "t=2b"]


@pytest.mark.parametrize(
    ("cells", "values", "message"),
    [
        (["1", "2", "12..x", "3"], [1, 2, nan, 3], "'12..x' in row 3"),
        (["40", "50", "1.2 kg"], [40, 50, nan], "'1.2 kg' in row 3"),
        (["12 cm", "3 g", "4 cm"], [12, nan, 4], "a number in cm"),
        (["yes", "no", "yse", "no", "yes"], [1, 0, nan, 0, 1], "Write yes or no"),
        (["3", "-999"], [3, nan], "code for unknown"),
        (["1,500", "250"], [1500, 250], "is read as 1500"),
    ],
)
def test_doubtful_cells_are_named(cells, values, message):
    with pytest.warns(fm.FieldmarkWarning, match=message):
        np.testing.assert_equal(coded(cells), {"t": values})


@pytest.mark.parametrize("date", ["2024-03-0{}", "{}/3/2024", "{} Mar 2024", "March {}, 2024"])
def test_dates_are_no_traits(date):
    assert coded([date.format(day) for day in (1, 1, 2)]) == {}


def test_brackets_are_not_guessed_at():
    with pytest.raises(fm.InputError, match="may or may not be negative"):
        coded(["1", "(2.5)"])


def test_only_amounts_that_span_magnitudes_get_a_log():
    assert coded([10, 100, 10_000], "mass") == {"log(mass)": [1, 2, 4]}
    assert list(coded([0.7, 1.5, 95], "has_size::small")) == ["has_size::small"]
    assert list(coded([0, 100, 10_000], "mass")) == ["mass"]


def test_identifiers_and_notes_are_no_traits():
    count = 10
    frame = pd.DataFrame(
        {
            "taxon_id": np.arange(count) * 7 + 100,
            "species": [f"kind {i}" for i in range(count)],
            "position": np.arange(count) + 1,
            "voucher": [f"MZ-{i}x" for i in range(count)],
            "split": ["seen", "unseen"] * 5,
            "legs": [2, 4] * 5,
            "legs source": ["a", "b"] * 5,
            "food source": ["meat", "fish"] * 5,
        }
    )
    classes = fm.ClassSet(frame)
    assert classes.names[0] == "kind 0"
    assert classes.trait_names == ("legs", "food source=fish", "food source=meat")
    assert classes.columns["split"][:2] == ("seen", "unseen")
    assert fm.read_classes(frame, traits="position,LEGS").trait_names == ("position", "legs")
    assert fm.read_classes(frame, ignore=["food*"]).trait_names == ("legs",)
    assert fm.read_classes(frame, name_column="Voucher").names[0] == "MZ-0x"
    assert fm.read_classes(frame, known=["mz_3x"]).names[0] == "MZ-0x"
    with pytest.raises(fm.InputError, match="did you mean 'legs'"):
        fm.read_classes(frame, ignore=["lgs"])


def test_counts_of_specimens_and_flags_of_inferred_values_are_no_traits(write):
    table = write(
        "class,n_specimens,adults,young,eggs,mass,mass imputed,diet inferred,wing measurements\n"
        "a,9,5,4,0,12,yes,fish,110\nb,4,4,0,2,15,no,seed,95\nc,7,1,6,3,11,no,fish,140\n"
    )
    traits = ("eggs", "mass", "diet inferred=fish", "diet inferred=seed", "wing measurements")
    assert fm.read_classes(table).trait_names == traits
    assert fm.read_classes(table, traits="young").trait_names == ("young",)
    apart = write("class,sample size,legs,eggs\na,30,4,2\nb,25,2,3\nc,40,6,1\n")
    assert fm.read_classes(apart).trait_names == ("legs", "eggs")


def test_texts_prompts_and_repeated_rows(write):
    long = "word " * 50_000
    classes = fm.read_classes(
        write(
            f"class,legs,description,Description 2,prompt\ncat,4,one,two,a|b\ncat,,three,,\nemu,2,{long},,\n"
        )
    )
    assert classes.descriptions == (("one", "three", "two"), (long.strip(),))
    assert classes.prompts == (("a", "b"), ())
    assert classes.traits.tolist() == [[4], [2]]


def test_tables_join_by_name(write):
    first = write("class,legs\nBlack Tern,2\ncat,4\n", "a.csv")
    classes = fm.read_classes([first, write("tail;name\n1,5;CAT\n0,5;black_tern\n", "b.csv")])
    assert classes.traits.tolist() == [[2, 0.5], [4, 1.5]]
    assert len(fm.read_classes([first, write("class,Legs\nant,6\n", "c.csv")])) == 3
    with pytest.warns(fm.FieldmarkWarning) as caught:
        fm.read_classes([first, write("class,tail\nBlack Turn,1\ncat,2\n", "d.csv")])
    assert "'Black Tern' (did you mean 'Black Turn'?)" in str(caught[1].message)


def test_later_rows_are_coded_alike(write):
    fitted = fm.read_classes(
        write("class,mass (g),habitat,flies\na,10,sea,no\nb,100,wood,yes\nc,10000,sea,no\n")
    )
    arrays = {}
    fitted = unpack(json.loads(json.dumps(pack(fitted, arrays))), arrays)
    later = fm.read_classes(write("Flies;Habitat;class;mass (kg)\n1;Wood;d;1\n"), like=fitted)
    assert fitted.updated(later).traits[-1].tolist() == [3, 0, 1, 1]
    assert [fitted.shown(i, v) for i, v in enumerate([3, 0, 1, nan])] == ["1000 g", "no", "yes", "unknown"]
    with pytest.warns(fm.FieldmarkWarning, match="'woods' .did you mean 'wood'"):
        fm.read_classes(write("class,mass (g),habitat,flies\nd,1,woods,no\n"), like=fitted)
    with pytest.raises(fm.InputError, match="did you mean 'habitat'"):
        fm.read_classes(write("class,habitatt\nd,sea\n"), like=fitted)


def test_only_keeps_the_named_and_the_seen(write):
    table = write('class,a\ncat,1\nemu,2\nant,3\n"Crow, American",4\n')
    for only in (["ant", "Crow, American"], write("Ant\ncrow, american\n", "site.txt")):
        assert fm.read_classes(table, only=only, known=["CAT"]).names.tolist() == [
            "cat",
            "ant",
            "Crow, American",
        ]
    assert len(fm.read_classes(table, only="ant,emu")) == 2
    with pytest.raises(fm.InputError, match="did you mean 'ant'"):
        fm.read_classes(table, only=["antt"])


@needs_shared
def test_avonet():
    classes = fm.read_classes(SHARED / "samples" / "avonet.csv")
    assert classes.names[0] == "Accipiter albogularis"
    assert {"log(Mass)", "Wing.Length", "Habitat=forest"} <= set(classes.trait_names)
    left_out = ("Sequence", "Avibase", "Mass.", "Reference", "Genus", "Total", "Female", "Male", "Unknown")
    left_out += ("Complete", "Inference", "Traits")
    assert not [name for name in classes.trait_names if name.startswith(left_out)]


def test_a_header_that_only_looks_like_a_unit_holds_for_later_rows(write):
    first = fm.read_classes(write("class,mass (M),wing_min\na,20 g,1\nb,30 g,2\n"))
    later = fm.read_classes(write("class,mass (M),wing_min\nc,25,3\n"), like=first)
    assert [later.shown(trait, value) for trait, value in enumerate(later.traits[0])] == ["25 g", "3"]


def test_a_fraction_among_percentages_is_doubtful():
    with pytest.warns(fm.FieldmarkWarning, match="'0.3' in row 1"):
        np.testing.assert_equal(coded([0.3, "20-40%", "0.5%"])["t"], [nan, 30, 0.5])


def test_tables_with_other_rows_of_units_are_not_stacked(write):
    tables = [write(f"class,mass\n,{unit}\na{unit},1\nb{unit},2\n", f"{unit}.csv") for unit in ("g", "kg")]
    with pytest.raises(fm.InputError, match="differ for 'mass'"):
        fm.read_classes(tables)


def test_arguments_from_pandas():
    traits = pd.DataFrame({"legs": [4, 2]}, index=["Cat", "emu"])
    classes = fm.ClassSet(["emu", "cat"], traits, descriptions=pd.Series(["A bird", nan]))
    assert classes.traits.tolist() == [[2], [4]]
    assert classes.descriptions == (("A bird",), ())
    assert fm.ClassSet([1, 0], traits.reset_index(drop=True)).traits.tolist() == [[4], [2]]


@pytest.mark.parametrize("names", ["birds.txt", {"cat": [4], "emu": [2]}])
def test_a_path_or_a_mapping_is_not_taken_for_names(names):
    with pytest.raises(fm.InputError, match="read_classes"):
        fm.ClassSet(names)
