"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    Path, Argument(help="Photo folders, a manifest, a features file or table, or an xlsa17 folder.")
]
Model = Annotated[Path, Argument(help="A model file, written by `fit`.")]

Classes = Annotated[
    list[Path] | None,
    Option("--classes", metavar="TABLE", help="One row per class. Repeat to join tables by name."),
]
NameColumn = Annotated[str | None, Option(metavar="COLUMN", help="The table's column of class names.")]
Traits = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Use just these columns as traits.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns that are not traits.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of text files.")]
Only = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Just these classes: names with commas between, or a file of names."),
]
WordVectors = Annotated[
    Path | None, Option(metavar="FILE", help="word2vec, GloVe or fastText vectors for the names.")
]

Use = Annotated[
    list[str] | None,
    Option(metavar="SOURCES", help="Any of traits,names,text,words. [default: all that are there]"),
]
TextEncoder = Annotated[
    str | None, Option(metavar="NAME", help="A sentence encoder for descriptions and names.")
]
Encoders = Annotated[
    list[str] | None,
    Option(
        "--encoder", metavar="NAME", help="A Hugging Face name or a local folder. Repeat to join encoders."
    ),
]
MovedEncoders = Annotated[
    list[str] | None, Option("--encoder", metavar="FOLDER", help="A local copy of the model's own encoder.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")]
Precision = Annotated[str, Option(metavar="NAME", help="The encoder's: auto, float32, bfloat16 or float16.")]
Views = Annotated[
    int, Option(min=1, max=10, help="Views of each training photo: 10 adds crops and mirror images.")
]

MaxErrorRate = Annotated[
    float, Option(min=0, max=1, help="Stop if more than this share of photos is unreadable.")
]
Shard = Annotated[
    str | None, Option(metavar="I/N", help="Make just this share of the parts: one of 0/8 to 7/8, say.")
]

Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed of everything random.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a report that opens in a browser.")]
UnseenShare = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share of inputs expected to be of unseen classes, from 0 to 1."),
]


def comma_separated(values: list[str] | None) -> list[str] | None:
    """`--use a,b` and `--use a --use b` mean the same."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()] if values else None
