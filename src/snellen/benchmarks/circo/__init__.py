"""CIRCO: composed retrieval among COCO's unlabelled images, with several right answers a query."""

from snellen.benchmarks.circo.benchmark import Circo

__all__ = ["Circo"]
