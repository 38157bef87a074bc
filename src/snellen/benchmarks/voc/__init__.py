"""Pascal VOC's mAP."""

from snellen.benchmarks.voc.benchmark import Voc

__all__ = ["Voc"]
