"""A configured board, joined to its benchmark and its files."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path

from snellen.api.registry import find_benchmark
from snellen.clients.uploads import shared_options
from snellen.core.benchmark import AnyBenchmark
from snellen.core.errors import Faults, InputError, bad_option
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.formats.tree import open_tree
from snellen.server.config import BoardConfig

_IMAGES = (".jpg", ".jpeg", ".png")
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(eq=False)
class Board:
    """One benchmark, split, track and policy."""

    config: BoardConfig
    rules: AnyBenchmark
    truth: Path
    public: Path | None
    options: Mapping[str, object]  # as configured, with paths made absolute
    _bundle: str = ""
    _stamps: Sequence[object] = ()  # of `label_paths`, when the bundle was last found
    _looked_for: datetime = _NEVER

    @property
    def id(self) -> str:
        """Its name in addresses."""
        return self.config.id

    @property
    def title(self) -> str:
        """Its name on pages."""
        parts = (self.rules.title, self.config.split, self.config.track)
        return self.config.title or " ".join(filter(None, parts))

    @property
    def precision(self) -> int:
        """The decimals that leave the server."""
        return self.rules.digits if self.config.precision is None else self.config.precision

    @cached_property
    def label_paths(self) -> list[Path]:
        """The files and folders that scoring reads."""
        options = self.rules.options.parse(self.options)
        values = (getattr(options, spec.name) for spec in options.specs())
        return [self.truth, *(one.path for one in values if isinstance(one, Source) and one.path)]

    @property
    def bundle(self) -> str:
        """`bundle_now`, as this process last found it, unless one of `label_paths` has changed.

        An edit inside a folder, or beside a file, leaves their stamps alone; see `is_current`.
        """
        is_known = self._stamps == list(map(_stamp, self.label_paths))
        return self._bundle if is_known else self.bundle_now()

    def bundle_now(self) -> str:
        """A version of the labels and the options. Equal bundles give equal scores."""
        stamps = list(map(_stamp, self.label_paths))
        self._bundle, self._stamps = self.find_bundle(beside=True), stamps
        return self._bundle

    def find_bundle(self, *, beside: bool) -> str:
        """Hash the options and `label_paths`, with or without the labels found `beside` those."""
        options, part = self.rules.options.parse(self.options), self.config.held_out
        shared = shared_options(self.rules, self.options)
        choices = {key: value for key, value in shared.items() if isinstance(value, str)}
        rules = [self.rules.name, options.signed(), choices, (part.share, part.seed) if part else 0]
        truth, files = Source.of(self.truth, "truth"), [_digest(path) for path in self.label_paths]
        with suppress(InputError):  # scoring will say what is wrong with the labels
            if beside and (others := self.rules.labels_fingerprint(truth, options)):
                files.append(others)
        return fingerprint(rules, files)

    def is_current(self, bundle: str, scored_at: datetime) -> bool:
        """Whether a result comes from the labels as they are now.

        Looking at every label file is too slow for each request. But a new result with another
        bundle may mean that they have changed under this process, so then it looks again.
        """
        if bundle != self.bundle and scored_at > self._looked_for:
            self._looked_for = scored_at
            self.bundle_now()
        return bundle == self.bundle


def load_boards(configs: Sequence[BoardConfig], path: Path) -> dict[str, Board]:
    """Find each board's benchmark and check its options. `path` is the config file's."""
    boards = {}
    with Faults() as faults:
        for config in configs:
            try:
                boards[config.id] = _load(config, path.resolve().parent)
            except InputError as error:
                faults.absorb_at(error, path, f"board {config.id}")
    return boards


def require_files(boards: Mapping[str, Board]) -> None:
    """Refuse to start without the labels, which would otherwise fail every submission."""
    with Faults() as faults:
        for board in boards.values():
            for key, path in (("truth", board.truth), ("public", board.public)):
                if path and not path.exists():
                    problem = f"no such file or folder, for `{key}` of board {board.id}"
                    fix = "put it there, or correct the config; a host brings its own labels"
                    faults.add(path, "", problem, fix, code="missing_file")


def _load(config: BoardConfig, folder: Path) -> Board:
    rules = find_benchmark(config.benchmark)
    paths = {spec.name for spec in rules.options.specs() if spec.type in (Source, Path)}
    options = {
        key: str(_under(folder, str(value))) if key.replace("-", "_") in paths else value
        for key, value in config.options.items()
    }
    parsed = rules.options.parse(options)
    for spec in rules.options.specs():
        if not spec.hosted and getattr(parsed, spec.name) != spec.default:
            raise bad_option(spec.name, "is not for a board", "use it with `snellen score`")
    public = _under(folder, config.public) if config.public else None
    return Board(config, rules, _under(folder, config.truth), public, options)


def _under(folder: Path, path: str) -> Path:
    return folder / Path(path).expanduser()


def _digest(path: Path) -> object:
    """Hash a file or a folder. Images count by name and size, as there may be gigabytes."""
    try:
        if path.is_dir():
            with open_tree(Source.of(path, "truth")) as tree:
                return [(name, _digest(path / name)) for name in tree.names]
        if path.suffix.lower() in _IMAGES:
            return path.stat().st_size
        return _file_digest(path, _stamp(path))
    except OSError:  # scoring will say what is wrong, if it needs this file
        return None


def _stamp(path: Path) -> tuple[int, ...]:
    """What changes when a file is written, or when a folder gains or loses one."""
    try:
        about = path.stat()
    except OSError:
        return ()
    return about.st_size, about.st_mtime_ns, about.st_ctime_ns


@lru_cache(maxsize=4096)
def _file_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
