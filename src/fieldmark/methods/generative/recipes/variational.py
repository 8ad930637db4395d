"""Methods built on a variational autoencoder."""

from typing import ClassVar

from fieldmark.component import Count
from fieldmark.methods.generative.backbones import Backbone
from fieldmark.methods.generative.heads import Head
from fieldmark.methods.generative.recipes import published
from fieldmark.methods.generative.recipes.base import Recipe


class CVAE(Recipe, kind="cvae"):
    """A conditional VAE decodes noise into rows of the unseen classes, and a linear SVM is fitted to them.

    Mishra, Reddy, Mittal and Murthy, "A Generative Model for Zero Shot Learning Using Conditional
    Variational Autoencoders", CVPR workshops 2018. Only the abstract could be consulted, so the squared
    error and the SVM are unconfirmed, and there is no preset.

    Departures: those of `Recipe`. The error is measured in units of the features' variance. The encoder has
    one hidden layer and no dropout.
    """

    backbone: str | Backbone = "cvae"
    head: str | Head = "svm"


class GDAN(Recipe, kind="gdan"):
    """A generator and a regressor learn to undo each other, and one discriminator judges the pairs of both.

    Huang, Wang, Yu and Wang, "Generative Dual Adversarial Network for Generalized Zero-shot Learning",
    CVPR 2019. The generator is a VAE, trained alone first.

    Departures: those of `CVAE`, and a linear output. Noise is Gaussian, where the authors' code draws it
    uniformly. Squared errors are summed over columns, not averaged. The encoder mirrors the generator and
    has no dropout, and Adam is the family's, without weight decay. Outside the presets a softmax predicts,
    not the nearest example: that rule sets scattered real rows against tight generated ones.
    """

    presets: ClassVar = published.GDAN
    most_iterations: ClassVar[int] = 400

    backbone: str | Backbone = "gdan"
    unseen_shots: Count = 50


class OCD(Recipe, kind="ocd"):
    """A VAE generates rows that are hard on purpose, and a regressor learns to keep their classes apart.

    After Keshari, Singh and Vatsa, "Generalized Zero-Shot Learning Via Over-Complete Distribution",
    CVPR 2020. Only the abstract and the start of the paper could be consulted, and no code was found.
    They confirm the VAE, the hard rows of seen and unseen classes, and the triplet and centre losses.
    How those rows are made, and every setting, is unconfirmed, and there is no preset.

    Departures: those of `CVAE`. After the VAE's own training, the regressor and the generator learn in
    turns, with no phase for the regressor alone. Centres are the batch's class means. A softmax on the
    regressor's output predicts.
    """

    backbone: str | Backbone = "ocd"


class CADAVAE(Recipe, kind="cada-vae"):
    """A VAE of features and a VAE of descriptions are aligned, and a softmax is fitted in their latent space.

    Schönfeld, Ebrahimi, Sinha, Darrell and Akata, "Generalized Zero- and Few-Shot Learning via Aligned
    Variational Autoencoders", CVPR 2019.

    Departures: those of `Recipe`. Latents are drawn in the usual way; the authors' code takes the variance
    for the standard deviation and shares one noise value across a row. All four networks have one width and a
    leaky activation. Outside the presets, seen classes are known to the softmax by their rows' latent means,
    not by draws, and the alignment weight is 2: 8.13 empties the latent space of few and noisy features.
    """

    presets: ClassVar = published.CADA_VAE

    backbone: str | Backbone = "cada-vae"
