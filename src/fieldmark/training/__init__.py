"""The one gradient loop, and the parts that every neural method builds on."""

from fieldmark.training.arrays import Perceptron, freeze, restore, to_arrays, to_numpy
from fieldmark.training.batches import Episode, Rows
from fieldmark.training.layers import MLP, Linear
from fieldmark.training.loop import train, train_in_stages
from fieldmark.training.method import NeuralMethod
from fieldmark.training.run import Run
from fieldmark.training.step import Losses, Step

__all__ = [
    "MLP",
    "Episode",
    "Linear",
    "Losses",
    "NeuralMethod",
    "Perceptron",
    "Rows",
    "Run",
    "Step",
    "freeze",
    "restore",
    "to_arrays",
    "to_numpy",
    "train",
    "train_in_stages",
]
