"""Human-object interaction: HICO-DET and V-COCO, which share one diagnosis."""

from snellen.benchmarks.hoi.hico.benchmark import HicoDet
from snellen.benchmarks.hoi.vcoco.benchmark import VCoco

__all__ = ["HicoDet", "VCoco"]
