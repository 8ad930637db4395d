"""Methods in which one network is both a VAE's decoder and a GAN's generator."""

from typing import ClassVar

from fieldmark.methods.generative.backbones import Backbone
from fieldmark.methods.generative.recipes import published
from fieldmark.methods.generative.recipes.base import Recipe


class FVAEGAN(Recipe, kind="f-vaegan"):
    """One network is both the decoder of a conditional VAE and the generator of a Wasserstein GAN.

    Xian, Sharma, Schiele and Akata, "f-VAEGAN-D2: A Feature Generating Framework for Any-Shot Learning",
    CVPR 2019. With unlabelled rows and `backbone__pool_weight` above 0 it is f-VAEGAN-D2; see `PoolCritic`.
    That part was checked against the paper's abstract and Bi-VAEGAN's code, not against its authors'.

    Departures: those of `Recipe`. The output is linear, with a squared error for the cross-entropy,
    because the features are centred. The critic takes three steps in each iteration, not five. At the default
    scale of the features the VAE all but ignores its latent, so the spread within a class is the GAN's work.
    """

    presets: ClassVar = published.F_VAEGAN
    part_options: ClassVar = {"f-vaegan": {"critic_steps": 3}}

    backbone: str | Backbone = "f-vaegan"


class TFVAEGAN(Recipe, kind="tf-vaegan"):
    """f-VAEGAN with a decoder back to descriptions, which corrects the generator and helps the classifier.

    Narayan, Gupta, Khan, Snoek and Shao, "Latent Embedding Feedback and Discriminative Features for
    Zero-Shot Classification", ECCV 2020.

    Departures: those of `FVAEGAN`. Where the authors' code differs from the paper, this follows the paper:
    an L1 error, a fixed gradient penalty, and a critic that judges samples rather than reconstructions. The
    decoder learns from real rows alone, once an iteration. All networks share one learning rate.
    """

    presets: ClassVar = published.TF_VAEGAN
    # The penalty grows with the number of columns, and the decoder's add little that is new.
    part_options: ClassVar = {"softmax": {"penalty": 3e-5}}

    backbone: str | Backbone = "tf-vaegan"
