"""What the non-generative methods from the literature share."""

from typing import Any

from fieldmark.estimator import Method


class ClassicMethod(Method):
    """A published method. All of them see features and descriptions scaled in the same way.

    The papers use raw or unit-length ResNet features. Whitened rows of length 1 let one set of defaults
    serve any encoder; the presets go back to each paper's own scaling.
    """

    scaling: str = "auto,whiten,sphere"
    description_scaling: str = "balance,center,unit"


def published(scaling: str, description_scaling: str, **options: Any) -> dict[str, Any]:
    """A preset: fixed settings, fitted once, with no offset."""
    fixed = {"folds": 0, "calibrate": False}
    return fixed | {"scaling": scaling, "description_scaling": description_scaling} | options
