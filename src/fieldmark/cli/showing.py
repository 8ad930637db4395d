"""Commands that describe methods and models."""

import json
import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, echo

import fieldmark as fm
from fieldmark.cli import options as o


def methods(as_json: o.Json = False) -> None:
    """List the methods and their presets."""
    listed = fm.list_methods()
    if as_json:
        return echo(json.dumps(listed, default=str))
    for method in listed:
        presets = f" Presets: {', '.join(method['presets'])}." if method["presets"] else ""
        echo(_hanging(method["name"], method["idea"] + presets))
    return None


def info(
    model: Annotated[Path, Argument(help="A model file, or a job's folder of parts.")],
    as_json: o.Json = False,
) -> None:
    """Show what a model knows and how far to trust it, or how far a job has got."""
    if model.is_dir():
        job = fm.job_info(model)
        lines = (_hanging(name.capitalize(), str(fact)) for name, fact in job.items())
        return echo(json.dumps(job) if as_json else "\n".join(lines))

    from fieldmark.model_file import refusing

    summary = fm.model_info(model)
    with refusing(model):
        text = json.dumps(summary) if as_json else _described(summary)
    return echo(text)


def _described(summary: dict[str, Any]) -> str:
    encoders = [f"{encoder['name']} {encoder['revision'][:19]}".strip() for encoder in summary["encoders"]]
    facts = {
        "Method": summary["method"],
        "Options": ", ".join(
            f"{key}={value}" for key, value in summary["options"].items() if not isinstance(value, dict)
        ),
        "Encoder": " + ".join(encoders) or "not known, so it takes features only",
        "Features": summary["width"] or "those of the encoder",
        "Described by": ", ".join(f"{source} ({width})" for source, width in summary["descriptions"].items()),
        f"Seen ({len(summary['seen'])})": ", ".join(map(str, summary["seen"])),
        f"Unseen ({len(summary['unseen'])})": ", ".join(map(str, summary["unseen"])),
        "File": "format {format_version}, fieldmark {written_by}, {checksum:.23}".format(**summary),
    }
    return "\n".join([*(_hanging(name, str(fact)) for name, fact in facts.items()), *trust_lines(summary)])


def trust_lines(summary: dict[str, Any]) -> list[str]:
    """What to expect of a model, in words."""
    expected, lines = summary["expected"], []
    if pairs := summary["worth_photographing"][:5]:
        lines += ["", "Likeliest to be confused, so most worth photographing:"]
        lines += [f"  {pair['class']} (with {pair['confused_with']})" for pair in pairs]
    if expected is None:
        return [*lines, "", "No seen classes were hidden in fitting, so the accuracy to expect is not known."]
    lines.append("")
    if expected.get("outdated"):
        lines.append("Before its pool, examples or later classes, the model's outlook was:")
    if expected["seen"] is not None and summary["unseen"]:
        lines += [
            f"With both sides weighted equally, expect about {expected['seen']:.0f}% on seen classes and "
            f"{expected['unseen']:.0f}% on unseen ones.",
            f"Seen classes alone would get {expected['seen_alone']:.0f}%. "
            "If unseen ones are rare, use --unseen-share.",
        ]
    prompts = "" if expected["prompts"] is None else f"; prompts alone {expected['prompts']:.0f}%"
    return [
        *lines,
        f"Expected accuracy among {expected['unseen_classes']} unseen classes: {expected['low']:.0f}% to "
        f"{expected['high']:.0f}% (chance {expected['chance']:.1f}%{prompts}).",
    ]


def _hanging(head: str, text: str) -> str:
    return (
        textwrap.fill(
            text, 110, initial_indent=f"{head:<15} ", subsequent_indent=" " * 16, break_on_hyphens=False
        )
        or head
    )
