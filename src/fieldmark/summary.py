"""A model's description as plain data: what `info` shows and a model file's header holds."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from fieldmark.component import Component
from fieldmark.estimator import Method
from fieldmark.feature_space import FeatureSpace
from fieldmark.storable import UNSTORED


def plain_options(component: Component) -> dict[str, Any]:
    """Its options as JSON values. Parts appear by kind, with their own options beside them."""
    options = component.get_params().items()
    return {key: None if key in UNSTORED else _plain(value) for key, value in options if key != "classes"}


def fitted_options(component: Component) -> dict[str, Any]:
    """The same, with the values that tuning chose."""
    return plain_options(component) | _plain(getattr(component, "settings_", {}))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(getattr(value, "kind", value))


def summarise(method: Method, space: FeatureSpace, prompts_zsl: float | None) -> dict[str, Any]:
    """Accuracies are from 0 to 100."""
    fitted = method.fitted_
    names = fitted.classes.names
    pairs: list[list[int]] = []
    for own, rival in fitted.look_alikes.tolist():
        if not fitted.seen[own] and [rival, own] not in pairs:
            pairs.append([own, rival])
    expected = None
    if (outlook := fitted.outlook) is not None:
        shares = {
            name: getattr(outlook, name)
            for name in ("zsl", "low", "high", "chance", "unseen", "seen", "seen_alone")
        }
        shares["prompts"] = prompts_zsl
        expected = {name: None if share is None else round(100 * share, 1) for name, share in shares.items()}
        expected["unseen_classes"] = outlook.n_unseen
        expected["outdated"] = fitted.outgrew_outlook
    return {
        "method": method.kind,
        "options": fitted_options(method),
        "encoders": [asdict(encoder) for encoder in space.encoders],
        "width": fitted.width,
        "descriptions": {source: rows.shape[1] for source, rows in fitted.classes.sources.items()},
        "seen": method.classes_[method.seen_].tolist(),
        "unseen": method.classes_[~method.seen_].tolist(),
        "calibration": asdict(fitted.calibration),
        "expected": expected,
        "worth_photographing": [
            {"class": names[own].item(), "confused_with": names[rival].item()} for own, rival in pairs
        ],
    }
