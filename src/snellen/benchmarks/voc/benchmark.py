"""The `voc` benchmark: one IoU threshold, no second choice, and difficult objects left out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from snellen.benchmarks.detection.base import DetectionBenchmark
from snellen.benchmarks.detection.options import DetectionOptions
from snellen.core.context import Context
from snellen.core.errors import counted
from snellen.core.hooks import DemoFiles
from snellen.core.options import option
from snellen.datasets.records import Dataset, Instances
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.engines.detection.task import Truth, marked
from snellen.metrics.average_precision import Grid

# In floats, 3, 6 and 7 times 0.1 are a step above 0.3, 0.6 and 0.7. Published numbers have that.
_ELEVEN_POINTS = Grid(np.arange(11) * 0.1)


@dataclass(frozen=True)
class VocOptions(DetectionOptions):
    """The options of ``snellen score voc``."""

    protocol: Literal["voc12", "voc07"] = option(
        "voc12", "AP is the area under the curve, or the mean of 11 points on it.", signed="never"
    )
    iou_type: Literal["bbox"] | None = option(None, "Pascal VOC has only boxes.", signed="never")


class Voc(DetectionBenchmark[VocOptions]):
    """Pascal VOC's mAP, as of 2007 or as of 2010 and later."""

    name = "voc"
    title = "Pascal VOC"
    options = VocOptions

    def protocol(self, name: str, signed: Mapping[str, str]) -> Protocol:
        return Protocol(
            "Pascal VOC, 11-point AP" if name == "voc07" else "Pascal VOC",
            {"mAP": Metric(range(1))},
            headline=("mAP",),
            thresholds=np.array([0.5]),
            grid=_ELEVEN_POINTS if name == "voc07" else None,
            strict=True,
            pad=1,
            second_choice=False,
        )

    def prepare(self, dataset: Dataset, options: VocOptions, context: Context) -> Truth:
        given = dataset.objects
        # Converters to COCO's layout write VOC's flag as `iscrowd` or as `ignore`.
        converted = marked(given.crowd, dataset.ignored)
        if converted.any():
            context.warn(
                "taken_as_difficult",
                f"{dataset.source}: {counted(converted.sum(), 'object')} marked iscrowd or ignore. "
                "Pascal VOC has no such flags, so they are taken as difficult, and not counted.",
            )
        exempt = marked(given.difficult, converted)
        objects = Instances(given.image, given.category, given.box, exempt=exempt, id=given.id)
        return self.truth(options.protocol, options.signed(), dataset, objects, dataset.images())

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.voc.demo import write_demo

        return write_demo(folder, seed)
