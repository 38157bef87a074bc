"""A Transformers checkpoint, from a folder or from the Hugging Face Hub."""

from __future__ import annotations

import hashlib
import inspect
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, UnfinishedError, bad_option, require, some
from snellen.core.source import Source
from snellen.formats.guard import will_read
from snellen.runners.backends.base import OPEN, Array, Outputs, Runtime, Tensor, bad_model, one_line
from snellen.runners.backends.card import from_transformers
from snellen.runners.backends.registry import WEIGHTS

_OUTPUTS = ("logits", "pred_boxes")
_NO_CODE = {"trust_remote_code": False}


def fingerprint(model: Path) -> str:
    """The SHA-256 of a folder's weights and settings, or of the commit that a name stands for."""
    if not model.is_dir():
        hub = require("huggingface_hub", "torch")
        require("huggingface_hub.utils", "torch").disable_progress_bars()
        try:
            commit = Path(hub.hf_hub_download(model.as_posix(), "config.json")).parent.name
        except Exception as error:  # the hub's client raises many kinds
            problem = f"is no file or folder, and the hub does not give it ({one_line(error)})"
            fix = "check the path or the name; for a private model, log in with `hf auth login`"
            raise InputError(model, "", problem, fix, code="missing_file") from None
        return hashlib.sha256(commit.encode()).hexdigest()
    digest = hashlib.sha256()
    for path in sorted(model.iterdir()):
        if path.name.endswith((*WEIGHTS, "config.json")):
            will_read(path)
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def version() -> str:
    """The runtime and its version, without the seconds that importing it takes."""
    from importlib.metadata import PackageNotFoundError
    from importlib.metadata import version as installed

    try:
        return f"transformers {installed('transformers')}, torch {installed('torch')}"
    except PackageNotFoundError as error:
        return str(require(error.name, "torch").__version__)


def choose_device(torch: ModuleType, name: str | None) -> Any:
    """The device that was asked for, which must work; or else a GPU, if there is one."""
    if name in (None, "auto"):
        kinds = {"cuda": torch.cuda, "mps": torch.backends.mps}
        return torch.device(next((key for key, one in kinds.items() if one.is_available()), "cpu"))
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        fix = "give cpu, mps, cuda or cuda:N, with a build of torch that supports it"
        raise bad_option("--device", f"{name} cannot be used ({one_line(error)})", fix) from None
    return torch.device(name)


class TransformersModel:
    """A `Backend` for whatever `AutoModelForObjectDetection` loads."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.notices: list[Notice] = []
        self.input = Tensor(0, "pixel_values", (1, 3, OPEN, OPEN), np.dtype(np.float32))
        self.inputs: Sequence[Tensor] = [self.input]
        self.outputs: Sequence[Tensor] = []
        self._torch = torch = require("torch", "torch")
        transformers = require("transformers", "torch")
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
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            name, dtype=self.runtime.dtype, output_loading_info=True, **_NO_CODE
        )
        if report["missing_keys"]:  # they would be filled at random
            raise ValueError(f"it lacks the weights {some(sorted(report['missing_keys']), 3)}")
        self._model = model.to(self._device).eval()
        self._takes_mask = "pixel_mask" in inspect.signature(model.forward).parameters
        processor = transformers.AutoImageProcessor.from_pretrained(name, **_NO_CODE)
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
