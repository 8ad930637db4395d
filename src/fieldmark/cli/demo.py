"""The demo: the whole job, on drawn creatures."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

import fieldmark as fm
from fieldmark.cli import options as o
from fieldmark.cli.answering import accuracy_lines
from fieldmark.cli.showing import trust_lines


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write it.")] = Path("fieldmark-demo"),
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Draw a world of invented creatures, and recognise those that have no training photos."""
    from fieldmark.creatures import DEMO_ENCODER, draw_world

    draw_world(folder)
    train, test, table = folder / "train", folder / "test", folder / "classes.csv"
    saved, report = folder / "creatures.fieldmark", folder / "report.html"
    echo(f"The pictures in {folder} are drawn, not photographed, from the traits in {table}.")
    echo("Their names mean nothing, so only traits can identify those that have no folder in train/.")
    echo("Relatives differ in a single trait, which may be faint or out of sight, so expect some confusions.")

    echo(f"\n$ fieldmark fit {train} --classes {table} --encoder {DEMO_ENCODER} --out {saved}")
    model = fm.fit(train, table, encoder=DEMO_ENCODER, device=device, precision=precision)
    model.save(saved)
    echo("\n".join(trust_lines(model.info())).strip())

    echo(f"\n$ fieldmark evaluate {saved} {test} --report {report}")
    result = model.evaluate(test)
    fm.evaluation_report(model, result, report)
    echo("\n".join(accuracy_lines(result)))
    echo(f"\nOpen {report} in a browser. For your own classes, lay out folders and a table the same way.")
