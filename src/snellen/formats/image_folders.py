"""Finding, in a user's folders, the images that a data file names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.guard import will_read
from snellen.formats.ids import image_key, image_stem
from snellen.formats.kinds import IMAGE_SUFFIXES
from snellen.formats.tree import is_zip, open_tree


class ImageFolders:
    """Folders or zips of images. No name leads out of them; links in them are followed."""

    def __init__(self, folders: Sequence[Path]) -> None:
        for folder in folders:
            if not can_hold_images(folder):
                fix = "give the folder that holds the benchmark's images"
                raise InputError(folder, "", "is not a folder", fix, code="not_a_folder")
        will_read(*folders)
        self._folders = [folder.absolute() for folder in folders]
        self._found: dict[str, Path | None] = {}

    def __bool__(self) -> bool:
        return bool(self._folders)

    def find(self, name: str) -> Path | None:
        """The image with this relative path, or else the only one whose path ends so.

        The suffix and a number's leading zeros may be left out. Of an absolute path, a URL or a
        path with ``..``, only the file's name counts. Where several images fit there is none.
        """
        if name not in self._found:
            self._found[name] = self._search(_parts(name))
        return self._found[name]

    @contextmanager
    def reader(self) -> Iterator[Callable[[Path], Source]]:
        """Give a function that fetches what `find` found, with each zip opened once."""
        with ExitStack() as stack:
            zips = [Source.of(one, "images") for one in self._folders if not one.is_dir()]
            trees = {Path(one.name).resolve(): stack.enter_context(open_tree(one)) for one in zips}

            def fetch(path: Path) -> Source:
                for root in trees.keys() & path.parents:
                    return trees[root].file(path.relative_to(root).as_posix())
                return Source.of(path, "image")

            yield fetch

    def _search(self, parts: tuple[str, ...]) -> Path | None:
        if not parts:
            return None
        direct = [folder.joinpath(*parts) for folder in self._folders if _is_image(parts[-1])]
        fitting = list(filter(os.path.isfile, direct)) or self._ending_in(parts)
        distinct = {path.resolve() for path in fitting}
        return distinct.pop() if len(distinct) == 1 else None

    def _ending_in(self, parts: tuple[str, ...]) -> list[Path]:
        namesakes = self._by_key.get(image_key(parts[-1]), ())
        fitting = [path for path in namesakes if path.parts[-len(parts) : -1] == parts[:-1]]
        alike = [path for path in fitting if image_stem(path.name) == image_stem(parts[-1])]
        return [path for path in alike if path.name == parts[-1]] or alike or fitting

    @cached_property
    def _by_key(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder in self._folders:
            with open_tree(Source.of(folder, "images")) as tree:
                for path in (folder / name for name in tree.names if _is_image(name)):
                    found.setdefault(image_key(path.name), []).append(path)
        return found


def can_hold_images(path: Path) -> bool:
    """Whether there is a folder or a zip archive."""
    return os.path.isdir(path) or (os.path.isfile(path) and is_zip(Source.of(path, "images")))  # noqa: PTH112, PTH113 - never raise


def _parts(name: str) -> tuple[str, ...]:
    parts = PurePosixPath(name.replace("\\", "/")).parts
    leaves = ".." in parts or "://" in name or any(PureWindowsPath(one).anchor for one in parts)
    return parts[-1:] if leaves else parts


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not PureWindowsPath(name).anchor
