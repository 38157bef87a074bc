"""What a model says of itself: its class names, its kind, and how its images are prepared."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.json import read_json

_RESAMPLE = {0: "nearest", 2: "bilinear", 3: "bicubic", 4: "area"}  # by Pillow's numbers
_CONFIGS = ("config.json", "preprocessor_config.json")
_LONGEST_EDGE = 1333  # what Transformers adds to a size that is one number
UNNORMALISED = ("rt_detr", "rt_detr_v2", "d_fine")  # values of model_type that take pixel / 255


@dataclass(frozen=True, slots=True)
class Fit:
    """A size that depends on the image's shape. With no field set, the image keeps its size."""

    shortest: int | None = None  # scale the shorter side to this,
    within: tuple[int, int] | None = None  # but stay within this width and height
    multiple: int = 1  # then round the sides down to a multiple of this
    pad_to: tuple[int, int] | None = None  # then pad on the right and below

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The size before padding: 640x480 with `shortest` 800 gives 1066x800."""
        limits = [self.shortest / min(width, height)] if self.shortest else []
        if self.within:
            limits += [self.within[0] / width, self.within[1] / height]
        across, down = (side * min(limits, default=1) + 1e-6 for side in (width, height))
        if self.shortest:  # Transformers rounds the shorter side, and truncates the longer
            across, down = (round(across), down) if width < height else (across, round(down))
        step = self.multiple
        return max(step, int(across) // step * step), max(step, int(down) // step * step)


@dataclass(frozen=True, slots=True)
class ModelCard:
    """Empty or None where the model does not say."""

    labels: Source | None = None  # a label file, or names that are already loaded
    task: str = ""  # Ultralytics': detect, segment, pose, obb or classify
    family: str = ""  # yolo or rt-detr from Ultralytics; the model_type from Transformers
    size: tuple[int, int] | None = None  # width, height
    fit: Fit | None = None
    resize: str | None = None
    mean: tuple[float, ...] | None = None  # on the scale of 0 to 255, as is `std`
    std: tuple[float, ...] | None = None


def printed_value(text: str) -> object:
    """Read what Python's `str` printed of plain data. Nothing is run, and other text stays text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def from_ultralytics(model: Path, metadata: Mapping[str, object]) -> ModelCard:
    """Read the dict that Ultralytics puts into its exports."""
    # The description ends with the path of the data set, which may name another kind of model.
    title = str(metadata.get("description")).partition(" trained on ")[0]
    about = f"{metadata.get('head')} {title}".lower().replace("-", "")
    task = "pose" if "kpt_shape" in metadata else str(metadata.get("task", ""))
    card = ModelCard(
        Source(str(model), value=metadata["names"]),
        task,
        "rt-detr" if "rtdetr" in about else "yolo" if "yolo" in about or "head" in metadata else "",
    )
    match metadata.get("imgsz"):
        case [int(height), int(width)] if min(height, width) > 0:
            return replace(card, size=(width, height))
    return card


def configs_beside(model: Path) -> list[Path]:
    """Transformers' two files for a model. The hub keeps ONNX exports in `onnx/`, below them."""
    folder = model.absolute().parent
    folders = [folder, folder.parent] if folder.name == "onnx" else [folder]
    found = (
        next((one / name for one in folders if (one / name).is_file()), None) for name in _CONFIGS
    )
    return list(filter(None, found))


def from_configs_beside(model: Path) -> ModelCard:
    """Read ``config.json`` and ``preprocessor_config.json``, where the model has them."""
    files = {path.name: path for path in configs_beside(model)}
    config, processor = (
        Source(str(files[name]), value=read_json(Source.of(files[name], "")))
        if name in files
        else None
        for name in _CONFIGS
    )
    return from_transformers(config, processor)


def from_transformers(config: Source | None, processor: Source | None) -> ModelCard:
    """Read a model's and an image processor's settings, both loaded."""
    card = ModelCard()
    if config and isinstance(config.value, Mapping):
        names = config.value.get("id2label")  # Transformers does not save its two default names
        labels = replace(config, value=names) if names else None
        card = ModelCard(labels, family=str(config.value.get("model_type", "")))
    if processor is None:
        return card
    try:
        return msgspec.convert(processor.value, _Processor).fill(card)
    except (msgspec.ValidationError, ValueError) as error:
        problem = f"has preprocessing that cannot be followed ({error})"
        fix = "correct it; or move it away, and give --input-size, --resize, --mean and --std"
        raise InputError(processor, "", problem, fix, code="bad_model") from None


class _Processor(msgspec.Struct):
    """The settings of a Transformers image processor, with the defaults of its detectors."""

    do_resize: bool = True
    size: dict[str, int | None] | int | None = None
    max_size: int | None = _LONGEST_EDGE
    resample: int = 2
    do_center_crop: bool | None = None
    do_rescale: bool = True
    rescale_factor: float = 1 / 255
    do_normalize: bool | None = None  # true, but for `UNNORMALISED`
    image_mean: tuple[float, ...] | float | None = (0.485, 0.456, 0.406)
    image_std: tuple[float, ...] | float | None = (0.229, 0.224, 0.225)
    do_pad: bool | None = True
    pad_size: dict[str, int | None] | int | None = None

    def fill(self, card: ModelCard) -> ModelCard:
        if self.do_center_crop or self.resample not in _RESAMPLE:
            raise ValueError("do_center_crop" if self.do_center_crop else "resample")
        factor = self.rescale_factor if self.do_rescale else 1.0
        usual = card.family not in UNNORMALISED
        normalise = usual if self.do_normalize is None else self.do_normalize
        stated = (self.image_mean or 0.0, self.image_std or 1.0) if normalise else (0, 1)
        mean, std = (one if isinstance(one, tuple) else (one,) for one in stated)
        if min(factor, *std) <= 0 or not {len(mean), len(std)} <= {1, 3}:
            raise ValueError("rescale_factor, image_mean or image_std")
        mean, std = (tuple(round(value / factor, 6) for value in one) for one in (mean, std))
        size, fit = self._sizes(16 if card.family == "yolos" else 1)
        return replace(
            card, size=size, fit=fit, resize=_RESAMPLE[self.resample], mean=mean, std=std
        )

    def _sizes(self, multiple: int) -> tuple[tuple[int, int] | None, Fit | None]:
        size = self.size
        if isinstance(size, int):
            size = {"shortest_edge": size, "longest_edge": self.max_size}
        sides = {name: side for name, side in (size or {}).items() if side}
        pad_to = _width_and_height(self.pad_size) if self.do_pad else None
        if min([*sides.values(), *(pad_to or ())], default=1) < 1:
            raise ValueError("a size is negative")
        if not self.do_resize:
            return None, Fit(pad_to=pad_to)
        if fixed := _width_and_height(size):
            if pad_to not in (None, fixed):
                raise ValueError("pad_size differs from size")
            return fixed, None
        longest = _width_and_height(sides.get("longest_edge"))
        within = longest or _width_and_height(size, "max_")
        return None, Fit(sides.get("shortest_edge"), within, multiple, pad_to) if sides else None


def _width_and_height(
    size: Mapping[str, int | None] | int | None, prefix: str = ""
) -> tuple[int, int] | None:
    if isinstance(size, int):
        return size, size
    width, height = ((size or {}).get(prefix + side) for side in ("width", "height"))
    return (width, height) if width and height else None
