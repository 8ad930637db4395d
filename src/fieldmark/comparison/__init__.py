"""Methods x data sets x seeds under one protocol: tune on held-out seen classes, score the test rows once."""

from fieldmark.comparison.running import benchmark

__all__ = ["benchmark"]
