"""FashionIQ: a garment and two captions lead to another garment of its category."""

from snellen.benchmarks.fashioniq.benchmark import FashionIq

__all__ = ["FashionIq"]
