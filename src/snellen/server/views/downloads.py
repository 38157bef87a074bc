"""Entries as JSON and CSV files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import msgspec

from snellen.formats.csv import encode_csv
from snellen.server.rules.scores import MEAN
from snellen.server.views.standings import Standings
from snellen.server.views.visibility import EntryView

Format: TypeAlias = Literal["json", "csv"]
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
_FOR_EXCEL = "utf-8-sig"  # without the byte order mark, Excel misreads names that are not ASCII
_ENTRY = ("id", "name", "contributors", "description", "published_at", "signature")


def board_file(standings: Standings, kind: Format) -> Iterator[bytes]:
    """All metrics of all public entries, a row at a time."""
    return _board_json(standings) if kind == "json" else _board_csv(standings)


def entry_file(entry: EntryView, kind: Format) -> bytes:
    """All the released metrics of one entry."""
    if kind == "json":
        return msgspec.json.format(msgspec.json.encode(entry))
    rows: list[Iterable[object]] = [("metric", "value", "low", "high")]
    if scores := entry.scores:
        for name, value in {**scores.facts, **scores.metrics}.items():
            rows.append((name, value, *scores.intervals.get(name, (None, None))))
    if status := _status(entry):
        rows.append(("status", status, None, None))
    return encode_csv(rows).encode(_FOR_EXCEL)


def _status(entry: EntryView) -> str:
    """Up to two of the words ``stale``, ``late`` and ``final``."""
    is_stale = entry.scores and not entry.scores.current
    marks = {"stale": is_stale, "late": entry.late, "final": entry.final}
    return " ".join(word for word, applies in marks.items() if applies)


def _board_json(standings: Standings) -> Iterator[bytes]:
    yield b'{"ranked_by":%b,"rows":[' % msgspec.json.encode(standings.ranked_by)
    for place, row in enumerate(standings.everything()):
        yield (b",\n" if place else b"\n") + msgspec.json.encode(row)
    yield b"\n]}\n"


def _board_csv(standings: Standings) -> Iterator[bytes]:
    names = standings.names
    # A benchmark whose metrics end in .mean already gives their bounds as metrics.
    bounded = [] if any(name.endswith(MEAN) for name in names) else names
    bounds = [f"{name}.{end}" for name in bounded for end in ("low", "high")]
    header = ["rank", *_ENTRY, *standings.facts, *names, *bounds, "status", "group"]
    yield encode_csv([header]).encode(_FOR_EXCEL)
    for row in standings.everything():
        entry, scores = row.entry, row.entry.scores
        if scores and entry.published_at:
            cells = [
                *(row.rank, entry.id, entry.name, entry.contributors, entry.description),
                *(entry.published_at.isoformat(), scores.signature),
                *map(scores.facts.get, standings.facts),
                *map(scores.metrics.get, names),
                *(end for name in bounded for end in scores.intervals.get(name, (None, None))),
                *(_status(entry), row.group),
            ]
            yield encode_csv([cells]).encode()
