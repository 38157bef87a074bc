"""Distortions at five strengths. None moves anything, so the truth stays true."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter

Levels: TypeAlias = NDArray[np.float64]  # (height, width, 3), from 0 to 255

STRENGTHS = (1, 2, 3, 4, 5)
_REFERENCE_SIDE = 480  # lengths in pixels are for an image with this shorter side


class Corruption(NamedTuple):
    """One kind of distortion, and its parameter at each strength."""

    family: str
    apply: Callable[[Image.Image, float, RandomState], Image.Image | Levels]
    amounts: Sequence[float]


def corrupt(image: Image.Image, kind: str, strength: int, seed: int) -> Image.Image:
    """Distort an image. NumPy promises that this generator's draws never change."""
    corruption = CORRUPTIONS[kind]
    amount = corruption.amounts[STRENGTHS.index(strength)]
    result = corruption.apply(image.convert("RGB"), amount, RandomState(seed))
    if isinstance(result, Image.Image):
        return result
    return Image.fromarray(np.rint(result.clip(0, 255)).astype(np.uint8))


def _levels(image: Image.Image) -> Levels:
    return np.asarray(image, np.float64)


def _pixels(image: Image.Image, length: float) -> float:
    """Scale a length with the image, but not so far down that a blur would do nothing."""
    return length * max(min(image.size) / _REFERENCE_SIDE, 0.5)


def _gaussian_noise(image: Image.Image, spread: float, dice: RandomState) -> Levels:
    return dice.normal(_levels(image), spread)


def _shot_noise(image: Image.Image, photons: float, dice: RandomState) -> Levels:
    return np.asarray(dice.poisson(_levels(image) * photons / 255) * (255 / photons))


def _impulse_noise(image: Image.Image, share: float, dice: RandomState) -> Levels:
    levels = _levels(image)
    draw = dice.random_sample(levels.shape)
    return np.where(draw < share, 255.0 * (draw < share / 2), levels)


def _speckle_noise(image: Image.Image, spread: float, dice: RandomState) -> Levels:
    levels = _levels(image)
    return levels * dice.normal(1, spread, levels.shape)


def _gaussian_blur(image: Image.Image, radius: float, dice: RandomState) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(_pixels(image, radius)))


def _defocus_blur(image: Image.Image, radius: float, dice: RandomState) -> Levels:
    reach = _pixels(image, radius)
    down, across = _offsets(reach)
    return _convolved(image, (reach + 0.5 - np.hypot(down, across)).clip(0, 1))


def _motion_blur(image: Image.Image, radius: float, dice: RandomState) -> Levels:
    """A streak that is centred on each pixel, where a camera's would trail it."""
    reach, angle = _pixels(image, radius), dice.uniform(0, np.pi)
    down, across = _offsets(reach)
    along = np.abs(across * np.cos(angle) + down * np.sin(angle))
    beside = np.abs(down * np.cos(angle) - across * np.sin(angle))
    return _convolved(image, (reach + 0.5 - along).clip(0, 1) * (1 - beside).clip(0, 1))


def _offsets(reach: float) -> tuple[Levels, Levels]:
    steps = np.arange(-np.ceil(reach), np.ceil(reach) + 1)
    return steps[:, None], steps[None, :]


def _convolved(image: Image.Image, kernel: Levels) -> Levels:
    """Filter with a square kernel of odd size. The border is mirrored."""
    margin = len(kernel) // 2
    padded = np.pad(_levels(image), [(margin, margin), (margin, margin), (0, 0)], "symmetric")
    shape = padded.shape[:2]
    spectrum = np.fft.rfft2(padded, axes=(0, 1)) * np.fft.rfft2(kernel, shape)[..., None]
    whole = np.fft.irfft2(spectrum, shape, (0, 1))
    return np.asarray(whole[2 * margin :, 2 * margin :] / kernel.sum())


def _brightness(image: Image.Image, lift: float, dice: RandomState) -> Levels:
    return _levels(image) + lift


def _darkness(image: Image.Image, gain: float, dice: RandomState) -> Levels:
    return _levels(image) * gain


def _contrast(image: Image.Image, gain: float, dice: RandomState) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(gain)


def _colour(image: Image.Image, gain: float, dice: RandomState) -> Image.Image:
    return ImageEnhance.Color(image).enhance(gain)


def _fog(image: Image.Image, density: float, dice: RandomState) -> Levels:
    patches = Image.fromarray(dice.uniform(0.6, 1, (5, 5)).astype(np.float32))
    cover = density * _levels(patches.resize(image.size, Image.Resampling.BICUBIC))[..., None]
    return _levels(image) * (1 - cover) + 215 * cover


def _pixelate(image: Image.Image, block: float, dice: RandomState) -> Image.Image:
    side = 1 + _pixels(image, block - 1)
    small = (max(round(image.width / side), 1), max(round(image.height / side), 1))
    return image.resize(small, Image.Resampling.BOX).resize(image.size, Image.Resampling.NEAREST)


def _jpeg(image: Image.Image, quality: float, dice: RandomState) -> Image.Image:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=int(quality))
    return Image.open(stream).convert("RGB")


def _posterize(image: Image.Image, levels: float, dice: RandomState) -> Levels:
    step = 255 / (levels - 1)
    return np.asarray(np.rint(_levels(image) / step) * step)


CORRUPTIONS: Mapping[str, Corruption] = {
    "gaussian_noise": Corruption("noise", _gaussian_noise, (12, 22, 36, 55, 80)),
    "shot_noise": Corruption("noise", _shot_noise, (120, 50, 22, 10, 4)),
    "impulse_noise": Corruption("noise", _impulse_noise, (0.02, 0.05, 0.09, 0.15, 0.24)),
    "speckle_noise": Corruption("noise", _speckle_noise, (0.12, 0.2, 0.3, 0.43, 0.6)),
    "gaussian_blur": Corruption("blur", _gaussian_blur, (1.2, 2, 3.2, 4.8, 7)),
    "defocus_blur": Corruption("blur", _defocus_blur, (2.5, 4, 6, 9, 13)),
    "motion_blur": Corruption("blur", _motion_blur, (4, 7, 11, 16, 23)),
    "brightness": Corruption("photometric", _brightness, (25, 50, 80, 110, 145)),
    "darkness": Corruption("photometric", _darkness, (0.7, 0.5, 0.35, 0.22, 0.12)),
    "contrast": Corruption("photometric", _contrast, (0.6, 0.42, 0.28, 0.17, 0.09)),
    "saturate": Corruption("photometric", _colour, (1.6, 2.4, 3.6, 5.5, 9)),
    "greyscale": Corruption("photometric", _colour, (0.6, 0.4, 0.25, 0.1, 0)),
    "fog": Corruption("photometric", _fog, (0.35, 0.5, 0.65, 0.8, 0.93)),
    "pixelate": Corruption("digital", _pixelate, (2.5, 4, 6, 8.5, 12)),
    "jpeg": Corruption("digital", _jpeg, (28, 17, 11, 7, 3)),
    "posterize": Corruption("digital", _posterize, (12, 8, 5, 3, 2)),
}
