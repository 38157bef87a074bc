"""The synthetic scenes in the devkit's layout: an XML file an image, and results by class."""

from __future__ import annotations

from pathlib import Path

from snellen.benchmarks.detection.demo import synthesise
from snellen.core.hooks import DemoFiles
from snellen.formats.atomic import write_text

_DIFFICULT_BELOW = 26**2  # pixels
_IMAGE = """<annotation>
  <filename>{file_name}</filename>
  <size><width>{width}</width><height>{height}</height></size>
{objects}</annotation>
"""
_OBJECT = """  <object>
    <name>{name}</name><difficult>{difficult:d}</difficult>
    <bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>
  </object>
"""


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """The smallest objects are marked difficult."""
    data = synthesise(seed + 1, images=50)
    names = {one["id"]: one["name"] for one in data.truth["categories"]}
    for image in data.truth["images"]:
        objects = "".join(
            _OBJECT.format(
                *_corners(one["bbox"]),
                name=names[one["category_id"]],
                difficult=one["area"] < _DIFFICULT_BELOW,
            )
            for one in data.truth["annotations"]
            if one["image_id"] == image["id"]
        )
        text = _IMAGE.format(**image, objects=objects)
        write_text(folder / "Annotations" / f"{image['id']:06}.xml", text)
    for model, results in data.results.items():
        for key, name in names.items():
            lines = [
                "{:06} {} {} {} {} {}\n".format(
                    one["image_id"], one["score"], *_corners(one["bbox"])
                )
                for one in results
                if one["category_id"] == key
            ]
            write_text(folder / model / f"comp4_det_val_{name}.txt", "".join(lines))
    return data.files(folder / "Annotations", {model: folder / model for model in data.results})


def _corners(box: list[float]) -> list[float]:
    x, y, width, height = box
    return [x, y, round(x + width, 2), round(y + height, 2)]
