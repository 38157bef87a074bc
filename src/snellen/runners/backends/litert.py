"""A .tflite model in LiteRT."""

from __future__ import annotations

import ctypes
import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, bad_option, counted, one_line, require
from snellen.runners.backends.base import (
    ONE_IMAGE,
    Array,
    Outputs,
    Runtime,
    Tensor,
    bad_model,
    read_model,
)
from snellen.runners.backends.card import ModelCard, from_configs_beside
from snellen.runners.backends.delegates import ACCELERATORS, REFERENCE, XNNPACK, Delegate
from snellen.runners.backends.litert_accelerator import Accelerated
from snellen.runners.backends.tflite_metadata import read_card

_INPUT_TYPES = ("uint8", "int8", "float32")


def fingerprint(path: Path) -> str:
    """The SHA-256 of the file."""
    return hashlib.sha256(read_model(path)).hexdigest()


def version() -> str:
    """The runtime and its version."""
    return f"ai-edge-litert {require('ai_edge_litert', 'tflite').__version__}"


class LiteRtModel:
    """A `Backend`: an interpreter with its delegates applied, or a model on an accelerator."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.notices: list[Notice] = []
        self.inputs: Sequence[Tensor] = []
        self.outputs: Sequence[Tensor] = []
        content = read_model(runtime.model)
        if content[4:8] != b"TFL3":
            fix = "name the .tflite file; convert a model of another format first"
            raise self._wrong("is not a .tflite model", fix)
        litert = require("ai_edge_litert.interpreter", "tflite")
        accelerator = _accelerator(runtime.delegates)
        with self._refusing("cannot be loaded"):
            self._interpreter = litert.Interpreter(
                model_content=content,
                num_threads=runtime.threads or 1,
                experimental_op_resolver_type=_resolver(litert, runtime.delegates),
            )
            self.inputs = list(map(_tensor, self._interpreter.get_input_details()))
            self.outputs = list(map(_tensor, self._interpreter.get_output_details()))
            self.input = self._image_input()
            if accelerator is None:
                self._allocate(litert)
                self.outputs = self._outputs()
        self._accelerated = accelerator and Accelerated(
            runtime, accelerator, content, self.input, self.outputs
        )
        self.notices += self._accelerated.notices if self._accelerated else []
        self.card = read_card(runtime.model, content, float_input=self.input.dtype.kind == "f")
        if self.card == ModelCard() and [len(one.shape) for one in self.outputs] == [3, 3]:
            self.card = from_configs_beside(runtime.model)  # it has a Transformers model's outputs

    def invoke(self, images: Array, filled: NDArray[np.bool_] | None = None) -> tuple[Outputs, int]:
        """Run once. Only on an accelerator does the time include the copying in and out."""
        with self._refusing("cannot be run"):
            if self._accelerated:
                start = time.perf_counter_ns()
                stored = self._accelerated.run(images)
                end = time.perf_counter_ns()
            else:
                self._interpreter.set_tensor(self.input.index, images)
                start = time.perf_counter_ns()
                self._interpreter.invoke()
                end = time.perf_counter_ns()
                stored = [self._interpreter.get_tensor(one.index) for one in self.outputs]
        return list(map(Tensor.real, self.outputs, stored)), (end - start) // 1000

    def describe(self) -> dict[str, object]:
        """What runs the model, as JSON values."""
        return {
            "threads": self.runtime.threads or 1,
            "delegates": [str(delegate) for delegate in self.runtime.delegates],
            **(self._accelerated.description if self._accelerated else {}),
        }

    def _allocate(self, litert: ModuleType) -> None:
        for delegate in self.runtime.delegates:
            if delegate.is_external:
                self._apply(litert, delegate)
            else:
                self._interpreter.allocate_tensors()  # which is when the runtime adds XNNPACK
        self._interpreter.allocate_tensors()

    def _image_input(self) -> Tensor:
        inputs = self._interpreter.get_input_details()
        if len(inputs) != 1:
            raise self._wrong(f"has {counted(len(inputs), 'input')}", ONE_IMAGE)
        tensor = _tensor(inputs[0])
        shape = tensor.shape
        if len(shape) != 4 or shape[0] != 1 or 3 not in (shape[1], shape[3]) or min(shape) < 1:
            raise self._wrong(f"takes {tensor}, which is not one colour image", ONE_IMAGE)
        if tensor.dtype.name not in _INPUT_TYPES:
            fix = f"convert it with one of these input types: {', '.join(_INPUT_TYPES)}"
            raise self._wrong(f"takes {tensor}", fix)
        if self.runtime.input_size is not None:
            width, height = self.runtime.input_size
            wanted = [1, height, width, 3] if shape[3] == 3 else [1, 3, height, width]
            with self._refusing("has a fixed input size", "leave out --input-size"):
                self._interpreter.resize_tensor_input(tensor.index, wanted, strict=True)
            return _tensor(self._interpreter.get_input_details()[0])
        if -1 in inputs[0]["shape_signature"][1:] and 1 in shape[1:]:
            fix = "give it to `snellen run detector` with --input-size WIDTHxHEIGHT"
            raise self._wrong("leaves its input size open", fix)
        return tensor

    def _outputs(self) -> list[Tensor]:
        """Describe the outputs, each with its name in the signature if that says more."""
        signatures = list(self._interpreter.get_signature_list())
        named = {}
        if len(signatures) == 1:
            details = self._interpreter.get_signature_runner(signatures[0]).get_output_details()
            named = {one["index"]: f"{one['name']} ({name})" for name, one in details.items()}
        return [
            _tensor(one | {"name": named.get(one["index"], one["name"])})
            for one in self._interpreter.get_output_details()
        ]

    def _apply(self, litert: ModuleType, delegate: Delegate) -> None:
        fix = "check that the library exists, was built for this machine and takes these options"
        try:
            library = ctypes.CDLL(delegate.name)  # LiteRT's own failure here prints a traceback
            _ = library.tflite_plugin_create_delegate, library.tflite_plugin_destroy_delegate
            loaded = litert.load_delegate(delegate.name, dict(delegate.options))
        except (OSError, ValueError, AttributeError) as error:
            problem = f"cannot be loaded as a delegate ({one_line(error)})"
            raise InputError(delegate.name, "", problem, fix, code="no_delegate") from None
        # The constructor's list of delegates always goes before XNNPACK. This keeps any order.
        self._interpreter._delegates.append(loaded)
        nodes = len(self._interpreter._get_ops_details())  # a delegate adds one for each part
        try:
            self._interpreter._interpreter.ModifyGraphWithDelegate(
                loaded._get_native_delegate_pointer()
            )
        except (RuntimeError, ValueError) as error:
            problem = f"cannot be applied to {self.runtime.model} ({one_line(error)})"
            fix = "check that the model was compiled for this delegate, or put the delegate first"
            raise InputError(delegate.name, "", problem, fix, code="no_delegate") from None
        if len(self._interpreter._get_ops_details()) == nodes:
            message = f"{delegate.name} took no part of the model, so it ran none of it."
            self.notices.append(Notice("idle_delegate", message))

    @contextmanager
    def _refusing(self, problem: str, fix: str = "") -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            fix = fix or (
                "copy it again if it is damaged; if it needs an operator that the runtime "
                "lacks, add the delegate that has it, or convert it with built-in operators only"
            )
            raise self._wrong(f"{problem} ({one_line(error)})", fix) from None

    def _wrong(self, problem: str, fix: str) -> InputError:
        return bad_model(self.runtime.model, problem, fix, self.inputs, self.outputs)


def _accelerator(delegates: Sequence[Delegate]) -> Delegate | None:
    """The GPU or the NPU, if one was asked for. XNNPACK runs what it leaves, and nothing else."""
    if not any(delegate.name in ACCELERATORS for delegate in delegates):
        return None
    if delegates[0].name not in ACCELERATORS or delegates[1:] not in ((), (Delegate(XNNPACK),)):
        problem = f"cannot be {' then '.join(delegate.name for delegate in delegates)}"
        raise bad_option("--delegate", problem, "give gpu or npu first, with only xnnpack after it")
    return delegates[0]


def _resolver(litert: ModuleType, delegates: tuple[Delegate, ...]) -> object:
    kinds = litert.OpResolverType
    if Delegate(REFERENCE) in delegates:
        return kinds.BUILTIN_REF
    with_xnnpack = Delegate(XNNPACK) in delegates
    return kinds.BUILTIN if with_xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def _tensor(details: Mapping[str, Any]) -> Tensor:
    scale, zero_point = details["quantization"]
    shape = tuple(details["shape"].tolist())
    dtype = np.dtype(details["dtype"])
    return Tensor(details["index"], details["name"], shape, dtype, scale, zero_point)
