"""Do the runs that are not done yet, and keep their results."""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fieldmark.atomic import replacing
from fieldmark.batch.engines import Engine
from fieldmark.cache_folder import cache_folder
from fieldmark.comparison.plan import plan_runs
from fieldmark.comparison.run import Run
from fieldmark.comparison.scoreboard import Scoreboard
from fieldmark.errors import InputError, warn
from fieldmark.loading import DataSource
from fieldmark.readers.files import StrPath

log = logging.getLogger("fieldmark")


def benchmark(
    data: DataSource | Mapping[str, DataSource],
    classes: Any = None,
    methods: str | Sequence[str] | Mapping[str, Any] = "gaussian",
    *,
    seeds: int | Sequence[int] = 1,
    out: StrPath | None = None,
    save_scores: bool = False,
    shuffle_descriptions: bool = False,
    engine: Engine | str = "local",
    **reading: Any,
) -> Scoreboard:
    """Fit and score every method on every data set.

    Parameters
    ----------
    data : data sets that have a train/test split, perhaps by name.
    classes : their class table. By default each brings its own, or has a `classes.csv` beside it.
    methods : names such as "gaussian", "z2fsl[backbone=vae]", a preset, "my_module.MyMethod" or "all";
        or estimators by name. An estimator needs a `classes` parameter, `classes_` and `decision_function`.
    seeds : how many seeds, from 0, or a list of them.
    out : a folder that keeps each run's result, and the tables. Runs that are there are not repeated.
    save_scores : also keep each run's score matrix in `out`.
    shuffle_descriptions : give each class a random class's description, as a control.
    engine : "ray" spreads the runs over workers.
    reading : as for `fit`: `use`, `encoder`, `text_encoder`, `word_vectors`, `name_column`, `traits`,
        `ignore`, `device`, `precision` and `encoding`.
    """
    if save_scores and out is None:
        raise InputError("Scores need a folder to be saved in. Give one with --out.")
    options = reading | {"shuffle_descriptions": shuffle_descriptions}
    runs = list(plan_runs(data, classes, methods, range(seeds) if isinstance(seeds, int) else seeds, options))
    folder = cache_folder() / "benchmark" if out is None else Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{run.key}.json" for run in runs]
    rows = {
        number: kept | run.heading
        for number, (run, file) in enumerate(zip(runs, files, strict=True))
        if (kept := _kept_row(file)) and (file.with_suffix(".npz").exists() or not save_scores)
    }
    if rows:
        log.info(f"{folder} holds {len(rows)} of the {len(runs)} runs already. To repeat one, delete it.")
    worker = partial(partial, _perform, runs, folder.absolute() if save_scores else None)
    for number, row in Engine.of(engine).run(worker, [n for n in range(len(runs)) if n not in rows]):
        rows[number] = row
        outcome = row["error"] or f"{row['seconds']:.1f} s"
        log.info(f"{_title(row)}: {outcome}")
        if not row["error"]:
            with replacing(files[number]) as scratch:
                scratch.write_text(json.dumps(row, indent=1), encoding="utf-8")
    board = Scoreboard([rows[number] for number in range(len(runs))])
    for row in board.runs:
        for message in row["warnings"]:
            warn(f"{_title(row)}: {message}")
    if out is None:
        # Without a folder of the user's, results are kept only to resume a broken run.
        for file in files:
            file.unlink(missing_ok=True)
    else:
        board.after(_earlier_rows(folder)).write(folder)
    return board


def _title(row: Mapping[str, Any]) -> str:
    return f"{row['data']}, {row['method']}, seed {row['seed']}"


def _kept_row(file: Path) -> dict[str, Any] | None:
    """None for a result that is damaged, or that another process has just removed: that run is done again."""
    return row if _is_row(row := _read(file)) else None


def _earlier_rows(folder: Path) -> list[dict[str, Any]]:
    match _read(folder / "results.json"):
        case {"runs": [*rows]}:
            return list(filter(_is_row, rows))
    return []


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _is_row(row: Any) -> bool:
    return isinstance(row, dict) and {"method", "described_by", "seed", "error", "warnings"} <= row.keys()


def _perform(runs: Sequence[Run], scores_folder: Path | None, number: int) -> dict[str, Any]:
    return runs[number].perform(scores_folder and scores_folder / f"{runs[number].key}.npz")
