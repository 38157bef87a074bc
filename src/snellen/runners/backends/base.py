"""What every backend takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, some
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.runners.backends.card import ModelCard
from snellen.runners.backends.delegates import XNNPACK, Delegate

Array: TypeAlias = NDArray[np.generic]
Outputs: TypeAlias = Sequence[NDArray[np.float32]]
OPEN = -1  # a side of a tensor that the model leaves open
ONE_IMAGE = "give a detector with one image input, [1, height, width, 3] or [1, 3, height, width]"


@dataclass(frozen=True, slots=True)
class Runtime:
    """A model and how to run it. Each backend reads the fields that are its own."""

    model: Path  # for Transformers, a folder or a name on the hub
    threads: int | None = None
    delegates: tuple[Delegate, ...] = (Delegate(XNNPACK),)  # in the order in which they apply
    input_size: tuple[int, int] | None = None  # width, height: for a model that leaves it open
    provider: str = "cpu"
    provider_options: tuple[tuple[str, str], ...] = ()
    device: str | None = None
    dtype: str = "float32"
    backend: str = "litert"  # a key of `BACKENDS`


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

    @property
    def image_size(self) -> tuple[int, int] | None:
        """The width and height of a batch of images, unless the model leaves one open."""
        height, width = self.shape[1:3] if self.shape[3] == 3 else self.shape[2:]
        return None if OPEN in (width, height) else (width, height)

    def __str__(self) -> str:
        sides = ", ".join("?" if side == OPEN else str(side) for side in self.shape)
        return f"{self.name} {self.dtype} [{sides}]"


class Backend(Protocol):
    """A loaded model. One thread at a time may call `invoke`."""

    runtime: Runtime
    input: Tensor  # the images, with a batch axis
    inputs: Sequence[Tensor]  # all of them, as the model declares them
    outputs: Sequence[Tensor]  # known at the latest after one call of `invoke`
    card: ModelCard
    notices: list[Notice]

    def invoke(self, images: Array, filled: NDArray[np.bool_] | None = None) -> tuple[Outputs, int]:
        """Run once. Give the dequantised outputs, and the microseconds that the model took.

        `filled` is (batch, height, width), and is false where the images were padded.
        """

    def describe(self) -> dict[str, object]:
        """What runs the model, as JSON values: `threads`, and the backend's own settings."""


def read_model(path: Path) -> bytes:
    """Read a model's file."""
    source = Source.of(path, "model")
    content = b"" if source.is_folder else read_bytes(source)
    if content.startswith(b"version https://git-lfs"):
        raise bad_model(path, "is a Git LFS pointer, not the model", "run `git lfs pull`")
    return content


def bad_model(
    model: object,
    problem: str,
    fix: str,
    inputs: Sequence[Tensor] = (),
    outputs: Sequence[Tensor] = (),
) -> InputError:
    """Refuse a model, with its inputs and outputs as far as they are known."""
    for role, tensors in (("inputs", inputs), ("outputs", outputs)):
        problem += f"\n  {role}: {some(tensors, 12)}" if tensors else ""
    return InputError(model, "", problem, fix, code="bad_model")
