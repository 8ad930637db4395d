"""Methods whose critic names the class, and whose class means are tied to real ones."""

from typing import ClassVar

from fieldmark.component import Count
from fieldmark.methods.generative.backbones import Backbone
from fieldmark.methods.generative.heads import Head
from fieldmark.methods.generative.method import SeenSupport
from fieldmark.methods.generative.recipes import published
from fieldmark.methods.generative.recipes.base import Recipe


class GAZSL(Recipe, kind="gazsl"):
    """A GAN whose critic also names the class, and whose generated class means are pulled to the real ones.

    Zhu, Elhoseiny, Liu, Peng and Elgammal, "A Generative Adversarial Approach for Zero-Shot Learning from
    Noisy Texts", CVPR 2018. The critic never sees a description. Seen classes are generated too, and
    the nearest examples by cosine predict.

    Departures: those of `Recipe`, and a linear output. A class scores the mean cosine of its own 20 nearest
    examples, because a vote gives most classes no score. There is no separate layer to shrink text
    descriptions, and the leak of the activations and Adam's constants are the family's.
    """

    presets: ClassVar = published.GAZSL
    most_iterations: ClassVar[int] = 400
    part_options: ClassVar = {"neighbors": {"neighbors": 20, "metric": "cosine"}}

    backbone: str | Backbone = "gazsl"
    head: str | Head = "neighbors"
    seen_support: SeenSupport = "generated"
    shots: Count = 4
    unseen_shots: Count = 60


class CIZSL(GAZSL, kind="cizsl"):
    """GAZSL, plus invented descriptions whose rows must look real and yet belong to no seen class.

    Elhoseiny and Elfeki, "Creativity Inspired Zero-Shot Learning", ICCV 2019. A description is invented by
    mixing two seen ones. The Sharma-Mittal divergence, with both of its orders learnt, measures how far
    the critic's class probabilities are from uniform.

    Departures: those of `GAZSL`. The divergence has its textbook exponent, which the authors' code inverts.
    Its weight is fixed, not cross-validated. Outside the presets the pivot keeps GAZSL's weight of 5: the
    authors' 1 is too weak for a short run, against a critic that counts twice.
    """

    presets: ClassVar = published.CIZSL

    backbone: str | Backbone = "cizsl"
