"""Time the table readers against pandas, which only parses, and the refusals past the limits.

python benchmarks/tables.py
"""

import tempfile
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

import fieldmark as fm

CLASSES, TRAITS = 10_000, 300
ROWS, WIDTH = 10_000, 768


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def refuse(path):
    with suppress(fm.InputError):
        fm.read_classes(path)
        raise SystemExit(f"{path} was not refused")


def mixed_table(rng):
    """A fifth each of numbers with gaps, yes/no, categories, ranges, and numbers with units."""
    kinds = [
        lambda: np.where(rng.random(CLASSES) < 0.05, "?", rng.random(CLASSES).round(3).astype(str)),
        lambda: rng.choice(["yes", "no", ""], CLASSES),
        lambda: rng.choice(["red", "black", "red|black", "white|red"], CLASSES),
        lambda: [f"{low}-{low + span}" for low, span in rng.integers(1, 100, (CLASSES, 2))],
        lambda: [f"{length:.1f} cm" for length in 500 * rng.random(CLASSES)],
    ]
    return pd.DataFrame({f"trait {number}": kinds[number % 5]() for number in range(TRAITS)})


def main(folder):
    rng = np.random.default_rng(0)
    names = pd.Index([f"kind {number}" for number in range(CLASSES)], name="class")
    numbers = pd.DataFrame(100 * rng.random((CLASSES, TRAITS)), names).round(3).add_prefix("trait ")
    labels = pd.Index(rng.choice(names[:100], ROWS), name="class")
    features = pd.DataFrame(rng.normal(size=(ROWS, WIDTH)).astype(np.float32), labels).add_prefix("f")
    cases = {
        "numbers": (numbers, {}, fm.read_classes),
        "numbers below a title": (numbers, {"title": "Survey of 2024\n\n"}, fm.read_classes),
        "semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}, fm.read_classes),
        "mixed kinds of trait": (mixed_table(rng).set_index(names), {}, fm.read_classes),
        f"features, {ROWS:,} x {WIDTH}": (features, {}, fm.read_data),
    }
    print("| Table | Seconds | Times pandas |\n|---|---|---|")
    path = folder / "table.csv"
    for title, (frame, dialect, read) in cases.items():
        above = dialect.pop("title", "")
        path.write_text(above + frame.to_csv(**dialect), "utf-8", newline="")
        dialect["skiprows"] = above.count("\n")
        ours, parsing = seconds(partial(read, path)), seconds(partial(pd.read_csv, path, **dialect))
        print(f"| {title} | {ours:.2f} | {ours / parsing:.1f} |")

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [("class", *numbers), *numbers.itertuples(name=None)]:
        sheet.append(row)
    book.save(path := folder / "table.xlsx")
    ours = seconds(partial(fm.read_classes, path))
    parsing = seconds(partial(pd.read_excel, path, engine="calamine"), 1)
    print(f"| numbers, XLSX | {ours:.2f} | {ours / parsing:.1f} |")

    (folder / "long.csv").write_text("class,a\n" + "".join(f"c{row},1\n" for row in range(2_000_000)))
    (folder / "wide.csv").write_text("class" + ",a" * 1_000_000 + "\nx" + ",1" * 1_000_000)
    with (
        zipfile.ZipFile(folder / "huge.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(600):
            sheet.write(b" " * 2**20)
    for name in ("long.csv", "wide.csv", "huge.xlsx"):
        print(f"Refused {name} in {seconds(partial(refuse, folder / name)):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
