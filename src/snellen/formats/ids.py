"""When two spellings name the same image, or the same class."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

UNKNOWN = -1
AMBIGUOUS = -2

_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|webp|gif|tiff?|ppm|pgm|heic|avif|dng|jp2|mpo|pfm)\Z", re.I)
# Darknet's and Pascal VOC's names for COCO's classes.
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdryer": "hairdrier",
}


def composed(name: str) -> str:
    """A name in Unicode's NFC form. macOS writes ``é`` as ``e`` and an accent, which look alike."""
    return unicodedata.normalize("NFC", name)


def base_name(name: str) -> str:
    """A file's name without its folders, whichever slash they use."""
    return name.replace("\\", "/").rpartition("/")[2]


def has_image_suffix(name: str) -> bool:
    """Whether a name ends as an image file's does."""
    return bool(_SUFFIX.search(name))


def image_stem(name: str) -> str:
    """A name without its folders and its image suffix. Other dots stay: ``a.rf.1f`` is a stem."""
    return composed(_SUFFIX.sub("", base_name(name)))


def unpadded(key: str) -> str:
    """Give ``139`` for ``000139``, and any other text as it is."""
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def image_key(name: str) -> str:
    """What all spellings of an image share: ``139`` for ``val/000139.JPG``."""
    return unpadded(image_stem(name)).casefold()


def look_up(ids: Sequence[str], known: Mapping[str, int]) -> NDArray[np.int32]:
    """Find ids, or `UNKNOWN`. One with leading zeros, as a file's stem has, finds the number."""
    places = [known[key] if key in known else known.get(unpadded(key), UNKNOWN) for key in ids]
    return np.array(places, np.int32)


class NameIndex:
    """Finds images by name, whatever the folder, suffix, letter case and zero padding.

    Of several images that fit, the closest wins: the same stem counts most, then the folders that
    both paths end in, then the suffix, then that no folder differs. So among ``day/1.jpg``,
    ``night/1.jpg`` and ``blurred/night/1.jpg``, the name ``/data/night/1.png`` finds the second,
    and ``1.jpg`` is ambiguous.
    """

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._exact: dict[str, int] = {}
        for place, name in enumerate(files):
            self._exact[name] = AMBIGUOUS if name in self._exact else place
        self._exact[""] = UNKNOWN

    def find(self, name: str) -> int:
        """The image's place among the files, or `UNKNOWN` or `AMBIGUOUS`."""
        if name in self._exact:
            return self._exact[name]
        fitting = self._by_key.get(image_key(name), [UNKNOWN])
        if len(fitting) == 1:
            return fitting[0]
        return _closest(name, {place: self._files[place] for place in fitting})

    def find_all(self, names: Sequence[str]) -> NDArray[np.int32]:
        """Find names that each mean another image, so that two never get the same place.

        If ``day/1.jpg`` and ``night/1.jpg`` both fit the one file ``day/1.jpg``, the second is
        unknown. If they fit it equally, both are ambiguous.
        """
        places = np.array([self.find(name) for name in names], np.int32)
        rivals: dict[int, dict[int, str]] = {}
        shared = np.flatnonzero(np.bincount(places[places >= 0]) > 1)
        for row in np.flatnonzero(np.isin(places, shared)).tolist():
            rivals.setdefault(int(places[row]), {})[row] = names[row]
        for place, spellings in rivals.items():
            if not _agree(list(spellings.values())):
                winner = _closest(self._files[place], spellings)
                places[[row for row in spellings if row != winner]] = min(winner, UNKNOWN)
        return places

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, name in enumerate(self._files):
            keys = {image_key(name)}
            if not has_image_suffix(name):  # it may have a rare one, as scan.dcm does
                keys.add(image_key(base_name(name).rpartition(".")[0]))
            for key in filter(None, keys):
                found.setdefault(key, []).append(place)
        return found


def _closest(name: str, others: Mapping[int, str]) -> int:
    def closeness(other: str) -> tuple[bool, int, bool, bool]:
        pairs = list(zip(_folders(name), _folders(other), strict=False))
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        same_stem = image_stem(name) == image_stem(other)
        return same_stem, shared, base_name(name) == base_name(other), 0 < shared == len(pairs)

    ranked = sorted((closeness(other), place) for place, other in others.items())
    return AMBIGUOUS if ranked[-1][0] == ranked[-2][0] else ranked[-1][1]


def _agree(names: Sequence[str]) -> bool:
    """Whether the names only leave out different parts of one name, as 7, 007 and 007.jpg do."""
    folders = {folder for name in names for folder in _folders(name)[:1]}
    files = {base_name(name) for name in names if has_image_suffix(name)}
    stems = {image_stem(name) for name in names if not (name.isdecimal() and name[0] != "0")}
    return max(len(folders), len(files), len(stems)) <= 1


def _folders(name: str) -> list[str]:
    """The folders of a path, innermost first."""
    return [part for part in name.replace("\\", "/").split("/")[-2::-1] if part not in ("", ".")]


def folded(name: str) -> str:
    """A name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", composed(name).casefold())


def class_key(name: str) -> str:
    """What all spellings of a class share: ``tv`` for ``TV`` and for VOC's ``tvmonitor``."""
    return _SYNONYMS.get(key := folded(name), key or name)


def find_classes(names: Sequence[str], categories: Mapping[int, str]) -> list[list[int]]:
    """The ids of the categories that each name fits: those spelt exactly so, or else alike."""
    exact: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    spelt = set(names)
    for key, name in categories.items():
        exact.setdefault(name, []).append(key)
        if name not in spelt:
            alike.setdefault(class_key(name), []).append(key)
    return [exact.get(name) or alike.get(class_key(name), []) for name in names]
