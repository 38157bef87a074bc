"""`run tflite` on 1,000 real images, beside a process that only calls the interpreter."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from measure import REPEATS, SNELLEN, Row, data, race, report

from snellen.runners.backends.base import Runtime
from snellen.runners.detection.detector import Detector, Settings

IMAGES = 1000
MODELS = {"SSD MobileNet": "detect.tflite", "YOLOv8n": "yolov8n_int8.tflite"}
BARE = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
image = interpreter.get_input_details()[0]["index"]
outputs = [output["index"] for output in interpreter.get_output_details()]
tensors = np.load(sys.argv[2])
for call in range(int(sys.argv[3])):
    interpreter.set_tensor(image, tensors[call % len(tensors)])
    interpreter.invoke()
    for output in outputs:
        interpreter.get_tensor(output)
"""


def rows() -> Iterator[Row]:
    coco = data() / "coco"
    photos = sorted((coco / "val2017_50/images").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        images, tensors = Path(scratch, "images"), Path(scratch, "tensors.npy")
        images.mkdir()
        for number, photo in enumerate(islice(cycle(photos), IMAGES)):
            shutil.copyfile(photo, images / f"{number:04}.jpg")
        for name, file in MODELS.items():
            model = coco / "model" / file
            detector = Detector(Settings(Runtime(model)))
            np.save(tensors, [detector.prepare(photo).tensor for photo in photos[:5]])
            ours = [*SNELLEN, "run", "tflite", model, images, "-o", Path(scratch, "results.json")]
            commands = {
                "ours": [*ours, "--labels", coco / "model/labelmap.txt"],
                "bare": [sys.executable, "-c", BARE, model, tensors, IMAGES],
            }
            costs = race(commands, min(REPEATS, 3))
            what = f"`run tflite`, {name}, {IMAGES:,} images: wall time"
            yield Row(
                what, "s", costs["ours"].wall, "bare interpreter calls", costs["bare"].wall, 1.3
            )


if __name__ == "__main__":
    report(rows())
