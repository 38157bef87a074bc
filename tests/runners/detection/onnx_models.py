"""Tiny but real .onnx models. Each output is a constant plus a multiple of the mean red."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.runners.detection.models import Output

CENTRES = [[0.25, 0.25, 0.5, 0.5], [0.75, 0.5, 0.5, 1]]  # a cat, top left; a dog, right half


def _info(name, dtype, shape):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def write_onnx(path, outputs, shape=(1, 3, 32, 32), dtype="float32", inputs=(), metadata=None):
    """`outputs` are `Output`s. `inputs` are further ones, as (name, dtype, shape)."""
    constants, nodes, results = [], [], []

    def constant(value, kind="float32"):
        constants.append(numpy_helper.from_array(np.array(value, kind), f"c{len(constants)}"))
        return constants[-1].name

    def node(kind, *given, name="", **attributes):
        name = name or f"t{len(nodes)}"
        nodes.append(helper.make_node(kind, given, [name], **attributes))
        return name

    pixels = node("Cast", "images", to=onnx.TensorProto.FLOAT)
    channels = len(shape) - 1 if shape[-1] == 3 else len(shape) - 3
    red = node(
        "ReduceMean", node("Gather", pixels, constant(0, "int64"), axis=channels), keepdims=0
    )
    for place, spec in enumerate(outputs):
        real = node("Add", node("Mul", red, constant(spec.gain)), constant(spec.value))
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype))
        name = node("Cast", real, to=kind, name=spec.name or f"output{place}")
        results.append(_info(name, spec.dtype, np.shape(spec.value)))
    given = [_info("images", dtype, shape), *(_info(*one) for one in inputs)]
    graph = helper.make_graph(nodes, "tiny", given, results, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def boxes_outputs(scores=(0.75, 0.5), labels=(1, 2), shift=0.0, gain=0.0):
    """As torchvision gives them, on a 32x32 input. `shift` moves the boxes right, in its pixels."""
    boxes = np.array([[0, 0, 16, 16], [16, 0, 32, 32]]) + np.array([shift, 0, shift, 0])
    return [
        Output(boxes, "boxes"),
        Output(labels, "labels", dtype="int64"),
        Output(scores, "scores", gain=[gain, 0]),
    ]


def write_boxes_model(path, **changes):
    """A model that needs no other file, and is exactly right on the `scene` fixture's images."""
    return write_onnx(path, boxes_outputs(**changes), metadata={"names": {1: "cat", 2: "dog"}})


def detr_outputs(gain=0.0):
    """Under a softmax, the cat scores 6/8 and the dog 4/8. The last column is "no object"."""
    logits = Output(np.log([[[6, 1, 1], [1, 4, 3]]]), "logits", gain=[[[gain, 0, 0], [0, 0, 0]]])
    return [logits, Output([CENTRES], "pred_boxes")]


def write_configs(folder, model_type="detr", names=("cat", "dog"), **processor):
    config = {"model_type": model_type, "id2label": dict(enumerate(names))}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
