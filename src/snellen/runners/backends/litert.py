"""A loaded .tflite model. Nothing else here touches LiteRT."""

from __future__ import annotations

import ctypes
import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, counted, require
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.runners.backends.delegates import REFERENCE, XNNPACK, Delegate

Array: TypeAlias = NDArray[np.generic]
_IDENTIFIER = b"TFL3"
_INPUT_TYPES = ("uint8", "int8", "float32")
_IMAGE_MODEL = (
    "give a detector with one image input, [1, height, width, 3] or [1, 3, height, width]"
)


@dataclass(frozen=True, slots=True)
class Runtime:
    """A model file and how to run it."""

    model: Path
    threads: int = 1
    delegates: tuple[Delegate, ...] = (Delegate(XNNPACK),)  # in the order in which they apply
    input_size: tuple[int, int] | None = None  # width, height: for a model that leaves it open


@dataclass(frozen=True, slots=True)
class Tensor:
    """An input or an output. A stored value q stands for ``scale * (q - zero_point)``."""

    index: int
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    scale: float = 0.0  # 0 if it is not quantised
    zero_point: int = 0

    def real(self, stored: Array) -> NDArray[np.float32]:
        """Dequantise."""
        values = stored.astype(np.float32, copy=False)
        if self.scale and self.dtype.kind in "iu":
            return (values - np.float32(self.zero_point)) * np.float32(self.scale)
        return values

    def __str__(self) -> str:
        return f"{self.name} {self.dtype} {list(self.shape)}"


class Model:
    """An interpreter with its delegates applied. One thread at a time may call `invoke`."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.notices: list[Notice] = []
        self.content = _read_model(runtime.model)
        self.sha256 = hashlib.sha256(self.content).hexdigest()
        self.version = f"ai-edge-litert {require('ai_edge_litert', 'tflite').__version__}"
        litert = require("ai_edge_litert.interpreter", "tflite")
        with self._refusing("cannot be loaded"):
            self._interpreter = litert.Interpreter(
                model_content=self.content,
                num_threads=runtime.threads,
                experimental_op_resolver_type=_resolver(litert, runtime.delegates),
            )
            self.input = self._image_input()
            for delegate in runtime.delegates:
                if delegate.is_external:
                    self._apply(litert, delegate)
                else:
                    self._interpreter.allocate_tensors()  # which is when the runtime adds XNNPACK
            self._interpreter.allocate_tensors()
        self.outputs = self._outputs()

    @property
    def channels_first(self) -> bool:
        """Whether the input is [1, 3, height, width]."""
        return self.input.shape[3] != 3

    @property
    def size(self) -> tuple[int, int]:
        """The input's width and height."""
        height, width = self.input.shape[2:] if self.channels_first else self.input.shape[1:3]
        return width, height

    def invoke(self, tensor: Array) -> tuple[list[NDArray[np.float32]], int]:
        """Run once. Give the dequantised outputs, and the microseconds without any copying."""
        with self._refusing("cannot be run"):
            self._interpreter.set_tensor(self.input.index, tensor)
            start = time.perf_counter_ns()
            self._interpreter.invoke()
            elapsed = (time.perf_counter_ns() - start) // 1000
            read = self._interpreter.get_tensor
            return [output.real(read(output.index)) for output in self.outputs], elapsed

    def _image_input(self) -> Tensor:
        inputs = self._interpreter.get_input_details()
        if len(inputs) != 1:
            raise self._wrong(f"has {counted(len(inputs), 'input')}", _IMAGE_MODEL)
        tensor = _tensor(inputs[0])
        shape = tensor.shape
        if len(shape) != 4 or shape[0] != 1 or 3 not in (shape[1], shape[3]) or min(shape) < 1:
            raise self._wrong(f"takes {tensor}, which is not one colour image", _IMAGE_MODEL)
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
            fix = "give it to `snellen run tflite` with --input-size WIDTHxHEIGHT"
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
            problem = f"cannot be loaded as a delegate ({_one_line(error)})"
            raise InputError(delegate.name, "", problem, fix, code="no_delegate") from None
        # The constructor's list of delegates always goes before XNNPACK. This keeps any order.
        self._interpreter._delegates.append(loaded)
        nodes = len(self._interpreter._get_ops_details())  # a delegate adds one for each part
        try:
            self._interpreter._interpreter.ModifyGraphWithDelegate(
                loaded._get_native_delegate_pointer()
            )
        except (RuntimeError, ValueError) as error:
            problem = f"cannot be applied to {self.runtime.model} ({_one_line(error)})"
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
            raise self._wrong(f"{problem} ({_one_line(error)})", fix) from None

    def _wrong(self, problem: str, fix: str) -> InputError:
        return InputError(self.runtime.model, "", problem, fix, code="bad_model")


def _read_model(path: Path) -> bytes:
    source = Source.of(path, "model")
    content = b"" if source.is_folder else read_bytes(source)
    if content[4:8] == _IDENTIFIER:
        return content
    if content.startswith(b"version https://git-lfs"):
        problem, fix = "is a Git LFS pointer, not the model", "run `git lfs pull`"
    else:
        problem = "is not a .tflite model"
        fix = "name the .tflite file; convert a model of another format first"
    raise InputError(path, "", problem, fix, code="bad_model")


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


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
