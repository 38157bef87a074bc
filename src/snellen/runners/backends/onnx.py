"""An .onnx model in ONNX Runtime."""

from __future__ import annotations

import hashlib
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, counted, one_line, require, some
from snellen.core.workers import cores
from snellen.formats.files import is_file
from snellen.runners.backends.base import (
    ONE_IMAGE,
    OPEN,
    Array,
    Outputs,
    Runtime,
    Tensor,
    bad_model,
    read_model,
)
from snellen.runners.backends.card import from_configs_beside, from_ultralytics, printed_value

_CPU = "CPUExecutionProvider"
_IMAGE_TYPES = ("float32", "float16", "uint8", "int8")
_NUMPY_TYPES = {"float": "float32", "double": "float64"}
_MASK, _SIZES = "pixel_mask", "orig_target_sizes"  # the inputs that are filled beside the image
# A protobuf entry whose key is "location". Its value, after the length, names a file of weights.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12(?=([\x01-\x7f])(.{1,127}))", re.DOTALL)
_FATAL = 4  # the least that the runtime logs; its errors arrive as exceptions


def fingerprint(path: Path) -> str:
    """The SHA-256 of the file, followed by any weights that it keeps in other files."""
    content = read_model(path)
    digest = hashlib.sha256(content)
    names = {name[: length[0]] for length, name in _EXTERNAL_DATA.findall(content)}
    for name in sorted(names):
        if is_file(weights := path.parent / name.decode(errors="replace")):
            with weights.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def version() -> str:
    """The runtime and its version."""
    return f"onnxruntime {require('onnxruntime', 'onnx').__version__}"


class OnnxModel:
    """A `Backend`: a session on the provider that was asked for, never on the CPU in its place."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.notices: list[Notice] = []
        onnxruntime = require("onnxruntime", "onnx")
        self._provider = _find_provider(runtime.provider, onnxruntime.get_available_providers())
        self._session = self._open(onnxruntime)
        self._nodes = self._nodes_by_provider()
        self.inputs: Sequence[Tensor] = _tensors(self._session.get_inputs())
        self.outputs: Sequence[Tensor] = _tensors(self._session.get_outputs())
        self.input = self._image_input()
        metadata = self._session.get_modelmeta().custom_metadata_map
        if "names" in metadata:
            values = {key: printed_value(text) for key, text in metadata.items()}
            self.card = from_ultralytics(runtime.model, values)
        else:
            self.card = from_configs_beside(runtime.model)

    def invoke(self, images: Array, filled: NDArray[np.bool_] | None = None) -> tuple[Outputs, int]:
        """Run once. The time includes any copying to and from the provider's device."""
        feed = {one.name: self._value(one, images, filled) for one in self.inputs}
        start = time.perf_counter_ns()
        try:
            values = self._session.run(None, feed)
        except Exception as error:  # the runtime's exceptions share no narrower base
            fix = "if it was exported for one input size, give that with --input-size"
            problem = f"cannot be run on {list(images.shape)} ({one_line(error)})"
            raise self._wrong(problem, fix) from None
        elapsed = (time.perf_counter_ns() - start) // 1000
        return [value.astype(np.float32, copy=False) for value in values], elapsed

    def describe(self) -> dict[str, object]:
        """What runs the model, as JSON values."""
        return {
            "threads": self.runtime.threads or cores(),
            "provider": self._provider,
            "provider_options": dict(self.runtime.provider_options),
            **({"nodes": self._nodes} if self._nodes else {}),
        }

    def _open(self, onnxruntime: ModuleType) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.runtime.threads or cores()
        options.log_severity_level = _FATAL
        if self._provider != _CPU:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        providers = {self._provider: dict(self.runtime.provider_options)}
        providers.setdefault(_CPU, {})
        try:
            return onnxruntime.InferenceSession(
                str(self.runtime.model), options, list(providers.items()), enable_fallback=0
            )
        except Exception as error:
            on = "" if self._provider == _CPU else f" on {self._provider}"
            fix = "copy it again if it is damaged; keep any file of weights beside it" + (
                "; see whether it loads without --provider" if on else ""
            )
            problem = f"cannot be loaded{on} ({one_line(error)})"
            raise bad_model(self.runtime.model, problem, fix) from None

    def _nodes_by_provider(self) -> dict[str, int]:
        """Count the nodes that each provider took. One that cannot start is dropped in silence."""
        if self._provider == _CPU:
            return {}
        nodes: Counter[str] = Counter()
        for part in self._session.get_provider_graph_assignment_info():
            nodes[part.ep_name] += len(part.get_nodes())
        if not nodes[self._provider]:
            started = self._provider in self._session.get_providers()
            problem = f"takes no part of {self.runtime.model}" if started else "could not start"
            fix = "check its driver and libraries, or leave --provider out to run on the CPU"
            raise InputError("--provider", self._provider, problem, fix, code="no_provider")
        if left := nodes[_CPU]:
            message = f"{self._provider} leaves {counted(left, 'node')} of {nodes.total():,}"
            self.notices.append(Notice("partly_accelerated", f"{message} to the CPU."))
        return dict(nodes)

    def _image_input(self) -> Tensor:
        if others := [one.name for one in (*self.inputs, *self.outputs) if one.dtype == object]:
            raise self._wrong(f"has {some(others)}, not a tensor of numbers", "export it without")
        images = [one for one in self.inputs if one.name not in (_MASK, _SIZES)]
        if len(images) != 1:
            names = some(one.name for one in images) or "none"
            fix = f"{ONE_IMAGE}; beside it, only {_MASK} and {_SIZES} are filled"
            raise self._wrong(f"needs inputs other than one image ({names})", fix)
        (image,) = images
        shape = (1, *image.shape) if len(image.shape) == 3 else image.shape
        if len(shape) == 4 and shape[1] == shape[3] == OPEN:  # as Optimum exports it
            shape = (shape[0], 3, *shape[2:])
        if len(shape) != 4 or shape[0] not in (1, OPEN) or 3 not in (shape[1], shape[3]):
            raise self._wrong(f"takes {image}, which is not one colour image", ONE_IMAGE)
        if image.dtype.name not in _IMAGE_TYPES:
            fix = f"export it with one of these input types: {', '.join(_IMAGE_TYPES)}"
            raise self._wrong(f"takes {image}", fix)
        image = replace(image, shape=(1, *shape[1:]))
        if image.image_size and self.runtime.input_size not in (None, image.image_size):
            raise self._wrong("has a fixed input size", "leave out --input-size")
        return image

    def _value(self, tensor: Tensor, images: Array, filled: NDArray[np.bool_] | None) -> Array:
        if tensor.name == self.input.name:
            return (images[0] if len(tensor.shape) == 3 else images).astype(
                tensor.dtype, copy=False
            )
        height, width = images.shape[1:3] if self.input.shape[3] == 3 else images.shape[2:]
        if tensor.name == _SIZES:  # the boxes then come in pixels of the input
            return np.array([[width, height]], tensor.dtype)
        mask = np.ones((1, height, width), np.bool_) if filled is None else filled
        for axis, side in enumerate(tensor.shape[1:3], 1):  # some exports take a smaller mask
            if side not in (OPEN, mask.shape[axis]):
                mask = mask.take(np.arange(side) * mask.shape[axis] // side, axis)
        return mask.astype(tensor.dtype)

    def _wrong(self, problem: str, fix: str) -> InputError:
        return bad_model(self.runtime.model, problem, fix, self.inputs, self.outputs)


def _find_provider(name: str, installed: Sequence[str]) -> str:
    """Take ``cuda`` for ``CUDAExecutionProvider``."""
    short = {one.lower().removesuffix("executionprovider"): one for one in installed}
    if found := short.get(name.lower().removesuffix("executionprovider")):
        return found
    problem = f"this build of ONNX Runtime has only {some(short, 20)}"
    fix = "install a build that has it in place of onnxruntime, such as onnxruntime-gpu for cuda"
    raise InputError("--provider", name, problem, fix, code="no_provider")


def _tensors(arguments: Sequence[Any]) -> list[Tensor]:
    tensors = []
    for index, one in enumerate(arguments):
        found = re.fullmatch(r"tensor\((float|float16|double|bool|u?int(?:8|16|32|64))\)", one.type)
        dtype = np.dtype(_NUMPY_TYPES.get(found[1], found[1]) if found else object)
        shape = tuple(side if isinstance(side, int) else OPEN for side in one.shape)
        tensors.append(Tensor(index, one.name, shape, dtype))
    return tensors
