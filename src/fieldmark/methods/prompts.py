"""Recognition from the encoder's own reading of the class names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from fieldmark.decision.familiarity import LOGIT_SCALE
from fieldmark.decision.selection import Settings
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.scaling import unit_rows
from fieldmark.task import Catalog, Task, Weights

# What a photo of none of the classes is likely to show.
_EVERYDAY = (
    *("nothing", "a blank image", "an empty landscape", "the ground", "an animal", "a plant", "a person"),
    *("an object", "a vehicle", "a building", "a room", "food", "text"),
)


class Prompts(Method, kind="prompts"):
    """The cosine between a photo and each class's name, as the encoder reads it. Needs no photos.

    The zero-shot rule of CLIP (Radford et al., ICML 2021). Training rows, if there are any, only mark
    classes as seen and set the confidence: this rule favours no side, so there is no offset by default.
    """

    needs_rows = False
    shapes: ClassVar = {"vectors": "c _", "start": ""}

    calibrate: bool = False
    scaling: str = "none"
    description_scaling: str = "unit"

    def with_backdrop(self, read: Callable[[Sequence[str]], np.ndarray]) -> Self:
        """The same model, able to spot strangers without training rows. `read` gives the vectors of names."""
        return self.with_fitted(replace(self.fitted_, backdrop=read(_EVERYDAY)))

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        yield {}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        aligned = catalog.classes.aligned
        if not aligned:
            raise InputError(
                "`prompts` needs names read by the encoder that made the features. "
                "Use an encoder with a text side, such as SigLIP 2, or choose another method."
            )
        source = "names" if "names" in aligned else next(iter(aligned))
        return {"vectors": catalog.describe.sources(catalog.classes)[source], "start": aligned[source]}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        vectors, start = weights["vectors"], weights["start"]
        if X.shape[1] < start + vectors.shape[1]:
            raise InputError(
                f"The features are {X.shape[1]} wide, but the name vectors are {vectors.shape[1]}."
            )
        return LOGIT_SCALE * unit_rows(X[:, start : start + vectors.shape[1]]) @ vectors.T
