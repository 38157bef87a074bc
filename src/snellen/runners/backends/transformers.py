"""A Transformers checkpoint, from a folder or from the Hugging Face Hub."""

from __future__ import annotations

import inspect
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from snellen.clients.checkpoints import (
    NO_CODE,
    checkpoint_digest,
    choose_device,
    load_weights,
    quiet_transformers,
)
from snellen.core.errors import (
    InputError,
    Notice,
    SnellenError,
    UnfinishedError,
    one_line,
    require,
)
from snellen.core.source import Source
from snellen.runners.backends.base import OPEN, Array, Outputs, Runtime, Tensor, bad_model
from snellen.runners.backends.card import from_transformers

_OUTPUTS = ("logits", "pred_boxes")


def fingerprint(model: Path) -> str:
    """The SHA-256 of a folder's weights and settings, or of the commit that a name stands for."""
    if not model.is_dir() and find_spec("huggingface_hub") is None:  # it may be a mistyped path
        problem = "is no file or folder, and a name on the hub needs the 'torch' extra"
        fix = "check the path, or pip install 'snellen[torch]'"
        raise SnellenError(model, "", problem, fix, code="missing_extra")
    return checkpoint_digest(model, "torch")


def version() -> str:
    """The runtime and its version, without the seconds that importing it takes."""
    from importlib.metadata import PackageNotFoundError
    from importlib.metadata import version as installed

    try:
        return f"transformers {installed('transformers')}, torch {installed('torch')}"
    except PackageNotFoundError as error:
        return str(require(error.name, "torch").__version__)


class TransformersModel:
    """A `Backend` for whatever `AutoModelForObjectDetection` loads."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.notices: list[Notice] = []
        self.input = Tensor(0, "pixel_values", (1, 3, OPEN, OPEN), np.dtype(np.float32))
        self.inputs: Sequence[Tensor] = [self.input]
        self.outputs: Sequence[Tensor] = []
        self._torch = torch = require("torch", "torch")
        transformers = quiet_transformers("torch")
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        self._device = choose_device(torch, runtime.device)
        try:
            self._load(transformers, runtime.model.as_posix())
        except torch.OutOfMemoryError:
            raise self._out_of_memory("choose a narrower --dtype") from None
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Transformers and the hub raise many kinds
            problem = f"cannot be loaded as an object detector ({one_line(error)})"
            fix = "give a checkpoint for AutoModelForObjectDetection, with its image processor"
            raise bad_model(runtime.model, problem, fix) from None

    def _load(self, transformers: ModuleType, name: str) -> None:
        kind = transformers.AutoModelForObjectDetection
        self._model = model = load_weights(kind, name, self.runtime.dtype, self._device)
        self._takes_mask = "pixel_mask" in inspect.signature(model.forward).parameters
        processor = transformers.AutoImageProcessor.from_pretrained(name, **NO_CODE)
        settings = json.loads(processor.to_json_string())
        config = Source(name, value=model.config.to_dict())
        self.card = from_transformers(config, replace(config, value=settings))

    def invoke(self, images: Array, filled: NDArray[np.bool_] | None = None) -> tuple[Outputs, int]:
        """Run once. The time includes the copying to and from the device, which waits for it."""
        torch = self._torch
        start = time.perf_counter_ns()
        try:
            given = {"pixel_values": torch.from_numpy(images).to(self._device, self._model.dtype)}
            if filled is not None and self._takes_mask:
                given["pixel_mask"] = torch.from_numpy(filled).to(self._device, torch.long)
            with torch.inference_mode():
                made = self._model(**given)
            names = [name for name in made if torch.is_tensor(made[name])]
            names = list(_OUTPUTS) if set(_OUTPUTS) <= set(names) else names
            values = [made[name].float().cpu().numpy() for name in names]
        except torch.OutOfMemoryError:
            raise self._out_of_memory("lower --batch-size or --input-size") from None
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            problem = f"cannot be run on {list(images.shape)} ({one_line(error)})"
            fix = "check --input-size and --dtype"
            raise bad_model(self.runtime.model, problem, fix, self.inputs, self.outputs) from None
        elapsed = (time.perf_counter_ns() - start) // 1000
        pairs = enumerate(zip(names, values, strict=True))
        self.outputs = [Tensor(at, name, one.shape, one.dtype) for at, (name, one) in pairs]
        return values, elapsed

    def describe(self) -> dict[str, object]:
        """What runs the model, as JSON values."""
        return {
            "threads": self._torch.get_num_threads(),
            "device": str(self._device),
            "dtype": str(self._model.dtype).removeprefix("torch."),
        }

    def _out_of_memory(self, remedy: str) -> UnfinishedError:
        problem = f"ran out of memory on {self._device}"
        return UnfinishedError(self.runtime.model, "", problem, remedy, code="out_of_memory")
