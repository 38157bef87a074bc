"""The stored form of a result: a zip of one JSON document and NumPy arrays, with no pickle."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.core.benchmark import AnyBenchmark, Scorecard, Slice
from snellen.core.errors import InputError, Notice, newer_format
from snellen.core.evidence import Columns, Evidence
from snellen.core.signature import Setup
from snellen.core.source import Source
from snellen.formats.atomic import atomic_writer
from snellen.formats.files import gunzipped, read_bytes
from snellen.formats.json import encode_json
from snellen.formats.npy import read_npy
from snellen.formats.tree import Tree, is_zip, open_tree

FORMAT = "snellen-result"
# Version 1 is read as it is. A reader of version 1 would take narrowed rules for the usual ones.
FORMAT_VERSION = 2
_MANIFEST = "result.json"

CardT = TypeVar("CardT", bound=Scorecard)


class _Envelope(msgspec.Struct):
    format: str
    format_version: int


class _ResultManifest(_Envelope):
    version: str
    name: str
    signature: str  # for people who open the file; it is derived from the rest
    setup: Setup
    metrics: dict[str, int | float | None]  # counts stay whole, which tells them from scores
    classes: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]
    slices: tuple[Slice, ...]
    warnings: tuple[Notice, ...]
    provenance: dict[str, Any]
    detailed: bool
    constants: dict[str, Any]
    samples: dict[str, str]  # column to member
    tables: dict[str, dict[str, str]]


def write_result(path: Path, card: Scorecard) -> None:
    """Save a result atomically. The same result always gives the same bytes."""
    evidence = card.evidence
    with atomic_writer(path) as stream:
        buffer = io.BytesIO()  # zip needs to seek, which gzip and pipes cannot
        with zipfile.ZipFile(buffer, "w") as archive:
            manifest = _ResultManifest(
                FORMAT,
                FORMAT_VERSION,
                card.version,
                card.name,
                card.signature,
                evidence.setup,
                card.metrics,
                card.classes,
                dict(card.intervals),
                card.slices,
                card.warnings,
                dict(card.provenance),
                card.detailed,
                dict(evidence.constants),
                _write_columns(archive, "samples", evidence.samples),
                {
                    name: _write_columns(archive, f"tables/{name}", table)
                    for name, table in evidence.tables.items()
                },
            )
            _write_member(archive, _MANIFEST, encode_json(manifest, indent=1))
        stream.write(buffer.getbuffer())


def _write_columns(archive: zipfile.ZipFile, folder: str, columns: Columns) -> dict[str, str]:
    members = {}
    for name, column in columns.items():
        if column.dtype.kind in "biuf":
            data = io.BytesIO()
            np.save(data, np.ascontiguousarray(column), allow_pickle=False)
            members[name] = f"{folder}/{name}.npy"
            _write_member(archive, members[name], data.getvalue(), column.dtype.kind != "f")
        else:
            members[name] = f"{folder}/{name}.json"
            _write_member(archive, members[name], encode_json(column.tolist()))
    return members


def _write_member(archive: zipfile.ZipFile, name: str, data: bytes, deflate: bool = True) -> None:
    method = zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED  # floats barely shrink
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    archive.writestr(entry, data, method, compresslevel=1)


def read_result(source: Source, find: Callable[[str], AnyBenchmark], kind: type[CardT]) -> CardT:
    """Open a saved result. `find` gives the benchmark that it names."""
    source = _unwrapped(source)
    with open_tree(source) as tree:
        try:
            manifest = _read_manifest(tree)
            tables = {name: _read_columns(tree, table) for name, table in manifest.tables.items()}
            samples = _read_columns(tree, manifest.samples)
            _check_keys(samples, tables.values())
            evidence = Evidence(manifest.setup, samples, tables, manifest.constants)
        except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
            raise _damaged(source, str(error)) from None
    rules = find(manifest.setup.benchmark)
    _check_evidence(source, rules, evidence)
    return kind(
        rules,
        evidence,
        manifest.name,
        manifest.metrics,
        manifest.classes,
        manifest.intervals,
        manifest.slices,
        manifest.warnings,
        manifest.provenance,
        manifest.detailed,
        manifest.version,
    )


def _unwrapped(source: Source) -> Source:
    """The result itself, also if it was gzipped or zipped for sending."""
    for _ in range(2):
        if source.is_folder or not is_zip(source := gunzipped(source)):
            break
        with open_tree(source) as tree:
            if _MANIFEST in tree:
                return source
            if len(tree.names) != 1:
                break
            source = tree.file(tree.names[0])
    raise _not_a_result(source)


def _read_manifest(tree: Tree) -> _ResultManifest:
    data = read_bytes(tree.file(_MANIFEST))
    envelope = msgspec.json.decode(data, type=_Envelope)
    if envelope.format != FORMAT:
        raise _not_a_result(tree.source)
    if envelope.format_version > FORMAT_VERSION:
        raise newer_format(tree.source, envelope.format_version)
    return msgspec.json.decode(data, type=_ResultManifest)


def _read_columns(tree: Tree, members: dict[str, str]) -> Columns:
    return {name: _read_column(tree.file(member)) for name, member in members.items()}


def _read_column(member: Source) -> NDArray[Any]:
    if member.name.endswith(".json"):
        return np.array(msgspec.json.decode(read_bytes(member), type=list), dtype=object)
    return read_npy(member)


def _check_keys(samples: Columns, tables: Iterable[Columns]) -> None:
    """Check the columns that index others. `Evidence` checks that they are there, and sorted."""
    for column in (samples.get("position"), *(table.get("sample") for table in tables)):
        if column is not None and (column.ndim != 1 or column.dtype.kind not in "iu"):
            raise ValueError("its rows are not numbered")
    ids = msgspec.convert(samples["id"].tolist() if "id" in samples else [], list[str])
    if len(set(ids)) != len(ids):
        raise ValueError("its sample ids repeat")


def _check_evidence(source: Source, rules: AnyBenchmark, evidence: Evidence) -> None:
    """Only the benchmark knows which columns it needs, so see whether it can use these."""
    try:
        rules.summariser(evidence, rules.headline(evidence)[:1])(evidence.ones())
    except (LookupError, ValueError, TypeError, ArithmeticError, AttributeError) as error:
        raise _damaged(source, f"its evidence is not {rules.title}'s: {error!r}") from None


def _damaged(source: Source, reason: str) -> InputError:
    problem = f"is a damaged result ({reason})"
    return InputError(source, "", problem, "score again with -o", code="bad_result")


def _not_a_result(source: Source) -> InputError:
    fix = (
        "make one with `snellen score BENCHMARK TRUTH PRED -o RESULT`; "
        "compare and gate also take predictions, with --truth"
    )
    return InputError(source, "", "is not a saved result", fix, code="not_a_result")
