"""Recognise classes that nobody has photographed, from their descriptions.

Names are imported on first use, so that `import fieldmark` is instant.
"""

import importlib
from typing import Any

from fieldmark.methods import METHODS

__version__ = "0.1.0"

# module: the public names that it defines
_PUBLIC = {
    "answers": ["Prediction"],
    "batch.engines": ["Engine"],
    "batch.jobs": ["embed_to", "predict_to"],
    "batch.totals": ["job_info"],
    "checks": ["check"],
    "classes": ["ClassSet"],
    "comparison": ["benchmark"],
    "dataset": ["Dataset"],
    "errors": ["DivergenceError", "FieldmarkError", "FieldmarkWarning", "InputError"],
    "estimator": ["Method"],
    "exports": ["export"],
    "jobs": ["embed", "fit"],
    "methods.generative.few_shot": ["FewShot"],
    "metrics": ["Metrics"],
    "model_file": ["model_info"],
    "presets": ["list_methods"],
    "progress": ["show_progress"],
    "readers": ["read_classes", "read_data", "write_features"],
    "recognizer": ["Recognizer", "load"],
    "report": ["evaluation_report", "prediction_report"],
    "serve": ["create_app", "run_server"],
    "splitters": ["ClassKFold", "harmonic_scorer", "measure", "zsl_scorer"],
    "starter_table": ["template"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names} | {
    name: f"methods.{module}" for module, _, name in (path.rpartition(".") for path in METHODS.values())
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fieldmark' has no attribute '{name}'")
    return getattr(importlib.import_module(f"fieldmark.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
