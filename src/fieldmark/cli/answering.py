"""Commands that put a model to work."""

import json
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

import fieldmark as fm
from fieldmark.atomic import check_writable
from fieldmark.batch.engines import Engine
from fieldmark.cli import options as o
from fieldmark.cli.engine_options import with_engine

if TYPE_CHECKING:
    from fieldmark.answers import Answers, Prediction
    from fieldmark.evaluation import Evaluation
    from fieldmark.explanation import Reason

_FIGURES = {
    "zsl": "ZSL    {}  unseen classes, among themselves",
    "unseen": "U      {}  unseen classes, among all",
    "seen": "S      {}  seen classes, among all",
    "harmonic": "H      {}  harmonic mean of U and S",
    "ausuc": "AUSUC  {}  area under the seen/unseen curve",
}


def evaluate(
    model: o.Model,
    data: Annotated[list[Path], Argument(help="Labelled photos or features. Only test rows count.")],
    as_json: o.Json = False,
    report: o.Report = None,
    unseen_share: o.UnseenShare = None,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Leave out classes that the model lacks.")
    ] = False,
    encoding: o.Encoding = "utf-8",
    encoder: o.MovedEncoders = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Measure a model's accuracy on labelled data."""
    if report:
        _check_report(report, model, *data)
    recognizer = fm.load(model, encoder=encoder, device=device, precision=precision)
    result = recognizer.evaluate(
        data, unseen_share=unseen_share, skip_unknown=skip_unknown, encoding=encoding
    )
    if report:
        fm.evaluation_report(recognizer, result, report)
    echo(json.dumps(result.as_dict()) if as_json else "\n".join(accuracy_lines(result)))


def _check_report(report: Path, *inputs: str | Path) -> None:
    from fieldmark.report.pages import check_report

    check_report(report, *inputs)


def accuracy_lines(result: "Evaluation") -> list[str]:
    figures = {
        name: "    -" if value is None else f"{value:5.1f}" for name, value in result.as_dict().items()
    }
    return [
        f"Accuracy in percent on {len(result.truth)} rows, averaged over classes:",
        *(f"  {line.format(figures[name])}" for name, line in _FIGURES.items()),
    ]


@with_engine
def predict(
    model: o.Model,
    inputs: Annotated[list[Path], Argument(help="Photos, folders, a manifest or a features file.")],
    top: Annotated[int, Option(min=1, metavar="K", help="How many guesses to give.")] = 3,
    only: o.Only = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Answer with this column's groups.")
    ] = None,
    unseen_share: o.UnseenShare = None,
    review_below: Annotated[float, Option(min=0, max=1, help="Review answers of less confidence.")] = 0.5,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Instead, review all but this share.")
    ] = None,
    as_json: o.Json = False,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv, .jsonl or .parquet file, or a folder for resumable parts."),
    ] = None,
    report: o.Report = None,
    max_error_rate: o.MaxErrorRate = 0.5,
    shard: o.Shard = None,
    encoding: o.Encoding = "utf-8",
    encoder: o.MovedEncoders = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    *,
    engine: Engine,
) -> None:
    """Name the class of each photo, with a confidence."""
    from fieldmark.batch.jobs import wants_parts
    from fieldmark.failures import Failures
    from fieldmark.outputs import check_output, write_answers, write_json_lines

    in_parts = wants_parts(out, engine, shard)
    if in_parts and report:
        raise fm.InputError(
            "A job that writes parts makes no report. Give --out a file, or leave out --report."
        )
    if out and not in_parts:
        check_writable(check_output(out), model, *inputs, *only or ())
    if report:
        _check_report(report, model, *inputs, *only or ())
    recognizer = fm.load(model, encoder=encoder, device=device, precision=precision)
    request = {"top": top, "only": only or None, "group_by": group_by, "unseen_share": unseen_share}
    request |= {"review_below": review_below, "coverage": coverage, "encoding": encoding}
    if in_parts:
        totals = fm.predict_to(
            recognizer, inputs, out, engine=engine, shard=shard, max_error_rate=max_error_rate, **request
        )
        return echo(json.dumps(vars(totals)) if as_json else f"Wrote {out}: {totals}.")

    answerer = recognizer.answerer(**request)
    batches = recognizer.answer(inputs, answerer, encoding=encoding, failures=Failures(max_error_rate))
    kept = list(batches) if report else []

    def shown() -> Iterator["Answers"]:
        for batch in kept or batches:
            if as_json:
                write_json_lines(batch, sys.stdout)
            elif not out:
                echo("\n".join(map(_line, batch)))
            yield batch

    if out:
        write_answers(shown(), out, answerer.top)
        echo(f"Wrote {out}.", err=True)
    else:
        deque(shown(), maxlen=0)
    if report:
        predictions = [prediction for batch in kept for prediction in batch]
        fm.prediction_report(recognizer, predictions, report, inputs=inputs, encoding=encoding)
    return None


def _line(prediction: "Prediction") -> str:
    if prediction.error is not None:
        return f"{prediction.id}\terror: {prediction.error}"
    marks = ("seen" if prediction.seen else "unseen") + (", review" if prediction.review else "")
    others = ", ".join(f"{guess.label} {guess.confidence:.0%}" for guess in prediction.top[1:])
    return f"{prediction.id}\t{prediction.label} {prediction.confidence:.0%} ({marks})\t{others}".rstrip()


def explain(
    model: o.Model,
    photo: Annotated[Path, Argument(help="A photo, or a features file.")],
    row: Annotated[int, Option(min=0, help="Which row of a features file, from 0.")] = 0,
    only: o.Only = None,
    as_json: o.Json = False,
    encoding: o.Encoding = "utf-8",
    encoder: o.MovedEncoders = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Show the traits for and against an answer."""
    from fieldmark.explanation import WORD_SOURCES

    recognizer = fm.load(model, encoder=encoder, device=device, precision=precision)
    why = recognizer.explain(photo, row=row, only=only or None, encoding=encoding)
    if as_json:
        return echo(json.dumps(why.as_dict()))
    marks = ("seen" if why.seen else "unseen") + ", review" * why.review
    echo(f"{why.id}: {why.label}, {why.confidence:.0%} ({marks})")
    if not recognizer.classes.trait_names:
        echo("This model has no traits to explain it with.")
    elif not (why.supporting or why.opposing or why.deciding):
        echo("No trait of this class moves its score.")
    elif why.seen:
        echo(
            "This class has examples, which may outweigh its traits. Below is how its description alone fits."
        )
    for source, effect in why.words.items():
        echo(f"Beside its traits, {WORD_SOURCES.get(source, source)} counts {effect:+.2f}.")
    _reasons("For (change in log-odds)", why.supporting, "the average class:")
    _reasons("Against", why.opposing, "the average class:")
    _reasons(f"Rather than {why.runner_up}", why.deciding, f"{why.runner_up}:")
    if why.borrows:
        echo("Borrows from: " + ", ".join(f"{name} ({weight:.2f})" for name, weight in why.borrows))
    return None


def _reasons(title: str, reasons: "tuple[Reason, ...]", elsewhere: str) -> None:
    if reasons:
        echo(f"{title}:")
    for reason in reasons:
        values = f"{reason.value_shown} ({elsewhere} {reason.instead_shown})"
        echo(f"  {reason.effect:+.2f}  {reason.trait}: {values}")
