"""A .tflite model on a GPU or an NPU, through LiteRT's `CompiledModel`.

LiteRT runs on the CPU whatever an accelerator does not take, even if that is everything, and
does not say so. So the model is first compiled for the accelerator alone. If that fails, the CPU
is allowed too, but only with evidence that the accelerator has taken a part.
"""

from __future__ import annotations

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np

from snellen.core.errors import InputError, Notice, one_line, require
from snellen.runners.backends.base import Array, Runtime, Tensor
from snellen.runners.backends.delegates import FULL_PRECISION, GPU, Delegate

_SHARES = re.compile(r"([1-9]\d*) operations will run on the GPU, and the remaining (\d+)")
_ADAPTER = re.compile(r"Selected adapter: (.*)")
_CAUSE = re.compile(r"Failed to (?:initialize|apply).*")


class Accelerated:
    """A compiled model with its buffers. `input` and `outputs` are the interpreter's tensors."""

    def __init__(
        self,
        runtime: Runtime,
        delegate: Delegate,
        content: bytes,
        input: Tensor,
        outputs: Sequence[Tensor],
    ) -> None:
        self._runtime, self._delegate, self._content = runtime, delegate, content
        self._input, self._outputs = input, outputs
        self._litert = require("ai_edge_litert.compiled_model", "tflite")
        with _native_log() as stream:
            try:
                whole, failure = self._compile(), ""
            except RuntimeError as error:
                whole, failure = False, one_line(error)
            stream.seek(0)
            log = stream.read().decode(errors="replace")
            shares = _SHARES.search(log)
            if failure or not (whole or shares or self._differs_from_the_cpu()):
                cause = _CAUSE.search(log)
                raise self._absent(
                    cause[0] if cause else failure or "it takes no part of the model"
                )
        adapter = _ADAPTER.search(log)
        self.description = {"adapter": adapter and adapter[1], "fully_accelerated": whole}
        part = f" ({shares[2]} of {int(shares[1]) + int(shares[2])} operations)" if shares else ""
        message = f"The {delegate.name.upper()} takes only part of the model. The CPU runs the rest"
        self.notices = [] if whole else [Notice("partly_accelerated", f"{message}{part}.")]

    def run(self, images: Array) -> list[Array]:
        """Run once, and wait for the outputs."""
        return self._run(self._compiled, images)

    def _compile(self) -> bool:
        """Compile, and say whether the accelerator runs all of the model."""
        kinds = self._litert.HardwareAccelerator
        wanted = kinds[self._delegate.name.upper()]
        with suppress(RuntimeError):
            self._compiled = self._for(wanted)
            if self._compiled[0].is_fully_accelerated():
                return True
        self._compiled = self._for(wanted | kinds.CPU)
        return False

    def _for(self, hardware: object) -> tuple[Any, list[Any], dict[int, Any]]:
        """A compiled model, its input's buffer, and each output's buffer by tensor index."""
        litert = self._litert
        options = litert.Options(hardware_accelerators=hardware)
        options.cpu_options.num_threads = self._runtime.threads or 1
        if self._delegate.name == GPU:
            options.gpu_options.enforce_f32 = self._delegate.options == FULL_PRECISION
        model = litert.CompiledModel.from_buffer(self._content, options=options)
        if self._runtime.input_size:
            model.resize_input_tensor(0, self._input.shape)
        signature = model.get_signature_by_index(0)
        details = model.get_output_tensor_details(signature["key"])
        indices = [details[name]["index"] for name in signature["outputs"]]
        buffers = dict(zip(indices, model.create_output_buffers(0), strict=True))
        return model, model.create_input_buffers(0), buffers

    def _run(self, compiled: tuple[Any, list[Any], dict[int, Any]], images: Array) -> list[Array]:
        model, inputs, outputs = compiled
        inputs[0].write(images)
        model.run_by_index(0, inputs, list(outputs.values()))
        results = []
        for tensor in self._outputs:
            shape = outputs[tensor.index].get_tensor_details()["shape"]
            results.append(
                outputs[tensor.index].read(math.prod(shape), tensor.dtype).reshape(shape)
            )
        return results

    def _differs_from_the_cpu(self) -> bool:
        """Other hardware rounds otherwise, so outputs that are equal to the bit are the CPU's."""
        noise = np.random.default_rng(0).integers(128, size=self._input.shape)
        images = (noise / 128 if self._input.dtype.kind == "f" else noise).astype(self._input.dtype)
        try:
            plain = self._run(self._for(self._litert.HardwareAccelerator.CPU), images)
        except RuntimeError:  # it was compiled for the accelerator beforehand
            return True
        return [one.tobytes() for one in plain] != [one.tobytes() for one in self.run(images)]

    def _absent(self, cause: str) -> InputError:
        name = self._delegate.name
        needs = "a Vulkan, Metal or Direct3D driver" if name == GPU else "its vendor's LiteRT SDK"
        problem = f"the {name} delegate cannot run it here ({cause})"
        fix = f"use a machine that has the {name.upper()} and {needs}, or leave the delegate out"
        return InputError(self._runtime.model, "", problem, fix, code="no_delegate")


@contextmanager
def _native_log() -> Iterator[IO[bytes]]:
    """Catch what LiteRT's C++ code writes to standard error, where alone it names the adapter."""
    sys.stderr.flush()
    kept = os.dup(2)
    with tempfile.TemporaryFile(buffering=0) as stream:
        os.dup2(stream.fileno(), 2)
        try:
            yield stream
        finally:
            os.dup2(kept, 2)
            os.close(kept)
