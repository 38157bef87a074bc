"""Tiny but real .tflite models. Each output is a constant plus a multiple of the mean red."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

Op = schema.BuiltinOperator


@dataclass
class Output:
    value: object
    name: str = ""
    gain: object = 0.0  # times the mean of the first channel, as the model sees it
    dtype: str = "float32"
    quantisation: tuple | None = None  # scale, zero point


class _Graph:
    def __init__(self):
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.model.subgraphs = [self.graph]

    def tensor(self, shape, dtype="float32", name="", quantisation=None):
        tensor = schema.TensorT()
        tensor.shape, tensor.name = list(shape), name or f"t{len(self.graph.tensors)}"
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if quantisation:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = ([x] for x in quantisation)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values, dtype="float32"):
        array, buffer = np.array(values, dtype), schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        index = self.tensor(array.shape, dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers) - 1
        return index

    def op(self, code, inputs, output):
        kind, operator = schema.OperatorCodeT(), schema.OperatorT()
        kind.builtinCode, kind.deprecatedBuiltinCode = code, min(code, 127)
        self.model.operatorCodes.append(kind)
        operator.opcodeIndex = len(self.model.operatorCodes) - 1
        operator.inputs, operator.outputs = inputs, [output]
        if code == Op.FULLY_CONNECTED:
            operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
            operator.builtinOptions = schema.FullyConnectedOptionsT()
        self.graph.operators.append(operator)
        return output

    def output(self, means, spec):
        value = np.array(spec.value, np.float32)
        weights = np.zeros((value.size, 3), np.float32)
        weights[:, 0] = np.broadcast_to(spec.gain, value.shape).ravel()
        inputs = [means, self.constant(weights), self.constant(value.ravel())]
        flat = self.op(Op.FULLY_CONNECTED, inputs, self.tensor([1, value.size]))
        shape, final = self.constant(value.shape, "int32"), spec.dtype == "float32"
        real = self.op(Op.RESHAPE, [flat, shape], self.tensor(value.shape, name=spec.name * final))
        if final:
            return real
        stored = self.tensor(value.shape, spec.dtype, spec.name, spec.quantisation)
        return self.op(Op.QUANTIZE if spec.quantisation else Op.CAST, [real], stored)


def write_model(
    path,
    outputs,
    shape=(1, 32, 32, 3),
    dtype="uint8",
    quantisation=None,
    open_size=False,
    metadata=None,
):
    build = _Graph()
    image = build.tensor(shape, dtype, "image", quantisation)
    build.graph.inputs = [image]
    if open_size:
        build.graph.tensors[image].shapeSignature = [1, -1, -1, 3]
    if dtype != "float32":
        image = build.op(Op.DEQUANTIZE if quantisation else Op.CAST, [image], build.tensor(shape))
    axes = build.constant([1, 2] if shape[3] == 3 else [2, 3], "int32")
    means = build.op(Op.MEAN, [image, axes], build.tensor([1, 3]))
    build.graph.outputs = [build.output(means, spec) for spec in outputs]
    if metadata is not None:
        entry, buffer = schema.MetadataT(), schema.BufferT()
        entry.name, entry.buffer = "TFLITE_METADATA", len(build.model.buffers)
        buffer.data = np.frombuffer(metadata, np.uint8)
        build.model.buffers.append(buffer)
        build.model.metadata = [entry]
    builder = flatbuffers.Builder()
    builder.Finish(build.model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def ssd_outputs(gain=0.0):
    """A cat (0) in the top left quarter and a dog (1) in the right half. Row 3 is not valid."""
    return {
        "boxes": Output([[[0, 0, 0.5, 0.5], [0, 0.5, 1, 1], [0.25, 0.25, 0.5, 0.5]]]),
        "classes": Output([[0, 1, 1]]),
        "scores": Output([[0.75, 0.5, 0.25]], gain=[[gain, 0, 0]]),
        "count": Output([2]),
    }


def write_ssd(path, gain=0.0, **input_options):
    return write_model(path, ssd_outputs(gain).values(), **input_options)


def write_image(path, size=(80, 40), colour=(200, 100, 50)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path
