"""How predictions were made. It lies beside them, so that they stay a plain results list."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.core.source import Source
from snellen.formats.files import is_file, iter_bytes
from snellen.formats.json import write_json
from snellen.formats.text import read_utf8

FORMAT = "snellen-run"
VERSION = 1


class _RecordHeader(msgspec.Struct):
    format: str
    version: int


class _Record(_RecordHeader):
    predictions_sha256: str  # of the content, before any gzip
    provenance: dict[str, object]
    unreadable: list[str] = []  # images that gave no detections because they could not be read
    not_run: int = 0  # images of the truth that were not in the folder


def record_path(predictions: Path) -> Path:
    """Where the record of a predictions file lies: ``results.json.run``."""
    return predictions.with_name(predictions.name + ".run")


def write_run_record(
    predictions: Path, provenance: Mapping[str, object], unreadable: list[str], not_run: int = 0
) -> None:
    """Write the record of a predictions file that is already in place."""
    digest = _sha256(Source.of(predictions, "predictions"))
    record = _Record(FORMAT, VERSION, digest, dict(provenance), unreadable, not_run)
    write_json(record_path(predictions), record, indent=2)


def read_run_record(predictions: Source, context: Context) -> None:
    """Fill `context.provenance` from the record beside the predictions, if there is one.

    A record that cannot be trusted gives a warning, and never stops the scoring.
    """
    path = None if predictions.upload or predictions.path is None else _find(predictions.path)
    record = None if path is None else _decode(path, context)
    if record is None:
        return
    if record.predictions_sha256 != _sha256(predictions):
        message = (
            f"{path} was ignored, latencies included: {predictions} has changed since that run. "
            "Run the model again, or delete the record."
        )
        context.warn("stale_run_record", message)
        return
    context.provenance.update(record.provenance)
    if record.unreadable:
        message = (
            f"The run could not read {counted(len(record.unreadable), 'image')} "
            f"({some(record.unreadable)}). Objects there count as missed."
        )
        context.warn("unreadable_images", message)
    if record.not_run:
        message = (
            f"The run's folder lacked {counted(record.not_run, 'image')} of its truth. Objects "
            "there count as missed, unless this truth leaves those images out."
        )
        context.warn("images_not_run", message)


def _find(predictions: Path) -> Path | None:
    names = (f"{predictions}.run", f"{str(predictions).removesuffix('.gz')}.run")
    return next((Path(name) for name in names if is_file(name)), None)


def _decode(path: Path, context: Context) -> _Record | None:
    reason = "it is damaged, or is not the record of a run"
    try:
        data = read_utf8(Source.of(path, "record"))
        header = msgspec.json.decode(data, type=_RecordHeader)
        if header.format == FORMAT and header.version <= VERSION:
            return msgspec.json.decode(data, type=_Record)
        if header.format == FORMAT:
            reason = f"it has version {header.version}, from a newer snellen. Upgrade to read it"
    except (InputError, msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        pass
    context.warn("bad_run_record", f"{path} was ignored, latencies included: {reason}.")
    return None


def _sha256(source: Source) -> str:
    digest = hashlib.sha256()
    for block in iter_bytes(source):
        digest.update(block)
    return digest.hexdigest()
