"""CIRR: composed image retrieval. A reference image and a sentence lead to a target image."""

from snellen.benchmarks.cirr.benchmark import Cirr

__all__ = ["Cirr"]
