"""Object detection, instance segmentation and keypoints, by COCO's rules or by TFLite's."""

from snellen.benchmarks.coco.benchmark import Coco

__all__ = ["Coco"]
