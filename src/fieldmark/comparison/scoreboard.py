"""A benchmark's results, and their tables."""

import json
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmark.atomic import replacing

_COLUMNS = {"zsl": "ZSL", "unseen": "U", "seen": "S", "harmonic": "H", "ausuc": "AUSUC", "seconds": "Seconds"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}


@dataclass(frozen=True)
class Scoreboard:
    """`runs` has one row for each data set, method and seed, with all that is needed to repeat it."""

    runs: Sequence[dict[str, Any]]

    def summary(self) -> list[dict[str, Any]]:
        """One row for each data set and method: means over the seeds, and their standard deviations."""
        groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
        for run in self.runs:
            groups.setdefault((run["data"], run["method"]), []).append(run)
        rows = []
        for (data, method), runs in groups.items():
            done = [run for run in runs if not run["error"]]
            values = {name: [run[name] for run in done if run[name] is not None] for name in _COLUMNS}
            rows.append(
                {"data": data, "method": method, "seeds": len(done)}
                | {name: statistics.mean(found) if found else None for name, found in values.items()}
                | {
                    "spread": {
                        name: statistics.stdev(found) if found[1:] else None for name, found in values.items()
                    }
                }
                | {"error": next((run["error"] for run in runs if run["error"]), None)}
            )
        return rows

    def cells(self) -> list[list[str]]:
        """The summary as text, under a row of headings."""

        def figure(row: dict[str, Any], name: str) -> str:
            if row[name] is None:
                return "failed" if row["error"] and name == "zsl" else "-"
            spread = row["spread"][name]
            return f"{row[name]:.1f}" + ("" if spread is None or name == "seconds" else f" ± {spread:.1f}")

        rows = [
            [row["data"], row["method"], str(row["seeds"]), *(figure(row, name) for name in _COLUMNS)]
            for row in self.summary()
        ]
        return [["Data", "Method", "Seeds", *_COLUMNS.values()], *rows]

    def __str__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join((cell.ljust if n < 2 else cell.rjust)(widths[n]) for n, cell in enumerate(row))
            for row in rows
        )

    def json(self) -> str:
        return json.dumps({"summary": self.summary(), "runs": self.runs}, indent=1)

    def markdown(self) -> str:
        head, *body = self._lines(" | ", r"[\\`*_|<>\[\]]", lambda mark: f"\\{mark}")
        rule = " | ".join(["---"] * 2 + ["--:"] * (len(_COLUMNS) + 1))
        return "\n".join(f"| {line} |" for line in (head, rule, *body))

    def latex(self) -> str:
        head, *body = self._lines(" & ", r"[\\~^±&%$#_{}]", lambda mark: _LATEX.get(mark, f"\\{mark}"))
        opening = rf"\begin{{tabular}}{{ll{'r' * (len(_COLUMNS) + 1)}}}"
        return "\n".join([opening, rf"{head} \\ \hline", *(rf"{line} \\" for line in body), r"\end{tabular}"])

    def write(self, folder: Path) -> None:
        for suffix, text in (("json", self.json()), ("md", self.markdown()), ("tex", self.latex())):
            with replacing(folder / f"results.{suffix}") as scratch:
                scratch.write_text(text + "\n", encoding="utf-8")

    def _lines(self, between: str, special: str, escape: Callable[[str], str]) -> list[str]:
        return [
            between.join(re.sub(special, lambda m: escape(m[0]), cell) for cell in row)
            for row in self.cells()
        ]
