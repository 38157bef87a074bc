"""LVIS's AP, for boxes and masks."""

from snellen.benchmarks.lvis.benchmark import Lvis

__all__ = ["Lvis"]
