"""The published settings, as far as they are known, on the generalized task."""

from collections.abc import Mapping
from typing import Any

Presets = dict[str, dict[str, Any]]

_TRAINING_ROWS = {"cub": 7057, "awa2": 23527, "sun": 10320}
_PLAIN = {
    "folds": 0,
    "calibrate": False,
    "average_weights": False,
    "scaling": "minmax",
    "description_scaling": "unit",
    "ways": 32,
    "queries": 2,
    "shots": 2,
    "backbone__clip": None,
}
_SOFTMAX = {"head__epochs": 25, "head__standardize": False, "head__balanced": False, "head__penalty": 0.0}
_WIDE = {"backbone__hidden": 4096, "backbone__noise": "description"}


class _Each(tuple):
    """A value for each data set: CUB, AwA2 and SUN. None stands for one that is not known."""


def _each(*values: Any) -> _Each:
    return _Each(values)


def _epochs(*epochs: int, batch: tuple[int, ...] = (64, 64, 64)) -> _Each:
    return _Each(
        n * rows // size for n, rows, size in zip(epochs, _TRAINING_ROWS.values(), batch, strict=True)
    )


def _presets(
    method: str, settings: Mapping[str, Any], only: tuple[str, ...] = tuple(_TRAINING_ROWS)
) -> Presets:
    return {
        f"{method}-{data}": _PLAIN
        | {name: value[index] if isinstance(value, _Each) else value for name, value in settings.items()}
        for index, data in enumerate(_TRAINING_ROWS)
        if data in only
    }


_WASSERSTEIN = {
    **_WIDE,
    **_SOFTMAX,
    "backbone__output": "relu",
    "backbone__critic_steps": 5,
    "backbone__adversarial_weight": 1.0,
    "learning_rate": _each(1e-4, 1e-5, 2e-4),
    "iterations": _epochs(56, 30, 40),
    "unseen_shots": _each(300, 1800, 400),
    "head__batch_size": _each(300, 1800, 400),
}
WGAN = _presets("wgan", _WASSERSTEIN)
F_CLSWGAN = _presets("f-clswgan", _WASSERSTEIN | {"backbone__class_weight": 0.01})
LISGAN = _presets(
    "lisgan",
    _WASSERSTEIN
    | {
        "backbone__class_weight": 0.01,
        "backbone__row_weight": _each(1e-3, None, 3e-5),
        "backbone__mean_weight": _each(1e-2, None, 0.3),
        "shots": 20,
        "confident_share": _each(0.2, None, 0.1),
    },
    only=("cub", "sun"),
)

_PIVOT = {
    "backbone__hidden": 4096,
    "backbone__noise": _each(100, 10, 10),
    "backbone__output": "tanh",
    "backbone__critic_steps": 5,
    "backbone__class_weight": 0.5,
    "backbone__weight_penalty": 1e-3,
    "learning_rate": 1e-4,
    "iterations": 3000,
    "ways": _each(128, 40, 512),
    "queries": _each(8, 25, 2),
    "shots": _each(8, 25, 2),
    "unseen_shots": 60,
}
GAZSL = _presets("gazsl", _PIVOT | {"backbone__pivot_weight": 5.0})
CIZSL = _presets("cizsl", _PIVOT | {"backbone__pivot_weight": 1.0}, only=("awa2", "sun"))

_HYBRID = {
    **_WIDE,
    **_SOFTMAX,
    "backbone__output": "sigmoid",
    "backbone__critic_steps": 5,
    "backbone__adversarial_weight": _each(10.0, 10.0, 1.0),
    "learning_rate": _each(1e-4, 1e-5, 1e-3),
    "iterations": _epochs(300, 120, 400),
    "unseen_shots": _each(300, 1800, 400),
    "head__batch_size": _each(300, 1800, 400),
    "head__learning_rate": _each(1e-3, 1e-3, 5e-4),
}
# These are the settings of the baseline in TF-VAEGAN's code.
F_VAEGAN = _presets("f-vaegan", _HYBRID)
TF_VAEGAN = _presets(
    "tf-vaegan",
    _HYBRID
    | {
        # An iteration there is one pass without feedback and one with it.
        "iterations": _epochs(600, 240, 800),
        "backbone__decoder_hidden": 4096,
        "backbone__decoder_weight": _each(0.01, 0.1, 0.01),
        "backbone__feedback": _each(1.0, 0.01, 0.1),
    },
)

GDAN = _presets(
    "gdan",
    {
        "scaling": "none",
        "backbone__hidden": _each(600, 512, 600),
        "backbone__noise": 100,
        "backbone__fidelity": None,
        "backbone__output": "relu",
        "backbone__regressor_hidden": 512,
        "backbone__discriminator_hidden": 800,
        "backbone__vae_iterations": _epochs(670, 150, 320, batch=(128, 256, 128)),
        "iterations": _epochs(180, 30, 50, batch=(128, 256, 128)),
        "learning_rate": 1e-5,
        "ways": _each(64, 32, 64),
        "queries": _each(2, 8, 2),
        "unseen_shots": 500,
        "head": "neighbors",
    },
)

CADA_VAE = _presets(
    "cada-vae",
    {
        **_SOFTMAX,
        "backbone__hidden": 1560,
        "backbone__warm_up": _epochs(100, 100, 100, batch=(50, 50, 50)),
        "backbone__alignment_weight": 8.13,
        "backbone__standardize": False,
        "iterations": _epochs(100, 100, 100, batch=(50, 50, 50)),
        "learning_rate": 1.5e-4,
        "ways": 25,
        "unseen_shots": 400,
        "seen_support": "resampled",
        "seen_shots": 200,
        "head__epochs": _each(23, 29, 21),
        "head__batch_size": 32,
    },
)
