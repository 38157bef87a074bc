"""Fetching GRIT's samples, delta maps and images, and saying what is still missing."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from snellen.benchmarks.grit.distort import deltas_path, open_hdf5, source_image
from snellen.benchmarks.grit.hosts import HOSTS, DataHost, host_of
from snellen.benchmarks.grit.samples import samples_of_subsets
from snellen.clients.download import Downloader
from snellen.core.context import Context
from snellen.core.errors import Fault, Faults, InputError, SnellenError, UnfinishedError, require
from snellen.core.source import Source
from snellen.formats.atomic import write_bytes, write_text
from snellen.formats.files import is_file, read_bytes
from snellen.formats.images import encode_image, open_image
from snellen.formats.unpack import unpack

MISSING_LIST = "missing_images.txt"
_ROOT = "GRIT"
_CONNECTIONS = 8
_GIVE_UP_AFTER = 16  # single images in a row that get no answer


@dataclass(frozen=True, slots=True)
class Selection:
    """What to fetch. An empty selection means everything."""

    locations: Mapping[str, str | None]  # by host
    sources: Collection[str] = ()
    tasks: Collection[str] = ()
    subsets: Collection[str] = ()
    keep_archives: bool = False


@dataclass(slots=True)
class Report:
    """How things stand after a run."""

    root: Path
    needed: dict[str, list[str]] = field(default_factory=dict)  # image ids, by source
    missing: dict[str, list[str]] = field(default_factory=dict)
    undistorted: int = 0  # twins' images that `distort` has still to make
    failures: list[SnellenError] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Download:
    root: Path
    request: Selection
    downloader: Downloader
    context: Context

    def absent(self, paths: Collection[str]) -> list[str]:
        return [path for path in paths if not is_file(self.root / path)]


def download(folder: Path, request: Selection, downloader: Downloader, context: Context) -> Report:
    """Fill ``GRIT/`` in a folder. A host that fails is noted, and the others go on."""
    root = folder if folder.name == _ROOT or (folder / "samples").is_dir() else folder / _ROOT
    run, report = _Download(root, request, downloader, context), Report(root)
    samples, *others = HOSTS
    if not (root / "samples").is_dir() or _state(run, samples, "unpacking").exists():
        _fetch_whole(run, samples)
    needs, twins = _needs(run)
    for host in others:
        wanted = host.source in request.sources if request.sources else bool(needs.get(host))
        if wanted and request.locations[host.name]:
            try:
                _fetch(run, host, needs.get(host, []))
            except SnellenError as error:
                report.failures.append(error)
    for owner, paths in needs.items():
        if images := [path for path in paths if path.startswith("images/")]:
            source = owner.source if owner else "other"
            report.needed.setdefault(source, []).extend(_ids(images))
            report.missing.setdefault(source, []).extend(_ids(run.absent(images)))
    report.undistorted = len(run.absent(twins))
    write_text(
        root / MISSING_LIST, "".join(f"{i}\n" for ids in report.missing.values() for i in ids)
    )
    return report


def _ids(paths: Sequence[str]) -> list[str]:
    return [path.removeprefix("images/") for path in paths]


def _needs(run: _Download) -> tuple[dict[DataHost | None, list[str]], set[str]]:
    """The files that the chosen samples need, by host; and the twins' images."""
    needs: dict[DataHost | None, set[str]] = {}
    deltas, twins = next(host for host in HOSTS if host.name == "distortions"), set()
    for subset, sample in samples_of_subsets(run.root, run.request.subsets, run.request.tasks):
        original = source_image(sample.image_id)
        if original is not None:
            twins.add(f"images/{sample.image_id}")
            needs.setdefault(deltas, set()).add(deltas_path(sample.task, subset))
        image_id = original or sample.image_id
        needs.setdefault(host_of(image_id), set()).add(f"images/{image_id}")
    return {host: sorted(needs[host]) for host in (*HOSTS, None) if host in needs}, twins


def _state(run: _Download, host: DataHost, kind: str) -> Path:
    return run.root / ".downloads" / f"{host.name}.{kind}"


def _fetch(run: _Download, host: DataHost, needed: Sequence[str]) -> None:
    absent = run.absent(needed)
    if host.form == "files":
        _fetch_files(run, host, absent)
        return
    # This lists what the archive was found to lack, so that it is not fetched again for that.
    done, location = _state(run, host, "done"), run.request.locations[host.name]
    noted = done.read_text("utf-8", "replace").splitlines() if done.exists() else []
    if (needed and not absent) or (noted[:1] == [location] and set(absent) <= set(noted)):
        return
    _fetch_whole(run, host)
    write_text(done, "\n".join([location or "", *run.absent(needed)]))


def _fetch_whole(run: _Download, host: DataHost) -> None:
    """Fetch one big file, unless it is on this machine, and unpack it."""
    location = run.request.locations[host.name] or ""
    remote = "://" in location
    if host.form == "matlab":
        require("h5py", "grit")  # before gigabytes are fetched
    file = _state(run, host, f"{zlib.crc32(location.encode()):08x}") if remote else Path(location)
    if remote and not file.exists():
        run.downloader.fetch(location, file, run.context.progress)
    unfinished = _state(run, host, "unpacking")
    write_bytes(unfinished, b"")
    try:
        if host.form == "matlab":
            _save_nyu_images(file, run.root / host.folder, run.context)
        else:
            with run.context.progress(f"Unpacking {host.name}", None) as advance:
                unpack(file, run.root / host.folder, strip=_ROOT, advance=advance)
    except InputError as error:
        if not remote or error.code == "unwritable":
            raise
        file.unlink()  # or every later run would trip over the same bytes
        raise InputError.of(replace(fault, source=location) for fault in error.faults) from None
    unfinished.unlink()
    if remote and not run.request.keep_archives:
        file.unlink()


def _save_nyu_images(path: Path, folder: Path, context: Context) -> None:
    """MATLAB stores them as (count, 3, width, height). GRIT numbers them from 1."""
    with open_hdf5(path) as file:
        images = file.get("images")
        shape = getattr(images, "shape", None) or ()
        if len(shape) != 4 or shape[1:2] != (3,) or images.dtype != np.uint8:
            fix = "give nyu_depth_v2_labeled.mat"
            raise InputError(path, "", "holds no images", fix, code="bad_hdf5")
        with context.progress("Saving NYUv2 images", len(images)) as advance:
            for number, planes in enumerate(images, 1):
                data = encode_image(Image.fromarray(np.ascontiguousarray(planes.T)), "image.jpg")
                write_bytes(folder / f"{number}.jpg", data, durable=False)
                advance(1)


def _fetch_files(run: _Download, host: DataHost, paths: Sequence[str]) -> None:
    """Fetch single images, several at a time, until the host seems to be down."""
    faults: list[Fault] = []
    streak, pool = 0, ThreadPoolExecutor(_CONNECTIONS)
    try:
        with run.context.progress(host.name, len(paths)) as advance:
            for failure in pool.map(lambda path: _fetch_image(run, host, path), paths):
                faults += failure
                streak = streak + 1 if any(one.code == "download_failed" for one in failure) else 0
                advance(1)
                if streak == _GIVE_UP_AFTER:
                    break
    finally:
        pool.shutdown(cancel_futures=True)
    try:
        with Faults() as gathered:
            for fault in faults:
                gathered.add(host.name, fault.source, fault.problem, fault.fix, code=fault.code)
    except InputError as error:
        raise UnfinishedError.of(error.faults) from None


def _fetch_image(run: _Download, host: DataHost, path: str) -> tuple[Fault, ...]:
    location = (run.request.locations[host.name] or "").rstrip("/")
    inside = path.startswith(f"{host.folder}/")
    name = path.removeprefix(f"{host.folder}/") if inside else path.rpartition("/")[2]
    target = run.root / path
    try:
        if "://" in location:
            unchecked = target.with_name(f".{target.name}.new")
            run.downloader.fetch(url := f"{location}/{quote(name)}", unchecked)
            data = unchecked.read_bytes()
            unchecked.unlink()
        else:
            data = read_bytes(Source.of(url := f"{location}/{name}", "image"))
        open_image(Source(url, data=data), load=False)  # an error page can come with status 200
        write_bytes(target, data, durable=False)
    except SnellenError as error:
        return error.faults
    return ()
