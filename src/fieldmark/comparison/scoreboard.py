"""A benchmark's results, and their tables."""

import json
import operator
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmark.atomic import replacing

_LABELS = {"data": "Data", "described_by": "Descriptions", "method": "Method"}
_COLUMNS = {"zsl": "ZSL", "unseen": "U", "seen": "S", "harmonic": "H", "ausuc": "AUSUC", "seconds": "Seconds"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}


@dataclass(frozen=True)
class Scoreboard:
    """`runs` has one row for each data set, method and seed, with all that is needed to repeat it."""

    runs: Sequence[dict[str, Any]]

    def after(self, earlier: Sequence[dict[str, Any]]) -> "Scoreboard":
        """With those `earlier` runs that belong to other lines of the table."""
        own = set(map(_line, self.runs))
        return Scoreboard([*(run for run in earlier if _line(run) not in own), *self.runs])

    def summary(self) -> list[dict[str, Any]]:
        """One row for each data set, description and method: means over the seeds, and their spread."""
        groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        for run in self.runs:
            groups.setdefault(_line(run), []).append(run)
        rows = []
        for line, runs in groups.items():
            done = [run for run in runs if not run["error"]]
            values = {name: [run[name] for run in done if run[name] is not None] for name in _COLUMNS}
            means = {name: statistics.mean(found) if found else None for name, found in values.items()}
            spread = {name: statistics.stdev(found) if found[1:] else None for name, found in values.items()}
            error = next((run["error"] for run in runs if run["error"]), None)
            labels = dict(zip(_LABELS, line, strict=True))
            rows.append({**labels, "seeds": len(done), **means, "spread": spread, "error": error})
        return rows

    def notes(self) -> list[str]:
        """What a reader of the table should know."""
        return list(dict.fromkeys(f"{run['data']}: {run['overlap']}" for run in self.runs if run["overlap"]))

    def cells(self) -> list[list[str]]:
        """The summary as text, under a row of headings."""

        def figure(row: dict[str, Any], name: str) -> str:
            if row[name] is None:
                return "failed" if row["error"] and name == "zsl" else "-"
            spread = row["spread"][name]
            return f"{row[name]:.1f}" + ("" if spread is None or name == "seconds" else f" ± {spread:.1f}")

        rows = [
            [*_line(row), str(row["seeds"]), *(figure(row, name) for name in _COLUMNS)]
            for row in self.summary()
        ]
        return [[*_LABELS.values(), "Seeds", *_COLUMNS.values()], *rows]

    def __str__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligns = [str.ljust] * len(_LABELS) + [str.rjust] * (len(_COLUMNS) + 1)
        lines = ["  ".join(map(operator.call, aligns, row, widths)) for row in rows]
        return "\n\n".join(["\n".join(lines), *self.notes()])

    def json(self) -> str:
        return json.dumps({"summary": self.summary(), "runs": self.runs}, indent=1)

    def markdown(self) -> str:
        head, *body = (" | ".join(map(_in_markdown, row)) for row in self.cells())
        rule = " | ".join(["---"] * len(_LABELS) + ["--:"] * (len(_COLUMNS) + 1))
        table = "\n".join(f"| {line} |" for line in (head, rule, *body))
        return "\n\n".join([table, *map(_in_markdown, self.notes())])

    def latex(self) -> str:
        head, *body = (" & ".join(map(_in_latex, row)) + r" \\" for row in self.cells())
        opening = rf"\begin{{tabular}}{{{'l' * len(_LABELS)}{'r' * (len(_COLUMNS) + 1)}}}"
        table = "\n".join([opening, rf"{head} \hline", *body, r"\end{tabular}"])
        return "\n\n".join([table, *map(_in_latex, self.notes())])

    def write(self, folder: Path) -> None:
        for suffix, text in (("json", self.json()), ("md", self.markdown()), ("tex", self.latex())):
            with replacing(folder / f"results.{suffix}") as scratch:
                scratch.write_text(text + "\n", encoding="utf-8")


def _line(row: dict[str, Any]) -> tuple[str, ...]:
    return tuple(row[label] for label in _LABELS)


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]]", r"\\\g<0>", text)


def _in_latex(text: str) -> str:
    return re.sub(r"[\\~^±&%$#_{}]", lambda mark: _LATEX.get(mark[0], f"\\{mark[0]}"), text)
