"""BenchLMM: visual question answering across artistic, sensor and application styles."""

from snellen.benchmarks.benchlmm.benchmark import BenchLmm

__all__ = ["BenchLmm"]
