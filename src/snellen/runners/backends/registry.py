"""The table of backends, and which of them a path or a name belongs to.

A backend is a module of this package and a row of `BACKENDS`. Beside its `Backend` class, the
module has ``fingerprint(model)`` and ``version()``, neither of which loads the model.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from snellen.clients.checkpoints import WEIGHTS
from snellen.core.errors import InputError, some
from snellen.core.source import Source
from snellen.formats.files import is_file, read_head
from snellen.runners.backends.base import Backend, Runtime, bad_model, read_model


@dataclass(frozen=True, slots=True)
class BackendKind:
    """A row of `BACKENDS`."""

    class_name: str
    title: str  # of its models, in messages
    suffix: str | None  # of its files
    options: tuple[str, ...]  # those of `DetectorOptions` that only it takes


BACKENDS = {
    "litert": BackendKind("LiteRtModel", "a .tflite", ".tflite", ("delegate", "delegate_options")),
    "onnx": BackendKind("OnnxModel", "an .onnx", ".onnx", ("provider", "provider_options")),
    "transformers": BackendKind(
        "TransformersModel", "a Transformers", None, ("device", "dtype", "batch_size")
    ),
}
# The suffixes of models that no backend runs.
OTHER_FORMATS = frozenset(
    {".pt", ".pth", ".ckpt", ".torchscript", ".safetensors", ".h5", ".keras", ".weights"}
    | {".engine", ".trt", ".plan", ".mlmodel", ".mlpackage", ".hef", ".rknn"}
)
_BY_SUFFIX = {kind.suffix: name for name, kind in BACKENDS.items()}
# owner/name. A name may have dots, as in v1.5, but does not end as a file's does.
_HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w-][\w.-]*", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z][a-z0-9]*\Z", re.IGNORECASE)


def find_model(given: str | os.PathLike[str]) -> tuple[str, Path] | None:
    """The backend and the model that a path or a hub's name stands for, or None."""
    path = Path(given)
    if Source.of(path, "model").is_folder:
        names = sorted(os.listdir(path))  # noqa: PTH208
        if "config.json" in names and any(name.endswith(WEIGHTS) for name in names):
            return "transformers", path
        files = [name for name in names if Path(name).suffix.lower() in _BY_SUFFIX]
        if len(files) > 1:
            raise bad_model(path, f"holds several models: {some(files)}", "name one of them")
        return find_model(path / files[0]) if files else None
    if backend := _BY_SUFFIX.get(path.suffix.lower()):
        return backend, path
    if is_file(path):
        return ("litert", path) if read_head(Source.of(path, ""), 8)[4:8] == b"TFL3" else None
    named = _HUB_NAME.fullmatch(os.fspath(given)) and not _FILE_SUFFIX.search(path.name)
    return ("transformers", path) if named and not path.parent.is_dir() else None


def not_a_model(given: str | os.PathLike[str]) -> InputError:
    """Refuse what `find_model` does not know. A path that cannot be read raises its own error."""
    read_model(Path(given))
    fix = (
        "give a .tflite or .onnx file, a Transformers folder, or a name on the hub such as "
        "facebook/detr-resnet-50; export any other model, or give snellen.run a function"
    )
    return bad_model(given, "is not a model that can be run", fix)


def load(runtime: Runtime) -> Backend:
    """Load a model."""
    module = import_module(f"{__package__}.{runtime.backend}")
    backend: Backend = getattr(module, BACKENDS[runtime.backend].class_name)(runtime)
    return backend


def identify(runtime: Runtime) -> tuple[str, str]:
    """The model's fingerprint, and the runtime with its version."""
    module = import_module(f"{__package__}.{runtime.backend}")
    return module.fingerprint(runtime.model), module.version()
