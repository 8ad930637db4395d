"""The command that compares methods."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

import fieldmark as fm
from fieldmark.batch.engines import Engine
from fieldmark.cli import options as o
from fieldmark.cli.engine_options import with_engine


@with_engine
def benchmark(
    data: Annotated[list[Path], Argument(help="Data sets, each with a train/test split.")],
    methods: Annotated[
        list[str],
        Option(
            metavar="NAMES", help="Such as 'gaussian,z2fsl[backbone=vae]', presets, module.Class or 'all'."
        ),
    ],
    classes: o.Classes = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds to run.")] = 1,
    seed: o.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep every run and table here, and resume from it.")
    ] = None,
    save_scores: Annotated[bool, Option("--save-scores", help="Keep each run's score matrix too.")] = False,
    shuffle_descriptions: Annotated[
        bool, Option("--shuffle-descriptions", help="Deal the descriptions out at random, as a control.")
    ] = False,
    as_json: o.Json = False,
    markdown: Annotated[bool, Option("--markdown", help="Print a Markdown table.")] = False,
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX table.")] = False,
    use: o.Use = None,
    encoder: o.Encoders = None,
    text_encoder: o.TextEncoder = None,
    word_vectors: o.WordVectors = None,
    name_column: o.NameColumn = None,
    traits: o.Traits = None,
    ignore: o.Ignore = None,
    encoding: o.Encoding = "utf-8",
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    *,
    engine: Engine,
) -> None:
    """Compare methods fairly: tuned on held-out classes, scored on test rows once."""
    board = fm.benchmark(
        data,
        classes or None,
        methods,
        seeds=range(seed, seed + seeds),
        out=out,
        save_scores=save_scores,
        shuffle_descriptions=shuffle_descriptions,
        engine=engine,
        use=o.comma_separated(use),
        encoder=encoder,
        text_encoder=text_encoder,
        word_vectors=word_vectors,
        name_column=name_column,
        traits=traits or None,
        ignore=ignore or None,
        encoding=encoding,
        device=device,
        precision=precision,
    )
    echo(
        board.json() if as_json else board.markdown() if markdown else board.latex() if latex else str(board)
    )
    if all(run["error"] for run in board.runs):
        raise Exit(2)
