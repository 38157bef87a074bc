import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from pycocotools import mask as codec

from tests.runners.detection.models import write_image, write_ssd


@dataclass
class Scene:
    """Three 80x40 images on which the tiny SSD is exactly right, with all the files about them."""

    root: Path
    cli: object

    def __post_init__(self):
        self.images, self.output = self.root / "mes images é", self.root / "results.json"
        self.labels, self.truth = self.root / "labels.txt", self.root / "instances.json"
        self.model = write_ssd(self.root / "ssd.tflite")
        self.labels.write_text("???\ncat\ndog\n")
        for number in (1, 2, 3):
            write_image(self.images / f"{number:03}.png")
        self.write_truth()

    def write_truth(self, names=("001.png", "002.png", "003.png"), cat=1, dog=2, **changes):
        ids = range(1, len(names) + 1)
        boxes = [(cat, [0, 0, 40, 20]), (dog, [40, 0, 40, 40])]
        truth = {
            "images": [
                {"id": key, "file_name": name, "width": 80, "height": 40}
                for key, name in zip(ids, names, strict=True)
            ],
            "annotations": [
                {"id": 2 * key + place, "image_id": key, "category_id": category, "bbox": box}
                for key in ids
                for place, (category, box) in enumerate(boxes)
            ],
            "categories": [{"id": cat, "name": "cat"}, {"id": dog, "name": "dog"}],
        }
        self.truth.write_text(json.dumps(truth | changes))

    def arguments(self, *options):
        labels = ["--labels", self.labels] if self.labels else []
        files = [self.model, self.images, *labels, "-o", self.output]
        return ["run", "detector", *files, "--json", *options]

    def run(self, *options):
        return self.cli(*self.arguments(*options))

    def score(self, *options):
        return self.run("--truth", self.truth, *options)

    def detect(self, *options):
        """The first image's detections, as (category, box, score)."""
        outcome = self.run(*options)
        assert outcome.status == 0, outcome.err
        rows = [row for row in self.rows if row["image_id"] == 1]
        return [(row["category_id"], row["bbox"], row["score"]) for row in rows]

    def preprocess(self, *flags):
        folders = ["--images_folder", self.images, "--output_folder", self.root / "out"]
        return self.cli("tflite", "preprocess", f"--instances_file={self.truth}", *folders, *flags)

    def run_eval(self, *flags):
        files = [f"--model_file={self.model}", f"--model_output_labels={self.labels}"]
        return self.cli(
            "tflite", "run-eval", *flags, *files, f"--ground_truth_images_path={self.images}"
        )

    @property
    def mask_boxes(self):
        """The tight box of each mask of the first image."""
        masks = [row["segmentation"] for row in self.rows if row["image_id"] == 1]
        return codec.toBbox(masks).tolist()

    @property
    def rows(self):
        return json.loads(self.output.read_text())


@pytest.fixture
def scene(tmp_path, cli):
    return Scene(tmp_path, cli)
