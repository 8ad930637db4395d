"""The evaluation report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldmark.evaluation import Evaluation
from fieldmark.recognizer import Recognizer
from fieldmark.report import charts
from fieldmark.report.pages import check_report, write_report
from fieldmark.report.thumbnails import thumbnails
from fieldmark.troubles import diagnose

_MOST_CLASSES = 3000
_MOST_PORTRAITS, _GALLERY_SIZE = 400, 10
_MOST_CONFUSIONS, _MISTAKES_SHOWN = 6, 3


@dataclass(frozen=True)
class ClassResult:
    """`portrait` is the row that stands for the class, and `rival` what its rows are most often called."""

    name: str
    seen: bool
    rows: int
    accuracy: float
    portrait: int
    rival: str | None


@dataclass(frozen=True)
class Confusion:
    """`count` rows of `truth` were called `answer`. `mistakes` are the most confident of them."""

    truth: ClassResult
    answer: str
    answer_seen: bool
    answer_portrait: int | None
    count: int
    mistakes: list[int]


def evaluation_report(recognizer: Recognizer, evaluation: Evaluation, path: str | Path) -> Path:
    """Write what `recognizer.evaluate` found as one HTML file."""
    check_report(path)
    method = evaluation.method
    assert evaluation.data.X is not None
    right = evaluation.predicted == evaluation.truth
    pairs = Counter(
        zip(evaluation.truth[~right].tolist(), evaluation.predicted[~right].tolist(), strict=True)
    )
    results = _class_results(evaluation, pairs)
    confusions = _confusions(evaluation, pairs, results)
    listed = sorted(results.values(), key=lambda result: result.accuracy)[:_MOST_CLASSES]
    gallery, photos = _gallery(results), evaluation.data.paths
    compared = [row for one in confusions for row in (*one.mistakes, one.answer_portrait) if row is not None]
    return write_report(
        path,
        "evaluation.html",
        model=recognizer.info(),
        result=evaluation,
        source=Path(evaluation.data.source).name,
        noun="row" if photos is None else "photo",
        ids=evaluation.data.ids if photos is None else photos,
        n_classes=len(results),
        n_unseen=sum(not result.seen for result in results.values()),
        accepted=100 * right[~evaluation.review].mean() if not evaluation.review.all() else None,
        curve=charts.trade_off(evaluation),
        bins=charts.reliability(evaluation.confidence, right),
        mapped=charts.class_map(evaluation),
        has_prototypes=hasattr(method, "class_means"),
        troubles=diagnose(method, evaluation.data.X, method.classes_[evaluation.truth]),
        classes=listed,
        confusions=confusions,
        gallery=gallery,
        pictures=thumbnails(photos, [*compared, *(result.portrait for result in gallery)], 200),
        portraits=thumbnails(photos, [result.portrait for result in listed[:_MOST_PORTRAITS]], 80),
    )


def _class_results(evaluation: Evaluation, pairs: Counter[tuple[int, int]]) -> dict[int, ClassResult]:
    names, seen, truth = evaluation.method.classes_, evaluation.method.seen_, evaluation.truth
    rivals = {own: str(names[rival]) for (own, rival), _ in reversed(pairs.most_common())}
    # Each class's most confident right answer comes first among its rows.
    order = np.argsort(-evaluation.confidence * (evaluation.predicted == truth), kind="stable")
    present, first, counts = np.unique(truth[order], return_index=True, return_counts=True)
    columns = present.tolist(), counts.tolist(), evaluation.per_class().values(), order[first].tolist()
    return {
        own: ClassResult(str(names[own]), bool(seen[own]), count, accuracy, portrait, rivals.get(own))
        for own, count, accuracy, portrait in zip(*columns, strict=True)
    }


def _gallery(results: dict[int, ClassResult]) -> list[ClassResult]:
    """Unseen classes, evenly spread from the strongest to the weakest."""
    unseen = sorted((result for result in results.values() if not result.seen), key=lambda r: -r.accuracy)
    places = np.linspace(0, len(unseen) - 1, min(len(unseen), _GALLERY_SIZE))
    return [unseen[round(place)] for place in places]


def _confusions(
    evaluation: Evaluation, pairs: Counter[tuple[int, int]], results: dict[int, ClassResult]
) -> list[Confusion]:
    def confusion(own: int, rival: int) -> Confusion:
        rows = np.flatnonzero((evaluation.truth == own) & (evaluation.predicted == rival))
        return Confusion(
            results[own],
            str(evaluation.method.classes_[rival]),
            bool(evaluation.method.seen_[rival]),
            results[rival].portrait if rival in results else None,
            len(rows),
            rows[np.argsort(-evaluation.confidence[rows])[:_MISTAKES_SHOWN]].tolist(),
        )

    return [confusion(*pair) for pair, _ in pairs.most_common(_MOST_CONFUSIONS)]
