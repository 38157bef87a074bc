"""GRIT, the General Robust Image Task benchmark (Gupta and others, arXiv:2204.13653)."""

from snellen.benchmarks.grit.benchmark import Grit

__all__ = ["Grit"]
