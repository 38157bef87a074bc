"""GRIT from Python: read the samples, score one prediction, and write a submission."""

from snellen.benchmarks.grit.functions import (
    categorization_score,
    keypoint_score,
    localization_score,
    normal_score,
    refexp_score,
    segmentation_score,
    vqa_score,
)
from snellen.benchmarks.grit.samples import Sample, read_samples
from snellen.benchmarks.grit.writer import SubmissionWriter

__all__ = [
    "Sample",
    "SubmissionWriter",
    "categorization_score",
    "keypoint_score",
    "localization_score",
    "normal_score",
    "read_samples",
    "refexp_score",
    "segmentation_score",
    "vqa_score",
]
