"""`run detector` with an ONNX model on real images, beside a process that only calls the runtime.

Both give the model one thread.

The model is synthetic: convolutions with random weights, with DETR's input and outputs. To time a
real one, give its path: ``python perf/bench_onnx.py detr/model.onnx``.
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np
import onnx
from measure import REPEATS, SNELLEN, Row, data, race, report
from onnx import helper, numpy_helper

from snellen.runners.backends.base import Runtime
from snellen.runners.detection.detector import Detector, Settings

IMAGES = 100
CHANNELS = (3, 64, 128, 256, 512, 512)  # about 17 billion multiplications an image
CONFIG = {"model_type": "detr", "id2label": {key: f"class {key}" for key in range(91)}}
BARE = """
import sys
import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
name, tensors = session.get_inputs()[0].name, np.load(sys.argv[2])
for call in range(int(sys.argv[3])):
    session.run(None, {name: tensors[call % len(tensors)]})
"""


def write_model(path: Path) -> Path:
    dice, nodes, weights = np.random.default_rng(0), [], []

    def layer(kind: str, source: str, constant: np.ndarray | None = None, **given: object) -> str:
        name, inputs = str(given.pop("name", f"t{len(nodes)}")), [source]
        if constant is not None:
            weights.append(numpy_helper.from_array(constant, f"w{len(weights)}"))
            inputs.append(weights[-1].name)
        nodes.append(helper.make_node(kind, inputs, [name], **given))
        return name

    def convolution(source: str, before: int, after: int, stride: int) -> str:
        kernel = dice.normal(0, (4.5 * before) ** -0.5, (after, before, 3, 3)).astype(np.float32)
        return layer("Conv", source, kernel, pads=[1] * 4, strides=[stride] * 2)

    tensor = "pixel_values"
    for before, after in pairwise(CHANNELS):
        for width, stride in ((before, 2), (after, 1), (after, 1), (after, 1)):
            tensor = layer("Relu", convolution(tensor, width, after, stride))
    outputs = []
    for name, columns, last in (("logits", 92, "Identity"), ("pred_boxes", 4, "Sigmoid")):
        flat = layer("Reshape", convolution(tensor, 512, columns, 1), np.array([1, columns, -1]))
        layer(last, layer("Transpose", flat, perm=[0, 2, 1]), name=name)
        outputs.append(helper.make_tensor_value_info(name, 1, [1, 130, columns]))
    image = helper.make_tensor_value_info("pixel_values", 1, [1, 3, 320, 416])
    graph = helper.make_graph(nodes, "synthetic", [image], outputs, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    path.with_name("config.json").write_text(json.dumps(CONFIG))
    path.with_name("preprocessor_config.json").write_text("{}")
    return path


def rows(model: Path | None = None) -> Iterator[Row]:
    photos = sorted((data() / "coco/val2017_50/images").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        images, tensors = Path(scratch, "images"), Path(scratch, "tensors.npy")
        images.mkdir()
        for number, photo in enumerate(islice(cycle(photos), IMAGES)):
            shutil.copyfile(photo, images / f"{number:04}.jpg")
        name = model.name if model else "a synthetic ONNX model"
        model = model or write_model(Path(scratch, "model.onnx"))
        detector = Detector(Settings(Runtime(model, backend="onnx")))
        np.save(tensors, [detector.prepare(photos[0]).tensor])
        del detector
        ours = [*SNELLEN, "run", "detector", model, images, "-o", Path(scratch, "results.json")]
        bare = [sys.executable, "-c", BARE, model, tensors, IMAGES]
        costs = race({"ours": [*ours, "--threads", 1], "bare": bare}, min(REPEATS, 3))
        what, peer = f"`run detector`, {name}, {IMAGES:,} images", "bare ONNX Runtime calls"
        yield Row(f"{what}: wall time", "s", costs["ours"].wall, peer, costs["bare"].wall, 1.1)
        yield Row(f"{what}: CPU time", "s", costs["ours"].cpu, peer, costs["bare"].cpu)


if __name__ == "__main__":
    report(rows(*map(Path, sys.argv[1:])))
